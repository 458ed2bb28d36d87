// The plans of the distance operators.
#ifndef BELAY_OPS_MATMUL_DISTANCE_H_
#define BELAY_OPS_MATMUL_DISTANCE_H_

#include "belay/compose.h"

// With `grad`, the gradient of `x1`; without, the distances.
belay_status belay_plan_cdist(belay_executor *ex, const belay_tensor *grad, const belay_tensor *x1,
                              const belay_tensor *x2, double p, const belay_tensor *out);

belay_status belay_plan_pdist(belay_executor *ex, const belay_tensor *x, double p,
                              const belay_tensor *out);

#endif  // BELAY_OPS_MATMUL_DISTANCE_H_
