#include "ops/pool/pool.h"

#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/pool/pool.h"

static belay_status adaptive_window(belay_ints plane, belay_ints output_size,
                                    belay_window *out_window) {
  BELAY_TRY(belay_expect_plane(output_size, plane.count, 0));
  out_window->rank = plane.count;
  for (int64_t a = 0, i = plane.count - BELAY_AXES; a < BELAY_AXES; ++a, ++i) {
    out_window->axes[a] = (belay_axis){.input = i < 0 ? 1 : plane.values[i],
                                       .output = i < 0 ? 1 : output_size.values[i],
                                       .kernel = i < 0,
                                       .stride = 1,
                                       .dilation = 1};
  }
  return BELAY_OK;
}

static belay_status fixed_window(belay_window_args args, belay_ints plane,
                                 belay_window *out_window) {
  if (args.stride.count == 0) args.stride = args.kernel;
  BELAY_TRY(belay_window_over(&args, plane, out_window));
  for (int a = 0; a < BELAY_AXES; ++a) {
    const belay_axis *axis = &out_window->axes[a];
    const int64_t limit = ((axis->kernel - 1) * axis->dilation + 1) / 2;
    if (belay_max(axis->pad, axis->pad_after) > limit) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s has the entry %" PRId64
                        ", but must be at most half of the window, %" PRId64,
                        args.padding.name, belay_max(axis->pad, axis->pad_after), limit);
    }
  }
  return BELAY_OK;
}

// `grad` is the gradient of the result, for a backward operator.
static belay_status describe(const belay_pooling *pooling, const belay_tensor *self,
                             const belay_tensor *grad, belay_pool *out_pool) {
  const int64_t rank = pooling->window.rank;
  BELAY_TRY(belay_expect_rank(self, rank + 1, rank + 2));
  BELAY_TRY(belay_expect_rank(grad, self->shape.rank, self->shape.rank));
  const belay_ints plane = belay_plane_of(self, rank);
  BELAY_TRY(belay_expect_plane(plane, rank, 1));
  *out_pool = (belay_pool){.divisor = pooling->divisor, .counts_padding = pooling->counts_padding};
  if (pooling->adaptive) {
    const belay_ints output_size = grad ? belay_plane_of(grad, rank) : pooling->output_size;
    BELAY_TRY(adaptive_window(plane, output_size, &out_pool->window));
  } else {
    BELAY_TRY(fixed_window(pooling->window, plane, &out_pool->window));
  }
  const belay_shape shape = belay_window_output_shape(&out_pool->window, self);
  return belay_expect_shape(grad, &shape);
}

// Runs a kernel from `x` to a result of `shape`, and assigns that to `out`.
static belay_status record_pool(belay_executor *ex, const belay_kernel *kernel,
                                const belay_pool *pool, const belay_tensor *x, belay_shape shape,
                                const belay_tensor *positions, const belay_tensor *out) {
  const aclDataType dtype = belay_dtype_compute(x->dtype);
  const belay_tensor *result = belay_temporary(ex, dtype, &shape);
  BELAY_TRY(belay_record(ex, kernel, .inputs = BELAY_TENSORS(belay_cast(ex, x, dtype)),
                         .outputs = BELAY_TENSORS(result, positions), BELAY_PARAMS(*pool)));
  return belay_assign_like(ex, out, result, x);
}

belay_status belay_plan_average_pool(belay_executor *ex, const belay_pooling *pooling,
                                     const belay_tensor *self, const belay_tensor *out) {
  belay_pool pool;
  BELAY_TRY(describe(pooling, self, NULL, &pool));
  return record_pool(ex, &belay_kernel_average_pool, &pool, self,
                     belay_window_output_shape(&pool.window, self), NULL, out);
}

belay_status belay_plan_average_pool_backward(belay_executor *ex, const belay_pooling *pooling,
                                              const belay_tensor *grad, const belay_tensor *self,
                                              const belay_tensor *out) {
  belay_pool pool;
  BELAY_TRY(describe(pooling, self, grad, &pool));
  return record_pool(ex, &belay_kernel_average_pool_backward, &pool, grad, self->shape, NULL, out);
}

// torch-npu gives a mask two bytes for each tap of each output. So one int32 position for each
// output fits at its start, unless the window has a single tap, which needs none.
static bool is_mask(const belay_tensor *indices) { return indices && indices->dtype == ACL_INT8; }

static const belay_tensor *mask_positions(belay_executor *ex, const belay_tensor *mask,
                                          const belay_shape *shape) {
  const int64_t count = belay_shape_numel(shape);
  if (!belay_tensor_is_dense(mask) || count < 0 || belay_tensor_numel(mask) / 4 < count) {
    return belay_executor_fail(
        ex,
        belay_fail(BELAY_INVALID_ARGUMENT,
                   "%s has the shape %s, but must be dense, with 4 bytes for each element of %s",
                   mask->name, belay_shape_text(&mask->shape).text, belay_shape_text(shape).text));
  }
  return belay_as_strided(ex, mask, BELAY_SHAPE(4 * count), (const int64_t[]){1}, 0);
}

belay_status belay_plan_max_pool(belay_executor *ex, const belay_pooling *pooling,
                                 const belay_tensor *self, const belay_tensor *out,
                                 const belay_tensor *indices) {
  belay_pool pool;
  BELAY_TRY(describe(pooling, self, NULL, &pool));
  const belay_shape shape = belay_window_output_shape(&pool.window, self);
  const belay_tensor *positions = NULL;
  if (is_mask(indices)) {
    if (belay_window_taps(&pool.window) > 1) positions = mask_positions(ex, indices, &shape);
  } else if (indices) {
    positions = belay_temporary(ex, ACL_INT32, &shape);
  }
  BELAY_TRY(record_pool(ex, &belay_kernel_max_pool, &pool, self, shape, positions, out));
  return indices && !is_mask(indices) ? belay_assign(ex, indices, positions) : BELAY_OK;
}

static belay_status record_unpool(belay_executor *ex, belay_unpool unpool,
                                  const belay_tensor *values, const belay_tensor *positions,
                                  const belay_shape *shape, const belay_tensor *out) {
  const aclDataType dtype = unpool.sums ? belay_dtype_compute(values->dtype) : values->dtype;
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_unpool,
                         .inputs = BELAY_TENSORS(belay_cast(ex, values, dtype), positions),
                         .outputs = BELAY_TENSORS(result), BELAY_PARAMS(unpool)));
  return belay_assign_like(ex, out, result, values);
}

belay_status belay_plan_max_pool_backward(belay_executor *ex, const belay_pooling *pooling,
                                          const belay_tensor *grad, const belay_tensor *self,
                                          const belay_tensor *indices, const belay_tensor *out) {
  belay_pool pool;
  BELAY_TRY(describe(pooling, self, grad, &pool));
  if (!is_mask(indices))
    BELAY_TRY(belay_expect_shape(indices, &grad->shape));
  else if (belay_window_taps(&pool.window) > 1)
    indices = mask_positions(ex, indices, &grad->shape);
  else  // the maximum of one tap is its average
    return belay_plan_average_pool_backward(ex, pooling, grad, self, out);
  const belay_unpool unpool = {.plane_size = belay_window_inputs(&pool.window), .sums = true};
  return record_unpool(ex, unpool, grad, indices, &self->shape, out);
}

belay_status belay_plan_max_unpool(belay_executor *ex, int64_t rank, const belay_tensor *self,
                                   const belay_tensor *indices, belay_ints output_size,
                                   const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, rank + 1, rank + 2));
  BELAY_TRY(belay_expect_shape(indices, &self->shape));
  BELAY_TRY(belay_expect_plane(output_size, rank, belay_tensor_numel(self) != 0));
  const belay_shape shape = belay_shape_with_plane(self, output_size);
  const belay_unpool unpool = {.plane_size = belay_dims_product(output_size.values, rank)};
  return record_unpool(ex, unpool, self, indices, &shape, out);
}
