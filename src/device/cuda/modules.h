// The kernels that are loaded on each GPU. They stay for the process. Thread-safe.
#ifndef BELAY_DEVICE_CUDA_MODULES_H_
#define BELAY_DEVICE_CUDA_MODULES_H_

#include "device/cuda/gpu.h"

// The kernel `name` in `source`: from memory, or else from disk, or else newly compiled. It may use
// all the shared memory that the GPU allows. The GPU's context is current.
belay_status belay_cuda_function(const belay_gpu *gpu, const char *name, const char *source,
                                 CUfunction *out_function);

#endif  // BELAY_DEVICE_CUDA_MODULES_H_
