// Random numbers on a GPU, from the same bits as on the CPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_RANDOM_RANDOM_H_
#define BELAY_DEVICE_CUDA_KERNELS_RANDOM_RANDOM_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_draw_reals, belay_cuda_lower_draw_integers;
belay_cuda_lower_fn belay_cuda_lower_draw_mask, belay_cuda_lower_unpack_mask;
belay_cuda_lower_fn belay_cuda_lower_pick_categories;

#endif  // BELAY_DEVICE_CUDA_KERNELS_RANDOM_RANDOM_H_
