// The extremes of dense floats, from which a scale follows.
#ifndef BELAY_KERNELS_QUANT_EXTENT_H_
#define BELAY_KERNELS_QUANT_EXTENT_H_

#include <stdint.h>

#include "base/isa.h"

// Each is NaN if any element is. `count` is positive.
typedef struct belay_extent_loops {
  float (*magnitude)(int64_t count, const float *x);
  void (*range)(int64_t count, const float *x, float *out_low, float *out_high);
} belay_extent_loops;

BELAY_ISA_DECLARE(belay_extent_loops, belay_extents);

#endif  // BELAY_KERNELS_QUANT_EXTENT_H_
