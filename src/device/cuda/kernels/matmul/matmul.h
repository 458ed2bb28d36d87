// Matrix products.
#ifndef BELAY_DEVICE_CUDA_KERNELS_MATMUL_MATMUL_H_
#define BELAY_DEVICE_CUDA_KERNELS_MATMUL_MATMUL_H_

#include "device/cuda/lower.h"
#include "kernels/matmul/matmul.h"

belay_cuda_lower_fn belay_cuda_lower_matmul;
belay_cuda_lower_fn belay_cuda_lower_wide_matmul;
belay_cuda_lower_fn belay_cuda_lower_quantized_matmul;
belay_cuda_lower_fn belay_cuda_lower_integer_matmul;
belay_cuda_lower_fn belay_cuda_lower_grouped_matmul;

#endif  // BELAY_DEVICE_CUDA_KERNELS_MATMUL_MATMUL_H_
