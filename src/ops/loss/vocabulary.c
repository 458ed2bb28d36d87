// Cross-entropy over a vocabulary that is shared out among ranks.
#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "ops/index/index.h"
#include "ops/index/indexing.h"
#include "ops/loss/cross_entropy.h"
#include "ops/matmul/matmul.h"
#include "ops/outputs.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

enum { BITS = 8 };

static const belay_tensor *bit_values(belay_executor *ex) {
  static const uint8_t VALUES[BITS] = {1, 2, 4, 8, 16, 32, 64, 128};
  return belay_host_tensor(ex, ACL_UINT8, BELAY_SHAPE(BITS), VALUES);
}

static const belay_tensor *packed(belay_executor *ex, const belay_tensor *flags, int64_t count) {
  const int64_t bytes = belay_ceil_div(count, BITS);
  const belay_ints pads = {(int64_t[]){0, bytes * BITS - count}, 2, "pads"};
  flags = belay_reshape(ex, belay_constant_pad(ex, flags, pads, belay_integer(ex, 0)),
                        BELAY_SHAPE(bytes, BITS));
  return belay_f32_sum(ex, belay_f32(ex, mul, flags, bit_values(ex)), BELAY_DIM(1));
}

static const belay_tensor *unpacked(belay_executor *ex, const belay_tensor *bytes, int64_t count) {
  const belay_tensor *shifted =
      belay_f32(ex, div_floor, belay_unsqueeze(ex, bytes, 1), bit_values(ex));
  return belay_slice(ex, belay_flatten(ex, belay_f32(ex, fmod, shifted, belay_integer(ex, 2))), 0,
                     0, count, 1);
}

static belay_status check_product(const belay_tensor *input, const belay_tensor *weight) {
  BELAY_TRY(belay_expect_rank(input, 2, 2));
  BELAY_TRY(belay_expect_rank(weight, 2, 2));
  BELAY_TRY(belay_expect_same_dtype(weight, input));
  BELAY_TRY(
      belay_expect_range("the first dimension of weight", weight->shape.dims[0], 1, INT32_MAX));
  return belay_expect_shape(weight, BELAY_SHAPE(weight->shape.dims[0], input->shape.dims[1]));
}

static const belay_tensor *logits_of(belay_executor *ex, const belay_tensor *input,
                                     const belay_tensor *weight) {
  return belay_matmul(ex, input, belay_transpose(ex, weight, 0, 1), input->dtype);
}

static const belay_tensor *exponentials(belay_executor *ex, const belay_tensor *logits,
                                        const belay_tensor *largest) {
  return belay_f32(ex, exp, belay_f32(ex, sub, logits, belay_unsqueeze(ex, largest, 1)));
}

static const belay_tensor *softmax_of(belay_executor *ex, const belay_tensor *logits,
                                      belay_logit_summary summary) {
  return belay_f32(ex, div, exponentials(ex, logits, summary.largest),
                   belay_unsqueeze(ex, summary.sum, 1));
}

belay_status belay_plan_summarize_logits(belay_executor *ex, const belay_tensor *input,
                                         const belay_tensor *weight, const belay_tensor *target,
                                         int64_t first, int64_t end, belay_logit_summary out,
                                         const belay_tensor *out_logits) {
  BELAY_TRY(check_product(input, weight));
  const int64_t count = input->shape.dims[0];
  BELAY_TRY(belay_expect_shape(target, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_range("vocabStartIndex", first, 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("vocabEndIndex", end, first, first + weight->shape.dims[0]));
  const belay_tensor *elsewhere =
      belay_map(ex, &belay_formula_add, ACL_INT64,
                belay_map(ex, &belay_formula_lt, ACL_INT64, target, belay_integer(ex, first)),
                belay_map(ex, &belay_formula_ge, ACL_INT64, target, belay_integer(ex, end)));
  const belay_tensor *local =
      belay_map(ex, &belay_formula_where, ACL_INT64, elsewhere, belay_integer(ex, 0),
                belay_map(ex, &belay_formula_sub, ACL_INT64, target, belay_integer(ex, first)));
  const belay_tensor *logits = logits_of(ex, input, weight);
  const belay_tensor *largest = belay_reduce_max(ex, logits, BELAY_DIM(1), false);
  const belay_tensor *picked =
      belay_flatten(ex, belay_gather(ex, logits, 1, belay_unsqueeze(ex, local, 1)));
  belay_assign(ex, out.largest, largest);
  belay_assign(ex, out.sum, belay_f32_sum(ex, exponentials(ex, logits, largest), BELAY_DIM(1)));
  belay_assign(
      ex, out.predicted,
      belay_f32(ex, where, elsewhere, belay_integer(ex, 0), belay_f32(ex, sub, picked, largest)));
  belay_assign(ex, out.elsewhere, packed(ex, elsewhere, count));
  BELAY_TRY(belay_assign_moved(ex, out.target, target, local));
  return belay_assign(ex, out_logits, logits);
}

static belay_status check_summary(belay_logit_summary summary, int64_t count) {
  BELAY_TRY(belay_expect_shape(summary.largest, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_shape(summary.sum, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_shape(summary.predicted, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_shape(summary.target, BELAY_SHAPE(count)));
  return belay_expect_shape(summary.elsewhere, BELAY_SHAPE(belay_ceil_div(count, BITS)));
}

belay_status belay_plan_summary_loss(belay_executor *ex, belay_logit_summary summary,
                                     const belay_tensor *logits, const belay_tensor *out,
                                     const belay_tensor *out_softmax) {
  const int64_t count = belay_tensor_numel(summary.largest);
  BELAY_TRY(check_summary(summary, count));
  BELAY_TRY(belay_choose_output("softMaxOut", logits, &out_softmax));
  BELAY_TRY(belay_assign(ex, out,
                         belay_f32(ex, sub, belay_f32(ex, log, summary.sum), summary.predicted)));
  if (!logits) return BELAY_OK;
  BELAY_TRY(belay_expect_rank(logits, 2, 2));
  BELAY_TRY(belay_expect_shape(logits, BELAY_SHAPE(count, logits->shape.dims[1])));
  return belay_assign(ex, out_softmax, softmax_of(ex, logits, summary));
}

belay_status belay_plan_summary_loss_backward(belay_executor *ex, const belay_tensor *gradient,
                                              const belay_tensor *input, const belay_tensor *weight,
                                              belay_logit_summary summary,
                                              const belay_tensor *softmax, belay_tensors outputs) {
  BELAY_TRY(check_product(input, weight));
  const int64_t count = input->shape.dims[0];
  BELAY_TRY(check_summary(summary, count));
  BELAY_TRY(belay_expect_shape(gradient, BELAY_SHAPE(count)));
  BELAY_TRY(belay_expect_shape(softmax, BELAY_SHAPE(count, weight->shape.dims[0])));
  if (!softmax && !(summary.largest && summary.sum))
    return belay_fail(BELAY_NULL_ARGUMENT,
                      "softmax is null, so logitsMax and sumExpLogits may not be");
  if (!softmax) softmax = softmax_of(ex, logits_of(ex, input, weight), summary);

  belay_indexing targets;
  BELAY_TRY(
      belay_indexing_elements(ex, softmax, 1, belay_unsqueeze(ex, summary.target, 1), &targets));
  const belay_tensor *pull =
      belay_f32(ex, sub, unpacked(ex, summary.elsewhere, count), belay_integer(ex, 1));
  const belay_tensor *slope =
      belay_indexed_changed(ex, softmax, &targets, belay_unsqueeze(ex, pull, 1), BELAY_COMBINE_ADD);
  slope = belay_map(ex, &belay_formula_mul, input->dtype, slope, belay_unsqueeze(ex, gradient, 1));
  BELAY_TRY(belay_assign_moved(ex, outputs.items[0], input,
                               belay_matmul(ex, slope, weight, input->dtype)));
  return belay_assign_moved(
      ex, outputs.items[1], input,
      belay_matmul(ex, belay_transpose(ex, slope, 0, 1), input, input->dtype));
}
