// Pooling and unpooling.
#ifndef BELAY_DEVICE_CUDA_KERNELS_POOL_POOL_H_
#define BELAY_DEVICE_CUDA_KERNELS_POOL_POOL_H_

#include "device/cuda/lower.h"
#include "kernels/pool/pool.h"

belay_cuda_lower_fn belay_cuda_lower_average_pool;
belay_cuda_lower_fn belay_cuda_lower_average_pool_backward;
belay_cuda_lower_fn belay_cuda_lower_max_pool;
belay_cuda_lower_fn belay_cuda_lower_unpool;

#endif  // BELAY_DEVICE_CUDA_KERNELS_POOL_POOL_H_
