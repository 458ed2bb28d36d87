// The one task of the foreach family that is neither elementwise nor a reduction.
#ifndef BELAY_DEVICE_CUDA_KERNELS_FOREACH_ROUND_MODE_H_
#define BELAY_DEVICE_CUDA_KERNELS_FOREACH_ROUND_MODE_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_check_round_mode;

#endif  // BELAY_DEVICE_CUDA_KERNELS_FOREACH_ROUND_MODE_H_
