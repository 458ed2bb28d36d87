// Rotary position embeddings on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_ROTARY_ROTARY_H_
#define BELAY_DEVICE_CUDA_KERNELS_ROTARY_ROTARY_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_rotary;

#endif  // BELAY_DEVICE_CUDA_KERNELS_ROTARY_ROTARY_H_
