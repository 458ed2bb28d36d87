// Reductions and scans on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_REDUCE_REDUCE_H_
#define BELAY_DEVICE_CUDA_KERNELS_REDUCE_REDUCE_H_

#include "device/cuda/lower.h"
#include "kernels/reduce/reduce.h"

belay_cuda_lower_fn belay_cuda_lower_reduce, belay_cuda_lower_locate, belay_cuda_lower_scan;

// Declares what rule.cuh needs.
void belay_cuda_reduction_rule(belay_cuda_builder *b, const belay_reduce_params *params);

// Adds the steps of belay_kernel_scan. `positions` may be null, and `x` may not be empty.
void belay_cuda_scan(belay_cuda_builder *b, const belay_reduce_params *params, const belay_view *x,
                     const belay_view *out, const belay_view *positions);

#endif  // BELAY_DEVICE_CUDA_KERNELS_REDUCE_REDUCE_H_
