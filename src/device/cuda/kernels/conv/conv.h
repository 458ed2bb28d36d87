// Convolution, and the folding of patches.
#ifndef BELAY_DEVICE_CUDA_KERNELS_CONV_CONV_H_
#define BELAY_DEVICE_CUDA_KERNELS_CONV_CONV_H_

#include "device/cuda/lower.h"
#include "kernels/conv/conv.h"

belay_cuda_lower_fn belay_cuda_lower_conv;
belay_cuda_lower_fn belay_cuda_lower_conv_transposed;
belay_cuda_lower_fn belay_cuda_lower_conv_weight;
belay_cuda_lower_fn belay_cuda_lower_unfold_planes;
belay_cuda_lower_fn belay_cuda_lower_fold_columns;

#endif  // BELAY_DEVICE_CUDA_KERNELS_CONV_CONV_H_
