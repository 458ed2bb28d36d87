// The GPUs of this machine. Everything here is thread-safe.
#ifndef BELAY_DEVICE_CUDA_GPU_H_
#define BELAY_DEVICE_CUDA_GPU_H_

#include <pthread.h>

#include "base/ref.h"
#include "device/cuda/lower.h"

typedef struct belay_gpu {
  belay_cuda_properties properties;
  CUdevice handle;
  int64_t memory_size_bytes;
  int64_t cache_size_bytes;
  char description[128];

  // Made at first use, since a context takes hundreds of megabytes, and kept for the process.
  _Atomic(CUcontext) context;
  CUstream transfer_stream;  // for blocking copies, which must not wait for queued work
  CUstream clock_stream;
} belay_gpu;

// Loads the driver and NVRTC, and counts the GPUs. A failure says what is missing.
belay_status belay_gpus_open(int32_t *out_count);

// The GPU that plays device `ordinal`. Several devices share one if BELAY_DEVICE_COUNT says so.
belay_gpu *belay_gpu_of(int32_t ordinal);

int32_t belay_gpu_count(void);

// Fails in the child of a fork, as belay_gpu_enter does.
belay_status belay_gpus_check_process(void);

// Makes the GPU's context current until belay_gpu_leave, which must follow a success. The program
// may use CUDA itself, so its own context is put back then.
belay_status belay_gpu_enter(belay_gpu *gpu);

// Gives `status` back.
belay_status belay_gpu_leave(belay_status status);

// Evaluates `expression`, a belay_status, in the context of `gpu`.
#define BELAY_ON_GPU(gpu, expression) \
  (belay_gpu_enter(gpu) == BELAY_OK ? belay_gpu_leave(expression) : BELAY_RT_INTERNAL)

static inline CUdeviceptr belay_device_pointer(const void *address) { return (uintptr_t)address; }

#endif  // BELAY_DEVICE_CUDA_GPU_H_
