// Distinct elements and slices, whose number depends on the data.

#include "belay/expect.h"
#include "ops/outputs.h"
#include "ops/sort/plans.h"

belay_status belay_plan_unique(belay_executor *ex, const belay_tensor *self, const int64_t *dim,
                               bool sorts, const belay_tensor *values, const belay_tensor *inverse,
                               const belay_tensor *counts) {
  const int64_t numel = belay_tensor_numel(self);
  belay_unique_params params = {.shape = {1, {numel}}, .sorts = sorts};
  int64_t axis = 0;
  if (dim) {
    axis = *dim;
    BELAY_TRY(belay_expect_rank(self, 1, BELAY_MAX_RANK));
    BELAY_TRY(belay_wrap_dim("dim", self, &axis));
    params.shape = self->shape;
    params.dim = (int32_t)axis;
  }
  const int64_t *dims = params.shape.dims, count = dims[axis];
  if (numel == 0 && count != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "self has shape %s, but expected slices that are not empty",
                      belay_shape_text(&self->shape).text);
  BELAY_TRY(belay_expect_same_dtype(values, self));
  BELAY_TRY(belay_expect_room(values, numel));
  BELAY_TRY(belay_expect_room(counts, count));
  BELAY_TRY(belay_expect_shape(inverse, dim ? BELAY_SHAPE(count) : &self->shape));

  const int64_t outer = numel ? belay_dims_product(dims, axis) : 0;
  const belay_tensor *slices =
      belay_reshape(ex, self, BELAY_SHAPE(outer, count, numel ? numel / outer / count : 0));
  const belay_tensor *shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(1 + params.shape.rank));
  const belay_tensor *counts_shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(2));
  belay_record(ex, &belay_kernel_unique, .inputs = BELAY_TENSORS(slices),
               .outputs = BELAY_TENSORS(values, inverse, counts, shape, counts_shape),
               .scratch = BELAY_TENSORS(
                   belay_temporary(ex, ACL_INT64, BELAY_SHAPE(count, BELAY_SORT_WORDS))),
               BELAY_PARAMS(params));
  if (counts) BELAY_TRY(belay_report_shape(ex, counts, counts_shape));
  return belay_report_shape(ex, values, shape);
}
