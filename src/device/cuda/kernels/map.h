// Elementwise chains, casts and copies.
#ifndef BELAY_DEVICE_CUDA_KERNELS_MAP_H_
#define BELAY_DEVICE_CUDA_KERNELS_MAP_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_map;

// The namespace that belay_cuda_formula gives to `lane`.
const char *belay_cuda_lane_name(belay_lane lane);

#endif  // BELAY_DEVICE_CUDA_KERNELS_MAP_H_
