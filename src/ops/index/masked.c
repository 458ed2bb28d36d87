#include "kernels/index/masked.h"

#include "belay/expect.h"
#include "ops/index/plans.h"
#include "ops/outputs.h"

belay_status belay_plan_nonzero(belay_executor *ex, const belay_tensor *self, bool transposed,
                                const belay_tensor *out) {
  // A tensor has at most 2^56 elements, so the product fits.
  BELAY_TRY(belay_expect_room(out, belay_tensor_numel(self) * self->shape.rank));
  const belay_nonzero_params params = {transposed};
  const belay_tensor *shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(3));
  BELAY_TRY(belay_record(ex, &belay_kernel_nonzero,
                         .inputs = BELAY_TENSORS(belay_cast(ex, self, ACL_BOOL)),
                         .outputs = BELAY_TENSORS(out, shape), BELAY_PARAMS(params)));
  return belay_report_shape(ex, out, shape);
}

belay_status belay_plan_masked_select(belay_executor *ex, const belay_tensor *self,
                                      const belay_tensor *mask, const belay_tensor *out) {
  BELAY_TRY(belay_expect_same_dtype(out, self));
  belay_shape common;
  BELAY_TRY(belay_result_shape(BELAY_TENSORS(self, mask), &common));
  BELAY_TRY(belay_expect_room(out, belay_shape_numel(&common)));
  const belay_tensor *shape = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(2));
  BELAY_TRY(belay_record(ex, &belay_kernel_masked_select,
                         .inputs = BELAY_TENSORS(belay_broadcast(ex, mask, &common),
                                                 belay_broadcast(ex, self, &common)),
                         .outputs = BELAY_TENSORS(out, shape)));
  return belay_report_shape(ex, out, shape);
}

belay_status belay_plan_masked_scatter(belay_executor *ex, const belay_tensor *self,
                                       const belay_tensor *mask, const belay_tensor *source) {
  BELAY_TRY(belay_expect_same_dtype(source, self));
  return belay_record(ex, &belay_kernel_masked_scatter,
                      .inputs = BELAY_TENSORS(belay_broadcast(ex, mask, &self->shape), source),
                      .outputs = BELAY_TENSORS(self));
}
