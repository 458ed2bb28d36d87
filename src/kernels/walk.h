// Walks the indices of a shape in row-major order, keeping the offset of several operands.
//
//   belay_walk walk;
//   belay_walk_init(&walk, x->dims, x->rank - 1);  // every row
//   belay_walk_add(&walk, x->strides);
//   belay_walk_add(&walk, y->strides);
//   belay_walk_seek(&walk, begin);
//   for (int64_t row = begin; row < end; ++row, belay_walk_next(&walk))
//     f(belay_view_at(x, walk.offsets[0]), belay_view_at(y, walk.offsets[1]));
#ifndef BELAY_KERNELS_WALK_H_
#define BELAY_KERNELS_WALK_H_

#include <string.h>

#include "belay/kernel.h"

#define BELAY_WALK_MAX_OPERANDS 24

typedef struct belay_walk {
  const int64_t *dims;
  int32_t rank;
  int32_t operand_count;
  const int64_t *strides[BELAY_WALK_MAX_OPERANDS];
  int64_t offsets[BELAY_WALK_MAX_OPERANDS];  // in the strides' unit
  int64_t index[BELAY_MAX_RANK];
} belay_walk;

// Borrows `dims`, none of which may be zero.
static inline void belay_walk_init(belay_walk *walk, const int64_t *dims, int64_t rank) {
  walk->dims = dims;
  walk->rank = (int32_t)rank;
  walk->operand_count = 0;
}

static inline void belay_walk_add(belay_walk *walk, const int64_t *strides) {
  walk->strides[walk->operand_count++] = strides;
}

// Goes to the element with row-major number `position`. It must precede the first step.
static inline void belay_walk_seek(belay_walk *walk, int64_t position) {
  for (int32_t d = walk->rank - 1; d >= 0; --d) {
    walk->index[d] = position ? position % walk->dims[d] : 0;
    position = position ? position / walk->dims[d] : 0;
  }
  for (int32_t k = 0; k < walk->operand_count; ++k) {
    int64_t offset = 0;
    for (int32_t d = 0; d < walk->rank; ++d) offset += walk->index[d] * walk->strides[k][d];
    walk->offsets[k] = offset;
  }
}

// After the last element it returns to the first.
static inline void belay_walk_next(belay_walk *walk) {
  for (int32_t d = walk->rank - 1; d >= 0; --d) {
    const bool carries = walk->index[d] + 1 == walk->dims[d];
    const int64_t steps = carries ? -walk->index[d] : 1;
    walk->index[d] += steps;
    for (int32_t k = 0; k < walk->operand_count; ++k)
      walk->offsets[k] += steps * walk->strides[k][d];
    if (!carries) return;
  }
}

// The address of the element `offset` elements after the first. Hot loops hoist the size instead.
static inline void *belay_view_at(const belay_view *view, int64_t offset) {
  return (char *)view->data + offset * belay_dtype_size(view->dtype);
}

// An element of an int32 or int64 operand.
static inline int64_t belay_view_index(const belay_view *view, int64_t offset) {
  return view->dtype == ACL_INT32 ? ((const int32_t *)view->data)[offset]
                                  : ((const int64_t *)view->data)[offset];
}

// The first element of an operand, such as a slot, in any convertible type.
double belay_view_f64(const belay_view *view);
int64_t belay_view_i64(const belay_view *view);

#endif  // BELAY_KERNELS_WALK_H_
