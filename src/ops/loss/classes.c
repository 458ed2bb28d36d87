// Losses whose targets are classes.
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/loss/loss.h"
#include "ops/loss/plans.h"
#include "ops/reduce/lines.h"

// Gives the dimension of the classes, and the shape of the samples.
static belay_status check_nll(const belay_nll *nll, int64_t *out_dim, belay_shape *out_samples) {
  BELAY_TRY(belay_expect_rank(nll->self, nll->is_2d ? 4 : 1, nll->is_2d ? 4 : 2));
  BELAY_TRY(belay_expect_reduction(nll->reduction));
  *out_dim = nll->self->shape.rank > 1;
  *out_samples = belay_reduced_shape(nll->self, BELAY_DIM(*out_dim), false);
  BELAY_TRY(belay_expect_numel(nll->weight, nll->self->shape.dims[*out_dim]));
  return *out_dim ? belay_expect_shape(nll->target, out_samples)
                  : belay_expect_numel(nll->target, 1);
}

belay_status belay_plan_nll(belay_executor *ex, belay_nll nll, const belay_tensor *out,
                            const belay_tensor *total_weight) {
  int64_t dim;
  belay_shape samples;
  BELAY_TRY(check_nll(&nll, &dim, &samples));
  const belay_tensor *losses = belay_temporary(ex, ACL_DOUBLE, &samples);
  const belay_tensor *weights = belay_temporary(ex, ACL_DOUBLE, &samples);
  belay_record(ex, &belay_kernel_nll_loss,
               .inputs = BELAY_TENSORS(belay_lines(ex, nll.self, dim),
                                       belay_cast(ex, nll.target, ACL_INT64), nll.weight),
               .outputs = BELAY_TENSORS(losses, weights), BELAY_PARAMS(nll.ignored_class));
  const bool is_each = nll.reduction == BELAY_LOSS_EACH;
  const belay_tensor *total =
      is_each && samples.rank > 0
          ? belay_real(ex, 0)
          : belay_reduce_sum(ex, weights, BELAY_ALL_DIMS, false, ACL_DOUBLE);
  if (!is_each) losses = belay_reduce_sum(ex, losses, BELAY_ALL_DIMS, false, ACL_DOUBLE);
  if (nll.reduction == BELAY_LOSS_MEAN)
    losses = belay_map(ex, &belay_formula_div, ACL_DOUBLE, losses, total);
  belay_assign(ex, out, losses);
  return belay_assign(ex, total_weight, total);
}

belay_status belay_plan_nll_backward(belay_executor *ex, belay_nll nll,
                                     const belay_tensor *gradient, const belay_tensor *total_weight,
                                     const belay_tensor *out) {
  int64_t dim;
  belay_shape samples;
  BELAY_TRY(check_nll(&nll, &dim, &samples));
  BELAY_TRY(belay_expect_shape(out, &nll.self->shape));
  BELAY_TRY(belay_expect_numel(total_weight, 1));
  if (nll.reduction == BELAY_LOSS_EACH && samples.rank > 0) {
    BELAY_TRY(belay_expect_shape(gradient, &samples));
  } else {
    BELAY_TRY(belay_expect_numel(gradient, 1));
    gradient = belay_reshape(ex, gradient, BELAY_RANK_0);
  }
  const int64_t numel = belay_tensor_numel(out);
  if (numel == 0) return BELAY_OK;
  if (nll.reduction == BELAY_LOSS_MEAN)
    gradient = belay_map(ex, &belay_formula_div, ACL_DOUBLE, gradient,
                         belay_reshape(ex, total_weight, BELAY_RANK_0));

  const int64_t batch = dim ? out->shape.dims[0] : 1, classes = out->shape.dims[dim];
  const belay_tensor *result =
      belay_temporary(ex, out->dtype, BELAY_SHAPE(batch, classes, numel / batch / classes));
  belay_record(
      ex, &belay_kernel_nll_loss_backward,
      .inputs = BELAY_TENSORS(belay_broadcast(ex, belay_cast(ex, gradient, ACL_DOUBLE), &samples),
                              belay_cast(ex, nll.target, ACL_INT64), nll.weight),
      .outputs = BELAY_TENSORS(result), BELAY_PARAMS(nll.ignored_class));
  return belay_assign(ex, out, belay_reshape(ex, result, &out->shape));
}

belay_status belay_plan_multilabel_margin(belay_executor *ex, const belay_tensor *self,
                                          const belay_tensor *target, int64_t reduction,
                                          const belay_tensor *out, const belay_tensor *is_target) {
  BELAY_TRY(belay_expect_rank(self, 0, 2));
  const int64_t rank = self->shape.rank;
  const int64_t rows = rank == 2 ? self->shape.dims[0] : 1,
                width = rank ? belay_tensor_dim(self, -1) : 1;
  BELAY_TRY(rank == 2 ? belay_expect_shape(target, &self->shape)
                      : belay_expect_numel(target, width));
  BELAY_TRY(belay_expect_range("the number of classes in self", width, 1, INT64_MAX));
  const belay_shape *shape = BELAY_SHAPE(rows, width);
  const belay_tensor *losses = belay_temporary(ex, ACL_DOUBLE, BELAY_SHAPE(rows));
  const belay_tensor *marks = belay_temporary(ex, ACL_BOOL, shape);
  belay_record(ex, &belay_kernel_multilabel_margin_loss,
               .inputs = BELAY_TENSORS(belay_reshape(ex, belay_cast(ex, self, ACL_DOUBLE), shape),
                                       belay_reshape(ex, belay_cast(ex, target, ACL_INT64), shape)),
               .outputs = BELAY_TENSORS(losses, marks));
  // For an empty batch, torch-npu passes a tensor of shape [0].
  BELAY_TRY(rows ? belay_assign(ex, is_target, marks) : belay_expect_numel(is_target, 0));
  return belay_assign_losses(ex, losses, reduction, out);
}
