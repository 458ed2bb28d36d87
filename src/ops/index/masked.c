#include "kernels/index/masked.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/index/plans.h"

// The size of the result is not known yet, so `out` must be able to hold the largest.
static belay_status expect_room(const belay_tensor *out, int64_t count, int64_t width) {
  int64_t needed;
  if (!belay_checked_mul(count, width, &needed)) needed = INT64_MAX;
  if (belay_tensor_numel(out) >= needed && belay_tensor_is_dense(out)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s and strides %s, but must be dense, with room for %" PRId64
                    " elements",
                    out->name, belay_shape_text(&out->shape).text,
                    belay_dims_text(out->strides, out->shape.rank).text, needed);
}

belay_status belay_plan_nonzero(belay_executor *ex, const belay_tensor *self, bool transposed,
                                const belay_tensor *out) {
  BELAY_TRY(expect_room(out, belay_tensor_numel(self), self->shape.rank));
  const belay_nonzero_params params = {transposed};
  const belay_tensor *shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(3));
  BELAY_TRY(belay_record(ex, &belay_nonzero_kernel,
                         .inputs = BELAY_TENSORS(belay_cast(ex, self, ACL_BOOL)),
                         .outputs = BELAY_TENSORS(out, shape), BELAY_PARAMS(params)));
  return belay_report_shape(ex, out, shape);
}

belay_status belay_plan_masked_select(belay_executor *ex, const belay_tensor *self,
                                      const belay_tensor *mask, const belay_tensor *out) {
  BELAY_TRY(belay_expect_same_dtype(out, self));
  belay_shape common;
  BELAY_TRY(belay_result_shape(BELAY_TENSORS(self, mask), &common));
  BELAY_TRY(expect_room(out, belay_shape_numel(&common), 1));
  const belay_tensor *shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(2));
  BELAY_TRY(belay_record(ex, &belay_masked_select_kernel,
                         .inputs = BELAY_TENSORS(belay_broadcast(ex, mask, &common),
                                                 belay_broadcast(ex, self, &common)),
                         .outputs = BELAY_TENSORS(out, shape)));
  return belay_report_shape(ex, out, shape);
}

belay_status belay_plan_masked_scatter(belay_executor *ex, const belay_tensor *self,
                                       const belay_tensor *mask, const belay_tensor *source) {
  BELAY_TRY(belay_expect_same_dtype(source, self));
  return belay_record(ex, &belay_masked_scatter_kernel,
                      .inputs = BELAY_TENSORS(belay_broadcast(ex, mask, &self->shape), source),
                      .outputs = BELAY_TENSORS(self));
}
