// Arithmetic sequences.
#ifndef BELAY_KERNELS_FACTORY_SEQUENCE_H_
#define BELAY_KERNELS_FACTORY_SEQUENCE_H_

#include "belay/kernel.h"

// A float or complex output is computed from the first pair, and any other from the second.
typedef struct belay_sequence_params {
  double start;
  double step;
  int64_t integer_start;
  int64_t integer_step;
} belay_sequence_params;

// Element i of the output, a vector with any stride, is start + i * step, rounded once.
extern const belay_kernel belay_kernel_sequence;

#endif  // BELAY_KERNELS_FACTORY_SEQUENCE_H_
