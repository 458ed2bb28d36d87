// Sorting, for composing. It follows the rules of belay/compose.h.
#ifndef BELAY_OPS_SORT_SORT_H_
#define BELAY_OPS_SORT_SORT_H_

#include "belay/compose.h"

// Both members are null after a failure.
typedef struct belay_sorted {
  const belay_tensor *values;
  const belay_tensor *indices;  // int64
} belay_sorted;

// A stable sort of a real tensor along `dim`, which may count from the end. NaN is the largest.
belay_sorted belay_sort(belay_executor *ex, const belay_tensor *x, int64_t dim, bool descending);

// The first `count` elements of that order, without the cost of sorting the rest.
belay_sorted belay_sort_first(belay_executor *ex, const belay_tensor *x, int64_t dim,
                              bool descending, int64_t count);

#endif  // BELAY_OPS_SORT_SORT_H_
