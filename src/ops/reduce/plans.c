#include "ops/reduce/plans.h"

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/bounds.h"
#include "ops/shape/shape.h"

static belay_status wrap_dims(belay_ints dims, const belay_tensor *self, uint32_t *out_mask) {
  *out_mask = BELAY_ALL_DIMS;
  return dims.count == 0 ? BELAY_OK : belay_wrap_dims(dims, self, out_mask);
}

// Kernels convert as they read, so a copy is needed only where `dtype` loses something.
static const belay_tensor *narrow(belay_executor *ex, const belay_tensor *x, aclDataType dtype) {
  return belay_dtype_promote(x->dtype, dtype) == dtype ? x : belay_cast(ex, x, dtype);
}

static belay_status expect_result_type(aclDataType dtype, const belay_tensor *out) {
  BELAY_TRY(belay_expect_dtype_value("dtype", dtype, BELAY_NUMBERS));
  return belay_expect_can_hold(out, dtype);
}

belay_status belay_plan_accumulate(belay_executor *ex, belay_typed_reduce_fn *reduce,
                                   const belay_tensor *self, belay_ints dims, bool keepdim,
                                   aclDataType dtype, const belay_tensor *out) {
  uint32_t mask;
  BELAY_TRY(wrap_dims(dims, self, &mask));
  BELAY_TRY(expect_result_type(dtype, out));
  return belay_assign(ex, out, reduce(ex, narrow(ex, self, dtype), mask, keepdim, dtype));
}

belay_status belay_plan_scan(belay_executor *ex, belay_reduction reduction,
                             const belay_tensor *self, int64_t dim, aclDataType dtype,
                             const belay_tensor *out) {
  BELAY_TRY(expect_result_type(dtype, out));
  return belay_assign(ex, out,
                      belay_scan(ex, reduction, narrow(ex, self, dtype), dim, dtype, NULL));
}

belay_status belay_plan_directed_sum(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                     bool exclusive, bool reverse, const belay_tensor *out) {
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  const belay_tensor *from = belay_at_least_1d(ex, self);
  const belay_tensor *to = belay_at_least_1d(ex, belay_output_view(ex, out, NULL, &self->shape));
  if (!to || belay_tensor_numel(to) == 0) return belay_executor_status(ex);
  const int64_t size = from->shape.dims[dim], skipped = exclusive;
  const int64_t first = reverse ? size - 1 : 0, step = reverse ? -1 : 1;
  if (exclusive) belay_copy(ex, belay_select(ex, to, dim, first), belay_integer(ex, 0));
  if (size == skipped) return belay_executor_status(ex);
  from = belay_slice(ex, from, dim, first, size - skipped, step);
  to = belay_slice(ex, to, dim, first + skipped * step, size - skipped, step);
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_scan(ex, BELAY_REDUCE_SUM, from, dim, out->dtype, to);
}

belay_status belay_plan_reduce(belay_executor *ex, belay_reduce_fn *reduce,
                               const belay_tensor *self, belay_ints dims, bool keepdim,
                               const belay_tensor *out, const belay_tensor *indices) {
  uint32_t mask;
  BELAY_TRY(wrap_dims(dims, self, &mask));
  const belay_tensor *result = reduce(ex, self, mask, keepdim);
  if (!result) return belay_executor_status(ex);
  BELAY_TRY(belay_expect_can_hold(out, result->dtype));
  if (indices) BELAY_TRY(belay_assign(ex, indices, belay_locate(ex, self, mask, result)));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_aminmax(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                bool keepdim, const belay_tensor *min, const belay_tensor *max) {
  BELAY_TRY(belay_plan_reduce(ex, belay_reduce_min, self, dims, keepdim, min, NULL));
  return belay_plan_reduce(ex, belay_reduce_max, self, dims, keepdim, max, NULL);
}

belay_status belay_plan_running_extreme(belay_executor *ex, belay_reduction reduction,
                                        const belay_tensor *self, int64_t dim,
                                        const belay_tensor *values, const belay_tensor *indices) {
  BELAY_TRY(belay_expect_can_hold(values, self->dtype));
  const belay_tensor *positions = NULL;
  BELAY_TRY(
      belay_assign(ex, values, belay_scan(ex, reduction, self, dim, self->dtype, &positions)));
  return belay_assign(ex, indices, positions);
}

belay_status belay_plan_logsumexp(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                  bool keepdim, const belay_tensor *out) {
  uint32_t mask;
  BELAY_TRY(wrap_dims(dims, self, &mask));
  BELAY_TRY(belay_expect_can_hold(out, self->dtype));
  return belay_assign(ex, out, belay_reduce_logsumexp(ex, self, mask, keepdim, out->dtype));
}

belay_status belay_plan_norm(belay_executor *ex, const belay_tensor *self, const belay_scalar *p,
                             belay_ints dims, bool keepdim, aclDataType dtype,
                             const belay_tensor *out) {
  uint32_t mask;
  BELAY_TRY(wrap_dims(dims, self, &mask));
  BELAY_TRY(belay_expect_dtype_value("dtype", dtype, BELAY_FLOATS | BELAY_COMPLEXES));
  return belay_assign(ex, out,
                      belay_reduce_norm(ex, self, belay_scalar_to_f64(p), mask, keepdim, dtype));
}

belay_status belay_plan_renorm(belay_executor *ex, const belay_tensor *self, const belay_scalar *p,
                               int64_t dim, const belay_scalar *max_norm, const belay_tensor *out) {
  const double order = belay_scalar_to_f64(p), most = belay_scalar_to_f64(max_norm);
  // PyTorch refuses an order of 0, but torch-npu's tests count the elements that are not zero by
  // it.
  BELAY_TRY(belay_expect_between("p", order, 0, INFINITY));
  BELAY_TRY(belay_expect_between("maxNorm", most, 0, INFINITY));
  BELAY_TRY(belay_expect_rank(self, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_can_hold(out, self->dtype));
  if (belay_tensor_numel(self) == 0) return belay_assign(ex, out, self);

  const aclDataType type =
      belay_dtype_in(self->dtype, BELAY_COMPLEXES) ? ACL_DOUBLE : belay_dtype_compute(self->dtype);
  const belay_tensor *norm = belay_reduce_norm(ex, self, order, ~BELAY_DIM(dim), true, type);
  const belay_tensor *limit = belay_real(ex, most);
  const belay_tensor *ratio =
      belay_map(ex, &belay_formula_div, type, limit,
                belay_map(ex, &belay_formula_add, type, norm, belay_real(ex, 1e-7)));
  const belay_tensor *factor =
      belay_map(ex, &belay_formula_where, type, belay_map(ex, &belay_formula_gt, type, norm, limit),
                ratio, belay_real(ex, 1));
  return belay_assign(ex, out, belay_map(ex, &belay_formula_mul, self->dtype, self, factor));
}

belay_status belay_plan_moments(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                int64_t correction, bool keepdim, const belay_tensor *mean,
                                const belay_tensor *variance, const belay_tensor *deviation) {
  uint32_t mask;
  BELAY_TRY(wrap_dims(dims, self, &mask));
  BELAY_TRY(belay_expect_can_hold(mean, self->dtype));
  const bool is_wide = self->dtype == ACL_DOUBLE || self->dtype == ACL_COMPLEX128;
  const aclDataType type = is_wide ? ACL_DOUBLE : ACL_FLOAT;
  const belay_tensor *centre;
  const belay_tensor *spread =
      belay_reduce_variance(ex, self, (double)correction, mask, keepdim, type, &centre);
  if (deviation) belay_assign(ex, deviation, belay_map(ex, &belay_formula_sqrt, type, spread));
  belay_assign(ex, variance, spread);
  return belay_assign(ex, mean, centre);
}

belay_status belay_plan_equal(belay_executor *ex, const belay_tensor *self,
                              const belay_tensor *other, const belay_tensor *out) {
  BELAY_TRY(belay_expect_numel(out, 1));
  if (!belay_shape_equal(&self->shape, &other->shape))
    return belay_copy(ex, out, belay_integer(ex, 0));
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(self, other), &dtype));
  const belay_tensor *same = belay_map(ex, &belay_formula_eq, dtype, belay_cast(ex, self, dtype),
                                       belay_cast(ex, other, dtype));
  return belay_assign(ex, out, belay_reduce_all(ex, same, BELAY_ALL_DIMS, false));
}

belay_status belay_plan_sum_list(belay_executor *ex, belay_tensors tensors,
                                 const belay_tensor *out) {
  if (tensors.count == 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "tensors is empty, but expected at least one tensor");
  aclDataType dtype;
  belay_shape shape;
  BELAY_TRY(belay_result_dtype(tensors, &dtype));
  BELAY_TRY(belay_result_shape(tensors, &shape));
  BELAY_TRY(belay_expect_can_hold(out, dtype));
  const belay_tensor *sum = tensors.items[0];
  for (int64_t i = 1; i < tensors.count; ++i)
    sum = belay_map(ex, &belay_formula_add, belay_dtype_compute(dtype), sum, tensors.items[i]);
  return belay_assign(ex, out, belay_cast(ex, sum, dtype));
}
