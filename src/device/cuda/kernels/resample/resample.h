// Resizing.
#ifndef BELAY_DEVICE_CUDA_KERNELS_RESAMPLE_RESAMPLE_H_
#define BELAY_DEVICE_CUDA_KERNELS_RESAMPLE_RESAMPLE_H_

#include "device/cuda/lower.h"
#include "kernels/resample/resample.h"

belay_cuda_lower_fn belay_cuda_lower_resize_nearest;
belay_cuda_lower_fn belay_cuda_lower_resample;

#endif  // BELAY_DEVICE_CUDA_KERNELS_RESAMPLE_RESAMPLE_H_
