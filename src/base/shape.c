#include "belay/shape.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

bool belay_shape_equal(const belay_shape *a, const belay_shape *b) {
  return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(int64_t)) == 0;
}

bool belay_shape_broadcast(const belay_shape *a, const belay_shape *b, belay_shape *out_shape) {
  belay_shape shape = {.rank = a->rank > b->rank ? a->rank : b->rank};
  for (int64_t back = 1; back <= shape.rank; ++back) {
    const int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
    const int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
    if (x != y && x != 1 && y != 1) return false;
    shape.dims[shape.rank - back] = x == 1 ? y : x;
  }
  *out_shape = shape;
  return true;
}

void belay_dense_strides(const int64_t *dims, int64_t rank, int64_t *out_strides) {
  // Only the strides of an empty shape can overflow, and nothing is addressed through those.
  int64_t stride = 1;
  for (int64_t i = rank - 1; i >= 0; --i) {
    out_strides[i] = stride;
    if (dims[i] > 1 && __builtin_mul_overflow(stride, dims[i], &stride)) stride = 0;
  }
}

bool belay_strides_are_dense(const int64_t *dims, const int64_t *strides, int64_t rank) {
  if (belay_dims_product(dims, rank) == 0) return true;
  int64_t expected = 1;
  for (int64_t i = rank - 1; i >= 0; --i) {
    if (dims[i] != 1 && strides[i] != expected) return false;
    if (__builtin_mul_overflow(expected, dims[i], &expected)) return false;
  }
  return true;
}

int64_t belay_strides_span(const int64_t *dims, const int64_t *strides, int64_t rank) {
  if (belay_dims_product(dims, rank) == 0) return 0;
  int64_t span = 1;
  for (int64_t i = 0; i < rank; ++i) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(dims[i] - 1, strides[i], &reach) || reach == INT64_MIN ||
        __builtin_add_overflow(span, reach < 0 ? -reach : reach, &span))
      return -1;
  }
  return span;
}

belay_text belay_dims_text(const int64_t *dims, int64_t count) {
  enum { LONGEST_ITEM = sizeof ", -9223372036854775808, ...]" };
  belay_text result = {"["};
  size_t used = 1;
  int64_t i = 0;
  for (; i < count && used + LONGEST_ITEM < sizeof result.text; ++i)
    used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                             i ? ", " : "", dims[i]);
  (void)snprintf(result.text + used, sizeof result.text - used, "%s", i < count ? ", ...]" : "]");
  return result;
}
