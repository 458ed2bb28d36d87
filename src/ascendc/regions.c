// The global memory that kernels can reach: the runtime's, and that of CPU debugging.
#include <stdlib.h>
#include <string.h>

#include "ascendc/run.h"
#include "base/bytes.h"
#include "base/fork.h"
#include "base/poison.h"
#include "runtime/memory.h"

static belay_spinlock lock;
static belay_bytes debug_regions;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, debug_regions, &lock)

// Needs the lock.
static belay_region *find_debug_region(const void *address) {
  belay_region *regions = debug_regions.data;
  for (size_t i = 0; i < debug_regions.size / sizeof *regions; ++i)
    if ((uintptr_t)address - (uintptr_t)regions[i].begin <= regions[i].size_bytes)
      return &regions[i];
  return NULL;
}

void *belay_core_debug_allocate(size_t size_bytes) {
  void *memory = NULL;
  if (size_bytes > SIZE_MAX / 2 ||
      posix_memalign(&memory, BELAY_MEMORY_ALIGNMENT, size_bytes + BELAY_MEMORY_SLACK_BYTES) != 0) {
    belay_message_set("GmAlloc: the system refused %zu bytes", size_bytes);
    return NULL;
  }
  memset(memory, 0, size_bytes + BELAY_MEMORY_SLACK_BYTES);
  belay_spinlock_acquire(&lock);
  belay_region *added = belay_bytes_extend(&debug_regions, sizeof *added);
  if (added) *added = (belay_region){memory, size_bytes, .name = "an allocation"};
  belay_spinlock_release(&lock);
  if (!added) {
    free(memory);
    return NULL;
  }
  belay_poison((char *)memory + size_bytes, BELAY_MEMORY_SLACK_BYTES);
  return memory;
}

belay_status belay_core_debug_free(void *memory) {
  if (!memory) return BELAY_OK;
  belay_spinlock_acquire(&lock);
  belay_region *found = find_debug_region(memory);
  const belay_region region = found ? *found : (belay_region){0};
  if (found && region.begin == memory) {
    debug_regions.size -= sizeof *found;
    *found = ((belay_region *)debug_regions.data)[debug_regions.size / sizeof *found];
  }
  belay_spinlock_release(&lock);
  if (region.begin != memory)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "GmFree: %p is not from GmAlloc, or has been freed already", memory);
  belay_unpoison(region.begin + region.size_bytes, BELAY_MEMORY_SLACK_BYTES);
  free(memory);
  return BELAY_OK;
}

// Of a reservation, the mapped bytes around `address` with no gap.
static belay_region mapped_around(const belay_memory_block *reservation, char *address) {
  char *begin = address;
  char *end = address;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (const belay_memory_block *each = reservation->mappings; each; each = each->next_mapping) {
      char *first = each->mapped_address;
      char *last = first + each->memory.size_bytes;
      if (first > end || last < begin || (first >= begin && last <= end)) continue;
      if (first < begin) begin = first;
      if (last > end) end = last;
      has_grown = true;
    }
  }
  return (belay_region){begin, .size_bytes = (size_t)(end - begin)};
}

bool belay_region_find(const void *address, belay_region *out_region) {
  belay_runtime_lock();
  const belay_memory_block *block = belay_block_find(address);
  belay_region region = {0};
  if (block && block->memory.kind == BELAY_MEMORY_RESERVED)
    region = mapped_around(block, (char *)address);
  else if (block)
    region = (belay_region){block->memory.address, .size_bytes = block->memory.size_bytes};
  region.is_remote = block && block->memory.kind != BELAY_MEMORY_PINNED &&
                     !belay_runtime.backend->shares_host_memory;
  belay_runtime_unlock();
  if (!block) {
    belay_spinlock_acquire(&lock);
    const belay_region *found = find_debug_region(address);
    if (found) region = *found;
    belay_spinlock_release(&lock);
  }
  region.name = "an allocation";
  *out_region = region;
  return region.size_bytes > 0;
}
