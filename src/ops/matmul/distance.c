#include "ops/matmul/distance.h"

#include "belay/expect.h"
#include "kernels/matmul/distance.h"
#include "ops/matmul/matmul.h"

static belay_status measure(belay_executor *ex, const belay_kernel *kernel, belay_tensors inputs,
                            double p, const belay_shape *shape, const belay_tensor *out) {
  if (!(p >= 0)) return belay_fail(BELAY_INVALID_ARGUMENT, "p is %g, but must be 0 or more", p);
  const belay_tensor *result = belay_temporary(ex, ACL_DOUBLE, shape);
  belay_record(ex, kernel, .inputs = inputs, .outputs = BELAY_TENSORS(result), BELAY_PARAMS(p));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_cdist(belay_executor *ex, const belay_tensor *grad, const belay_tensor *x1,
                              const belay_tensor *x2, double p, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(x1, 2, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(x2, 2, BELAY_MAX_RANK));
  const int64_t width = belay_tensor_dim(x1, -1);
  belay_shape shape = x2->shape;
  shape.dims[shape.rank - 1] = width;
  BELAY_TRY(belay_expect_shape(x2, &shape));
  BELAY_TRY(belay_batch_shape(x1, x2, belay_tensor_dim(x1, -2), belay_tensor_dim(x2, -2), &shape));
  BELAY_TRY(belay_expect_shape(grad, &shape));
  x1 = belay_cast(ex, belay_broadcast_batch(ex, x1, &shape), ACL_DOUBLE);
  x2 = belay_cast(ex, belay_broadcast_batch(ex, x2, &shape), ACL_DOUBLE);
  if (!grad)
    return measure(ex, &belay_kernel_cross_distance, BELAY_TENSORS(x1, x2), p, &shape, out);
  shape.dims[shape.rank - 1] = width;
  return measure(ex, &belay_kernel_cross_distance_backward,
                 BELAY_TENSORS(x1, x2, belay_cast(ex, grad, ACL_DOUBLE)), p, &shape, out);
}

belay_status belay_plan_pdist(belay_executor *ex, const belay_tensor *x, double p,
                              const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  const int64_t rows = belay_tensor_dim(x, 0);
  BELAY_TRY(belay_expect_range("the number of rows of self", rows, 0, INT32_MAX));
  return measure(ex, &belay_kernel_pair_distance, BELAY_TENSORS(belay_cast(ex, x, ACL_DOUBLE)), p,
                 BELAY_SHAPE(rows * (rows - 1) / 2), out);
}
