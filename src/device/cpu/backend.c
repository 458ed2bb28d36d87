// The CPU as a device. However many devices it plays, they share one pool and one memory.
#include <unistd.h>

#include "base/arith.h"
#include "base/host.h"
#include "base/isa.h"
#include "base/pool.h"
#include "base/settings.h"
#include "device/cpu/cpu.h"

static belay_status open_devices(int32_t *out_device_count) {
  BELAY_TRY(belay_isa_check_setting());
  BELAY_TRY(belay_pool_check_setting());
  int64_t count = 0;
  BELAY_TRY(belay_setting_integer("BELAY_DEVICE_COUNT", 1, BELAY_MAX_DEVICES, 1, &count));
  *out_device_count = (int32_t)count;
  return BELAY_OK;
}

static int64_t memory_size_bytes(int32_t ordinal) {
  (void)ordinal;
  return belay_host_memory_bytes();
}

static int64_t core_count(int32_t ordinal) {
  (void)ordinal;
  return belay_thread_count();
}

static int64_t cache_size_bytes(int32_t ordinal) {
  (void)ordinal;
  return belay_max(0, belay_max(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE)));
}

const belay_backend belay_cpu_backend = {
    .name = "cpu",
    .open = open_devices,
    .memory_size_bytes = memory_size_bytes,
    .core_count = core_count,
    .cache_size_bytes = cache_size_bytes,
    .allocate = belay_cpu_allocate,
    .free = belay_cpu_free,
    .map = belay_cpu_map,
    .unmap = belay_cpu_unmap,
    .transfer = belay_cpu_execute,
    .queue_create = belay_cpu_queue_create,
    .queue_submit = belay_cpu_queue_submit,
    .queue_is_idle = belay_cpu_queue_is_idle,
    .queue_wait = belay_cpu_queue_wait,
    .queue_take_fault = belay_cpu_queue_take_fault,
    .queue_set_skip_rule = belay_cpu_queue_set_skip_rule,
    .queue_defer = belay_cpu_queue_defer,
    .queue_hurry = belay_cpu_queue_hurry,
    .queue_forget = belay_cpu_queue_forget,
    .marker_create = belay_cpu_marker_create,
    .marker_is_reached = belay_cpu_marker_is_reached,
    .marker_hurry = belay_cpu_marker_hurry,
    .marker_wait = belay_cpu_marker_wait,
    .marker_time_ns = belay_cpu_marker_time_ns,
};
