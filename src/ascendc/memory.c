// Where operands lie: bounds, alignment, and the scalar unit's accesses.
#include "ascendc/watch.h"
#include "device/backend.h"

static int64_t offset_in(const belay_core *core, belay_core_tensor tensor) {
  return (int64_t)((uintptr_t)tensor.address - (uintptr_t)core->memories[tensor.memory]);
}

void belay_core_expect(belay_core *core, belay_core_tensor tensor, const char *name,
                       belay_core_memory memory, int64_t alignment) {
  if (BELAY_UNLIKELY(tensor.memory != memory)) {
    if (tensor.memory == BELAY_CORE_GM)
      belay_core_fault(core, "has a %s with no memory: it comes from no initialised buffer", name);
    belay_core_fault(core, "has %s in %s, but needs it in %s", name,
                     belay_memory_names[tensor.memory], belay_memory_names[memory]);
  }
  if (BELAY_UNLIKELY((uintptr_t)tensor.address & (uintptr_t)(alignment - 1)))
    belay_core_fault(core, "has %s at byte %" PRId64 " of %s, which is no multiple of %" PRId64,
                     name, offset_in(core, tensor), belay_memory_names[memory], alignment);
}

// ---- Local memory

// Junk is laid only as far as a block reaches, which is also its peak.
static void reach(belay_core *core, belay_core_memory memory, int64_t end) {
  const int64_t filled = core->filled_bytes[memory];
  if (BELAY_LIKELY(end <= filled)) return;
  end = belay_round_up(end, CORE_BLOCK);
  memset(core->memories[memory] + filled, CORE_JUNK, (size_t)(end - filled));
  belay_junk_write(core, core->memories[memory] + filled, end - filled, BELAY_JUNK_UNWRITTEN);
  core->filled_bytes[memory] = end;
  core->usage.peak_bytes[memory] = belay_max(core->usage.peak_bytes[memory], end);
}

static const belay_buffer *neighbour(const belay_core *core, belay_core_tensor tensor,
                                     int64_t span) {
  for (uint32_t i = 1; i <= core->buffer_count; ++i) {
    const belay_core_tensor whole = core->buffers[i].whole;
    if (i != tensor.buffer && !core->buffers[i].is_pool && whole.address < tensor.address + span &&
        tensor.address < whole.address + whole.size_bytes)
      return &core->buffers[i];
  }
  return NULL;
}

// Gives the end of the bytes that count as accessed.
static const char *check_buffer(belay_core *core, belay_core_tensor tensor, const char *name,
                                int64_t span, bool is_write) {
  const char *end = tensor.address + span;
  if (tensor.buffer == 0 && tensor.era != 0)
    belay_watch_report(
        core, (belay_mistake){BELAY_RULE_KERNEL_BUFFER, .fix = "Take it from a queue or a TBuf."},
        "has a %s that was never given a buffer, and so lies on whatever starts UB", name);
  if (tensor.buffer == 0 || tensor.era != core->era) return end;
  belay_buffer *buffer = &core->buffers[tensor.buffer];
  belay_order_buffer(core, buffer, is_write);
  const char *verb = is_write ? "writes" : "reads";
  if (buffer->state == BELAY_BUFFER_FREED)
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_USE_AFTER_FREE, "Free it after its last use.",
                                       "freed by", &buffer->changed},
                       "%s %s, whose buffer has gone back to its queue", verb, name);
  const int64_t first = tensor.address - buffer->whole.address;
  if (first >= 0 && first + span <= buffer->whole.size_bytes) return end;
  // Working kernels compute on lanes past the end, and discard them.
  if (!is_write && core->pipe == BELAY_PIPE_V)
    return first >= 0 && first < buffer->whole.size_bytes
               ? buffer->whole.address + buffer->whole.size_bytes
               : end;
  if (neighbour(core, tensor, span))
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_KERNEL_BUFFER, "Make the buffer larger, or the count smaller.",
                        "its buffer is from", &buffer->made},
        "%s bytes %" PRId64 " to %" PRId64
        " of the buffer of %s, which has %u, and so runs into another",
        verb, first, first + span, name, buffer->whole.size_bytes);
  return end;
}

// ---- Global memory

static bool holds(const belay_region *region, const char *address, int64_t span, size_t slack) {
  const size_t offset = (uintptr_t)address - (uintptr_t)region->begin;
  const size_t limit = region->size_bytes + slack;
  return offset <= limit && (size_t)span <= limit - offset;
}

const belay_region *belay_core_region(const belay_core *core, const char *address) {
  for (int32_t i = 0; i < core->run->region_count; ++i)
    if (holds(&core->run->regions[i], address, 1, 0)) return &core->run->regions[i];
  return NULL;
}

static uint64_t distance(const belay_region *region, const char *address) {
  const uint64_t offset = (uintptr_t)address - (uintptr_t)region->begin;
  if ((int64_t)offset < 0) return -offset;
  return offset < region->size_bytes ? 0 : offset - region->size_bytes;
}

__attribute__((noinline)) static void check_stray(belay_core *core, const char *address,
                                                  int64_t span, const char *name, bool is_write) {
  const belay_run *run = core->run;
  const char *verb = is_write ? "writes" : "reads";
  belay_region *other = &core->other_region;
  if (!holds(other, address, span, 0) && (!belay_region_find(address, other) || other->is_remote))
    *other = (belay_region){0};
  if (other->begin && holds(other, address, span, 0) && !run->regions_are_tensors) return;

  const belay_region *nearest = other->begin && !run->regions_are_tensors ? other : NULL;
  bool exists = other->begin && holds(other, address, span, BELAY_MEMORY_SLACK_BYTES);
  for (const belay_region *each = run->regions; each < run->regions + run->region_count; ++each) {
    exists |= holds(each, address, span, BELAY_MEMORY_SLACK_BYTES);
    if (!nearest || distance(each, address) <= distance(nearest, address)) nearest = each;
  }
  if (!nearest || (!exists && distance(nearest, address) > UINT32_MAX))
    belay_core_fault(core, "%s %" PRId64 " bytes of %s at %p, where no device memory is", verb,
                     span, name, (const void *)address);
  const int64_t first = (int64_t)((uintptr_t)address - (uintptr_t)nearest->begin);
#define STRAY "%s bytes %" PRId64 " to %" PRId64 " of %s, which has %zu"
  if (!exists)
    belay_core_fault(core, STRAY ", and so memory that is not mapped", verb, first, first + span,
                     nearest->name, nearest->size_bytes);
  if (run->pads_regions && holds(nearest, address, span, -nearest->size_bytes % CORE_BLOCK)) return;
  belay_watch_report(
      core,
      (belay_mistake){BELAY_RULE_OUT_OF_BOUNDS,
                      .fix = "Check the offset, and copy a tail with DataCopyPad, which is exact."},
      STRAY, verb, first, first + span, nearest->name, nearest->size_bytes);
}

static void check_global(belay_core *core, const char *address, int64_t span, const char *name,
                         bool is_write) {
  const belay_run *run = core->run;
  for (int32_t i = 0; i < run->region_count; ++i)
    if (holds(&run->regions[i], address, span, 0)) return;
  check_stray(core, address, span, name, is_write);
}

// ---- Any memory

void belay_core_touch(belay_core *core, belay_core_tensor tensor, const char *name, belay_rows rows,
                      bool is_write) {
  if (rows.count <= 0 || rows.size_bytes <= 0) return;
  const int64_t span = (rows.count - 1) * rows.pitch_bytes + rows.size_bytes;
  const belay_core_memory memory = tensor.memory;
  if (is_write) core->usage.bytes[core->pipe] += (uint64_t)(rows.count * rows.size_bytes);
  if (rows.pitch_bytes < 0) belay_core_fault(core, "has a negative stride for %s", name);
  if (memory == BELAY_CORE_GM) {
    check_global(core, tensor.address, span, name, is_write);
  } else {
    const int64_t first = offset_in(core, tensor);
    const int64_t capacity = core->run->platform.memory_bytes[memory];
    if (BELAY_UNLIKELY(first < 0 || first > capacity - span))
      belay_core_fault(core, "%s %s at bytes %" PRId64 " to %" PRId64 " of %s, which has %" PRId64,
                       is_write ? "writes" : "reads", name, first, first + span,
                       belay_memory_names[memory], capacity);
    reach(core, memory, first + span);
  }
  if (BELAY_LIKELY(!core->watch)) return;

  const char *end = memory == BELAY_CORE_GM ? tensor.address + span
                                            : check_buffer(core, tensor, name, span, is_write);
  if (rows.pitch_bytes <= rows.size_bytes) rows = belay_one_row(span);
  for (const char *row = tensor.address; row < end; row += rows.pitch_bytes)
    belay_order_access(core, memory, name, row, belay_min(rows.size_bytes, end - row), is_write);
}

char *belay_core_use(belay_core *core, belay_core_tensor tensor, const char *name,
                     int64_t size_bytes, bool is_write) {
  if (size_bytes > 0) belay_core_expect(core, tensor, name, BELAY_CORE_UB, CORE_BLOCK);
  belay_core_touch(core, tensor, name, belay_one_row(size_bytes), is_write);
  return tensor.address;
}

// ---- The scalar unit

void *belay_core_element(const belay_core_line *at, belay_core_tensor tensor, bool is_write) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_S);
  const int64_t size = belay_core_size(tensor);
  belay_core_touch(core, tensor, "the tensor", belay_one_row(size), is_write);
  if (is_write && tensor.memory != BELAY_CORE_GM) belay_junk_write(core, tensor.address, size, 0);
  return tensor.address;
}

void belay_core_expose(belay_core_tensor tensor) {
  if (tensor.memory == BELAY_CORE_GM) return;
  belay_core *core = belay_core_current();
  const int64_t first = offset_in(core, tensor);
  const int64_t end =
      belay_min(first + tensor.size_bytes, core->run->platform.memory_bytes[tensor.memory]);
  if (first < 0 || first >= end) return;
  reach(core, tensor.memory, end);
  belay_junk_write(core, tensor.address, end - first, 0);
}

uint64_t belay_core_unset_size(const belay_core_line *at) {
  belay_watch_report(
      belay_core_at(at),
      (belay_mistake){BELAY_RULE_UNINITIALIZED, .fix = "Give SetGlobalBuffer the count."},
      "gives junk, since the tensor was never told its size");
  return UINT32_C(0x01010101) * CORE_JUNK;
}

// A struct may end in padding that the host did not count.
void belay_core_read_tiling(const belay_core_line *at, const void *data, size_t size_bytes,
                            void *out_tiling) {
  check_global(belay_core_at(at), data, (int64_t)size_bytes - (int64_t)(size_bytes - 1) % 8,
               "the tiling data", false);
  memcpy(out_tiling, data, size_bytes);
}

void belay_core_flush_cache(void) {
  // A kernel that polls global memory flushes each time, and the writer must get to run.
  enum { FLUSHES_BETWEEN_PAUSES = 64 };
  belay_core *core = belay_core_current();
  core->flushed = ++core->issued.ended[BELAY_PIPE_S];
  if (++core->flushes % FLUSHES_BETWEEN_PAUSES == 0) belay_core_pause(core, BELAY_NEED_NOTHING);
}
