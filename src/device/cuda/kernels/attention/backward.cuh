// What the two backward kernels share: the weights are computed again from the rows' statistics.
#pragma once

#include "device/cuda/kernels/attention/tiles.cuh"

struct statistics {
  float shift = 0;
  float share = 0;
  float mean = 0;  // of the gradient of the query's weights, weighted by them
};

// All but the mean.
__forceinline__ statistics statistics_of(const arguments &a, const head &h, int64_t query) {
  if (query >= h.rows) return {};
  return {shift_of(REALS(h, largest).get(query, 0)), share_of(REALS(h, sum).get(query, 0))};
}

// Turns a query's product with a key into its weight after dropout, and its gradient's product with
// a value into the gradient of the score.
__forceinline__ void differentiate(const arguments &a, const head &h, int64_t query, int64_t key,
                                   bool is_plain, const statistics &row, float &product,
                                   float &gradient) {
  const float bias = is_plain ? 0 : h.bias(a, query, key);
  const float weight = weight_of(score_of(a, product, bias), row.shift) * row.share;
  const float kept = h.kept(a, query, key);
  product = weight * kept;
  gradient = bias == HIDDEN ? 0 : weight * (gradient * kept - row.mean);
}
