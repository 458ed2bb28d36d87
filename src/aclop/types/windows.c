// Convolution, pooling and patches. An input `_` only repeats the shape of the output.
#include "aclop/call.h"
#include "ops/conv/conv.h"
#include "ops/pool/pool.h"
#include "ops/vision/vision.h"

typedef const belay_aclop_call *call;

// The `rank` entries that start at `first`, in a list with two more. Not set is not given.
static belay_status read_plane(call c, const char *name, int64_t rank, int first,
                               belay_ints *out_list) {
  *out_list = belay_aclop_ints(c, name);
  if (out_list->count == 0) return belay_executor_status(c->ex);
  BELAY_TRY(belay_expect_count(*out_list, rank + 2, rank + 2));
  *out_list = (belay_ints){out_list->values + first, rank, name};
  return BELAY_OK;
}

static belay_status expect_floats(call c, int outputs) {
  for (int64_t i = 0; i < c->input_count + outputs; ++i)
    BELAY_TRY(belay_expect_dtype(i < outputs ? c->out[i] : c->in[i - outputs], BELAY_FLOATS));
  return BELAY_OK;
}

// ---- Convolution

static belay_status read_convolution(call c, const belay_tensor *input, const belay_tensor *weight,
                                     belay_convolution *out) {
  *out = (belay_convolution){input, weight, .padding = belay_aclop_ints(c, "pads"),
                             .groups = belay_aclop_int(c, "groups", 1)};
  BELAY_TRY(expect_floats(c, 1));
  BELAY_TRY(belay_expect_rank(input, 4, 5));
  const int64_t rank = input->shape.rank - 2;
  BELAY_TRY(belay_expect_rank(weight, rank + 2, rank + 2));
  BELAY_TRY(belay_expect_count(out->padding, 2 * rank, 2 * rank));
  BELAY_TRY(read_plane(c, "strides", rank, 2, &out->stride));
  BELAY_TRY(read_plane(c, "dilations", rank, 2, &out->dilation));
  if (*c->row->op.name != 'D') return BELAY_OK;
  // A depthwise filter is [1, outputs, height, width].
  out->groups = input->shape.dims[1];
  if (weight->shape.dims[0] == 1) out->weight = belay_transpose(c->ex, weight, 0, 1);
  return belay_executor_status(c->ex);
}

static belay_status plan_convolution(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->in[0], c->in[1], &convolution));
  return belay_plan_convolution(ex, &convolution, c->in[2], c->out[0]);
}

static belay_status plan_input_gradient(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->out[0], c->in[1], &convolution));
  return belay_plan_convolution_backward(ex, &convolution, c->in[2],
                                         (const belay_tensor *[]){c->out[0], NULL, NULL});
}

static belay_status plan_filter_gradient(belay_executor *ex, call c) {
  belay_convolution convolution;
  BELAY_TRY(read_convolution(c, c->in[0], c->out[0], &convolution));
  return belay_plan_convolution_backward(ex, &convolution, c->in[2],
                                         (const belay_tensor *[]){NULL, convolution.weight, NULL});
}

static belay_status plan_transposed(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[1], *weight = c->in[2], *y = c->out[0];
  belay_convolution v;
  BELAY_TRY(read_convolution(c, x, weight, &v));
  BELAY_TRY(belay_expect_rank(y, x->shape.rank, x->shape.rank));
  // The shape of the output says how much it is padded. Bad numbers wrap, and are then refused.
  int64_t extra[BELAY_AXES] = {0};
  for (int64_t d = 0; d < v.stride.count; ++d) {
    const int64_t dilation = v.dilation.count ? v.dilation.values[d] : 1;
    extra[d] = (int64_t)((uint64_t)y->shape.dims[2 + d] - 1 -
                         (uint64_t)(x->shape.dims[2 + d] - 1) * (uint64_t)v.stride.values[d] -
                         (uint64_t)(weight->shape.dims[2 + d] - 1) * (uint64_t)dilation +
                         (uint64_t)v.padding.values[2 * d] + (uint64_t)v.padding.values[2 * d + 1]);
  }
  v.output_padding = (belay_ints){extra, x->shape.rank - 2, "output_padding"};
  v.transposed = true;
  return belay_plan_convolution(ex, &v, c->in[3], y);
}

static const belay_tensor *from_nhwc(belay_executor *ex, const belay_tensor *x) {
  return belay_move_dim(ex, x, -1, 1);
}

static belay_status read_deformation(call c, int first, belay_deformation *out) {
  *out = (belay_deformation){from_nhwc(c->ex, c->in[first]), from_nhwc(c->ex, c->in[first + 1]),
                             belay_aclop_ints(c, "ksize"), .padding = belay_aclop_ints(c, "pads"),
                             .groups = belay_aclop_int(c, "deformable_groups", 1)};
  BELAY_TRY(read_plane(c, "strides", 2, 1, &out->stride));
  return read_plane(c, "dilations", 2, 1, &out->dilation);
}

static belay_status plan_deform(belay_executor *ex, call c) {
  belay_deformation deformation;
  BELAY_TRY(read_deformation(c, 0, &deformation));
  return belay_assign(ex, from_nhwc(ex, c->out[0]), belay_deform(ex, &deformation));
}

static belay_status plan_deform_gradient(belay_executor *ex, call c) {
  belay_deformation deformation;
  BELAY_TRY(read_deformation(c, 1, &deformation));
  return belay_plan_deform_backward(ex, &deformation, from_nhwc(ex, c->in[0]),
                                    from_nhwc(ex, c->out[0]), from_nhwc(ex, c->out[1]));
}

// ---- Pooling

// Two dimensions have lists in the order NHWC. Three have two pads for each, of which the second
// is larger where the last window overhangs.
static belay_status read_max_pool(call c, int64_t before[BELAY_AXES], belay_pooling *out) {
  BELAY_TRY(belay_expect_dtype(c->in[0], BELAY_FLOATS));
  BELAY_TRY(belay_expect_dtype(c->out[0], BELAY_FLOATS));
  const int64_t rank = c->row->op.name[sizeof "MaxPool" - 1] == '3' ? 3 : 2;
  const int first = rank == 2 ? 1 : 2;
  *out = (belay_pooling){.window = {rank, .ceil_mode = belay_aclop_int(c, "ceil_mode", 0)}};
  const char *dilation = belay_aclop_ints(c, "dilation").count ? "dilation" : "dilations";
  BELAY_TRY(read_plane(c, "ksize", rank, first, &out->window.kernel));
  BELAY_TRY(read_plane(c, "strides", rank, first, &out->window.stride));
  BELAY_TRY(read_plane(c, dilation, rank, first, &out->window.dilation));
  if (rank == 2) return read_plane(c, "pads", rank, first, &out->window.padding);
  const belay_ints pads = belay_aclop_ints(c, "pads");
  BELAY_TRY(belay_expect_count(pads, 6, 6));
  for (int64_t d = 0; d < 3; ++d) {
    before[d] = pads.values[2 * d];
    out->window.ceil_mode |= pads.values[2 * d + 1] > before[d];
  }
  out->window.padding = (belay_ints){before, 3, "pads"};
  return BELAY_OK;
}

static belay_status plan_max_pool(belay_executor *ex, call c) {
  int64_t before[BELAY_AXES];
  belay_pooling pooling;
  BELAY_TRY(read_max_pool(c, before, &pooling));
  return belay_plan_max_pool(ex, &pooling, c->in[0], c->out[0], NULL);
}

// The mask has bits, in a layout that only the gradient knows. That finds the maxima again from its
// own input, so the mask is cleared.
static belay_status plan_max_pool_with_mask(belay_executor *ex, call c) {
  BELAY_TRY(plan_max_pool(ex, c));
  return belay_copy(ex, c->out[1], belay_integer(ex, 0));
}

static belay_status plan_max_pool_gradient(belay_executor *ex, call c) {
  const belay_tensor *dy = c->in[1] ? c->in[1] : c->in[2];
  int64_t before[BELAY_AXES];
  belay_pooling pooling;
  BELAY_TRY(read_max_pool(c, before, &pooling));
  BELAY_TRY(belay_expect_dtype(dy, BELAY_FLOATS));
  const belay_tensor *maxima = belay_temporary(ex, c->in[0]->dtype, &dy->shape);
  const belay_tensor *indices = belay_temporary(ex, ACL_INT32, &dy->shape);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_plan_max_pool(ex, &pooling, c->in[0], maxima, indices));
  return belay_plan_max_pool_backward(ex, &pooling, dy, c->in[0], indices, c->out[0]);
}

// Over three dimensions, the lists may leave out the batch and the channels.
static belay_status read_average_pool(call c, belay_pooling *out) {
  const belay_ints pads = belay_aclop_ints(c, "pads");
  const int64_t rank = c->row->op.name[sizeof "AvgPool" - 1] == '3' ? 3 : 2;
  *out =
      (belay_pooling){.window = {rank, belay_aclop_ints(c, "ksize"), belay_aclop_ints(c, "strides"),
                                 pads, .ceil_mode = belay_aclop_int(c, "ceil_mode", 0)},
                      .counts_padding = rank == 3 ? belay_aclop_int(c, "count_include_pad", 1)
                                                  : !belay_aclop_int(c, "exclusive", 1),
                      .divisor = belay_aclop_int(c, "divisor_override", 0)};
  BELAY_TRY(expect_floats(c, 1));
  BELAY_TRY(belay_expect_count(pads, 2 * rank, 2 * rank));
  if (rank == 3 && out->window.kernel.count < 5) return belay_executor_status(c->ex);
  BELAY_TRY(read_plane(c, "ksize", rank, 2, &out->window.kernel));
  return read_plane(c, "strides", rank, 2, &out->window.stride);
}

static belay_status plan_average_pool(belay_executor *ex, call c) {
  belay_pooling pooling;
  BELAY_TRY(read_average_pool(c, &pooling));
  return belay_plan_average_pool(ex, &pooling, c->in[0], c->out[0]);
}

static belay_status plan_average_pool_gradient(belay_executor *ex, call c) {
  belay_pooling pooling;
  BELAY_TRY(read_average_pool(c, &pooling));
  return belay_plan_average_pool_backward(ex, &pooling, c->in[1], c->out[0], c->out[0]);
}

// ---- Patches, which are [batch, channels, taps, places] or the same with fewer dimensions

static belay_status plan_patches(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0], *y = c->out[0];
  const belay_ints kernel = belay_aclop_ints(c, "ksizes");
  BELAY_TRY(belay_expect_rank(x, 4, 4));
  BELAY_TRY(belay_expect_plane(kernel, 2, 1));
  const int64_t batch = x->shape.dims[0];
  const int64_t rows =
      belay_shape_numel(BELAY_SHAPE(x->shape.dims[1], kernel.values[0], kernel.values[1]));
  const int64_t places = belay_tensor_numel(y) / belay_max(batch, 1) / belay_max(rows, 1);
  return BELAY_RUN(c, "Im2col(x, ksizes, dilations=1, pads=0, strides=1, $0)",
                   belay_reshape(ex, y, BELAY_SHAPE(batch, rows, places)));
}

static belay_status plan_fold_patches(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_rank(c->in[0], 4, 4));
  const int64_t *dims = c->in[0]->shape.dims;
  return BELAY_RUN(
      c, "Im2colBackward($0, size, kernel_size, dilation, padding, stride, y)",
      belay_reshape(ex, c->in[0], BELAY_SHAPE(dims[0], belay_dims_product(dims + 1, 2), dims[3])));
}

#define NCHW .when = "data_format=NCHW offset_x=0"
#define NCDHW .when = "data_format==NCDHW offset_x=0"
#define AVERAGE .when = "data_format=NCHW padding_mode=CALCULATED global_pooling=0"
#define MAXIMUM .when = "data_format==NCDHW padding==CALCULATED"
#define DEFORM .when = "data_format==NHWC modulated=1"

// clang-format off
const belay_aclop_row belay_aclop_windows[] = {
    {BELAY_ACLOP(Conv2D, "@x @filter bias? -> y"), .plan = plan_convolution, NCHW},
    {BELAY_ACLOP(Conv2DBackpropInput, "_ @filter @dy -> dx"), .plan = plan_input_gradient, NCHW},
    {BELAY_ACLOP(Conv2DBackpropFilter, "@x _ dy -> @dfilter"), .plan = plan_filter_gradient, NCHW},
    {BELAY_ACLOP(Conv2DTranspose, "_ @x @filter bias? -> y"), .plan = plan_transposed, NCHW},
    {BELAY_ACLOP(Conv3D, "@x @filter bias? -> y"), .plan = plan_convolution, NCDHW},
    {BELAY_ACLOP(Conv3DBackpropInput, "_ @filter @dy -> dx"), .plan = plan_input_gradient, NCDHW},
    {BELAY_ACLOP(Conv3DBackpropFilter, "@x _ dy -> @dfilter"), .plan = plan_filter_gradient, NCDHW},
    {BELAY_ACLOP(Conv3DTranspose, "_ @x @filter bias? -> y"), .plan = plan_transposed, NCDHW},
    {BELAY_ACLOP(DepthwiseConv2D, "@x @filter bias? -> y"), .plan = plan_convolution, NCHW},
    {BELAY_ACLOP(DepthwiseConv2DBackpropInput, "_ @filter @dy -> dx"), .plan = plan_input_gradient, NCHW},
    {BELAY_ACLOP(DepthwiseConv2DBackpropFilter, "@x _ dy -> @dfilter"), .plan = plan_filter_gradient, NCHW},
    {BELAY_ACLOP(QuantConv2D, "@x @filter scale bias? -> y"),
     "QuantConvolution(x, filter, bias, scale, null, strides[2:4], pads, dilations[2:4], 0, null, groups=1, 0, round_mode=rint, y)", NCHW},
    {BELAY_ACLOP(DeformableOffsets, "x offsets -> y"), .plan = plan_deform, DEFORM},
    {BELAY_ACLOP(DeformableOffsetsGrad, "dy x offsets -> dx doffsets"), .plan = plan_deform_gradient, DEFORM},

    {BELAY_ACLOP(MaxPoolWithArgmaxV1, "@x -> y mask"), .plan = plan_max_pool_with_mask},
    {BELAY_ACLOP(MaxPoolGradWithArgmaxV1, "@x dy _ -> dx"), .plan = plan_max_pool_gradient},
    {BELAY_ACLOP(MaxPool3D, "@x -> y"), .plan = plan_max_pool, MAXIMUM},
    {BELAY_ACLOP(MaxPool3DGrad, "@x _ dy -> dx"), .plan = plan_max_pool_gradient, MAXIMUM},
    {BELAY_ACLOP(AvgPoolV2, "@x -> y"), .plan = plan_average_pool, AVERAGE},
    {BELAY_ACLOP(AvgPoolV2Grad, "_ @dy -> dx"), .plan = plan_average_pool_gradient, AVERAGE},
    {BELAY_ACLOP(AvgPool3D, "@x -> y"), .plan = plan_average_pool, .when = "data_format==NCDHW"},
    {BELAY_ACLOP(AvgPool3DGrad, "_ @dy -> dx"), .plan = plan_average_pool_gradient, .when = "data_format==NCDHW"},
    {BELAY_ACLOP(AdaptiveAvgPool2d, "@x -> y"), .recipe = "AdaptiveAvgPool2d(x, output_size, y)"},
    {BELAY_ACLOP(AdaptiveAvgPool2dGrad, "@dy -> dx"), .recipe = "AdaptiveAvgPool2dBackward(dy, dx, dx)"},

    {BELAY_ACLOP(Im2col, "@x -> y"), .plan = plan_patches, .when = "padding_mode=CALCULATED"},
    {BELAY_ACLOP(Col2im, "x #size -> y"), .plan = plan_fold_patches},
    {.recipe = NULL},
};
// clang-format on
