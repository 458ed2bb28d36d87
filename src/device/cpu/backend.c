// The CPU as a device. However many devices it plays, they share one pool and one memory.
#include <stdlib.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/isa.h"
#include "base/pool.h"
#include "base/settings.h"
#include "device/cpu/cpu.h"
#include "device/cpu/fusion.h"
#include "device/queue.h"

// Work of a few microseconds, which costs less to do than to move to another core.
enum { TINY_BYTES = 64 << 10, TINY_FLOPS = 128 << 10 };

static belay_status open_devices(int32_t *out_device_count) {
  BELAY_TRY(belay_isa_check_setting());
  BELAY_TRY(belay_pool_check_setting());
  int64_t count = 0;
  BELAY_TRY(belay_setting_integer("BELAY_DEVICE_COUNT", 1, BELAY_MAX_DEVICES, 1, &count));
  *out_device_count = (int32_t)count;
  return BELAY_OK;
}

static const char *describe(int32_t ordinal) {
  (void)ordinal;
  return "cpu";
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
  return belay_host_cache_bytes();
}

static belay_status execute(void *state, const belay_command *command) {
  (void)state;
  return belay_cpu_execute(command);
}

static belay_status stamp(void *state, belay_queue_marker *marker) {
  (void)state;
  marker->time_ns = belay_now_ns();
  return BELAY_OK;
}

static belay_status create_queue(int32_t ordinal, belay_queue **out_queue) {
  static const belay_engine engine = {execute,
                                      belay_cpu_run_tasks,
                                      .stamp = stamp,
                                      .destroy = belay_fusion_destroy,
                                      .fuse = belay_fusion_plan,
                                      .run_fused = belay_fusion_run_next};
  (void)ordinal;
  belay_fusion *fusion = calloc(1, sizeof *fusion);
  if (!fusion) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a queue");
  const belay_status status = belay_queue_create(&engine, fusion, out_queue);
  if (status != BELAY_OK) free(fusion);
  return status;
}

static bool is_tiny(const belay_command *command) {
  switch (command->kind) {
    case BELAY_COMMAND_LAUNCH:
      return command->launch->program->bytes <= TINY_BYTES &&
             command->launch->program->flops <= TINY_FLOPS && !command->launch->program->can_pause;
    case BELAY_COMMAND_COPY: return belay_copy_bytes(&command->copy) <= TINY_BYTES;
    case BELAY_COMMAND_FILL: return command->fill.size_bytes <= TINY_BYTES;
    default: return false;
  }
}

static belay_status submit(belay_queue *queue, const belay_command *command) {
  if (is_tiny(command)) return belay_queue_add_brief(queue, command);
  if (command->kind == BELAY_COMMAND_WAIT && belay_marker_is_reached(command->marker))
    return BELAY_OK;
  return belay_queue_add(queue, command);
}

static int64_t marker_time_ns(belay_marker *marker) {
  return ((belay_queue_marker *)marker)->time_ns;
}

const belay_backend belay_cpu_backend = {
    .name = "cpu",
    .shares_host_memory = true,
    .open = open_devices,
    .describe = describe,
    .memory_size_bytes = memory_size_bytes,
    .core_count = core_count,
    .cache_size_bytes = cache_size_bytes,
    .allocate = belay_cpu_allocate,
    .free = belay_cpu_free,
    .map = belay_cpu_map,
    .unmap = belay_cpu_unmap,
    .share = belay_cpu_share,
    .transfer = belay_cpu_execute,
    .queue_create = create_queue,
    .queue_submit = submit,
    .queue_is_idle = belay_queue_is_idle,
    .queue_wait = belay_queue_wait,
    .marker_is_reached = belay_marker_is_reached,
    .marker_wait = belay_marker_wait,
    .marker_time_ns = marker_time_ns,
};
