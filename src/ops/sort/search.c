// Searching for values, and counting them.
#include <math.h>

#include "belay/expect.h"
#include "kernels/formulas/logic.h"
#include "ops/reduce/reduce.h"
#include "ops/sort/plans.h"

belay_status belay_plan_search(belay_executor *ex, const belay_tensor *sorted,
                               const belay_tensor *values, bool is_int32, bool is_right,
                               const belay_tensor *sorter, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(sorted, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_shape(sorter, &sorted->shape));
  BELAY_TRY(belay_expect_dtype(values, BELAY_REALS));
  BELAY_TRY(belay_expect_dtype(out, BELAY_DTYPE(is_int32 ? ACL_INT32 : ACL_INT64)));
  if (is_int32)
    BELAY_TRY(belay_expect_range("the length of the sorted sequence", belay_tensor_dim(sorted, -1),
                                 0, INT32_MAX));
  if (sorted->shape.rank > 1) {
    belay_shape shape = sorted->shape;
    BELAY_TRY(belay_expect_rank(values, shape.rank, shape.rank));
    shape.dims[shape.rank - 1] = belay_tensor_dim(values, -1);
    BELAY_TRY(belay_expect_shape(values, &shape));
  }
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(sorted, values), &dtype));
  const belay_tensor *places = belay_temporary(ex, ACL_INT64, &values->shape);
  belay_record(ex, &belay_kernel_search,
               .inputs = BELAY_TENSORS(belay_cast(ex, sorted, dtype), belay_cast(ex, values, dtype),
                                       belay_cast(ex, sorter, ACL_INT64)),
               .outputs = BELAY_TENSORS(places), BELAY_PARAMS(is_right));
  return belay_assign(ex, out, places);
}

belay_status belay_plan_is_in(belay_executor *ex, const belay_tensor *elements,
                              const belay_tensor *tests, bool invert, const belay_tensor *out) {
  aclDataType dtype;
  BELAY_TRY(belay_result_dtype(BELAY_TENSORS(elements, tests), &dtype));
  const belay_tensor *found = belay_map(
      ex, &belay_formula_eq, dtype, belay_cast(ex, elements, dtype), belay_cast(ex, tests, dtype));
  if (tests->shape.rank > 0) found = belay_reduce_any(ex, found, BELAY_ALL_DIMS, false);
  return belay_assign(ex, out,
                      invert ? belay_map(ex, &belay_formula_logical_not, dtype, found) : found);
}

belay_status belay_plan_histogram(belay_executor *ex, const belay_tensor *self, int64_t bins,
                                  const belay_scalar *min, const belay_scalar *max,
                                  const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("bins", bins, 1, INT64_MAX));
  BELAY_TRY(belay_expect_shape(out, BELAY_SHAPE(bins)));
  const double low = belay_scalar_to_f64(min), high = belay_scalar_to_f64(max);
  if (!isfinite(low) || !isfinite(high) || low > high)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "min is %g and max is %g, but expected a finite range that does not fall",
                      low, high);
  const bool spans_data = low == high && belay_tensor_numel(self) > 0;
  const aclDataType type = belay_dtype_compute(self->dtype) == ACL_FLOAT ? ACL_FLOAT : ACL_DOUBLE;
  const belay_tensor *counts = belay_temporary(ex, ACL_INT64, &out->shape);
  belay_record(
      ex, &belay_kernel_histogram,
      .inputs = BELAY_TENSORS(
          belay_cast(ex, self, type),
          spans_data ? belay_reduce_min(ex, self, BELAY_ALL_DIMS, false) : belay_real(ex, low),
          spans_data ? belay_reduce_max(ex, self, BELAY_ALL_DIMS, false) : belay_real(ex, high)),
      .outputs = BELAY_TENSORS(counts));
  return belay_assign(ex, out, counts);
}

belay_status belay_plan_bincount(belay_executor *ex, const belay_tensor *self,
                                 const belay_tensor *weights, int64_t min_length,
                                 const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, 1, 1));
  BELAY_TRY(belay_expect_rank(out, 1, 1));
  BELAY_TRY(belay_expect_shape(weights, &self->shape));
  BELAY_TRY(belay_expect_range("minlength", min_length, 0, belay_tensor_numel(out)));
  const belay_tensor *totals = belay_temporary(ex, ACL_DOUBLE, &out->shape);
  belay_record(
      ex, &belay_kernel_bincount,
      .inputs = BELAY_TENSORS(belay_cast(ex, self, ACL_INT64), belay_cast(ex, weights, ACL_DOUBLE)),
      .outputs = BELAY_TENSORS(totals));
  return belay_assign(ex, out, totals);
}
