// The plans of the operators that make a tensor out of numbers.
#ifndef BELAY_OPS_FACTORY_FACTORY_H_
#define BELAY_OPS_FACTORY_FACTORY_H_

#include "belay/compose.h"

// A `closed` range includes `end`.
belay_status belay_plan_range(belay_executor *ex, const belay_scalar *start,
                              const belay_scalar *end, const belay_scalar *step, bool closed,
                              const belay_tensor *out);

// `steps` evenly spaced points, or with a `base` those powers of it.
belay_status belay_plan_spaced(belay_executor *ex, const belay_tensor *start,
                               const belay_tensor *end, int64_t steps, const belay_tensor *base,
                               const belay_tensor *out);

belay_status belay_plan_eye(belay_executor *ex, int64_t rows, int64_t columns,
                            const belay_tensor *out);

#endif  // BELAY_OPS_FACTORY_FACTORY_H_
