#include "kernels/resample/grid.h"

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/outputs.h"
#include "ops/resample/resample.h"
#include "ops/shape/shape.h"

// Gives the kernels' parameters, their type, and the shape of the samples.
static belay_status describe(const belay_grid_sampling *s, belay_grid *out_grid,
                             aclDataType *out_dtype, belay_shape *out_shape) {
  BELAY_TRY(belay_expect_rank(s->input, s->rank + 2, s->rank + 2));
  BELAY_TRY(belay_expect_rank(s->grid, s->rank + 2, s->rank + 2));
  BELAY_TRY(belay_expect_range("interpolationMode", s->mode, 0,
                               s->rank == 2 ? BELAY_GRID_CUBIC : BELAY_GRID_NEAREST));
  BELAY_TRY(belay_expect_range("paddingMode", s->padding, 0, BELAY_GRID_REFLECTION));
  belay_shape expected = s->grid->shape;
  expected.dims[0] = s->input->shape.dims[0];
  expected.dims[s->rank + 1] = s->rank;
  BELAY_TRY(belay_expect_shape(s->grid, &expected));
  const belay_ints points = {s->grid->shape.dims + 1, s->rank, s->grid->name};
  BELAY_TRY(belay_expect_plane(points, s->rank, 0));
  BELAY_TRY(belay_expect_plane(belay_plane_of(s->input, s->rank), s->rank, 1));

  *out_grid = (belay_grid){.mode = (belay_grid_mode)s->mode,
                           .padding = (belay_grid_padding)s->padding,
                           .align_corners = s->align_corners,
                           .rank = (int32_t)s->rank,
                           .batch = s->input->shape.dims[0],
                           .channels = s->input->shape.dims[1],
                           .points = belay_dims_product(points.values, s->rank)};
  for (int64_t a = 0; a < s->rank; ++a) out_grid->sizes[a] = belay_tensor_dim(s->input, -1 - a);
  *out_dtype = belay_dtype_compute(belay_dtype_promote(s->input->dtype, s->grid->dtype));
  *out_shape = belay_shape_with_plane(s->input, points);
  return BELAY_OK;
}

// Runs `kernel` on `inputs` cast to `dtype`, and assigns its result of `shape` to `out`, if any.
static belay_status record_grid(belay_executor *ex, const belay_kernel *kernel,
                                const belay_grid *grid, aclDataType dtype, belay_tensors inputs,
                                const belay_shape *shape, const belay_tensor *out) {
  if (!out) return BELAY_OK;
  const belay_tensor *cast[3];
  for (int64_t i = 0; i < inputs.count; ++i) cast[i] = belay_cast(ex, inputs.items[i], dtype);
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  BELAY_TRY(belay_record(ex, kernel, .inputs = {cast, inputs.count, NULL},
                         .outputs = BELAY_TENSORS(result), BELAY_PARAMS(*grid)));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_grid_sample(belay_executor *ex, const belay_grid_sampling *sampling,
                                    const belay_tensor *out) {
  belay_grid grid;
  aclDataType dtype;
  belay_shape shape;
  BELAY_TRY(describe(sampling, &grid, &dtype, &shape));
  return record_grid(ex, &belay_kernel_grid_sample, &grid, dtype,
                     BELAY_TENSORS(sampling->grid, sampling->input), &shape, out);
}

belay_status belay_plan_grid_sample_backward(belay_executor *ex,
                                             const belay_grid_sampling *sampling,
                                             const belay_tensor *grad, belay_bools mask,
                                             const belay_tensor *input_grad,
                                             const belay_tensor *grid_grad) {
  const belay_tensor *outs[] = {input_grad, grid_grad};
  BELAY_TRY(belay_choose_outputs(mask, 2, outs));
  belay_grid grid;
  aclDataType dtype;
  belay_shape shape;
  BELAY_TRY(describe(sampling, &grid, &dtype, &shape));
  BELAY_TRY(belay_expect_shape(grad, &shape));
  BELAY_TRY(record_grid(ex, &belay_kernel_grid_spread, &grid, dtype,
                        BELAY_TENSORS(sampling->grid, grad), &sampling->input->shape, outs[0]));
  return record_grid(ex, &belay_kernel_grid_point_gradient, &grid, dtype,
                     BELAY_TENSORS(sampling->grid, sampling->input, grad), &sampling->grid->shape,
                     outs[1]);
}

// The centres of `count` pixels that span [-1, 1], as a column that `trailing` dimensions follow.
static const belay_tensor *pixel_centres(belay_executor *ex, int64_t count, bool align_corners,
                                         int64_t trailing) {
  const belay_tensor *halves =
      belay_map(ex, &belay_formula_add_scaled, ACL_DOUBLE, belay_integer(ex, 1 - count),
                belay_arange(ex, ACL_DOUBLE, count), belay_integer(ex, 2));
  const belay_tensor *centres = belay_map(ex, &belay_formula_div, ACL_DOUBLE, halves,
                                          belay_integer(ex, count > 1 ? count - align_corners : 1));
  return belay_reshape(ex, centres, &(belay_shape){1 + trailing, {count, 1, 1, 1}});
}

belay_status belay_plan_affine_grid(belay_executor *ex, const belay_tensor *theta, belay_ints size,
                                    bool align_corners, const belay_tensor *out) {
  // Past this, float32 cannot tell neighbouring centres apart.
  enum { AXIS_MAX = 1 << 24 };
  BELAY_TRY(belay_expect_count(size, 4, 5));
  const int64_t rank = size.count - 2;
  BELAY_TRY(belay_expect_each((belay_ints){size.values + 2, rank, size.name}, 0, AXIS_MAX));
  BELAY_TRY(belay_expect_shape(theta, BELAY_SHAPE(size.values[0], rank, rank + 1)));
  belay_shape shape = {rank + 2, {size.values[0]}};
  for (int64_t a = 0; a < rank; ++a) shape.dims[1 + a] = size.values[2 + a];
  shape.dims[rank + 1] = rank;
  BELAY_TRY(belay_expect_shape(out, &shape));
  if (belay_tensor_numel(out) == 0) return BELAY_OK;

  const aclDataType dtype = belay_dtype_compute(theta->dtype);
  for (int64_t a = 0; a < rank; ++a) theta = belay_unsqueeze(ex, theta, 1);
  const belay_tensor *sum = belay_select(ex, theta, -1, rank);
  // Column c of theta multiplies the coordinate along the c-th axis from the end.
  for (int64_t c = rank - 1; c >= 0; --c) {
    sum = belay_map(ex, &belay_formula_add_scaled, dtype, sum, belay_select(ex, theta, -1, c),
                    pixel_centres(ex, shape.dims[rank - c], align_corners, c + 1));
  }
  return belay_assign(ex, out, sum);
}
