#include "executor/workspace.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/arith.h"

// Far above any real memory, and far enough below 2^63 that sums of two cannot overflow.
#define LARGEST_WORKSPACE (INT64_C(1) << 61)

typedef struct keyed {
  int64_t key;
  int64_t value;
} keyed;

static int compare_keyed(const void *left, const void *right) {
  const keyed *a = left;
  const keyed *b = right;
  if (a->key != b->key) return a->key < b->key ? -1 : 1;
  return (a->value > b->value) - (a->value < b->value);
}

// A binary tree over the lifetimes, in their order. Each node holds one more than the latest end
// of the placed ones below it, so a search skips the subtrees that end too early.
typedef struct interval_index {
  const belay_lifetime *lifetimes;
  int32_t *ends;
  int64_t leaves;
  keyed *found;  // the bytes [key, value) of each
  int32_t found_count;
} interval_index;

static int64_t aligned_size(const belay_lifetime *lifetime) {
  return belay_round_up(lifetime->size_bytes, BELAY_WORKSPACE_ALIGNMENT);
}

static void insert(interval_index *index, int64_t position) {
  const int32_t end = index->lifetimes[position].last_task + 1;
  for (int64_t node = index->leaves + position; node > 0 && index->ends[node] < end; node /= 2)
    index->ends[node] = end;
}

static void collect(interval_index *index, int64_t node, int64_t first_leaf, int64_t width,
                    const belay_lifetime *wanted) {
  if (index->ends[node] <= wanted->first_task) return;
  const belay_lifetime *earliest = &index->lifetimes[first_leaf];
  if (earliest->first_task > wanted->last_task) return;
  if (width == 1) {
    index->found[index->found_count++] =
        (keyed){earliest->offset_bytes, earliest->offset_bytes + aligned_size(earliest)};
    return;
  }
  collect(index, 2 * node, first_leaf, width / 2, wanted);
  collect(index, 2 * node + 1, first_leaf + width / 2, width / 2, wanted);
}

static int64_t best_fit(keyed *taken, int32_t count, int64_t size_bytes) {
  qsort(taken, (size_t)count, sizeof *taken, compare_keyed);
  int64_t best = -1;
  int64_t best_gap = INT64_MAX;
  int64_t free_from = 0;
  for (int32_t i = 0; i < count; ++i) {
    const int64_t gap = taken[i].key - free_from;
    if (gap >= size_bytes && gap < best_gap) {
      best = free_from;
      best_gap = gap;
    }
    free_from = belay_max(free_from, taken[i].value);
  }
  return best >= 0 ? best : free_from;
}

static belay_status place_all(belay_lifetime *lifetimes, int32_t count, belay_arena *arena,
                              int64_t *out_size_bytes) {
  interval_index index = {.lifetimes = lifetimes, .leaves = 1};
  while (index.leaves < count) index.leaves *= 2;
  index.ends = belay_arena_allocate(arena, 2 * (size_t)index.leaves, sizeof *index.ends);
  index.found = belay_arena_allocate(arena, (size_t)count, sizeof *index.found);
  keyed *order = belay_arena_allocate(arena, (size_t)count, sizeof *order);
  if (!index.ends || !index.found || !order) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < count; ++i) order[i] = (keyed){-lifetimes[i].size_bytes, i};
  qsort(order, (size_t)count, sizeof *order, compare_keyed);

  int64_t total = 0;
  for (int32_t i = 0; i < count; ++i) {
    belay_lifetime *lifetime = &lifetimes[order[i].value];
    index.found_count = 0;
    collect(&index, 1, 0, index.leaves, lifetime);
    lifetime->offset_bytes = best_fit(index.found, index.found_count, aligned_size(lifetime));
    total = belay_max(total, lifetime->offset_bytes + aligned_size(lifetime));
    if (total > LARGEST_WORKSPACE)
      return belay_fail(BELAY_INVALID_ARGUMENT, "the shapes need a workspace of over 2^61 bytes");
    insert(&index, order[i].value);
  }
  *out_size_bytes = total;
  return BELAY_OK;
}

belay_status belay_workspace_place(belay_lifetime *lifetimes, int32_t count,
                                   int64_t *out_size_bytes) {
  *out_size_bytes = 0;
  if (count == 0) return BELAY_OK;
  belay_arena arena = {0};
  const belay_status status = place_all(lifetimes, count, &arena, out_size_bytes);
  belay_arena_deinit(&arena);
  return status;
}
