// Operators that use each element several times, and their gradients.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/index/segments.h"
#include "ops/index/index.h"
#include "ops/index/indexing.h"
#include "ops/shape/plans.h"

belay_status belay_plan_repeat(belay_executor *ex, const belay_tensor *self, belay_ints repeats,
                               const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(repeats, self->shape.rank, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_each(repeats, 0, INT64_MAX));
  belay_shape shape = {.rank = repeats.count};
  while (self && self->shape.rank < shape.rank) self = belay_unsqueeze(ex, self, 0);
  BELAY_TRY(belay_executor_status(ex));
  for (int64_t d = 0; d < shape.rank; ++d)
    if (!belay_checked_mul(self->shape.dims[d], repeats.values[d], &shape.dims[d]))
      return belay_fail(BELAY_INVALID_ARGUMENT, "repeats is %s, which overflows the shape %s",
                        belay_dims_text(repeats.values, repeats.count).text,
                        belay_shape_text(&self->shape).text);

  // A dimension that is tiled is split in two, and the source is broadcast over the outer one.
  const belay_tensor *to = belay_output_view(ex, out, self, &shape);
  if (belay_shape_numel(&shape) == 0) return belay_executor_status(ex);
  const belay_tensor *from = self;
  for (int64_t d = shape.rank - 1; d >= 0; --d) {
    if (repeats.values[d] == 1 || self->shape.dims[d] == 1) continue;
    to = belay_split_dim(ex, to, d, repeats.values[d], self->shape.dims[d]);
    from = belay_unsqueeze(ex, from, d);
  }
  return belay_copy(ex, to, from);
}

belay_status belay_plan_repeat_each(belay_executor *ex, const belay_tensor *self, int64_t repeats,
                                    int64_t dim, int64_t size, const belay_tensor *out) {
  self = belay_at_least_1d(ex, self);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_range("repeats", repeats, 0, INT64_MAX));
  belay_shape shape = self->shape;
  if (!belay_checked_mul(shape.dims[dim], repeats, &shape.dims[dim]) || shape.dims[dim] != size)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "outputSize is %" PRId64 ", but must be %" PRId64 " times %" PRId64, size,
                      repeats, self->shape.dims[dim]);
  const belay_tensor *to = belay_output_view(ex, out, self, &shape);
  return belay_copy(ex, belay_split_dim(ex, to, dim, self->shape.dims[dim], repeats),
                    belay_unsqueeze(ex, self, dim + 1));
}

// With no `positions`, this only checks that the repeats add up.
static belay_status record_positions(belay_executor *ex, const belay_tensor *repeats, int64_t count,
                                     int64_t size, const belay_tensor *positions) {
  BELAY_TRY(belay_expect_rank(repeats, 0, 1));
  if (belay_tensor_numel(repeats) != 1) BELAY_TRY(belay_expect_numel(repeats, count));
  return belay_record(ex, &belay_kernel_repeat_positions,
                      .inputs = BELAY_TENSORS(belay_broadcast(ex, repeats, BELAY_SHAPE(count))),
                      .outputs = BELAY_TENSORS(positions), BELAY_PARAMS(size));
}

const belay_tensor *belay_repeat_positions(belay_executor *ex, const belay_tensor *repeats,
                                           int64_t count, int64_t size) {
  belay_status status = belay_expect_range("outputSize", size, 0, INT64_MAX);
  if (status) return belay_executor_fail(ex, status);
  const belay_tensor *positions = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(size));
  status = record_positions(ex, repeats, count, size, positions);
  return status ? belay_executor_fail(ex, status) : positions;
}

belay_status belay_plan_repeat_counted(belay_executor *ex, const belay_tensor *self,
                                       const belay_tensor *repeats, int64_t dim, int64_t size,
                                       const belay_tensor *out) {
  self = belay_at_least_1d(ex, self);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  BELAY_TRY(belay_expect_range("outputSize", size, 0, INT64_MAX));
  belay_shape shape = self->shape;
  shape.dims[dim] = size;
  BELAY_TRY(belay_expect_same_dtype(out, self));
  BELAY_TRY(belay_expect_output_shape(out, &shape));
  if (belay_tensor_numel(out) == 0)
    return record_positions(ex, repeats, self->shape.dims[dim], size, NULL);
  const belay_tensor *positions = belay_repeat_positions(ex, repeats, self->shape.dims[dim], size);
  return belay_assign_moved(ex, out, self, belay_index_select(ex, self, dim, positions));
}

belay_status belay_plan_repeat_backward(belay_executor *ex, const belay_tensor *grad,
                                        const belay_tensor *repeats, int64_t dim,
                                        const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(grad, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_rank(out, grad->shape.rank, grad->shape.rank));
  BELAY_TRY(belay_wrap_dim("dim", grad, &dim));
  const int64_t count = out->shape.dims[dim], size = grad->shape.dims[dim];
  if (belay_tensor_numel(grad) == 0 && belay_tensor_numel(out) == 0) {
    belay_shape shape = out->shape;
    shape.dims[dim] = size;
    BELAY_TRY(belay_expect_shape(grad, &shape));
    BELAY_TRY(belay_expect_same_dtype(out, grad));
    return record_positions(ex, repeats, count, size, NULL);
  }
  const belay_tensor *positions = belay_repeat_positions(ex, repeats, count, size);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_slices(ex, out, dim, positions, &indexing));
  BELAY_TRY(belay_expect_shape(grad, &indexing.shape));
  return belay_assign_moved(ex, out, grad, belay_indexed_sum(ex, &out->shape, &indexing, grad));
}

belay_status belay_plan_unfold_backward(belay_executor *ex, const belay_tensor *grad,
                                        belay_ints sizes, int64_t dim, int64_t size, int64_t step,
                                        const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(sizes, 0, BELAY_MAX_RANK - 1));
  belay_shape shape = {.rank = sizes.count};
  for (int64_t d = 0; d < sizes.count; ++d) shape.dims[d] = sizes.values[d];
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(belay_wrap_dim("dim", out, &dim));
  const int64_t length = shape.rank ? shape.dims[dim] : 1;
  BELAY_TRY(belay_expect_range("size", size, 0, length));
  BELAY_TRY(belay_expect_range("step", step, 1, INT64_MAX));

  // Unfolding a tensor of rank 0 adds no dimension for the windows.
  const int64_t window_count = shape.rank ? (length - size) / step + 1 : 1;
  shape.dims[dim] = window_count;
  shape.dims[shape.rank++] = size;
  BELAY_TRY(belay_expect_shape(grad, &shape));
  const belay_tensor *windows =
      sizes.count ? belay_move_dim(ex, grad, -1, dim + 1) : belay_unsqueeze(ex, grad, 0);
  const belay_tensor *positions =
      belay_as_strided(ex, belay_arange(ex, ACL_INT64, length), BELAY_SHAPE(window_count, size),
                       (int64_t[]){belay_min(step, length), 1}, 0);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_slices(ex, out, dim, positions, &indexing));
  return belay_assign_moved(ex, out, grad, belay_indexed_sum(ex, &out->shape, &indexing, windows));
}
