// The plans of the dense linear algebra. Every operand is a stack of matrices, and the work is done
// in float64 or complex128 whatever its type.
#ifndef BELAY_OPS_LINALG_LINALG_H_
#define BELAY_OPS_LINALG_LINALG_H_

#include "belay/compose.h"
#include "kernels/linalg/triangular.h"

belay_status belay_plan_triangular_solve(belay_executor *ex, const belay_tensor *b,
                                         const belay_tensor *a, bool transpose,
                                         belay_triangular_params params, const belay_tensor *out_x,
                                         const belay_tensor *out_a);

#endif  // BELAY_OPS_LINALG_LINALG_H_
