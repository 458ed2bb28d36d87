#include <math.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/image.h"
#include "kernels/resample/resample.h"
#include "ops/resample/resample.h"

double belay_widen_scale(float scale) {
  const double decimal = nearbyint(scale * 1e4) / 1e4;
  return (float)decimal == scale ? decimal : scale;
}

// Describes all BELAY_AXES axes, of which the last `rank` are real.
static belay_status describe(const belay_resize *resize, belay_ints plane, aclDataType dtype,
                             belay_resampling out_axes[BELAY_AXES]) {
  BELAY_TRY(belay_expect_plane(plane, resize->rank, 1));
  BELAY_TRY(belay_expect_plane(resize->size, resize->rank, 1));
  for (int64_t a = 0, i = resize->rank - BELAY_AXES; a < BELAY_AXES; ++a, ++i) {
    const double scale = i < 0 ? 0 : resize->scales[i];
    if (!(scale <= 0) && !(scale >= 0x1p-31 && scale <= 0x1p31)) {
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "the scale of spatial dimension %d is %g, but must be from 2^-31 to 2^31, "
                        "or at most 0 for none",
                        (int)i, scale);
    }
    out_axes[a] = belay_resampling_make(resize->filter, dtype == ACL_DOUBLE, resize->align_corners,
                                        i < 0 ? 1 : plane.values[i],
                                        i < 0 ? 1 : resize->size.values[i], scale);
  }
  return BELAY_OK;
}

static const belay_tensor *record_pass(belay_executor *ex, const belay_kernel *kernel,
                                       belay_resample_pass pass, int64_t dim,
                                       const belay_tensor *x) {
  if (!x) return NULL;
  belay_shape shape = x->shape;
  dim += shape.rank;
  shape.dims[dim] = pass.transposed ? pass.axis.inputs : pass.axis.outputs;
  pass.inner = belay_dims_product(shape.dims + dim + 1, shape.rank - dim - 1);
  const int64_t width = belay_resampling_width(&pass.axis);
  const belay_tensor *y = belay_temporary(ex, x->dtype, &shape);
  const belay_tensors scratch = BELAY_TENSORS(
      belay_temporary(ex, ACL_INT64, BELAY_SHAPE(2 * shape.dims[dim] + 1)),
      belay_temporary(ex, x->dtype, BELAY_SHAPE(belay_resampling_reach(&pass.axis), width)),
      belay_temporary(ex, ACL_DOUBLE, BELAY_SHAPE(width)));
  const belay_status status =
      belay_record(ex, kernel, .inputs = BELAY_TENSORS(x), .outputs = BELAY_TENSORS(y),
                   .scratch = scratch, BELAY_PARAMS(pass));
  return status == BELAY_OK ? y : NULL;
}

// Axes that shrink go first, so that no temporary is larger than both ends. The passes along the
// width are the slowest, and get the least data.
static const belay_tensor *record_passes(belay_executor *ex, const belay_kernel *kernel,
                                         const belay_resampling *axes, bool transposed,
                                         const belay_tensor *x) {
  x = belay_cast(ex, x, x->dtype == ACL_DOUBLE ? ACL_DOUBLE : ACL_FLOAT);
  for (int step = 0; step < 2 * BELAY_AXES; ++step) {
    const bool shrinking = step < BELAY_AXES;
    const int a = shrinking ? step : 2 * BELAY_AXES - 1 - step;
    const bool shrinks = (axes[a].outputs < axes[a].inputs) != transposed;
    if (shrinks != shrinking || belay_resampling_is_identity(&axes[a])) continue;
    x = record_pass(ex, kernel, (belay_resample_pass){.axis = axes[a], .transposed = transposed},
                    a - BELAY_AXES, x);
  }
  return x;
}

belay_status belay_plan_resize(belay_executor *ex, const belay_resize *resize,
                               const belay_tensor *self, const belay_tensor *out) {
  belay_resampling axes[BELAY_AXES];
  BELAY_TRY(belay_expect_rank(self, resize->rank + 2, resize->rank + 2));
  BELAY_TRY(describe(resize, belay_plane_of(self, resize->rank), self->dtype, axes));
  const belay_shape shape = belay_shape_with_plane(self, resize->size);
  BELAY_TRY(belay_expect_shape(out, &shape));
  const belay_tensor *result;
  if (belay_filter_is_nearest(resize->filter)) {
    result = belay_temporary(ex, self->dtype, &shape);
    const belay_tensor *sources = belay_temporary(
        ex, ACL_INT32, BELAY_SHAPE(axes[0].outputs + axes[1].outputs + axes[2].outputs));
    BELAY_TRY(belay_record(ex, &belay_kernel_resize_nearest, .inputs = BELAY_TENSORS(self),
                           .outputs = BELAY_TENSORS(result), .scratch = BELAY_TENSORS(sources),
                           BELAY_PARAMS(axes)));
  } else {
    const bool bilinear = resize->filter == BELAY_FILTER_LINEAR && resize->rank == 2;
    result = record_passes(ex, bilinear ? &belay_kernel_resample_image : &belay_kernel_resample,
                           axes, false, self);
    if (out->dtype == ACL_UINT8)
      result = belay_map(ex, &belay_formula_nearest_byte, ACL_FLOAT, result);
  }
  return belay_assign_like(ex, out, result, self);
}

belay_status belay_plan_resize_backward(belay_executor *ex, const belay_resize *resize,
                                        const belay_tensor *grad, belay_ints input_shape,
                                        const belay_tensor *out) {
  belay_resampling axes[BELAY_AXES];
  BELAY_TRY(belay_expect_count(input_shape, resize->rank + 2, resize->rank + 2));
  belay_shape shape = {.rank = input_shape.count};
  for (int64_t i = 0; i < shape.rank; ++i) shape.dims[i] = input_shape.values[i];
  BELAY_TRY(belay_expect_shape(out, &shape));
  BELAY_TRY(describe(resize, belay_plane_of(out, resize->rank), grad->dtype, axes));
  shape = belay_shape_with_plane(out, resize->size);
  BELAY_TRY(belay_expect_shape(grad, &shape));
  return belay_assign(ex, out, record_passes(ex, &belay_kernel_resample, axes, true, grad));
}

belay_status belay_plan_resize_by(belay_executor *ex, const belay_tensor *self, belay_floats scales,
                                  const char *mode, const belay_tensor *out) {
  const bool is_nearest = strcmp(mode, "nearest") == 0;
  if (!is_nearest && strcmp(mode, "bilinear") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "mode is \"%.60s\", but must be \"nearest\" or \"bilinear\"", mode);
  BELAY_TRY(belay_expect_rank(self, 4, 4));
  BELAY_TRY(belay_expect_rank(out, 4, 4));
  BELAY_TRY(belay_expect_range("the length of scales", scales.count, 4, 4));
  for (int d = 0; d < 4; ++d) {
    const double size = (double)self->shape.dims[d] * scales.values[d];
    if (d < 2 ? scales.values[d] != 1 : !(fabs(size - (double)out->shape.dims[d]) < 1))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "scales[%d] is %g, but must take self, %s, to out, %s", d, scales.values[d],
                        belay_shape_text(&self->shape).text, belay_shape_text(&out->shape).text);
  }
  const belay_resize resize = {
      is_nearest ? BELAY_FILTER_NEAREST : BELAY_FILTER_LINEAR, 2, belay_plane_of(out, 2),
      .scales = {belay_widen_scale(scales.values[2]), belay_widen_scale(scales.values[3])}};
  return belay_plan_resize(ex, &resize, self, out);
}
