// Layer norm and RMS norm, which differ only in whether there is a mean.
#include <string.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/normalization.h"
#include "kernels/norm/kernels.h"
#include "ops/norm/plans.h"
#include "ops/reduce/reduce.h"

static uint32_t last_dim(const belay_tensor *x) { return BELAY_DIM(x->shape.rank - 1); }

static const belay_tensor *spread(belay_executor *ex, const belay_tensor *optional,
                                  const belay_tensor *x) {
  return optional ? belay_broadcast(ex, optional, &x->shape) : NULL;
}

static belay_norm normalize_in_double(belay_executor *ex, belay_norm norm, bool centered) {
  belay_norm result = {0};
  const uint32_t last = last_dim(norm.x);
  const belay_tensor *x = norm.x;
  if (norm.residual)
    x = result.sum = belay_map(ex, &belay_formula_add, ACL_DOUBLE, x, norm.residual);
  const belay_tensor *variance =
      centered ? belay_reduce_variance(ex, x, 0, last, true, ACL_DOUBLE, &result.mean)
               : belay_reduce_mean(ex, belay_map(ex, &belay_formula_mul, ACL_DOUBLE, x, x), last,
                                   true, ACL_DOUBLE);
  result.rstd =
      belay_map(ex, &belay_formula_norm_rstd, ACL_DOUBLE, variance, belay_real(ex, norm.epsilon));
  if (norm.y)
    result.y = belay_norm_apply(ex, x, (belay_norm_statistics){result.mean, result.rstd},
                                norm.gamma, norm.beta, norm.y->dtype);
  return result;
}

belay_norm belay_normalize_rows(belay_executor *ex, belay_norm norm, bool centered) {
  if (belay_executor_status(ex) != BELAY_OK) return (belay_norm){0};
  const belay_tensor *x = norm.x;
  if (x->dtype == ACL_DOUBLE) return normalize_in_double(ex, norm, centered);
  const belay_shape reduced = belay_reduced_shape(x, last_dim(x), true);
  const belay_norm result = {
      .y = norm.y ? belay_temporary(ex, norm.y->dtype, &x->shape) : NULL,
      .mean = norm.mean || !norm.y ? belay_temporary(ex, ACL_FLOAT, &reduced) : NULL,
      .rstd = norm.rstd || !norm.y ? belay_temporary(ex, ACL_FLOAT, &reduced) : NULL,
      .sum = norm.residual ? belay_temporary(ex, norm.sum->dtype, &x->shape) : NULL,
  };
  const belay_normalize_params params = {norm.epsilon, centered};
  const belay_status status =
      belay_record(ex, &belay_kernel_normalize, BELAY_PARAMS(params),
                   .inputs = BELAY_TENSORS(x, spread(ex, norm.gamma, x), spread(ex, norm.beta, x),
                                           norm.residual),
                   .outputs = BELAY_TENSORS(result.y, result.mean, result.rstd, result.sum));
  return status == BELAY_OK ? result : (belay_norm){0};
}

belay_status belay_norm_merge_tail(belay_executor *ex, belay_norm *norm, const belay_shape *tail,
                                   const char *name) {
  belay_shape merged = norm->x->shape;
  const int64_t kept = merged.rank - tail->rank;
  if (tail->rank == 0 || kept < 0 ||
      memcmp(merged.dims + kept, tail->dims, (size_t)tail->rank * sizeof(int64_t)) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s gives the shape %s, but that must be one or more of the last dimensions "
                      "of %s, which has shape %s",
                      name, belay_shape_text(tail).text, belay_tensor_name(norm->x),
                      belay_shape_text(&merged).text);
  BELAY_TRY(belay_expect_shape(norm->gamma, tail));
  BELAY_TRY(belay_expect_shape(norm->beta, tail));
  BELAY_TRY(belay_expect_shape(norm->y, &merged));
  BELAY_TRY(belay_expect_shape(norm->residual, &merged));
  BELAY_TRY(belay_expect_shape(norm->sum, &merged));
  const int64_t length = belay_shape_numel(tail);
  merged.rank = kept + 1;
  merged.dims[kept] = length;
  norm->x = belay_norm_view(ex, norm->x, &merged);
  norm->residual = belay_norm_view(ex, norm->residual, &merged);
  norm->gamma = belay_norm_view(ex, norm->gamma, BELAY_SHAPE(length));
  norm->beta = belay_norm_view(ex, norm->beta, BELAY_SHAPE(length));
  return belay_executor_status(ex);
}

static belay_status shape_of(belay_ints dims, belay_shape *out_shape) {
  BELAY_TRY(belay_expect_count(dims, 1, BELAY_MAX_RANK));
  out_shape->rank = dims.count;
  memcpy(out_shape->dims, dims.values, (size_t)dims.count * sizeof(int64_t));
  return BELAY_OK;
}

static belay_status forward(belay_executor *ex, belay_norm norm, const belay_shape *tail,
                            const char *name, bool centered) {
  BELAY_TRY(belay_norm_merge_tail(ex, &norm, tail, name));
  const belay_norm result = belay_normalize_rows(ex, norm, centered);
  // The sum comes first, because llama.cpp may give it the memory of y.
  BELAY_TRY(belay_norm_assign(ex, norm.sum, result.sum));
  BELAY_TRY(belay_norm_assign(ex, norm.y, result.y));
  BELAY_TRY(belay_norm_assign(ex, norm.mean, result.mean));
  return belay_norm_assign(ex, norm.rstd, result.rstd);
}

static belay_status backward_in_double(belay_executor *ex, belay_norm norm,
                                       belay_norm_gradients gradients) {
  const belay_tensor *dy = norm.y;
  const belay_norm_statistics statistics = {norm.mean, norm.rstd};
  if (gradients.input) {
    const belay_tensor *weighted =
        norm.gamma ? belay_map(ex, &belay_formula_mul, ACL_DOUBLE, dy, norm.gamma) : dy;
    const belay_norm_sums sums = belay_norm_row_sums(ex, weighted, norm.x, norm.mean);
    BELAY_TRY(belay_norm_assign(
        ex, gradients.input,
        belay_norm_input_gradient(ex, weighted, norm.x, statistics, NULL, sums,
                                  belay_integer(ex, belay_tensor_dim(norm.x, -1)))));
  }
  const belay_norm_sums terms = {
      dy,
      belay_norm_apply(ex, norm.x, (belay_norm_statistics){norm.mean, dy}, NULL, NULL, ACL_DOUBLE)};
  return belay_norm_affine_gradients(ex, terms, norm.rstd, last_dim(dy) - 1, gradients);
}

static belay_status backward(belay_executor *ex, belay_norm norm, const belay_shape *tail,
                             const char *name, belay_norm_gradients gradients) {
  BELAY_TRY(belay_expect_shape(gradients.input, &norm.x->shape));
  BELAY_TRY(belay_norm_merge_tail(ex, &norm, tail, name));
  const belay_tensor *x = norm.x;
  const belay_shape reduced = belay_reduced_shape(x, last_dim(x), true);
  norm.y = belay_norm_view(ex, norm.y, &x->shape);
  norm.mean = belay_norm_view(ex, norm.mean, &reduced);
  norm.rstd = belay_norm_view(ex, norm.rstd, &reduced);
  BELAY_TRY(belay_executor_status(ex));
  if (x->dtype == ACL_DOUBLE) return backward_in_double(ex, norm, gradients);

  const int64_t groups = belay_ceil_div(belay_shape_numel(&reduced), BELAY_NORMALIZE_GROUP);
  const belay_tensor *dx =
      gradients.input ? belay_temporary(ex, gradients.input->dtype, &x->shape) : NULL;
  const belay_tensor *partial =
      gradients.gamma || gradients.beta
          ? belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(groups, 2, belay_tensor_dim(x, -1)))
          : NULL;
  BELAY_TRY(belay_record(
      ex, &belay_kernel_normalize_backward,
      .inputs = BELAY_TENSORS(norm.y, x, spread(ex, norm.gamma, x), norm.mean, norm.rstd),
      .outputs = BELAY_TENSORS(dx, partial)));
  BELAY_TRY(belay_norm_assign(ex, gradients.input, dx));
  if (!partial) return BELAY_OK;
  const belay_norm_sums terms = {belay_select(ex, partial, 1, 1), belay_select(ex, partial, 1, 0)};
  return belay_norm_affine_gradients(ex, terms, NULL, BELAY_DIM(0), gradients);
}

belay_status belay_plan_layer_norm(belay_executor *ex, belay_norm norm, belay_ints shape) {
  belay_shape tail;
  BELAY_TRY(shape_of(shape, &tail));
  return forward(ex, norm, &tail, shape.name, true);
}

belay_status belay_plan_layer_norm_backward(belay_executor *ex, belay_norm norm, belay_ints shape,
                                            belay_bools mask, belay_norm_gradients gradients) {
  belay_shape tail;
  BELAY_TRY(shape_of(shape, &tail));
  BELAY_TRY(belay_norm_select(mask, &gradients));
  return backward(ex, norm, &tail, shape.name, gradients);
}

belay_status belay_plan_rms_norm(belay_executor *ex, belay_norm norm) {
  BELAY_TRY(belay_executor_status(ex));
  return forward(ex, norm, &norm.gamma->shape, "gamma", false);
}

belay_status belay_plan_rms_norm_backward(belay_executor *ex, belay_norm norm,
                                          belay_norm_gradients gradients) {
  return backward(ex, norm, &norm.gamma->shape, "gamma", gradients);
}

static belay_status add_residual(belay_executor *ex, belay_norm *norm) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_shape(norm->residual, &norm->x->shape));
  norm->x = belay_map(ex, &belay_formula_add, ACL_FLOAT, norm->x, norm->residual);
  norm->residual = NULL;
  return belay_executor_status(ex);
}

belay_status belay_plan_added_layer_norm(belay_executor *ex, belay_norm norm) {
  BELAY_TRY(belay_executor_status(ex));
  if (!norm.sum) BELAY_TRY(add_residual(ex, &norm));
  return forward(ex, norm, &norm.gamma->shape, "gamma", true);
}

belay_status belay_plan_added_layer_norm_backward(belay_executor *ex, belay_norm norm,
                                                  belay_norm_gradients gradients) {
  BELAY_TRY(add_residual(ex, &norm));
  return backward(ex, norm, &norm.gamma->shape, "gamma", gradients);
}
