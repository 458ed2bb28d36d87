// What operators that work along chosen dimensions share.
#ifndef BELAY_OPS_REDUCE_LINES_H_
#define BELAY_OPS_REDUCE_LINES_H_

#include "ops/reduce/reduce.h"

// A view with `dim` last, in which rank 0 becomes one line of one element. Null for a null `x`.
static inline const belay_tensor *belay_lines(belay_executor *ex, const belay_tensor *x,
                                              int64_t dim) {
  if (!x) return NULL;
  return x->shape.rank == 0 ? belay_unsqueeze(ex, x, 0) : belay_move_dim(ex, x, dim, -1);
}

// For reductions that have no result when there is nothing to reduce.
static inline belay_status belay_expect_elements(const belay_tensor *x, uint32_t dims) {
  if (belay_reduced_count(x, dims) != 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s, but expected no reduced dimension of size 0",
                    x->name ? x->name : "the input", belay_shape_text(&x->shape).text);
}

#endif  // BELAY_OPS_REDUCE_LINES_H_
