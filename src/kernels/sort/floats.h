// Vector loops that compare dense floats in the order of their keys, in which NaN is last.
#ifndef BELAY_KERNELS_SORT_FLOATS_H_
#define BELAY_KERNELS_SORT_FLOATS_H_

#include "base/isa.h"
#include "belay/dtype.h"

#define BELAY_SORT_FLOATS (BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT))

typedef struct belay_sort_float_loops {
  // Passes over elements from `begin` on that do not come before element `rival`. It stops at the
  // start of a vector that has one which may, or within a vector of `end`.
  int64_t (*skip_losers)(aclDataType dtype, const void *line, int64_t begin, int64_t end,
                         int64_t rival, bool is_descending);

  // Bisects a line for each of `count` values. Its length is from 1 to 2^30.
  void (*search)(aclDataType dtype, const void *line, int64_t length, const void *values,
                 int64_t count, bool is_right, int64_t *out_places);
} belay_sort_float_loops;

BELAY_ISA_DECLARE(belay_sort_float_loops, belay_sort_floats);

#endif  // BELAY_KERNELS_SORT_FLOATS_H_
