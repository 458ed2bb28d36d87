// Built-in operators have their types checked by their declarations, so the checks are here.
#include "belay/primitives.h"

#include "belay/expect.h"
#include "executor/handle.h"
#include "executor/state.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/norm.h"
#include "ops/reduce/reduce.h"

static bool takes(belay_executor *executor, const belay_tensor *x, belay_dtype_set dtypes) {
  return belay_executor_can_use(executor, x) &&
         belay_executor_holds(executor, belay_expect_dtype(x, dtypes));
}

static bool gives(belay_executor *executor, aclDataType dtype, belay_dtype_set dtypes) {
  return belay_executor_holds(executor, belay_expect_dtype_value("dtype", dtype, dtypes));
}

const belay_tensor *belay_primitive_matmul(belay_executor *executor, const belay_tensor *a,
                                           const belay_tensor *b, const belay_tensor *bias,
                                           aclDataType dtype) {
  return takes(executor, a, BELAY_FLOATS) && takes(executor, b, BELAY_FLOATS) &&
                 (!bias || takes(executor, bias, BELAY_FLOATS)) &&
                 gives(executor, dtype, BELAY_FLOATS)
             ? belay_matmul_add(executor, a, b, bias, dtype)
             : NULL;
}

const belay_tensor *belay_primitive_reduce(belay_executor *executor,
                                           belay_primitive_reduction reduction,
                                           const belay_tensor *x, belay_ints dims, bool keepdim,
                                           aclDataType dtype) {
  uint32_t mask = BELAY_ALL_DIMS;
  if (!dims.name) dims.name = "dims";
  if (!takes(executor, x, BELAY_REALS) ||
      !gives(executor, dtype, reduction == BELAY_PRIMITIVE_MEAN ? BELAY_FLOATS : BELAY_REALS) ||
      !belay_executor_holds(executor, belay_expect_count(dims, 0, BELAY_MAX_RANK)))
    return NULL;
  if (dims.count > 0 &&
      !(belay_executor_holds(executor, belay_pointer_check(dims.values, dims.name)) &&
        belay_executor_holds(executor, belay_wrap_dims(dims, x, &mask))))
    return NULL;
  switch (reduction) {
    case BELAY_PRIMITIVE_SUM: return belay_reduce_sum(executor, x, mask, keepdim, dtype);
    case BELAY_PRIMITIVE_PRODUCT: return belay_reduce_prod(executor, x, mask, keepdim, dtype);
    case BELAY_PRIMITIVE_MEAN: return belay_reduce_mean(executor, x, mask, keepdim, dtype);
    case BELAY_PRIMITIVE_MAX:
      return belay_cast(executor, belay_reduce_max(executor, x, mask, keepdim), dtype);
    case BELAY_PRIMITIVE_MIN:
      return belay_cast(executor, belay_reduce_min(executor, x, mask, keepdim), dtype);
  }
  return belay_executor_fail(
      executor, belay_expect_range("reduction", (int32_t)reduction, BELAY_PRIMITIVE_SUM,
                                   BELAY_PRIMITIVE_MIN));
}

const belay_tensor *belay_primitive_softmax(belay_executor *executor, const belay_tensor *x,
                                            int64_t dim, aclDataType dtype) {
  return takes(executor, x, BELAY_FLOATS) && gives(executor, dtype, BELAY_FLOATS)
             ? belay_softmax(executor, x, dim, dtype)
             : NULL;
}

const belay_tensor *belay_primitive_log_softmax(belay_executor *executor, const belay_tensor *x,
                                                int64_t dim, aclDataType dtype) {
  return takes(executor, x, BELAY_FLOATS) && gives(executor, dtype, BELAY_FLOATS)
             ? belay_log_softmax(executor, x, dim, dtype)
             : NULL;
}
