// Softmax and the norms on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_NORM_NORM_H_
#define BELAY_DEVICE_CUDA_KERNELS_NORM_NORM_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_softmax, belay_cuda_lower_log_softmax;
belay_cuda_lower_fn belay_cuda_lower_softmax_backward, belay_cuda_lower_log_softmax_backward;
belay_cuda_lower_fn belay_cuda_lower_normalize, belay_cuda_lower_normalize_backward;
belay_cuda_lower_fn belay_cuda_lower_moments, belay_cuda_lower_gradient_sums;

#endif  // BELAY_DEVICE_CUDA_KERNELS_NORM_NORM_H_
