// The discrete Fourier transform, for composing. The rules are those of belay/compose.h.
#ifndef BELAY_OPS_FOURIER_TRANSFORM_H_
#define BELAY_OPS_FOURIER_TRANSFORM_H_

#include "belay/compose.h"

// radius * exp(2 pi i * steps / period) in complex128, for int64 `steps` of 0 or more. A negative
// period turns the other way.
const belay_tensor *belay_roots_of_unity(belay_executor *ex, const belay_tensor *steps,
                                         int64_t period, double radius);

// The transform of each line along the last dimension, in complex128 and without scaling. It takes
// n log n time for any length n from 2 to 2^30.
const belay_tensor *belay_fourier_transform(belay_executor *ex, const belay_tensor *x);

belay_status belay_plan_rfft(belay_executor *ex, const belay_tensor *self, int64_t n, int64_t dim,
                             int64_t norm, const belay_tensor *out);

#endif  // BELAY_OPS_FOURIER_TRANSFORM_H_
