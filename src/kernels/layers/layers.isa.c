#include "kernels/layers/layers.h"

#include "kernels/vector/vector.h"

enum {
  LANES = VF32_LANES,
  TOGETHER = 4  // rows, which share each load of the token and hide each other's latency
};

BELAY_INLINE vf32 load(const float *array, int64_t at, int64_t count) {
  return vf32_load_as(ACL_FLOAT, array, at, count);
}

BELAY_INLINE vf32 decay_at(const belay_delta_token *token, int64_t at, int64_t count) {
  return token->decays ? load(token->decays, at, count) : vf32_splat(token->decay);
}

// Adds a part of what the decayed rows recall for the key.
BELAY_INLINE void recall(int row_count, int64_t width, const float *rows,
                         const belay_delta_token *token, int64_t at, int64_t count, vf32 *sums) {
  const vf32 key = load(token->key, at, count) * decay_at(token, at, count);
#pragma GCC unroll 4
  for (int r = 0; r < row_count; ++r)
    sums[r] = vf32_fma(load(rows + r * width, at, count), key, sums[r]);
}

// Updates a part of the rows, and adds what it answers to the query.
BELAY_INLINE void learn(int row_count, int64_t width, float *rows, const belay_delta_token *token,
                        const vf32 *errors, int64_t at, int64_t count, vf32 *sums) {
  const vf32 key = load(token->key, at, count), query = load(token->query, at, count);
  const vf32 decay = decay_at(token, at, count);
#pragma GCC unroll 4
  for (int r = 0; r < row_count; ++r) {
    const vf32 state = vf32_fma(errors[r], key, load(rows + r * width, at, count) * decay);
    vf32_store_as(ACL_FLOAT, rows + r * width, at, count, state);
    sums[r] = vf32_fma(state, query, sums[r]);
  }
}

BELAY_INLINE void step_rows(int row_count, int64_t width, float *rows, belay_delta_token token,
                            int64_t first, float *out) {
  const int64_t whole = width / LANES * LANES;
  vf32 errors[TOGETHER] = {0}, sums[TOGETHER] = {0};
  rows += first * width;
  for (int64_t at = 0; at < whole; at += LANES)
    recall(row_count, width, rows, &token, at, LANES, errors);
  if (whole < width) recall(row_count, width, rows, &token, whole, width - whole, errors);
#pragma GCC unroll 4
  for (int r = 0; r < row_count; ++r)
    errors[r] = vf32_splat((token.values[first + r] - vf32_sum(errors[r])) * token.strength);
  for (int64_t at = 0; at < whole; at += LANES)
    learn(row_count, width, rows, &token, errors, at, LANES, sums);
  if (whole < width) learn(row_count, width, rows, &token, errors, whole, width - whole, sums);
#pragma GCC unroll 4
  for (int r = 0; r < row_count; ++r) out[first + r] = vf32_sum(sums[r]);
}

static void delta_step(int64_t count, int64_t width, float *rows, const belay_delta_token *token,
                       float *out) {
  int64_t row = 0;
  for (; row + TOGETHER <= count; row += TOGETHER)
    step_rows(TOGETHER, width, rows, *token, row, out);
  for (; row < count; ++row) step_rows(1, width, rows, *token, row, out);
}

static void add_products(int64_t count, const float *a, const float *b, float *sums) {
  for (int64_t at = 0; at < count; at += LANES) {
    const int64_t part = count - at < LANES ? count - at : LANES;
    vf32_store_as(ACL_FLOAT, sums, at, part,
                  vf32_fma(load(a, at, part), load(b, at, part), load(sums, at, part)));
  }
}

const belay_layer_loops BELAY_ISA_NAME(belay_layers) = {delta_step, add_products};
