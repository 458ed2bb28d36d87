#include <inttypes.h>

#include "belay/expect.h"
#include "ops/conv/conv.h"
#include "ops/vision/vision.h"

belay_status belay_plan_pool_regions(belay_executor *ex, belay_regions params,
                                     const belay_tensor *x, const belay_tensor *rois,
                                     const belay_tensor *out) {
  const belay_tensor *images = params.is_backward ? out : x, *bins = params.is_backward ? x : out;
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_boxes(rois, 2, 1, 5));
  BELAY_TRY(belay_expect_rank(images, 4, 4));
  BELAY_TRY(belay_expect_rank(bins, 4, 4));
  BELAY_TRY(belay_expect_plane(belay_plane_of(images, 2), 2, 1));
  BELAY_TRY(belay_expect_plane(belay_plane_of(bins, 2), 2, 1));
  const int64_t *dims = bins->shape.dims;
  const int64_t spread = params.is_position_sensitive ? dims[2] * dims[3] : 1;
  if (images->shape.dims[1] % spread != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has %" PRId64 " channels, but must have as many for each of %" PRId64
                      " bins",
                      images->name, images->shape.dims[1], spread);
  BELAY_TRY(belay_expect_shape(
      bins, BELAY_SHAPE(rois->shape.dims[0], images->shape.dims[1] / spread, dims[2], dims[3])));
  const belay_tensor *result = belay_temporary(ex, ACL_FLOAT, &out->shape);
  belay_record(
      ex, &belay_kernel_pool_regions,
      .inputs = BELAY_TENSORS(belay_cast(ex, x, ACL_FLOAT), belay_cast(ex, rois, ACL_FLOAT)),
      .outputs = BELAY_TENSORS(result), BELAY_PARAMS(params));
  return belay_assign(ex, out, result);
}

belay_status belay_plan_roi_align(belay_executor *ex, belay_roi_align align, const belay_tensor *x,
                                  const belay_tensor *rois, const belay_tensor *out) {
  const belay_tensor *bins = align.is_backward ? x : out;
  BELAY_TRY(belay_expect_rank(bins, 4, 4));
  BELAY_TRY(belay_expect_shape(
      bins, BELAY_SHAPE(bins->shape.dims[0], bins->shape.dims[1], align.height, align.width)));
  BELAY_TRY(belay_expect_range("sampleNum", align.samples, -1, BELAY_REGION_MAX_SAMPLES));
  BELAY_TRY(belay_expect_range("roiEndMode", align.end_mode, 0, 3));
  return belay_plan_pool_regions(ex,
                                 (belay_regions){.scale = (float)align.scale,
                                                 .end_offset = align.end_mode == 1 ? 1 : 0,
                                                 .samples = (int32_t)align.samples,
                                                 .is_aligned = (int8_t)(align.end_mode >= 2),
                                                 .is_backward = (int8_t)align.is_backward},
                                 x, rois, out);
}

// ---- Deformable convolution

typedef struct geometry {
  belay_window window;
  belay_shape offsets, taps;  // as the kernels take them
} geometry;

static belay_status describe(const belay_deformation *d, geometry *out) {
  BELAY_TRY(belay_expect_rank(d->x, 4, 4));
  BELAY_TRY(belay_expect_count(d->kernel, 2, 2));
  BELAY_TRY(belay_expect_count(d->padding, 4, 4));
  const int64_t batch = d->x->shape.dims[0], channels = d->x->shape.dims[1];
  if (d->groups < 1 || d->groups > channels || channels % d->groups != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "deformableGroups is %" PRId64 ", but must divide the %" PRId64 " channels",
                      d->groups, channels);
  BELAY_TRY(belay_expect_plane(belay_plane_of(d->x, 2), 2, 1));
  BELAY_TRY(belay_window_over(
      &(belay_window_args){2, d->kernel, d->stride, d->padding, d->dilation, false},
      belay_plane_of(d->x, 2), &out->window));
  const belay_axis *rows = &out->window.axes[BELAY_HEIGHT],
                   *columns = &out->window.axes[BELAY_WIDTH];
  out->offsets = *BELAY_SHAPE(batch, 3, d->groups, rows->kernel * columns->kernel, rows->output,
                              columns->output);
  out->taps =
      *BELAY_SHAPE(batch, channels, rows->output * rows->kernel, columns->output * columns->kernel);
  return belay_expect_shape(
      d->offsets, BELAY_SHAPE(batch, belay_dims_product(out->offsets.dims + 1, 3), rows->output,
                              columns->output));
}

static belay_status record(belay_executor *ex, const belay_kernel *kernel,
                           const belay_deformation *d, const geometry *g, const belay_tensor *grad,
                           belay_tensors outputs) {
  const belay_tensor *offsets =
      belay_reshape(ex, belay_cast(ex, d->offsets, ACL_FLOAT), &g->offsets);
  return belay_record(ex, kernel,
                      .inputs = BELAY_TENSORS(belay_cast(ex, d->x, ACL_FLOAT), offsets,
                                              belay_cast(ex, grad, ACL_FLOAT)),
                      .outputs = outputs, BELAY_PARAMS(g->window));
}

const belay_tensor *belay_deform(belay_executor *ex, const belay_deformation *d) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  geometry g;
  const belay_status status = describe(d, &g);
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_tensor *taps = belay_temporary(ex, ACL_FLOAT, &g.taps);
  return record(ex, &belay_kernel_deform, d, &g, NULL, BELAY_TENSORS(taps)) == BELAY_OK ? taps
                                                                                        : NULL;
}

belay_status belay_plan_deform_backward(belay_executor *ex, const belay_deformation *d,
                                        const belay_tensor *grad, const belay_tensor *out_x,
                                        const belay_tensor *out_offsets) {
  geometry g;
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(describe(d, &g));
  BELAY_TRY(belay_expect_shape(grad, &g.taps));
  const belay_tensor *dx = belay_temporary(ex, ACL_FLOAT, &d->x->shape);
  const belay_tensor *doffsets = belay_temporary(ex, ACL_FLOAT, &d->offsets->shape);
  record(ex, &belay_kernel_deform_backward, d, &g, grad, BELAY_TENSORS(dx, doffsets));
  belay_assign(ex, out_x, dx);
  return belay_assign(ex, out_offsets, doffsets);
}

static belay_status keep_plane(belay_deformation *d, const belay_tensor *weight) {
  belay_ints *const lists[] = {&d->stride, &d->dilation};
  for (int i = 0; i < 2; ++i) {
    BELAY_TRY(belay_expect_count(*lists[i], 4, 4));
    BELAY_TRY(belay_expect_each((belay_ints){lists[i]->values, 2, lists[i]->name}, 1, 1));
    *lists[i] = (belay_ints){lists[i]->values + 2, 2, lists[i]->name};
  }
  BELAY_TRY(belay_expect_rank(weight, 4, 4));
  BELAY_TRY(belay_expect_count(d->kernel, 2, 2));
  return belay_expect_shape(weight, BELAY_SHAPE(weight->shape.dims[0], weight->shape.dims[1],
                                                d->kernel.values[0], d->kernel.values[1]));
}

belay_status belay_plan_deformable_convolution(belay_executor *ex, belay_deformation d,
                                               const belay_tensor *weight, const belay_tensor *bias,
                                               int64_t groups, const belay_tensor *out,
                                               const belay_tensor *out_taps) {
  BELAY_TRY(keep_plane(&d, weight));
  const belay_tensor *wide = belay_deform(ex, &d);
  belay_tensor *taps = wide ? belay_temporary(ex, d.x->dtype, &wide->shape) : NULL;
  if (!taps) return belay_executor_status(ex);
  taps->name = d.x->name;  // for the convolution's messages
  belay_assign(ex, taps, wide);
  BELAY_TRY(belay_assign(ex, out_taps, taps));
  return belay_plan_convolution(ex, &(belay_convolution){taps, weight, d.kernel, .groups = groups},
                                bias, out);
}

belay_status belay_plan_deformable_convolution_backward(belay_executor *ex, belay_deformation d,
                                                        const belay_tensor *weight, int64_t groups,
                                                        const belay_tensor *taps,
                                                        const belay_tensor *grad,
                                                        const belay_tensor *const outs[4]) {
  BELAY_TRY(keep_plane(&d, weight));
  const belay_tensor *grad_taps = belay_temporary(ex, ACL_FLOAT, &taps->shape);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_plan_convolution_backward(
      ex, &(belay_convolution){taps, weight, d.kernel, .groups = groups}, grad,
      (const belay_tensor *[]){grad_taps, outs[1], outs[3]}));
  return belay_plan_deform_backward(ex, &d, grad_taps, outs[0], outs[2]);
}
