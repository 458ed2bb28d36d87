// Resizing and sampling images.
#include "aclop/call.h"

typedef const belay_aclop_call *call;

static belay_aclop_call with_corners(call c) {
  const int64_t aligns = belay_aclop_text_is(c, "coordinate_transformation_mode", "align_corners");
  return belay_aclop_with(c, (belay_ints){&aligns, 1, "align_corners"});
}

// Lines come as images of height 1, or without that.
static const belay_tensor *lines_of(belay_executor *ex, const belay_tensor *x) {
  return x->shape.rank == 4 && x->shape.dims[2] == 1 ? belay_select(ex, x, 2, 0) : x;
}

static belay_status plan_linear(belay_executor *ex, call c) {
  const belay_aclop_call aligned = with_corners(c);
  return BELAY_RUN(&aligned, "UpsampleLinear1d($0, sizes, align_corners, scales, $1)",
                   lines_of(ex, c->in[0]), lines_of(ex, c->out[0]));
}

static belay_status plan_linear_gradient(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_rank(c->in[0], 4, 4));
  belay_aclop_call sized = with_corners(c);
  sized = belay_aclop_with(&sized, (belay_ints){&c->in[0]->shape.dims[3], 1, "sizes"});
  return BELAY_RUN(&sized,
                   "UpsampleLinear1dBackward($0, sizes, original_size, align_corners, scales, $1)",
                   lines_of(ex, c->in[0]), lines_of(ex, c->out[0]));
}

static belay_status plan_cubic(belay_executor *ex, call c) {
  (void)ex;
  const belay_aclop_call aligned = with_corners(c);
  return BELAY_RUN(&aligned, "UpsampleBicubic2d(x, sizes, align_corners, scales[0], scales[1], y)",
                   NULL);
}

// Both gradients lie in the order HWNC, though the output is described as NCHW.
static belay_status plan_cubic_gradient(belay_executor *ex, call c) {
  static const int64_t swap[] = {2, 3, 0, 1};
  BELAY_TRY(belay_expect_rank(c->in[0], 4, 4));
  BELAY_TRY(belay_expect_rank(c->out[0], 4, 4));
  const int64_t *dims = c->out[0]->shape.dims;
  belay_aclop_call sized = with_corners(c);
  sized = belay_aclop_with(&sized, (belay_ints){c->in[0]->shape.dims, 2, "sizes"});
  return BELAY_RUN(
      &sized,
      "UpsampleBicubic2dBackward($0, sizes, original_size, align_corners, scales[0], scales[1], "
      "$1)",
      belay_permute(ex, c->in[0], swap),
      belay_permute(
          ex, belay_reshape(ex, c->out[0], BELAY_SHAPE(dims[2], dims[3], dims[0], dims[1])), swap));
}

// The points of the grid are in one dimension.
static belay_status plan_affine_grid(belay_executor *ex, call c) {
  const belay_ints size = belay_aclop_ints(c, "size");
  BELAY_TRY(belay_expect_count(size, 4, 5));
  belay_shape shape = {.rank = size.count, .dims = {size.values[0]}};
  for (int64_t d = 2; d < size.count; ++d) shape.dims[d - 1] = size.values[d];
  shape.dims[size.count - 1] = size.count - 2;
  return BELAY_RUN(c, "AffineGrid(theta, size, align_corners=0, $0)",
                   belay_reshape(ex, c->out[0], &shape));
}

#define NEAREST "align_corners=0 half_pixel_centers=0"
#define BY_CENTRES "align_corners=0 half_pixel_centers==1"
#define BY_CORNERS "align_corners==1 half_pixel_centers=0"
#define BILINEAR "UpsampleBilinear2d(x, size, align_corners=0, 0, 0, y)"
#define BILINEAR_GRADIENT \
  "UpsampleBilinear2dBackward(dy, plane(dy), shape(dx), align_corners=0, 0, 0, dx)"
#define NEAREST_GRADIENT "UpsampleNearest2dBackward(dy, plane(dy), shape(dx), 0, 0, dx)"
#define FLOOR "mode=nearest nearest_mode==floor coordinate_transformation_mode==pytorch_half_pixel"
#define CENTRES " coordinate_transformation_mode=half_pixel"
#define CORNERS " coordinate_transformation_mode==align_corners"
#define CUBIC "mode==cubic cubic_coeff_a=-0.75 exclude_outside=0"
#define SAMPLING                                            \
  "interpolation_mode=bilinear{bilinear|nearest|bicubic}, " \
  "padding_mode=zeros{zeros|border|reflection}, align_corners=0"

// clang-format off
const belay_aclop_row belay_aclop_resizing[] = {
    {BELAY_ACLOP(ResizeNearestNeighborV2, "@x #size -> y"), "UpsampleNearest2d(x, size, y)", .when = NEAREST},
    {BELAY_ACLOP(ResizeNearestNeighborV2Grad, "@dy _ -> dx"), NEAREST_GRADIENT, .when = NEAREST},
    {BELAY_ACLOP(Resize, "@x _ _ _ -> y"), "UpsampleNearest2d(x, plane(y), y)", .when = FLOOR},
    {BELAY_ACLOP(ResizeGrad, "@dy _ _ _ -> dx"), NEAREST_GRADIENT, .when = FLOOR},
    {BELAY_ACLOP(ResizeBilinearV2, "@x #size -> y"), BILINEAR, .when = BY_CENTRES},
    {BELAY_ACLOP(ResizeBilinearV2, "@x #size -> y"), BILINEAR, .when = BY_CORNERS},
    {BELAY_ACLOP(ResizeBilinearV2Grad, "@dy _ -> dx"), BILINEAR_GRADIENT, .when = BY_CENTRES},
    {BELAY_ACLOP(ResizeBilinearV2Grad, "@dy _ -> dx"), BILINEAR_GRADIENT, .when = BY_CORNERS},
    {BELAY_ACLOP(ResizeD, "@x -> y"), .plan = plan_linear, .when = "mode==linear" CENTRES},
    {BELAY_ACLOP(ResizeD, "@x -> y"), .plan = plan_linear, .when = "mode==linear" CORNERS},
    {BELAY_ACLOP(ResizeD, "@x -> y"), .plan = plan_cubic, .when = CUBIC CENTRES},
    {BELAY_ACLOP(ResizeD, "@x -> y"), .plan = plan_cubic, .when = CUBIC CORNERS},
    {BELAY_ACLOP(ResizeGradD, "@dy -> dx"), .plan = plan_linear_gradient, .when = "mode==linear" CENTRES},
    {BELAY_ACLOP(ResizeGradD, "@dy -> dx"), .plan = plan_linear_gradient, .when = "mode==linear" CORNERS},
    {BELAY_ACLOP(ResizeGradD, "dy -> dx"), .plan = plan_cubic_gradient, .when = CUBIC CENTRES " data_format==HWNC"},
    {BELAY_ACLOP(ResizeGradD, "dy -> dx"), .plan = plan_cubic_gradient, .when = CUBIC CORNERS " data_format==HWNC"},
    {BELAY_ACLOP(UpsampleNearest3d, "@x -> y"), .recipe = "UpsampleNearest3d(x, output_size, 0, 0, 0, y)"},
    {BELAY_ACLOP(UpsampleNearest3dGrad, "@dy -> dx"), .recipe = "UpsampleNearest3dBackward(dy, output_size, input_size, 0, 0, 0, dx)"},
    {BELAY_ACLOP(UpsampleTrilinear3d, "@x -> y"), .recipe = "UpsampleTrilinear3d(x, output_size, align_corners=0, 0, 0, 0, y)"},
    {BELAY_ACLOP(UpsampleTrilinear3dGrad, "@dy -> dx"),
     .recipe = "UpsampleTrilinear3dBackward(dy, output_size, input_size, align_corners=0, 0, 0, 0, dx)"},

    {BELAY_ACLOP(AffineGrid, "theta #size -> y"), .plan = plan_affine_grid},
    {BELAY_ACLOP(GridSampler2D, "@x grid -> y"), .recipe = "GridSampler2D(x, grid, " SAMPLING ", y)"},
    {BELAY_ACLOP(GridSampler2DGrad, "dy @x grid -> dx dgrid"), .recipe = "GridSampler2DBackward(dy, x, grid, " SAMPLING ", [1 1], dx, dgrid)"},
    {BELAY_ACLOP(GridSampler3D, "@x grid -> y"), .recipe = "GridSampler3D(x, grid, " SAMPLING ", y)"},
    {BELAY_ACLOP(GridSampler3DGrad, "dy @x grid -> dx dgrid"), .recipe = "GridSampler3DBackward(dy, x, grid, " SAMPLING ", [1 1], dx, dgrid)"},
    {.recipe = NULL},
};
// clang-format on
