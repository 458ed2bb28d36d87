// Each thread's scratch stack: a chain of blocks, kept until the thread ends.
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/poison.h"
#include "belay/parallel.h"

enum { ALIGNMENT = 64, MINIMUM_BLOCK_BYTES = 256 << 10 };

typedef struct block {
  struct block *below;
  struct block *above;  // empty, and kept for the next push that does not fit here
  size_t capacity_bytes;
  size_t used_bytes;
  alignas(ALIGNMENT) char memory[];
} block;

static _Thread_local block *top;
static pthread_key_t exit_key;
static bool has_exit_key;

static void free_upward(block *first) {
  for (block *next = NULL; first; first = next) {
    next = first->above;
    free(first);
  }
}

static void free_at_exit(void *bottom) {
  free_upward(bottom);
  top = NULL;
}

static void create_exit_key(void) {
  has_exit_key = pthread_key_create(&exit_key, free_at_exit) == 0;
}

// Makes the top a block with room for `size_bytes`.
static bool grow(size_t size_bytes) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (top && top->above && top->above->capacity_bytes >= size_bytes) {
    top = top->above;
    return true;
  }
  // A power of two bounds how often a rising demand reallocates. Untouched pages cost nothing.
  size_t capacity_bytes = MINIMUM_BLOCK_BYTES;
  while (capacity_bytes < size_bytes) capacity_bytes *= 2;
  block *added = aligned_alloc(ALIGNMENT, sizeof *added + capacity_bytes);
  if (!added) return false;
  *added = (block){.below = top, .capacity_bytes = capacity_bytes};
  belay_poison(added->memory, capacity_bytes);
  if (top) {
    free_upward(top->above);
    top->above = added;
  } else {
    pthread_once(&once, create_exit_key);
    if (has_exit_key) pthread_setspecific(exit_key, added);
  }
  top = added;
  return true;
}

void *belay_scratch_push(size_t size_bytes) {
  // Even an empty push takes room, so that its address is its own.
  const size_t taken_bytes =
      size_bytes ? (size_bytes + ALIGNMENT - 1) & -(size_t)ALIGNMENT : ALIGNMENT;
  if (BELAY_UNLIKELY(
          size_bytes > SIZE_MAX / 4 ||
          ((!top || top->capacity_bytes - top->used_bytes < taken_bytes) && !grow(taken_bytes)))) {
    belay_message_set("cannot allocate %zu bytes of scratch memory", size_bytes);
    return NULL;
  }
  void *memory = top->memory + top->used_bytes;
  top->used_bytes += taken_bytes;
  belay_unpoison(memory, size_bytes);
  return memory;
}

static void truncate_block(block *target, size_t used_bytes) {
  belay_poison(target->memory + used_bytes, target->used_bytes - used_bytes);
  target->used_bytes = used_bytes;
}

void belay_scratch_pop(void *memory) {
  if (!memory) return;
  block *owner = top;
  for (; (uintptr_t)memory - (uintptr_t)owner->memory >= owner->capacity_bytes;
       owner = owner->below)
    truncate_block(owner, 0);
  truncate_block(owner, (size_t)((char *)memory - owner->memory));
  top = owner;
}
