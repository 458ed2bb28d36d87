// Finds accesses to shared memory by two threads, one of them a write, with no barrier between.
// Each word remembers its latest write and one read, so a race may be missed, but none is made up.
#include "ptx/machine.h"

typedef struct record {
  uint32_t block_epoch;
  uint16_t warp_epoch;
  uint16_t thread_and_bytes;  // the thread, over four bits for the bytes of the word
} record;

struct sim_race_cell {
  record write, read;
};

struct sim_race_cell *sim_race_cells_create(size_t shared_bytes) {
  return sim_allocate(belay_ceil_div(shared_bytes, 4) * sizeof(struct sim_race_cell));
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

void sim_race_check(sim_warp *warp, const sim_op *op, int lane, const char *pointer,
                    uint32_t size_bytes, bool write) {
  sim_block *block = warp->block;
  const uint32_t offset = pointer - block->shared;
  const uint32_t bytes = size_bytes < 4 ? ((1U << size_bytes) - 1) << offset % 4 : 0xf;
  const record now = {block->epoch, warp->epoch, (warp->first_thread + lane) << 4 | bytes};
  struct sim_race_cell *cell = block->race_cells + offset / 4;
  for (uint32_t done = 0; done < size_bytes; done += 4, ++cell) {
    // Many threads may set one flag, so two writes are not held against each other.
    const record other = write ? cell->read : cell->write;
    if (BELAY_UNLIKELY(unordered(other, now)))
      sim_fault(warp, op, lane, CUDA_ERROR_LAUNCH_FAILED,
                "race in shared memory: offset %u is %s by thread %d of the block, with no barrier "
                "since",
                offset + done, write ? "written here, and was read" : "read here, and was written",
                other.thread_and_bytes >> 4);
    // The first warp's read is kept: a later warp's own would hide it from that warp's write.
    if (write)
      cell->write = now;
    else if (cell->read.block_epoch != now.block_epoch || same_warp(cell->read, now))
      cell->read = now;
  }
}
