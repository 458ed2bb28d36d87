// The plans of the dense linear algebra. Every operand is a stack of matrices, and the work is done
// in float64 or complex128 whatever its type.
#ifndef BELAY_OPS_LINALG_LINALG_H_
#define BELAY_OPS_LINALG_LINALG_H_

#include "belay/compose.h"
#include "kernels/linalg/triangular.h"

static inline aclDataType belay_linalg_dtype(aclDataType dtype) {
  return belay_dtype_promote(dtype, ACL_DOUBLE);
}

belay_status belay_expect_square(const belay_tensor *x);

belay_status belay_plan_triangular_solve(belay_executor *ex, const belay_tensor *b,
                                         const belay_tensor *a, bool transpose,
                                         belay_triangular_params params, const belay_tensor *out_x,
                                         const belay_tensor *out_a);

belay_status belay_plan_inverse(belay_executor *ex, const belay_tensor *x, const belay_tensor *out);
belay_status belay_plan_slogdet(belay_executor *ex, const belay_tensor *x,
                                const belay_tensor *out_sign, const belay_tensor *out_logarithm);
belay_status belay_plan_cholesky(belay_executor *ex, const belay_tensor *x, bool upper,
                                 const belay_tensor *out);
belay_status belay_plan_qr(belay_executor *ex, const belay_tensor *x, int64_t mode,
                           const belay_tensor *out_q, const belay_tensor *out_r);
belay_status belay_plan_svd(belay_executor *ex, const belay_tensor *x, bool full, bool has_vectors,
                            const belay_tensor *out_values, const belay_tensor *out_u,
                            const belay_tensor *out_v);

#endif  // BELAY_OPS_LINALG_LINALG_H_
