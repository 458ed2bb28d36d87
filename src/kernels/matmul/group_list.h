// The list that divides a grouped product. GPU kernels include this too.
#ifndef BELAY_KERNELS_MATMUL_GROUP_LIST_H_
#define BELAY_KERNELS_MATMUL_GROUP_LIST_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct belay_group_list {
  const void *entries;
  int64_t count, stride;
  bool is_int64;     // and not int32
  bool lists_sizes;  // and not the ends
} belay_group_list;

static inline int64_t belay_group_entry(const belay_group_list *list, int64_t index) {
  return list->is_int64 ? ((const int64_t *)list->entries)[index * list->stride]
                        : ((const int32_t *)list->entries)[index * list->stride];
}

// Finds the part of `total` that `group` has. It checks the whole list, so that a bad one stops the
// first group before anything is written. If it gives false, `out_fault` has the index and value of
// the first bad entry, and the lowest and highest that it may be.
static inline bool belay_group_find(const belay_group_list *list, int64_t group, int64_t total,
                                    int64_t *out_start, int64_t *out_size, int64_t out_fault[4]) {
  int64_t end = 0;
  for (int64_t g = 0; g < list->count; ++g) {
    const int64_t entry = belay_group_entry(list, g);
    const int64_t lowest = list->lists_sizes ? 0 : end;
    const int64_t highest = lowest + (total - end);
    if (entry < lowest || entry > highest) {
      out_fault[0] = g;
      out_fault[1] = entry;
      out_fault[2] = lowest;
      out_fault[3] = highest;
      return false;
    }
    if (g == group) {
      *out_start = end;
      *out_size = entry - lowest;
    }
    end += entry - lowest;
  }
  return true;
}

#endif  // BELAY_KERNELS_MATMUL_GROUP_LIST_H_
