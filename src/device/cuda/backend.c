// NVIDIA GPUs as devices.
#include "base/settings.h"
#include "device/cuda/disk_cache.h"
#include "device/cuda/events.h"
#include "device/cuda/memory.h"

// Staged tasks run on the CPU's kernels, so its settings count too.
static belay_status open_devices(int32_t *out_device_count) {
  BELAY_TRY(belay_cpu_backend.open(out_device_count));
  BELAY_TRY(belay_cuda_cache_configure());
  int32_t gpu_count = 0;
  BELAY_TRY(belay_gpus_open(&gpu_count));
  int64_t count = 0;
  BELAY_TRY(belay_setting_integer("BELAY_DEVICE_COUNT", 1, BELAY_MAX_DEVICES, gpu_count, &count));
  *out_device_count = (int32_t)count;
  return BELAY_OK;
}

static const char *describe(int32_t ordinal) { return belay_gpu_of(ordinal)->description; }

static int64_t memory_size_bytes(int32_t ordinal) {
  return belay_gpu_of(ordinal)->memory_size_bytes;
}

static int64_t free_memory_bytes(int32_t ordinal) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  (void)BELAY_ON_GPU(belay_gpu_of(ordinal), BELAY_CU(cuMemGetInfo_v2, &free_bytes, &total_bytes));
  return (int64_t)free_bytes;
}

static int64_t core_count(int32_t ordinal) {
  return belay_gpu_of(ordinal)->properties.multiprocessor_count;
}

static int64_t cache_size_bytes(int32_t ordinal) { return belay_gpu_of(ordinal)->cache_size_bytes; }

const belay_backend belay_cuda_backend = {
    .name = "cuda",
    .open = open_devices,
    .describe = describe,
    .memory_size_bytes = memory_size_bytes,
    .free_memory_bytes = free_memory_bytes,
    .core_count = core_count,
    .cache_size_bytes = cache_size_bytes,
    .allocate = belay_cuda_allocate,
    .free = belay_cuda_free,
    .map = belay_cuda_map_memory,
    .unmap = belay_cuda_unmap_memory,
    .enable_peer = belay_cuda_enable_peer,
    .transfer = belay_cuda_transfer,
    .queue_create = belay_cuda_queue_create,
    .queue_submit = belay_cuda_queue_submit,
    .queue_replay = belay_cuda_queue_replay,
    .queue_is_idle = belay_cuda_queue_is_idle,
    .queue_wait = belay_cuda_queue_wait,
    .marker_is_reached = belay_cuda_marker_is_reached,
    .marker_wait = belay_cuda_marker_wait,
    .marker_time_ns = belay_cuda_marker_time_ns,
};
