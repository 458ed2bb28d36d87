#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/arith.h"

static void *required(void *memory) {
  if (memory) return memory;
  fputs("cuda simulator: out of host memory\n", stderr);
  abort();
}

void *sim_allocate(size_t size_bytes) {
  return memset(required(aligned_alloc(64, belay_round_up(size_bytes + 1, 64))), 0, size_bytes);
}

void *sim_grow(void *items, size_t count, size_t *capacity, size_t item_bytes) {
  if (count == *capacity) {
    *capacity = count ? 2 * count : 16;
    items = required(realloc(items, *capacity * item_bytes));
  }
  memset((char *)items + count * item_bytes, 0, item_bytes);
  return items;
}

uint64_t sim_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}
