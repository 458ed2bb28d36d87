// Causal convolutions along a sequence, with taps of their own for each column.
#include "belay/expect.h"
#include "kernels/layers/layers.h"
#include "ops/layers/plans.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

static belay_status check_taps(const belay_tensor *x, const belay_tensor *weight, int64_t most) {
  BELAY_TRY(belay_expect_rank(weight, 2, 2));
  BELAY_TRY(belay_expect_range("the first dimension of weight", weight->shape.dims[0], 1, most));
  return belay_expect_shape(weight, BELAY_SHAPE(weight->shape.dims[0], belay_tensor_dim(x, -1)));
}

// ---- With a cache

static belay_status expect_given(const char *name, const belay_tensor *x, const char *reason) {
  return x ? BELAY_OK
           : belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but %s needs it", name, reason);
}

static belay_status check_prefix_caching(const belay_cached_convolution *c) {
  static const char REASON[] = "blockIdxLastScheduledToken";
  BELAY_TRY(expect_given("cacheIndices", c->lines, REASON));
  BELAY_TRY(expect_given("numComputedTokens", c->computed, REASON));
  BELAY_TRY(expect_given("blockIdxFirstScheduledToken", c->first_block, REASON));
  BELAY_TRY(expect_given("initialStateIdx", c->read_block, REASON));
  return belay_expect_range("blockSize", c->block_size, 1, INT32_MAX);
}

static belay_status check_lists(const belay_cached_convolution *c, int64_t count) {
  BELAY_TRY(belay_expect_range("the number of sequences", count, 1, INT32_MAX));
  const belay_tensors lists =
      BELAY_TENSORS(c->accepted, c->computed, c->first_block, c->last_block, c->read_block);
  for (int64_t i = 0; i < lists.count; ++i)
    BELAY_TRY(belay_expect_shape(lists.items[i], BELAY_SHAPE(count)));
  if (c->mode == 1) BELAY_TRY(expect_given("numComputedTokens", c->computed, "convMode 1"));
  if (!c->last_block) return belay_expect_shape(c->lines, BELAY_SHAPE(count));
  BELAY_TRY(check_prefix_caching(c));
  BELAY_TRY(belay_expect_rank(c->lines, 2, 2));
  BELAY_TRY(belay_expect_range("the last dimension of cacheIndices", c->lines->shape.dims[1], 1,
                               INT32_MAX));
  return belay_expect_shape(c->lines, BELAY_SHAPE(count, c->lines->shape.dims[1]));
}

belay_status belay_plan_cached_convolution(belay_executor *ex, const belay_cached_convolution *c,
                                           const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(c->x, 2, 3));
  BELAY_TRY(belay_expect_rank(c->states, 3, 3));
  BELAY_TRY(belay_expect_rank(c->starts, 1, 1));
  BELAY_TRY(belay_expect_same_dtype(c->states, c->x));
  const int64_t *states = c->states->shape.dims, width = belay_tensor_dim(c->x, -1);
  BELAY_TRY(belay_expect_shape(c->states, BELAY_SHAPE(states[0], states[1], width)));
  BELAY_TRY(belay_expect_range("the second dimension of convStates", states[1], 1,
                               BELAY_LONGEST_HISTORY));
  BELAY_TRY(check_taps(c->x, c->weight, states[1] + 1));
  BELAY_TRY(belay_expect_range("residualConnection", c->residual, 0, 1));
  BELAY_TRY(belay_expect_range("convMode", c->mode, 0, 1));
  if (c->x->shape.rank == 2) BELAY_TRY(expect_given("queryStartLoc", c->starts, "an x of rank 2"));
  const belay_history_params params = {
      c->starts ? c->starts->shape.dims[0] - 1 : c->x->shape.dims[0], c->padding_line,
      c->block_size, c->residual == 1, c->mode == 1};
  BELAY_TRY(check_lists(c, params.sequence_count));

  const belay_shape *shape =
      BELAY_SHAPE(belay_dims_product(c->x->shape.dims, c->x->shape.rank - 1), width);
  const belay_tensor *result = belay_temporary(ex, c->x->dtype, shape);
  const belay_tensor *lines =
      c->lines && !c->last_block ? belay_unsqueeze(ex, c->lines, 1) : c->lines;
  const belay_tensors inputs =
      BELAY_TENSORS(belay_reshape(ex, c->x, shape), belay_cast(ex, c->weight, ACL_FLOAT), c->starts,
                    lines, c->accepted, c->computed, c->last_block ? c->first_block : NULL,
                    c->last_block, c->last_block ? c->read_block : NULL);
  belay_record(ex, &belay_kernel_cached_convolution, .inputs = inputs,
               .outputs = BELAY_TENSORS(result, c->states), BELAY_PARAMS(params));
  return belay_assign_moved(ex, out, c->x, belay_reshape(ex, result, &c->x->shape));
}

// ---- With a mask. Tokens are [sequence, batch, width], and each tap is a link of one chain.

static belay_status check_masked(const belay_tensor *x, const belay_tensor *weight,
                                 const belay_tensor *mask) {
  enum { MOST_TAPS = 16 };
  BELAY_TRY(belay_expect_rank(x, 3, 3));
  BELAY_TRY(check_taps(x, weight, MOST_TAPS));
  return belay_expect_shape(mask, BELAY_SHAPE(x->shape.dims[1], x->shape.dims[0]));
}

static const belay_tensor *masked(belay_executor *ex, const belay_tensor *x,
                                  const belay_tensor *mask) {
  if (!mask || belay_executor_status(ex)) return x;
  return belay_map(ex, &belay_formula_where, x->dtype,
                   belay_unsqueeze(ex, belay_transpose(ex, mask, 0, 1), 2), x,
                   belay_integer(ex, 0));
}

static const belay_tensor *padded(belay_executor *ex, const belay_tensor *x, int64_t before,
                                  int64_t after) {
  const belay_ints pads = {(int64_t[]){0, 0, 0, 0, before, after}, 6, "pads"};
  return belay_constant_pad(ex, x, pads, belay_integer(ex, 0));
}

// result[s] is the sum of taps[k] * x[s + k].
static const belay_tensor *correlate(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *taps, int64_t tap_count, int64_t length) {
  const belay_tensor *sum = belay_integer(ex, 0);
  for (int64_t k = 0; k < tap_count; ++k)
    sum = belay_f32(ex, add_scaled, sum, belay_slice(ex, x, 0, k, length, 1),
                    belay_select(ex, taps, 0, k));
  return sum;
}

belay_status belay_plan_masked_convolution(belay_executor *ex, const belay_tensor *x,
                                           const belay_tensor *weight, const belay_tensor *mask,
                                           const belay_tensor *out) {
  BELAY_TRY(check_masked(x, weight, mask));
  const int64_t taps = weight->shape.dims[0];
  const belay_tensor *sum =
      correlate(ex, padded(ex, x, taps - 1, 0), weight, taps, x->shape.dims[0]);
  return belay_assign_moved(ex, out, x, masked(ex, sum, mask));
}

belay_status belay_plan_masked_convolution_backward(
    belay_executor *ex, const belay_tensor *gradient, const belay_tensor *x,
    const belay_tensor *weight, const belay_tensor *mask, belay_tensors outputs) {
  BELAY_TRY(check_masked(x, weight, mask));
  BELAY_TRY(belay_expect_shape(gradient, &x->shape));
  const int64_t taps = weight->shape.dims[0], length = x->shape.dims[0];
  const belay_tensor *slope = padded(ex, masked(ex, gradient, mask), 0, taps - 1);
  const belay_tensor *sums = belay_temporary(ex, ACL_FLOAT, &weight->shape);
  for (int64_t k = 0; k < taps; ++k) {
    const belay_tensor *later = belay_slice(ex, slope, 0, taps - 1 - k, length, 1);
    belay_copy(ex, belay_select(ex, sums, 0, k),
               belay_f32_sum(ex, belay_f32(ex, mul, later, x), BELAY_DIM(0) | BELAY_DIM(1)));
  }
  const belay_tensor *reversed = belay_slice(ex, weight, 0, taps - 1, taps, -1);
  BELAY_TRY(belay_assign_moved(ex, outputs.items[0], gradient,
                               correlate(ex, slope, reversed, taps, length)));
  return belay_assign(ex, outputs.items[1], sums);
}
