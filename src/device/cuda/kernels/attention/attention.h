// Fused attention, in memory that is linear in the length.
#ifndef BELAY_DEVICE_CUDA_KERNELS_ATTENTION_H_
#define BELAY_DEVICE_CUDA_KERNELS_ATTENTION_H_

#include "device/cuda/lower.h"
#include "kernels/attention/kernels.h"

belay_cuda_lower_fn belay_cuda_lower_attention, belay_cuda_lower_attention_backward;

#endif  // BELAY_DEVICE_CUDA_KERNELS_ATTENTION_H_
