#include "base/arena.h"

#include <stdalign.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/poison.h"
#include "belay/status.h"

// Blocks double, so that a cached plan of one task stays small and a large graph takes few.
enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 1 << 18 };

struct belay_arena_block {
  belay_arena_block *previous;
  size_t capacity_bytes;
  alignas(max_align_t) unsigned char bytes[];
};

static void *exhausted(size_t count, size_t size_bytes) {
  belay_message_set("out of host memory for %zu objects of %zu bytes", count, size_bytes);
  return NULL;
}

void *belay_arena_allocate(belay_arena *arena, size_t count, size_t size_bytes) {
  size_t total = 0;
  if (__builtin_mul_overflow(count, size_bytes, &total) || total > SIZE_MAX / 4)
    return exhausted(count, size_bytes);
  const size_t asked = total;
  // Under a sanitizer, a gap after each object shows an overrun.
  total += belay_asan_poison != NULL;
  total = (total + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

  belay_arena_block *block = arena->block;
  if (!block || total > block->capacity_bytes - arena->used_bytes) {
    size_t capacity = block ? 2 * block->capacity_bytes : FIRST_BLOCK_BYTES;
    if (capacity > LARGEST_BLOCK_BYTES) capacity = LARGEST_BLOCK_BYTES;
    if (capacity < total) capacity = total;
    block = malloc(sizeof *block + capacity);
    if (!block) return exhausted(count, size_bytes);
    belay_poison(block->bytes, capacity);
    block->previous = arena->block;
    block->capacity_bytes = capacity;
    *arena = (belay_arena){.block = block, .capacity_bytes = arena->capacity_bytes + capacity};
  }
  void *memory = block->bytes + arena->used_bytes;
  arena->used_bytes += total;
  belay_unpoison(memory, asked);
  return memset(memory, 0, asked);
}

void *belay_arena_copy(belay_arena *arena, const void *source, size_t count, size_t size_bytes) {
  void *memory = belay_arena_allocate(arena, count, size_bytes);
  if (memory && count && size_bytes) memcpy(memory, source, count * size_bytes);
  return memory;
}

void belay_arena_deinit(belay_arena *arena) {
  while (arena->block) {
    belay_arena_block *previous = arena->block->previous;
    free(arena->block);
    arena->block = previous;
  }
  *arena = (belay_arena){0};
}
