// Kernels that visit the true elements of a dense bool mask, which is input 0, in row-major order.
// Those with a second output leave a shape there, in the form that belay_report_shape takes.
#ifndef BELAY_KERNELS_INDEX_MASKED_H_
#define BELAY_KERNELS_INDEX_MASKED_H_

#include "belay/kernel.h"

typedef struct belay_nonzero_params {
  bool transposed;  // [rank, count] rather than [count, rank]
} belay_nonzero_params;

// Output 0 gets their int64 coordinates, and has room for those of every element.
extern const belay_kernel belay_kernel_nonzero;

// Output 0 gets the elements of input 1 in those places, and has room for all of input 1.
extern const belay_kernel belay_kernel_masked_select;

// The reverse: those places of output 0 get the first elements of input 1. Faults if it has too
// few.
extern const belay_kernel belay_kernel_masked_scatter;
belay_status belay_fail_short_source(int64_t needed, int64_t size);

#endif  // BELAY_KERNELS_INDEX_MASKED_H_
