// Finds accesses to shared memory by two threads, one of them a write, with no barrier between.
// Each word remembers its latest write and one read, so a race may be missed, but none is made up.
//
// Most reads are of parts that nobody writes before the next barrier. So shared memory is cut into
// 64 zones, and a read of zones not yet written is only logged, until one of them is.
#include <stdlib.h>

#include "ptx/machine.h"

enum { LOG_LENGTH = 8192 };

typedef struct record {
  uint32_t block_epoch;
  uint16_t warp_epoch;
  uint16_t thread_and_bytes;  // the thread, over four bits for the bytes of the word
} record;

typedef struct cell {
  record write, read;
} cell;

typedef struct warp_access {
  uint32_t offsets[SIM_LANES], mask;
  uint16_t first_thread, warp_epoch, size_bytes;
} warp_access;

struct sim_races {
  uint32_t epoch, zone_shift;
  uint64_t written_zones, logged_zones;
  SIM_ARRAY(warp_access) log;
  cell cells[];
};

sim_races *sim_races_create(size_t shared_bytes) {
  sim_races *races = sim_allocate(sizeof *races + belay_ceil_div(shared_bytes, 4) * sizeof(cell));
  for (races->zone_shift = 4; shared_bytes > (size_t)64 << races->zone_shift;) ++races->zone_shift;
  return races;
}

void sim_races_destroy(sim_races *races) {
  if (races) free(races->log.items);
  free(races);
}

static inline bool same_warp(record a, record b) {
  return (a.thread_and_bytes ^ b.thread_and_bytes) >> 4 < SIM_LANES;
}

static inline bool unordered(record earlier, record now) {
  return earlier.block_epoch == now.block_epoch &&
         (earlier.thread_and_bytes ^ now.thread_and_bytes) >> 4 &&
         earlier.thread_and_bytes & now.thread_and_bytes & 0xf &&
         (!same_warp(earlier, now) || earlier.warp_epoch == now.warp_epoch);
}

static inline void apply(sim_warp *warp, const sim_op *op, const warp_access *access, bool write) {
  sim_races *races = warp->block->races;
  const uint32_t size_bytes = access->size_bytes;
  SIM_EACH_ACTIVE(lane, access->mask) {
    const uint32_t offset = access->offsets[lane];
    const uint32_t bytes = size_bytes < 4 ? ((1U << size_bytes) - 1) << offset % 4 : 0xf;
    const record now = {races->epoch, access->warp_epoch,
                        (access->first_thread + lane) << 4 | bytes};
    cell *word = races->cells + offset / 4;
    for (uint32_t done = 0; done < size_bytes; done += 4, ++word) {
      // Many threads may set one flag, so two writes are not held against each other.
      const record other = write ? word->read : word->write;
      if (BELAY_UNLIKELY(unordered(other, now)))
        sim_fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
                  "race in shared memory: offset %u is %s here, and was %s by thread %d of the "
                  "block, with no barrier since",
                  offset + done, write ? "written" : "read", write ? "read" : "written",
                  other.thread_and_bytes >> 4);
      // The first warp's read is kept: a later warp's own would hide it from that warp's write.
      if (write)
        word->write = now;
      else if (word->read.block_epoch != now.block_epoch || same_warp(word->read, now))
        word->read = now;
    }
  }
}

void sim_races_check(sim_warp *warp, const sim_op *op, uint32_t mask,
                     char *const pointers[SIM_LANES], uint32_t size_bytes, bool write) {
  const sim_block *block = warp->block;
  sim_races *races = block->races;
  if (races->epoch != block->epoch) {
    races->epoch = block->epoch;
    races->written_zones = races->logged_zones = races->log.count = 0;
  }
  warp_access access = {.mask = mask,
                        .first_thread = warp->first_thread,
                        .warp_epoch = warp->epoch,
                        .size_bytes = size_bytes};
  uint32_t low = UINT32_MAX, high = 0;
  SIM_EACH_LANE(lane) {
    const uint32_t offset = (uintptr_t)pointers[lane] - (uintptr_t)block->shared;
    const uint32_t active = -(uint32_t)((mask & sim_lane_bits[lane]) != 0);
    access.offsets[lane] = offset;
    low = (offset | ~active) < low ? offset | ~active : low;
    high = (offset & active) > high ? offset & active : high;
  }
  const uint64_t zones =
      UINT64_MAX << (low >> races->zone_shift) & UINT64_MAX >> (63 - (high >> races->zone_shift));

  if (write) {
    if (zones & races->logged_zones) {
      for (size_t i = 0; i < races->log.count; ++i) apply(warp, op, &races->log.items[i], false);
      races->logged_zones = races->log.count = 0;
    }
    races->written_zones |= zones;
    apply(warp, op, &access, true);
  } else if (zones & races->written_zones || races->log.count == LOG_LENGTH) {
    apply(warp, op, &access, false);
  } else {
    races->logged_zones |= zones;
    *SIM_APPEND(races->log) = access;
  }
}
