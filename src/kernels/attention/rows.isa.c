// The vector code of sparse attention, apart from its matrix products.
#include "kernels/attention/softmax.h"
#include "kernels/attention/tokens.h"

// Runs the statements for each vector of `count` floats, with its place `at` and its `lanes`.
#define FOR_VECTORS(count, at, lanes, ...)                     \
  do {                                                         \
    int64_t at = 0;                                            \
    for (; (at) + VF32_LANES <= (count); (at) += VF32_LANES) { \
      const int64_t lanes = VF32_LANES;                        \
      __VA_ARGS__                                              \
    }                                                          \
    const int64_t lanes = (count) - (at);                      \
    if ((lanes) > 0) {                                         \
      __VA_ARGS__                                              \
    }                                                          \
  } while (0)

BELAY_INLINE vf32 load(const float *x, int64_t at, int64_t lanes) {
  return vf32_load_as(ACL_FLOAT, x, at, lanes);
}

BELAY_INLINE void store(float *x, int64_t at, int64_t lanes, vf32 value) {
  vf32_store_as(ACL_FLOAT, x, at, lanes, value);
}

BELAY_INLINE vf32 only(int64_t lanes, vf32 x, vf32 others) {
  return lanes == VF32_LANES ? x : vf32_select(vi32_first(lanes), x, others);
}

static float find_largest(const float *x, int64_t count, float least) {
  vf32 found = vf32_splat(least);
  FOR_VECTORS(count, at, lanes, found = vf32_max(only(lanes, load(x, at, lanes), found), found););
  return vf32_largest(found);
}

static float exponentials(float *x, int64_t count, float largest, float factor) {
  const vf32 shift = attention_shift(vf32_splat(largest));
  vf32 sum = vf32_zero();
  FOR_VECTORS(count, at, lanes, {
    // The caller's statistics need not bound the scores. Denormal weights would slow the products.
    const vf32 exponent = load(x, at, lanes) - shift;
    const vf32 term =
        (vi32_any(exponent > 0) ? vf32_exp(exponent) : vf32_exp_nonpositive(exponent)) * factor;
    store(x, at, lanes, term);
    sum += only(lanes, term, vf32_zero());
  });
  return vf32_sum(sum);
}

static void scale(float *x, int64_t count, float factor) {
  FOR_VECTORS(count, at, lanes, store(x, at, lanes, load(x, at, lanes) * factor););
}

static void add(float *to, const float *x, int64_t count, float factor, float least) {
  FOR_VECTORS(count, at, lanes, {
    const vf32 term = vf32_max(vf32_splat(least), load(x, at, lanes));
    store(to, at, lanes, vf32_fma(term, vf32_splat(factor), load(to, at, lanes)));
  });
}

static void softmax_gradient(float *gradient, const float *weights, int64_t count, float mean) {
  FOR_VECTORS(count, at, lanes, {
    store(gradient, at, lanes, load(weights, at, lanes) * (load(gradient, at, lanes) - mean));
  });
}

static float gate(float *x, const float *dy, int64_t count, float factor) {
  vf32 sum = vf32_zero();
  FOR_VECTORS(count, at, lanes, {
    const vf32 product = load(x, at, lanes);
    const vf32 gradient = load(dy, at, lanes);
    sum = vf32_fma(vf32_max(vf32_zero(), product), gradient, sum);
    store(x, at, lanes, vf32_select(product > 0, gradient * factor, vf32_zero()));
  });
  return vf32_sum(sum);
}

const attention_rows BELAY_ISA_NAME(belay_attention_rows) = {find_largest, exponentials,     scale,
                                                             add,          softmax_gradient, gate};
