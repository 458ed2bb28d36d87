// The check of integers that comes before a kernel uses them as addresses.
#ifndef BELAY_DEVICE_CUDA_KERNELS_CHECK_RANGE_H_
#define BELAY_DEVICE_CUDA_KERNELS_CHECK_RANGE_H_

#include "device/cuda/lower.h"

// What a fault carries.
enum { BELAY_CUDA_CULPRIT, BELAY_CUDA_LOWEST, BELAY_CUDA_HIGHEST, BELAY_CUDA_FIRST_DETAIL };

typedef struct belay_cuda_range {
  int64_t lowest;
  int64_t highest;
  const int64_t *exception;  // a value outside the range that passes too, or null
  belay_cuda_explain_fn *explain;
  int64_t details[BELAY_CUDA_FAULT_VALUES - BELAY_CUDA_FIRST_DETAIL];
} belay_cuda_range;

// Adds a kernel that faults unless every element of `view` is in the range. `view` may be absent.
void belay_cuda_check_range(belay_cuda_builder *b, const belay_view *view,
                            const belay_cuda_range *range);

#endif  // BELAY_DEVICE_CUDA_KERNELS_CHECK_RANGE_H_
