// The losses that look up classes, on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_LOSS_LOSS_H_
#define BELAY_DEVICE_CUDA_KERNELS_LOSS_LOSS_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_nll_loss, belay_cuda_lower_nll_loss_backward;

#endif  // BELAY_DEVICE_CUDA_KERNELS_LOSS_LOSS_H_
