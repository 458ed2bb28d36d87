// Triangular solves of reals.
#ifndef BELAY_DEVICE_CUDA_KERNELS_LINALG_TRIANGULAR_H_
#define BELAY_DEVICE_CUDA_KERNELS_LINALG_TRIANGULAR_H_

#include "device/cuda/lower.h"
#include "kernels/linalg/triangular.h"

belay_cuda_lower_fn belay_cuda_lower_triangular_solve;

#endif  // BELAY_DEVICE_CUDA_KERNELS_LINALG_TRIANGULAR_H_
