// Views. None of them records a node: a view is only another layout over the same storage.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "executor/handle.h"
#include "executor/layout.h"
#include "executor/state.h"

static belay_status describe(belay_tensor *view, const belay_tensor *x, const belay_shape *shape,
                             const int64_t *strides, int64_t offset) {
  BELAY_TRY(belay_pointer_check(shape, "shape"));
  if (shape->rank > 0) BELAY_TRY(belay_pointer_check(strides, "strides"));
  BELAY_TRY(belay_tensor_describe_view(view, x, shape, x->offset));
  if (belay_shape_numel(shape) == 0) return BELAY_OK;
  const int64_t span = belay_strides_span(shape->dims, strides, shape->rank);
  if (span < 0 || span > BELAY_MAX_ELEMENTS || !belay_checked_add(x->offset, offset, &view->offset))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "a view of shape %s and strides %s would reach past 2^56 elements",
                      belay_shape_text(shape).text, belay_dims_text(strides, shape->rank).text);
  for (int64_t d = 0; d < shape->rank; ++d) view->strides[d] = strides[d];
  belay_strides_normalise(shape->dims, view->strides, shape->rank);
  if (shape->rank > 0) view->flags &= ~(uint32_t)BELAY_TENSOR_SCALAR;
  return BELAY_OK;
}

const belay_tensor *belay_as_strided(belay_executor *executor, const belay_tensor *x,
                                     const belay_shape *shape, const int64_t *strides,
                                     int64_t offset) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  belay_tensor *view = belay_executor_new_tensor(executor);
  if (!view) return NULL;
  const belay_status status = describe(view, x, shape, strides, offset);
  if (status == BELAY_OK) return view;
  belay_message_prefix(belay_tensor_name(x));
  return belay_executor_fail(executor, status);
}

// Makes `*dim` count from the start of `x`. False once a failure has stuck.
static bool wrap(belay_executor *executor, const belay_tensor *x, int64_t *dim) {
  return belay_executor_can_use(executor, x) &&
         belay_executor_holds(executor, belay_wrap_dim("dim", x, dim));
}

const belay_tensor *belay_permute(belay_executor *executor, const belay_tensor *x,
                                  const int64_t *order) {
  uint32_t mask = 0;
  if (!belay_executor_can_use(executor, x) ||
      !belay_executor_holds(executor,
                            belay_wrap_dims((belay_ints){order, x->shape.rank, "dims"}, x, &mask)))
    return NULL;
  belay_shape shape = {.rank = x->shape.rank};
  int64_t strides[BELAY_MAX_RANK];
  for (int64_t d = 0; d < shape.rank; ++d) {
    const int64_t from = order[d] < 0 ? order[d] + shape.rank : order[d];
    shape.dims[d] = x->shape.dims[from];
    strides[d] = x->strides[from];
  }
  return belay_as_strided(executor, x, &shape, strides, 0);
}

const belay_tensor *belay_transpose(belay_executor *executor, const belay_tensor *x, int64_t dim,
                                    int64_t other_dim) {
  if (!wrap(executor, x, &dim) || !wrap(executor, x, &other_dim)) return NULL;
  int64_t order[BELAY_MAX_RANK];
  for (int64_t d = 0; d < BELAY_MAX_RANK; ++d)
    order[d] = d == dim ? other_dim : d == other_dim ? dim : d;
  return belay_permute(executor, x, order);
}

const belay_tensor *belay_move_dim(belay_executor *executor, const belay_tensor *x, int64_t dim,
                                   int64_t to) {
  if (!wrap(executor, x, &dim) || !wrap(executor, x, &to)) return NULL;
  int64_t order[BELAY_MAX_RANK];
  for (int64_t d = 0; d < BELAY_MAX_RANK; ++d) {
    const int64_t among_others = d - (d > to);
    order[d] = d == to ? dim : among_others + (among_others >= dim);
  }
  return belay_permute(executor, x, order);
}

const belay_tensor *belay_slice(belay_executor *executor, const belay_tensor *x, int64_t dim,
                                int64_t start, int64_t count, int64_t step) {
  if (!wrap(executor, x, &dim) ||
      !belay_executor_holds(executor, belay_expect_rank(x, 1, BELAY_MAX_RANK)))
    return NULL;
  const int64_t size = x->shape.dims[dim];
  int64_t last = 0;
  if (count < 0 ||
      (count > 0 && (start < 0 || start >= size || !belay_checked_mul(count - 1, step, &last) ||
                     last < -start || last >= size - start)))
    return belay_executor_fail(
        executor, belay_fail(BELAY_INVALID_ARGUMENT,
                             "%" PRId64 " elements from %" PRId64 " in steps of %" PRId64
                             " do not lie in dimension %" PRId64 " of %s, of size %" PRId64,
                             count, start, step, dim, belay_tensor_name(x), size));
  belay_shape shape = x->shape;
  int64_t strides[BELAY_MAX_RANK];
  memcpy(strides, x->strides, (size_t)shape.rank * sizeof *strides);
  shape.dims[dim] = count;
  if (count > 1) strides[dim] *= step;
  return belay_as_strided(executor, x, &shape, strides, count > 0 ? start * x->strides[dim] : 0);
}

const belay_tensor *belay_select(belay_executor *executor, const belay_tensor *x, int64_t dim,
                                 int64_t index) {
  if (!wrap(executor, x, &dim)) return NULL;
  const belay_tensor *one = belay_slice(executor, x, dim, index, 1, 1);
  if (!one) return NULL;
  belay_shape shape = {.rank = x->shape.rank - 1};
  for (int64_t d = 0; d < shape.rank; ++d) shape.dims[d] = x->shape.dims[d + (d >= dim)];
  return belay_reshape(executor, one, &shape);
}

const belay_tensor *belay_unsqueeze(belay_executor *executor, const belay_tensor *x, int64_t dim) {
  if (!belay_executor_can_use(executor, x)) return NULL;
  belay_shape shape = {.rank = x->shape.rank + 1};
  if (!belay_executor_holds(executor, belay_expect_rank(x, 0, BELAY_MAX_RANK - 1)) ||
      !belay_executor_holds(executor, belay_expect_range("dim", dim, -shape.rank, shape.rank - 1)))
    return NULL;
  if (dim < 0) dim += shape.rank;
  for (int64_t d = 0; d < shape.rank; ++d)
    shape.dims[d] = d == dim ? 1 : x->shape.dims[d - (d > dim)];
  return belay_reshape(executor, x, &shape);
}

// False once a failure has stuck.
static bool can_take(belay_executor *executor, const belay_tensor *x, const belay_shape *shape) {
  return belay_executor_can_use(executor, x) &&
         belay_executor_holds(executor, belay_pointer_check(shape, "shape")) &&
         belay_executor_holds(executor,
                              belay_expect_range("the rank", shape->rank, 0, BELAY_MAX_RANK));
}

static belay_tensor *refuse_shape(belay_executor *executor, const belay_tensor *x, const char *verb,
                                  const belay_shape *shape) {
  return belay_executor_fail(
      executor, belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, which cannot be %s to %s",
                           belay_tensor_name(x), belay_shape_text(&x->shape).text, verb,
                           belay_shape_text(shape).text));
}

const belay_tensor *belay_broadcast(belay_executor *executor, const belay_tensor *x,
                                    const belay_shape *shape) {
  if (!can_take(executor, x, shape)) return NULL;
  belay_shape common;
  if (!belay_shape_broadcast(&x->shape, shape, &common) || !belay_shape_equal(&common, shape))
    return refuse_shape(executor, x, "broadcast", shape);
  int64_t strides[BELAY_MAX_RANK];
  belay_broadcast_strides(x, shape, strides);
  return belay_as_strided(executor, x, shape, strides, 0);
}

const belay_tensor *belay_reshape(belay_executor *executor, const belay_tensor *x,
                                  const belay_shape *shape) {
  if (!can_take(executor, x, shape)) return NULL;
  if (belay_shape_equal(&x->shape, shape)) return x;
  const int64_t numel = belay_tensor_numel(x);
  if (belay_shape_numel(shape) != numel) return refuse_shape(executor, x, "reshaped", shape);

  // The result is a dense view of a dense copy of `x`. Try to see through that copy.
  int64_t dense[BELAY_MAX_RANK];
  int64_t copy_strides[BELAY_MAX_RANK];
  int64_t strides[BELAY_MAX_RANK];
  belay_dense_strides(shape->dims, shape->rank, dense);
  belay_dense_strides(x->shape.dims, x->shape.rank, copy_strides);
  const belay_view view = {NULL, shape->dims, dense, numel, (int32_t)shape->rank, x->dtype};
  const belay_view original = belay_layout_of(x);
  belay_view copy = original;
  copy.strides = copy_strides;
  int64_t offset = 0;
  if (belay_layout_translate(&view, 0, &copy, &original, strides, &offset))
    return belay_as_strided(executor, x, shape, strides, 0);
  return belay_as_strided(executor, belay_contiguous(executor, x), shape, dense, 0);
}
