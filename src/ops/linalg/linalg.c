#include "ops/linalg/linalg.h"

#include "belay/expect.h"
#include "ops/matmul/matmul.h"

belay_status belay_expect_square(const belay_tensor *x) {
  BELAY_TRY(belay_expect_rank(x, 2, BELAY_MAX_RANK));
  if (belay_tensor_dim(x, -1) == belay_tensor_dim(x, -2)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but its matrices must be square",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text);
}

belay_status belay_plan_triangular_solve(belay_executor *ex, const belay_tensor *b,
                                         const belay_tensor *a, bool transpose,
                                         belay_triangular_params params, const belay_tensor *out_x,
                                         const belay_tensor *out_a) {
  BELAY_TRY(belay_expect_square(a));
  BELAY_TRY(belay_expect_rank(b, 2, BELAY_MAX_RANK));
  belay_shape shape;
  BELAY_TRY(belay_matmul_shape(a, b, &shape));
  const aclDataType dtype = belay_linalg_dtype(belay_dtype_promote(a->dtype, b->dtype));
  BELAY_TRY(belay_expect_can_hold(out_x, dtype));
  BELAY_TRY(belay_expect_can_hold(out_a, a->dtype));

  const belay_tensor *system = belay_broadcast_batch(ex, belay_cast(ex, a, dtype), &shape);
  if (transpose) {
    system = belay_transpose(ex, system, -1, -2);
    params.upper = !params.upper;
  }
  const belay_tensor *x = belay_clone(ex, belay_broadcast(ex, b, &shape), dtype);
  belay_record(ex, &belay_kernel_triangular_solve, .inputs = BELAY_TENSORS(system),
               .outputs = BELAY_TENSORS(x), BELAY_PARAMS(params));
  belay_assign(ex, out_x, x);
  return belay_assign(ex, out_a, belay_broadcast_batch(ex, a, &shape));
}
