#include "device/cuda/gpu.h"

#include <stdio.h>

#include "base/fork.h"
#include "device/backend.h"
#include "device/cuda/compiler.h"

enum { LEAST_CAPABILITY = 80 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static belay_gpu gpus[BELAY_MAX_DEVICES];
static atomic_int gpu_count;
static bool is_forked;

static belay_status describe(int32_t ordinal, belay_gpu *gpu) {
  static const unsigned wanted[] = {
      CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
      CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
      CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE};
  int values[BELAY_COUNT_OF(wanted)];
  char name[96];
  size_t size_bytes = 0;
  BELAY_TRY(BELAY_CU(cuDeviceGet, &gpu->handle, ordinal));
  BELAY_TRY(BELAY_CU(cuDeviceGetName, name, sizeof name, gpu->handle));
  BELAY_TRY(BELAY_CU(cuDeviceTotalMem_v2, &size_bytes, gpu->handle));
  for (size_t i = 0; i < BELAY_COUNT_OF(wanted); ++i)
    BELAY_TRY(BELAY_CU(cuDeviceGetAttribute, &values[i], wanted[i], gpu->handle));
  gpu->properties = (belay_cuda_properties){.ordinal = ordinal,
                                            .capability = 10 * values[0] + values[1],
                                            .multiprocessor_count = values[2],
                                            .shared_bytes = values[3]};
  gpu->cache_size_bytes = values[4];
  gpu->memory_size_bytes = (int64_t)size_bytes;
  (void)snprintf(gpu->description, sizeof gpu->description, "cuda, %s", name);
  if (gpu->properties.capability >= LEAST_CAPABILITY) return BELAY_OK;
  return belay_fail(BELAY_RT_UNSUPPORTED,
                    "GPU %d, %s, has compute capability %d.%d, but belay needs 8.0 or more; "
                    "CUDA_VISIBLE_DEVICES can hide it",
                    ordinal, name, values[0], values[1]);
}

static void note_fork(void) { is_forked = gpu_count > 0; }

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, note_fork)

static belay_status find_gpus(void) {
  BELAY_TRY(belay_driver_load());
  int count = 0;
  if (BELAY_CU(cuInit, 0) != BELAY_OK || BELAY_CU(cuDeviceGetCount, &count) != BELAY_OK) {
    belay_message_prefix("the cuda device needs an NVIDIA GPU, but the driver did not start");
    return BELAY_RT_UNSUPPORTED;
  }
  if (count == 0)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "the cuda device needs an NVIDIA GPU, but the driver finds none");
  count = (int)belay_min(count, BELAY_MAX_DEVICES);
  for (int32_t i = 0; i < count; ++i) BELAY_TRY(describe(i, &gpus[i]));
  int version = 0;
  BELAY_TRY(BELAY_CU(cuDriverGetVersion, &version));
  BELAY_TRY(belay_cuda_compiler_load(version));
  gpu_count = count;
  return BELAY_OK;
}

belay_status belay_gpus_open(int32_t *out_count) {
  belay_status status = BELAY_OK;
  if (gpu_count == 0) {
    pthread_mutex_lock(&mutex);
    if (gpu_count == 0) status = find_gpus();
    pthread_mutex_unlock(&mutex);
  }
  *out_count = gpu_count;
  return status;
}

belay_gpu *belay_gpu_of(int32_t ordinal) { return &gpus[ordinal % gpu_count]; }

int32_t belay_gpu_count(void) { return gpu_count; }

static belay_status create_streams(belay_gpu *gpu) {
  if (!gpu->transfer_stream)
    BELAY_TRY(BELAY_CU(cuStreamCreate, &gpu->transfer_stream, CU_STREAM_NON_BLOCKING));
  return BELAY_CU(cuStreamCreate, &gpu->clock_stream, CU_STREAM_NON_BLOCKING);
}

static belay_status start(belay_gpu *gpu) {
  CUcontext context = NULL;
  BELAY_TRY(BELAY_CU(cuDevicePrimaryCtxRetain, &context, gpu->handle));
  BELAY_TRY(BELAY_CU(cuCtxPushCurrent_v2, context));
  BELAY_TRY(belay_gpu_leave(create_streams(gpu)));
  gpu->context = context;
  return BELAY_OK;
}

belay_status belay_gpus_check_process(void) {
  if (BELAY_LIKELY(!is_forked)) return BELAY_OK;
  return belay_fail(BELAY_RT_INTERNAL,
                    "CUDA cannot be used in the child of a fork; start the process with exec, as "
                    "Python's \"spawn\" method does");
}

belay_status belay_gpu_enter(belay_gpu *gpu) {
  BELAY_TRY(belay_gpus_check_process());
  if (BELAY_UNLIKELY(!gpu->context)) {
    pthread_mutex_lock(&mutex);
    const belay_status status = gpu->context ? BELAY_OK : start(gpu);
    pthread_mutex_unlock(&mutex);
    BELAY_TRY(status);
  }
  return BELAY_CU(cuCtxPushCurrent_v2, gpu->context);
}

belay_status belay_gpu_leave(belay_status status) {
  (void)belay_driver.cuCtxPopCurrent_v2(&(CUcontext){NULL});
  return status;
}
