// The forward pass is one softmax kernel over the scores, and the backward pass one fused chain.
// All else has a value for each sample.
#include "ops/loss/cross_entropy.h"

#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/logic.h"
#include "ops/bounds.h"
#include "ops/index/index.h"
#include "ops/index/indexing.h"
#include "ops/loss/plans.h"
#include "ops/norm/norm.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

static belay_status check_loss(const belay_tensor *x, belay_cross_entropy loss,
                               int64_t *out_reduction) {
  static const char *const NAMES[] = {
      [BELAY_LOSS_EACH] = "none", [BELAY_LOSS_MEAN] = "mean", [BELAY_LOSS_SUM] = "sum"};
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  BELAY_TRY(belay_expect_range("the number of classes", x->shape.dims[1], 1, INT64_MAX));
  BELAY_TRY(belay_expect_shape(loss.target, BELAY_SHAPE(x->shape.dims[0])));
  BELAY_TRY(belay_expect_shape(loss.weight, BELAY_SHAPE(x->shape.dims[1])));
  BELAY_TRY(belay_expect_between("labelSmoothing", loss.smoothing, 0, 1));
  for (*out_reduction = 0; *out_reduction <= BELAY_LOSS_SUM; ++*out_reduction)
    if (strcmp(loss.reduction ? loss.reduction : "mean", NAMES[*out_reduction]) == 0)
      return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "reduction is \"%s\", but must be none, mean or sum",
                    loss.reduction);
}

// Each sample's weight times minus its target's element of `x`. It checks the targets.
static const belay_tensor *target_terms(belay_executor *ex, const belay_tensor *x,
                                        belay_cross_entropy loss) {
  const belay_tensor *terms = belay_temporary(ex, ACL_FLOAT, &loss.target->shape);
  if (belay_executor_status(ex)) return NULL;
  const belay_nll nll = {x, loss.target, loss.weight, BELAY_LOSS_EACH, loss.ignored_class, false};
  const belay_status status = belay_plan_nll(ex, nll, terms, NULL);
  return status ? belay_executor_fail(ex, status) : terms;
}

static const belay_tensor *sample_weights(belay_executor *ex, const belay_shape *shape,
                                          belay_cross_entropy loss) {
  const belay_tensor *minus_one = belay_host_tensor(ex, ACL_FLOAT, BELAY_RANK_0, &(float){-1});
  return target_terms(ex, belay_broadcast(ex, minus_one, shape), loss);
}

static const belay_tensor *is_counted(belay_executor *ex, belay_cross_entropy loss) {
  return belay_map(ex, &belay_formula_ne, ACL_INT64, loss.target,
                   belay_integer(ex, loss.ignored_class));
}

// `values` times each class's share of the smoothing, or 0 for a sample that is ignored.
static const belay_tensor *smoothed(belay_executor *ex, const belay_tensor *values,
                                    belay_cross_entropy loss, int64_t class_count) {
  return belay_f32(ex, where, is_counted(ex, loss),
                   belay_f32(ex, mul, values, belay_real(ex, loss.smoothing / (double)class_count)),
                   belay_integer(ex, 0));
}

belay_status belay_plan_cross_entropy(belay_executor *ex, const belay_tensor *x,
                                      belay_cross_entropy loss, const belay_tensor *out,
                                      const belay_tensor *out_log_probabilities) {
  int64_t reduction;
  BELAY_TRY(check_loss(x, loss, &reduction));
  const belay_tensor *weights = sample_weights(ex, &x->shape, loss);
  const belay_tensor *logs = belay_output_view(ex, out_log_probabilities, x, &x->shape);
  BELAY_TRY(belay_copy(ex, logs, belay_log_softmax(ex, x, 1, x->dtype)));
  const belay_tensor *losses = target_terms(ex, logs, loss);
  if (loss.smoothing > 0) {
    const belay_tensor *sums =
        belay_f32_sum(ex, loss.weight ? belay_f32(ex, mul, logs, loss.weight) : logs, BELAY_DIM(1));
    losses = belay_f32(ex, sub, belay_f32(ex, mul, losses, belay_real(ex, 1 - loss.smoothing)),
                       smoothed(ex, sums, loss, x->shape.dims[1]));
  }
  if (reduction != BELAY_LOSS_EACH) losses = belay_f32_sum(ex, losses, BELAY_ALL_DIMS);
  if (reduction == BELAY_LOSS_MEAN)
    losses = belay_f32(ex, div, losses, belay_f32_sum(ex, weights, BELAY_ALL_DIMS));
  return belay_assign_moved(ex, out, x, losses);
}

// A probability times its sample's whole pull, less the optional pull towards each class, which has
// an optional weight.
static const belay_tensor *common_slope(belay_executor *ex, const belay_tensor *logs,
                                        const belay_tensor *whole, const belay_tensor *to_each,
                                        const belay_tensor *weight) {
  const belay_tensor *slope =
      belay_f32(ex, mul, belay_f32(ex, exp, logs), belay_unsqueeze(ex, whole, 1));
  if (!to_each) return slope;
  return belay_f32(ex, sub_scaled, slope, belay_unsqueeze(ex, to_each, 1),
                   weight ? weight : belay_integer(ex, 1));
}

belay_status belay_plan_cross_entropy_backward(belay_executor *ex, const belay_tensor *gradient,
                                               const belay_tensor *log_probabilities,
                                               belay_cross_entropy loss, const belay_tensor *out) {
  int64_t reduction;
  BELAY_TRY(check_loss(log_probabilities, loss, &reduction));
  const int64_t *dims = log_probabilities->shape.dims;
  BELAY_TRY(belay_expect_numel(gradient, reduction == BELAY_LOSS_EACH ? dims[0] : 1));
  const belay_tensor *weights = sample_weights(ex, &log_probabilities->shape, loss);
  const belay_tensor *slope = belay_flatten(ex, gradient);
  if (reduction == BELAY_LOSS_MEAN)
    slope = belay_f32(ex, div, slope, belay_f32_sum(ex, weights, BELAY_ALL_DIMS));

  const belay_tensor *to_target =
      belay_f32(ex, masked_scale, slope, weights, belay_real(ex, 1 - loss.smoothing));
  const belay_tensor *whole = to_target, *to_each = NULL;
  if (loss.smoothing > 0) {
    to_each = smoothed(ex, slope, loss, dims[1]);
    whole = belay_f32(
        ex, add_scaled, to_target, to_each,
        loss.weight ? belay_f32_sum(ex, loss.weight, BELAY_ALL_DIMS) : belay_integer(ex, dims[1]));
  }
  // The targets' elements are then written again, with their own pull.
  const belay_tensor *classes = belay_unsqueeze(
      ex, belay_map(ex, &belay_formula_mul, ACL_INT64, loss.target, is_counted(ex, loss)), 1);
  belay_indexing targets;
  BELAY_TRY(belay_indexing_elements(ex, log_probabilities, 1, classes, &targets));
  const belay_tensor *at_targets =
      common_slope(ex, belay_indexed_read(ex, log_probabilities, &targets), whole, to_each,
                   to_each && loss.weight ? belay_index_select(ex, loss.weight, 0, classes) : NULL);
  at_targets = belay_f32(ex, sub, at_targets, belay_unsqueeze(ex, to_target, 1));
  out = belay_output_view(ex, out, gradient, &log_probabilities->shape);
  BELAY_TRY(belay_copy(ex, out, common_slope(ex, log_probabilities, whole, to_each, loss.weight)));
  return belay_indexed_update(ex, out, &targets, at_targets, BELAY_COMBINE_REPLACE, out);
}
