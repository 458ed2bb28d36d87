// Operators that are a view and a copy.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/shape/plans.h"

const belay_tensor *belay_at_least_1d(belay_executor *ex, const belay_tensor *x) {
  if (belay_executor_status(ex)) return NULL;
  return x->shape.rank > 0 ? x : belay_unsqueeze(ex, x, 0);
}

const belay_tensor *belay_flatten(belay_executor *ex, const belay_tensor *x) {
  if (belay_executor_status(ex)) return NULL;
  return belay_reshape(ex, x, BELAY_SHAPE(belay_tensor_numel(x)));
}

const belay_tensor *belay_output_view(belay_executor *ex, const belay_tensor *out,
                                      const belay_tensor *model, const belay_shape *shape) {
  if (belay_executor_status(ex)) return NULL;
  belay_status status = model ? belay_expect_same_dtype(out, model) : BELAY_OK;
  if (!status) status = belay_expect_output_shape(out, shape);
  return status ? belay_executor_fail(ex, status) : belay_reshape(ex, out, shape);
}

belay_status belay_assign_moved(belay_executor *ex, const belay_tensor *out,
                                const belay_tensor *model, const belay_tensor *result) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_same_dtype(out, model));
  return belay_assign(ex, out, result);
}

const belay_tensor *belay_split_dim(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                    int64_t outer, int64_t inner) {
  const belay_tensor *wider = belay_unsqueeze(ex, x, dim);
  if (!wider) return NULL;
  belay_shape shape = wider->shape;
  shape.dims[dim] = outer;
  shape.dims[dim + 1] = inner;
  return belay_reshape(ex, x, &shape);
}

belay_status belay_plan_permute(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                const belay_tensor *out) {
  const int64_t rank = self->shape.rank;
  BELAY_TRY(belay_expect_count(dims, rank, rank));
  uint32_t seen;
  BELAY_TRY(belay_wrap_dims(dims, self, &seen));
  int64_t order[BELAY_MAX_RANK] = {0};
  for (int64_t d = 0; d < rank; ++d) order[d] = (dims.values[d] + rank) % rank;
  return belay_assign_moved(ex, out, self, belay_permute(ex, self, order));
}

// As in Python, a bound counts from the end if negative, and is then clamped.
static int64_t slice_bound(int64_t bound, int64_t size) {
  return belay_min(belay_max(bound < 0 ? bound + size : bound, 0), size);
}

static const belay_tensor *slice_between(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                         int64_t start, int64_t end, int64_t step) {
  start = slice_bound(start, x->shape.dims[dim]);
  end = belay_max(start, slice_bound(end, x->shape.dims[dim]));
  const int64_t count = belay_ceil_div(end - start, step);
  return belay_slice(ex, x, dim, start, count, count > 1 ? step : 1);
}

belay_status belay_plan_slice(belay_executor *ex, const belay_tensor *self, int64_t dim,
                              int64_t start, int64_t end, int64_t step, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_range("step", step, 1, INT64_MAX));
  return belay_assign_moved(ex, out, self, slice_between(ex, self, dim, start, end, step));
}

static belay_status check_slices(const belay_tensor *x, belay_ints starts, belay_ints ends,
                                 belay_ints axes, belay_ints steps) {
  uint32_t seen;
  BELAY_TRY(belay_expect_count(axes, 0, x->shape.rank));
  BELAY_TRY(belay_wrap_dims(axes, x, &seen));
  BELAY_TRY(belay_expect_count(starts, axes.count, axes.count));
  BELAY_TRY(belay_expect_count(ends, axes.count, axes.count));
  if (steps.count > 0) BELAY_TRY(belay_expect_count(steps, axes.count, axes.count));
  return belay_expect_each(steps, 1, INT64_MAX);
}

const belay_tensor *belay_slice_axes(belay_executor *ex, const belay_tensor *x, belay_ints starts,
                                     belay_ints ends, belay_ints axes, belay_ints steps) {
  if (belay_executor_status(ex)) return NULL;
  const belay_status status = check_slices(x, starts, ends, axes, steps);
  if (status) return belay_executor_fail(ex, status);
  for (int64_t i = 0; x && i < axes.count; ++i)
    x = slice_between(ex, x, (axes.values[i] + x->shape.rank) % x->shape.rank, starts.values[i],
                      ends.values[i], steps.count > 0 ? steps.values[i] : 1);
  return x;
}

belay_status belay_plan_flatten(belay_executor *ex, const belay_tensor *self, int64_t axis,
                                const belay_tensor *out) {
  const int64_t rank = self->shape.rank;
  BELAY_TRY(belay_expect_range("axis", axis, -rank, rank));
  belay_shape shape = {.rank = 2, .dims = {1, 1}};
  for (int64_t d = 0; d < rank; ++d)
    shape.dims[d >= (axis < 0 ? axis + rank : axis)] *= self->shape.dims[d];
  BELAY_TRY(belay_expect_output_shape(out, &shape));
  return belay_assign_moved(ex, out, self, belay_reshape(ex, self, &shape));
}

belay_status belay_plan_expand(belay_executor *ex, const belay_tensor *self, belay_ints size,
                               const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(size, self->shape.rank, BELAY_MAX_RANK));
  belay_shape shape = {.rank = size.count};
  for (int64_t d = 0; d < size.count; ++d) {
    const int64_t own_dim = d - (size.count - self->shape.rank);
    const int64_t own = own_dim < 0 ? 1 : self->shape.dims[own_dim];
    shape.dims[d] = size.values[d] == -1 && own_dim >= 0 ? own : size.values[d];
    if (shape.dims[d] < 0 || (own != 1 && own != shape.dims[d]))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "size is %s, but self of shape %s must broadcast to it",
                        belay_dims_text(size.values, size.count).text,
                        belay_dims_text(self->shape.dims, self->shape.rank).text);
  }
  return belay_assign_moved(ex, out, self, belay_broadcast(ex, self, &shape));
}

belay_status belay_plan_flip(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                             const belay_tensor *out) {
  uint32_t flipped;
  BELAY_TRY(belay_wrap_dims(dims, self, &flipped));
  const belay_tensor *view = self;
  for (int64_t d = 0; dims.count > 0 && d < self->shape.rank; ++d) {
    const int64_t size = self->shape.dims[d];
    if (flipped >> d & 1 && size > 1) view = belay_slice(ex, view, d, size - 1, size, -1);
  }
  return belay_assign_moved(ex, out, self, view);
}

belay_status belay_plan_channel_shuffle(belay_executor *ex, const belay_tensor *self,
                                        int64_t groups, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, 3, BELAY_MAX_RANK - 1));
  const int64_t channels = self->shape.dims[1];
  if (groups < 1 || channels % groups != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "groups is %" PRId64 ", but must be a positive divisor of the %" PRId64
                      " channels of self",
                      groups, channels);
  const belay_tensor *from = belay_split_dim(ex, self, 1, groups, channels / groups);
  const belay_tensor *to = belay_output_view(ex, out, self, &self->shape);
  return belay_copy(ex, belay_split_dim(ex, to, 1, channels / groups, groups),
                    belay_transpose(ex, from, 1, 2));
}

belay_status belay_plan_split(belay_executor *ex, const belay_tensor *self, belay_ints sizes,
                              int64_t dim, belay_tensors out) {
  BELAY_TRY(belay_expect_rank(self, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_count(sizes, out.count, out.count));
  const int64_t size = self->shape.dims[dim];
  BELAY_TRY(belay_expect_each(sizes, 0, size));
  int64_t start = 0, done = 0;
  for (; done < sizes.count && sizes.values[done] <= size - start; start += sizes.values[done++]) {
    const belay_tensor *part = belay_slice(ex, self, dim, start, sizes.values[done], 1);
    BELAY_TRY(belay_assign_moved(ex, out.items[done], self, part));
  }
  if (done == sizes.count && start == size) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but must add up to %" PRId64, sizes.name,
                    belay_dims_text(sizes.values, sizes.count).text, size);
}

belay_status belay_plan_split_evenly(belay_executor *ex, const belay_tensor *self, uint64_t size,
                                     int64_t dim, belay_tensors out) {
  BELAY_TRY(belay_expect_rank(self, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  const int64_t total = self->shape.dims[dim];
  BELAY_TRY(belay_expect_range("splitSections", (int64_t)size, total > 0, INT64_MAX));
  const int64_t count = total > 0 ? belay_ceil_div(total, (int64_t)size) : 1;
  BELAY_TRY(belay_expect_range("the length of out", out.count, count, count));
  int64_t *sizes = belay_executor_allocate(ex, count, sizeof *sizes);
  if (!sizes) return belay_executor_status(ex);
  for (int64_t i = 0; i < count; ++i)
    sizes[i] = belay_min((int64_t)size, total - i * (int64_t)size);
  return belay_plan_split(ex, self, (belay_ints){sizes, count, "splitSections"}, dim, out);
}
