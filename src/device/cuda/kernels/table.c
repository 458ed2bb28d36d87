// The kernels that have a lowering. All others are staged.
#include "device/cuda/kernels/map.h"

static const struct {
  const belay_kernel *kernel;
  belay_cuda_lower_fn *lower;
} lowerings[] = {
    {&belay_kernel_map, belay_cuda_lower_map},
    {&belay_kernel_copy, belay_cuda_lower_map},
};

belay_cuda_lower_fn *belay_cuda_lowering_of(const belay_kernel *kernel) {
  for (size_t i = 0; i < BELAY_COUNT_OF(lowerings); ++i)
    if (lowerings[i].kernel == kernel) return lowerings[i].lower;
  return NULL;
}
