// Shapes, and the arithmetic on them. Everything here is thread-safe.
#ifndef BELAY_SHAPE_H_
#define BELAY_SHAPE_H_

#include <stdbool.h>
#include <stdint.h>

#include "status.h"

BELAY_BEGIN_C

#define BELAY_MAX_RANK 25

// Outermost dimension first. This is the layout of op::Shape.
typedef struct belay_shape {
  int64_t rank;
  int64_t dims[BELAY_MAX_RANK];
} belay_shape;

// A short string returned by value, for use within one expression: belay_shape_text(shape).text.
typedef struct belay_text {
  char text[256];
} belay_text;

// The product of `count` dimensions; -1 if one is negative or the product overflows.
static inline int64_t belay_dims_product(const int64_t *dims, int64_t count) {
  int64_t product = 1;
  bool invalid = false;
  for (int64_t i = 0; i < count; ++i) {
    if (dims[i] == 0) return 0;
    if (dims[i] < 0 || __builtin_mul_overflow(product, dims[i], &product)) invalid = true;
  }
  return invalid ? -1 : product;
}

static inline int64_t belay_shape_numel(const belay_shape *shape) {
  return belay_dims_product(shape->dims, shape->rank);
}

BELAY_API bool belay_shape_equal(const belay_shape *a, const belay_shape *b);

// NumPy's broadcasting. False if the shapes do not agree. `out_shape` may be `a` or `b`.
BELAY_API bool belay_shape_broadcast(const belay_shape *a, const belay_shape *b,
                                     belay_shape *out_shape);

// The row-major strides of `rank` dimensions, in elements. An empty dimension counts as 1.
BELAY_API void belay_dense_strides(const int64_t *dims, int64_t rank, int64_t *out_strides);

// Whether the strides are row-major. Those of dimensions of size 1, or of an empty shape, are free.
BELAY_API bool belay_strides_are_dense(const int64_t *dims, const int64_t *strides, int64_t rank);

// Elements from the first of a view to its last, inclusive: 0 if it is empty, -1 on overflow.
BELAY_API int64_t belay_strides_span(const int64_t *dims, const int64_t *strides, int64_t rank);

// "[2, 3]". A list too long for the text ends in "...]".
BELAY_API belay_text belay_dims_text(const int64_t *dims, int64_t count);

static inline belay_text belay_shape_text(const belay_shape *shape) {
  return belay_dims_text(shape->dims, shape->rank);
}

BELAY_END_C

#endif  // BELAY_SHAPE_H_
