// Concatenation, triangles and sequences on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_SHAPE_SHAPE_H_
#define BELAY_DEVICE_CUDA_KERNELS_SHAPE_SHAPE_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_cat, belay_cuda_lower_triangle, belay_cuda_lower_sequence;

#endif  // BELAY_DEVICE_CUDA_KERNELS_SHAPE_SHAPE_H_
