// Losses that are composed of formulas and reductions.
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/loss/plans.h"
#include "ops/norm/norm.h"
#include "ops/reduce/reduce.h"

belay_status belay_expect_reduction(int64_t reduction) {
  return belay_expect_range("reduction", reduction, BELAY_LOSS_EACH, BELAY_LOSS_SUM);
}

belay_status belay_assign_losses(belay_executor *ex, const belay_tensor *losses, int64_t reduction,
                                 const belay_tensor *out) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_reduction(reduction));
  if (reduction == BELAY_LOSS_MEAN)
    losses = belay_reduce_mean(ex, losses, BELAY_ALL_DIMS, false, losses->dtype);
  else if (reduction == BELAY_LOSS_SUM)
    losses = belay_reduce_sum(ex, losses, BELAY_ALL_DIMS, false, losses->dtype);
  return belay_assign(ex, out, losses);
}

const belay_tensor *belay_loss_beta(belay_executor *ex, float beta) {
  if (beta >= 0) return belay_real(ex, beta);
  return belay_executor_fail(
      ex, belay_fail(BELAY_INVALID_ARGUMENT, "beta is %g, but expected at least 0", beta));
}

static aclDataType working_type(const belay_tensor *a, const belay_tensor *b) {
  return a->dtype == ACL_DOUBLE || b->dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT;
}

static const belay_tensor *evaluate(belay_executor *ex, const belay_pointwise_loss *loss) {
  const aclDataType type = working_type(loss->self, loss->target);
  belay_tensors operands = BELAY_TENSORS(loss->self, loss->target, loss->parameter);
  operands.count -= !loss->parameter;
  const belay_tensor *each = belay_map_list(ex, loss->formula, type, operands);
  return loss->weight ? belay_map(ex, &belay_formula_mul, type, each, loss->weight) : each;
}

belay_status belay_plan_loss(belay_executor *ex, const belay_pointwise_loss *loss,
                             const belay_tensor *out) {
  return belay_assign_losses(ex, evaluate(ex, loss), loss->reduction, out);
}

belay_status belay_plan_loss_backward(belay_executor *ex, const belay_pointwise_loss *slope,
                                      const belay_tensor *gradient, const belay_tensor *out) {
  BELAY_TRY(belay_expect_reduction(slope->reduction));
  const belay_tensor *result = evaluate(ex, slope);
  if (!result) return belay_executor_status(ex);
  const aclDataType type = result->dtype;
  const int64_t count = belay_tensor_numel(result);
  result = belay_map(ex, &belay_formula_mul, type, result, gradient);
  if (slope->reduction == BELAY_LOSS_MEAN)
    result = belay_map(ex, &belay_formula_mul, type, result, belay_real(ex, 1 / (double)count));
  if (result && belay_tensor_numel(result) != belay_tensor_numel(out))
    result = belay_sum_to_shape(ex, result, &out->shape, type);
  return belay_assign(ex, out, result);
}

belay_status belay_plan_softmax_cross_entropy(belay_executor *ex, const belay_tensor *features,
                                              const belay_tensor *labels, const belay_tensor *loss,
                                              const belay_tensor *backprop) {
  BELAY_TRY(belay_expect_rank(features, 1, BELAY_MAX_RANK));
  belay_shape shape;
  BELAY_TRY(belay_result_shape(BELAY_TENSORS(features, labels), &shape));
  const aclDataType type = working_type(features, labels);
  const uint32_t last = BELAY_DIM(shape.rank - 1);
  const belay_tensor *logs = belay_log_softmax(ex, belay_broadcast(ex, features, &shape), -1, type);
  // A class that is ruled out, with a score of minus infinity and a label of 0, adds nothing.
  const belay_tensor *terms =
      belay_map(ex, &belay_formula_where, type, labels,
                belay_map(ex, &belay_formula_mul, type, labels, logs), labels);
  belay_assign(
      ex, loss,
      belay_map(ex, &belay_formula_neg, type, belay_reduce_sum(ex, terms, last, false, type)));
  return belay_assign(ex, backprop,
                      belay_map(ex, &belay_formula_sub, type,
                                belay_map(ex, &belay_formula_exp, type, logs), labels));
}
