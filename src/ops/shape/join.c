// Concatenation, and the operators that are made of it.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/shape/shape.h"
#include "ops/shape/plans.h"

// PyTorch lets a tensor of shape [0] join tensors of any shape.
static bool joins_anything(const belay_tensor *x) {
  return x->shape.rank == 1 && x->shape.dims[0] == 0;
}

static belay_status joined_shape(belay_tensors tensors, int64_t *dim, belay_shape *out_shape) {
  const belay_tensor *first = NULL;
  int64_t total = 0;
  *out_shape = *BELAY_SHAPE(0);
  for (int64_t i = 0; i < tensors.count; ++i) {
    const belay_tensor *x = tensors.items[i];
    if (joins_anything(x)) continue;
    BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
    if (!first) {
      first = x;
      BELAY_TRY(belay_wrap_dim("dim", x, dim));
      *out_shape = x->shape;
    }
    const int64_t size = *dim < x->shape.rank ? x->shape.dims[*dim] : 0;
    out_shape->dims[*dim] = size;
    if (!belay_shape_equal(&x->shape, out_shape) || !belay_checked_add(total, size, &total))
      return belay_fail(
          BELAY_INVALID_ARGUMENT,
          "tensors[%" PRId64 "] has shape %s, but must join %s along dimension %" PRId64, i,
          belay_shape_text(&x->shape).text, belay_shape_text(&first->shape).text, *dim);
    out_shape->dims[*dim] = total;
  }
  return BELAY_OK;
}

static belay_status joined_dtype(belay_tensors tensors, aclDataType *out_dtype) {
  BELAY_TRY(belay_expect_range("the length of tensors", tensors.count, 1, INT32_MAX));
  *out_dtype = tensors.items[0]->dtype;
  for (int64_t i = 1; i < tensors.count; ++i)
    if (tensors.items[i]->dtype != *out_dtype) return belay_result_dtype(tensors, out_dtype);
  return BELAY_OK;
}

const belay_tensor *belay_cat(belay_executor *ex, belay_tensors tensors, int64_t dim) {
  if (belay_executor_status(ex)) return NULL;
  aclDataType dtype = ACL_DT_UNDEFINED;
  belay_shape shape;
  belay_status status = joined_dtype(tensors, &dtype);
  if (!status) status = joined_shape(tensors, &dim, &shape);
  if (status) return belay_executor_fail(ex, status);

  const belay_tensor *result = belay_temporary(ex, dtype, &shape);
  const belay_tensor **parts = belay_executor_allocate(ex, tensors.count, sizeof *parts);
  if (!parts) return NULL;
  int64_t count = 0;
  for (int64_t i = 0; i < tensors.count; ++i)
    if (belay_tensor_numel(tensors.items[i]) > 0) parts[count++] = tensors.items[i];
  const belay_cat_params params = {.dim = dim};
  status = belay_record(ex, &belay_kernel_cat, .inputs = {parts, count, NULL},
                        .outputs = BELAY_TENSORS(result), BELAY_PARAMS(params));
  return status ? NULL : result;
}

static belay_status assign_joined(belay_executor *ex, const belay_tensor *out,
                                  const belay_tensor *result) {
  BELAY_TRY(belay_executor_status(ex));
  if (out->dtype != result->dtype) BELAY_TRY(belay_expect_can_hold(out, result->dtype));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_cat(belay_executor *ex, belay_tensors tensors, int64_t dim,
                            const belay_tensor *out) {
  return assign_joined(ex, out, belay_cat(ex, tensors, dim));
}

belay_status belay_plan_stack(belay_executor *ex, belay_tensors tensors, int64_t dim,
                              const belay_tensor *out) {
  aclDataType dtype;
  BELAY_TRY(joined_dtype(tensors, &dtype));
  const belay_tensor *first = tensors.items[0];
  BELAY_TRY(belay_expect_range("dim", dim, -first->shape.rank - 1, first->shape.rank));
  if (dim < 0) dim += first->shape.rank + 1;
  for (int64_t i = 1; i < tensors.count; ++i)
    BELAY_TRY(belay_expect_shape(tensors.items[i], &first->shape));
  const belay_tensor *layer = belay_unsqueeze(ex, first, dim);
  BELAY_TRY(belay_executor_status(ex));
  belay_shape shape = layer->shape;
  shape.dims[dim] = tensors.count;

  const belay_tensor *result = belay_temporary(ex, dtype, &shape);
  const belay_cat_params params = {.stacks = true};
  BELAY_TRY(belay_record(ex, &belay_kernel_cat, .inputs = tensors,
                         .outputs = BELAY_TENSORS(belay_move_dim(ex, result, dim, 0)),
                         BELAY_PARAMS(params)));
  return assign_joined(ex, out, result);
}

// `x` with `dim` padded to a whole number of chunks, and each chunk flattened.
static const belay_tensor *chunked(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                   int64_t chunk_count) {
  const int64_t rank = x->shape.rank;
  int64_t pads[2 * BELAY_MAX_RANK] = {0};
  const int64_t extra = (chunk_count - x->shape.dims[dim] % chunk_count) % chunk_count;
  pads[2 * (rank - dim) - 1] = extra;
  if (extra > 0)
    x = belay_constant_pad(ex, x, (belay_ints){pads, 2 * (rank - dim), "the padding"},
                           belay_integer(ex, 0));
  if (!x) return NULL;
  belay_shape shape = x->shape;
  shape.rank = dim + 2;
  shape.dims[dim] = chunk_count;
  shape.dims[dim + 1] = belay_dims_product(&x->shape.dims[dim], rank - dim) / chunk_count;
  return belay_reshape(ex, x, &shape);
}

belay_status belay_plan_chunk_cat(belay_executor *ex, belay_tensors tensors, int64_t dim,
                                  int64_t chunk_count, const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("the length of tensors", tensors.count, 1, INT32_MAX));
  BELAY_TRY(belay_expect_range("numChunks", chunk_count, 1, INT64_MAX));
  BELAY_TRY(belay_wrap_dim("dim", tensors.items[0], &dim));
  const belay_tensor **parts = belay_executor_allocate(ex, tensors.count, sizeof *parts);
  for (int64_t i = 0; i < tensors.count; ++i) {
    BELAY_TRY(belay_executor_status(ex));
    BELAY_TRY(belay_expect_rank(tensors.items[i], dim + 1, BELAY_MAX_RANK - 1));
    parts[i] = chunked(ex, tensors.items[i], dim, chunk_count);
  }
  return belay_plan_cat(ex, (belay_tensors){parts, tensors.count, tensors.name}, dim + 1, out);
}

static const belay_tensor *rolled(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                  int64_t shift) {
  if (!x || x->shape.rank == 0 || x->shape.dims[dim] == 0) return x;
  const int64_t size = x->shape.dims[dim];
  const int64_t tail = shift % size < 0 ? shift % size + size : shift % size;
  if (tail == 0) return x;
  return belay_cat(ex,
                   BELAY_TENSORS(belay_slice(ex, x, dim, size - tail, tail, 1),
                                 belay_slice(ex, x, dim, 0, size - tail, 1)),
                   dim);
}

belay_status belay_plan_roll(belay_executor *ex, const belay_tensor *self, belay_ints shifts,
                             belay_ints dims, const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(shifts, belay_max(dims.count, 1), belay_max(dims.count, 1)));
  const belay_tensor *result = self;
  if (dims.count == 0)
    result =
        belay_reshape(ex, rolled(ex, belay_flatten(ex, self), 0, shifts.values[0]), &self->shape);
  // A dimension may be named many times, but is moved once.
  int64_t totals[BELAY_MAX_RANK] = {0};
  for (int64_t i = 0; i < dims.count; ++i) {
    int64_t dim = dims.values[i];
    BELAY_TRY(belay_wrap_dim("an entry of dims", self, &dim));
    const int64_t size = self->shape.rank > 0 ? belay_max(self->shape.dims[dim], 1) : 1;
    totals[dim] = (totals[dim] + shifts.values[i] % size) % size;
  }
  for (int64_t d = 0; d < self->shape.rank; ++d) result = rolled(ex, result, d, totals[d]);
  return belay_assign_moved(ex, out, self, result);
}
