// Many small allocations that end together. A zeroed arena is empty. Not thread-safe.
#ifndef BELAY_BASE_ARENA_H_
#define BELAY_BASE_ARENA_H_

#include <stddef.h>

typedef struct belay_arena_block belay_arena_block;

typedef struct belay_arena {
  belay_arena_block *block;
  size_t used_bytes;      // of the last block
  size_t capacity_bytes;  // of all blocks
} belay_arena;

// Zeroed memory for `count` objects, aligned for any type. Null, with the thread's message set, if
// memory is exhausted.
void *belay_arena_allocate(belay_arena *arena, size_t count, size_t size_bytes);

// The same, holding a copy of `source`.
void *belay_arena_copy(belay_arena *arena, const void *source, size_t count, size_t size_bytes);

// Frees everything and leaves the arena empty.
void belay_arena_deinit(belay_arena *arena);

#endif  // BELAY_BASE_ARENA_H_
