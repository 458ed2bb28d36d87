// Object detection: overlaps of boxes, suppression, regions, and boxes as offsets from others.
#include <math.h>

#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "kernels/formulas/transcendental.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"
#include "ops/sort/sort.h"
#include "ops/vision/vision.h"

typedef const belay_aclop_call *call;

static const belay_tensor *real(call c, const char *name) {
  return belay_real(c->ex, belay_aclop_real(c, name, 0));
}

// Numbers `first` and `first + 1` of each box, which are along the last dimension.
static const belay_tensor *pair(belay_executor *ex, const belay_tensor *boxes, int64_t first) {
  return belay_slice(ex, boxes, -1, first, 2, 1);
}

typedef struct frame {
  const belay_tensor *centre, *size;
} frame;

// Of boxes that start with two corners. `margin` is 1 if both corners are pixels of the box.
static frame frame_of(belay_executor *ex, const belay_tensor *boxes, double margin) {
  const belay_tensor *low = pair(ex, boxes, 0), *high = pair(ex, boxes, 2);
  return (frame){belay_f32(ex, mul, belay_f32(ex, add, low, high), belay_real(ex, 0.5)),
                 belay_f32(ex, add, belay_f32(ex, sub, high, low), belay_real(ex, margin))};
}

static const belay_tensor *corners_of(belay_executor *ex, frame f, double margin) {
  const belay_tensor *span = belay_f32(ex, sub, f.size, belay_real(ex, margin));
  return belay_cat(ex,
                   BELAY_TENSORS(belay_f32(ex, add_scaled, f.centre, span, belay_real(ex, -0.5)),
                                 belay_f32(ex, add_scaled, f.centre, span, belay_real(ex, 0.5))),
                   -1);
}

static const belay_tensor *angle_of(belay_executor *ex, const belay_tensor *boxes) {
  return belay_slice(ex, boxes, -1, 4, 1, 1);
}

// From x1, y1, x2, y2 and an angle, which is multiplied by `sign`.
static const belay_tensor *centered(belay_executor *ex, const belay_tensor *boxes, double sign) {
  const frame f = frame_of(ex, boxes, 0);
  return belay_cat(ex,
                   BELAY_TENSORS(f.centre, f.size,
                                 belay_f32(ex, mul, angle_of(ex, boxes), belay_real(ex, sign))),
                   -1);
}

// ---- Overlaps

// Unlike aclnnIou, this lengthens no side of the intersection, and has a row for each of `gtboxes`.
static belay_status plan_iou(belay_executor *ex, call c) {
  const belay_iou iou = {belay_aclop_text_is(c, "mode", "iof") ? "iof" : "iou",
                         belay_aclop_real(c, "eps", 1), 0};
  return belay_plan_iou(ex, c->in[0], c->in[1], iou, belay_transpose(ex, c->out[0], 0, 1));
}

static belay_status plan_penalized_iou(belay_executor *ex, call c) {
  const char kind = *c->row->op.name;
  const belay_penalized_iou params = {kind == 'G'   ? BELAY_IOU_GENERALIZED
                                      : kind == 'D' ? BELAY_IOU_DISTANCE
                                                    : BELAY_IOU_COMPLETE,
                                      belay_aclop_int(c, "trans", 0) != 0};
  static const char *const names[] = {"overlap", "atan_sub", "dboxes", "dgtboxes"};
  const belay_tensor *outs[4];
  for (int i = 0; i < 4; ++i) outs[i] = belay_aclop_operand_named(c, names[i]);
  return belay_plan_penalized_iou(
      ex, params, belay_aclop_int(c, "is_cross", 1), belay_aclop_operand_named(c, "boxes"),
      belay_aclop_operand_named(c, "gtboxes"), belay_aclop_operand_named(c, "dy"), outs);
}

// The inputs are [batch, 5, count].
static const belay_tensor *shared_areas(call c, const belay_tensor *out_boxes[2]) {
  belay_executor *ex = c->ex;
  for (int i = 0; i < 2; ++i) {
    const belay_status status = belay_expect_boxes(c->in[i], 3, 1, 5);
    if (status != BELAY_OK) return belay_executor_fail(ex, status);
    out_boxes[i] = belay_transpose(ex, c->in[i], 1, 2);
    if (belay_aclop_int(c, "trans", 0)) out_boxes[i] = centered(ex, out_boxes[i], 1);
  }
  return belay_rotated_intersections(ex, out_boxes[0], out_boxes[1]);
}

static belay_status plan_rotated_overlaps(belay_executor *ex, call c) {
  return belay_assign(ex, c->out[0], shared_areas(c, (const belay_tensor *[2]){0}));
}

static belay_status plan_rotated_iou(belay_executor *ex, call c) {
  const belay_tensor *boxes[2] = {0}, *areas[2];
  const belay_tensor *shared = shared_areas(c, boxes);
  for (int i = 0; i < 2; ++i)
    areas[i] = belay_unsqueeze(
        ex, belay_f32(ex, mul, belay_select(ex, boxes[i], 2, 2), belay_select(ex, boxes[i], 2, 3)),
        2 - i);
  const belay_tensor *whole = belay_f32(ex, sub, belay_f32(ex, add, areas[0], areas[1]), shared);
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, where, shared, belay_f32(ex, div, shared, whole), shared));
}

// ---- Suppression

static belay_status expect_scored(call c, int64_t width) {
  BELAY_TRY(belay_expect_boxes(c->in[0], 2, 1, width));
  BELAY_TRY(belay_expect_dtype(c->in[1], BELAY_FLOATS));
  return belay_expect_shape(c->in[1], BELAY_SHAPE(c->in[0]->shape.dims[0]));
}

// The output has room for the most that may be kept, and is padded with zeros.
static belay_status plan_suppress(belay_executor *ex, call c) {
  BELAY_TRY(expect_scored(c, 4));
  for (int i = 3; i < 5; ++i) BELAY_TRY(belay_expect_numel(c->in[i], 1));
  const belay_kept kept =
      belay_suppress(ex, belay_unsqueeze(ex, c->in[0], 0), belay_unsqueeze(ex, c->in[1], 0),
                     belay_flatten(ex, c->in[4]), c->in[3], belay_tensor_numel(c->out[0]));
  belay_assign(ex, c->out[0], kept.indices);
  return belay_assign(ex, c->out[1], kept.count);
}

// A row is a box and its score, and the rows are in the order of their scores.
static belay_status plan_mark_kept(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_rank(c->in[0], 2, 2));
  const int64_t count = c->in[0]->shape.dims[0];
  const belay_tensor *boxes = belay_unsqueeze(ex, belay_slice(ex, c->in[0], 1, 0, 4, 1), 0);
  const belay_kept kept = belay_suppress(ex, boxes, NULL, NULL, real(c, "iou_threshold"), count);
  belay_assign(ex, c->out[0], belay_slice(ex, c->in[0], 1, 0, 5, 1));
  belay_assign(ex, c->out[1], belay_arange(ex, ACL_INT64, count));
  return belay_assign(ex, c->out[2], kept.flags);
}

static belay_status plan_suppress_rotated(belay_executor *ex, call c) {
  BELAY_TRY(expect_scored(c, 5));
  const int64_t count = c->in[0]->shape.dims[0], asked = belay_aclop_int(c, "max_output_size", -1);
  const int64_t most = asked < 0 ? count : belay_min(asked, count),
                mode = belay_aclop_int(c, "mode", 0);
  BELAY_TRY(belay_expect_range("mode", mode, 0, 1));
  BELAY_TRY(belay_expect_shape(c->out[0], &c->in[0]->shape));
  BELAY_TRY(belay_expect_shape(c->out[1], &c->in[1]->shape));
  const belay_tensor *boxes = mode == 1 ? centered(ex, c->in[0], -1) : c->in[0];
  const belay_kept kept =
      belay_suppress(ex, belay_unsqueeze(ex, boxes, 0), belay_unsqueeze(ex, c->in[1], 0),
                     real(c, "score_threshold"), real(c, "iou_threshold"), most);
  const belay_tensor *indices = belay_flatten(ex, kept.indices);
  BELAY_TRY(BELAY_RUN(c, "GatherV2(boxes, 0, $0, $1)", indices,
                      belay_slice(ex, c->out[0], 0, 0, most, 1)));
  belay_assign(ex, belay_slice(ex, c->out[1], 0, 0, most, 1), indices);
  for (int64_t i = 0; i < 2; ++i) {
    const belay_tensor *shape = belay_clone(
        ex, belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(3 - i), (const int64_t[]){2 - i, 0, 5}),
        ACL_INT64);
    belay_copy(ex, belay_slice(ex, shape, 0, 1, 1, 1), kept.count);
    belay_report_shape(ex, c->out[i], shape);
  }
  return belay_executor_status(ex);
}

// Suppresses within each class, and then takes the best of all classes. The rest is zeros.
static belay_status plan_suppress_classes(belay_executor *ex, call c) {
  const belay_tensor *zero = belay_integer(ex, 0), *none = belay_real(ex, -INFINITY);
  BELAY_TRY(belay_expect_boxes(c->in[0], 4, 3, 4));
  BELAY_TRY(belay_expect_rank(c->in[1], 3, 3));
  BELAY_TRY(belay_expect_boxes(c->out[0], 3, 2, 4));
  const int64_t batch = c->in[1]->shape.dims[0], count = c->in[1]->shape.dims[1];
  const int64_t classes = c->in[1]->shape.dims[2], total = c->out[0]->shape.dims[1];
  const int64_t each = belay_aclop_int(c, "max_size_per_class", 0);
  BELAY_TRY(belay_expect_range("max_size_per_class", each, 1, INT64_MAX));
  BELAY_TRY(belay_expect_range("the number of scores", belay_tensor_numel(c->in[1]), 1, INT64_MAX));
  const int64_t all = classes * count, taken = belay_min(total, all);
  const belay_tensor *boxes = belay_broadcast(ex, belay_transpose(ex, c->in[0], 1, 2),
                                              BELAY_SHAPE(batch, classes, count, 4));
  boxes =
      belay_reshape(ex, belay_cast(ex, boxes, ACL_FLOAT), BELAY_SHAPE(batch * classes, count, 4));
  const belay_tensor *scores =
      belay_reshape(ex, belay_cast(ex, belay_transpose(ex, c->in[1], 1, 2), ACL_FLOAT),
                    BELAY_SHAPE(batch * classes, count));
  const belay_kept kept = belay_suppress(ex, boxes, scores, real(c, "score_threshold"),
                                         real(c, "iou_threshold"), belay_min(each, count));
  scores =
      belay_reshape(ex, belay_f32(ex, where, kept.flags, scores, none), BELAY_SHAPE(batch, all));
  const belay_sorted best = belay_sort_first(ex, scores, 1, true, taken);
  const belay_tensor *is_kept = belay_f32(ex, gt, best.values, none);
  const belay_tensor *best_boxes = belay_temporary(ex, ACL_FLOAT, BELAY_SHAPE(batch, taken, 4));
  BELAY_TRY(BELAY_RUN(
      c, "Gather($0, 1, $1, $2)", belay_reshape(ex, boxes, BELAY_SHAPE(batch, all, 4)),
      belay_broadcast(ex, belay_unsqueeze(ex, best.indices, 2), BELAY_SHAPE(batch, taken, 4)),
      best_boxes));
  const belay_tensor *const results[] = {
      best_boxes, best.values,
      belay_map(ex, &belay_formula_div_trunc, ACL_INT64, best.indices, belay_integer(ex, count))};
  for (int i = 0; i < 3; ++i) {
    belay_copy(ex, c->out[i], zero);
    belay_assign(
        ex, belay_slice(ex, c->out[i], 1, 0, taken, 1),
        belay_f32(ex, where, i == 0 ? belay_unsqueeze(ex, is_kept, 2) : is_kept, results[i], zero));
  }
  return belay_assign(ex, c->out[3], belay_reduce_sum(ex, is_kept, BELAY_DIM(1), false, ACL_FLOAT));
}

// ---- Regions

// The regions are [batch, 5, count].
static belay_status plan_pool_by_position(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_boxes(c->in[1], 3, 1, 5));
  const belay_regions params = {
      .scale = (float)belay_aclop_real(c, "spatial_scale", 1),
      .is_position_sensitive = true,
      .is_backward = (int8_t)(belay_aclop_operand_named(c, "dy") != NULL)};
  const belay_tensor *rois = belay_reshape(ex, belay_transpose(ex, c->in[1], 1, 2),
                                           BELAY_SHAPE(belay_tensor_numel(c->in[1]) / 5, 5));
  return belay_plan_pool_regions(ex, params, c->in[0], rois, c->out[0]);
}

// ---- Offsets: how far the centre moves, in sizes, and the logarithm of how much the size grows

static const belay_tensor *offsets_between(belay_executor *ex, frame from, frame to) {
  return belay_cat(
      ex,
      BELAY_TENSORS(belay_f32(ex, div, belay_f32(ex, sub, to.centre, from.centre), from.size),
                    belay_f32(ex, log, belay_f32(ex, div, to.size, from.size))),
      -1);
}

static frame moved(belay_executor *ex, frame from, const belay_tensor *offsets,
                   double most_growth) {
  const belay_tensor *growth = belay_f32(ex, clamp, pair(ex, offsets, 2),
                                         belay_real(ex, -most_growth), belay_real(ex, most_growth));
  return (frame){belay_f32(ex, add_scaled, from.centre, from.size, pair(ex, offsets, 0)),
                 belay_f32(ex, mul, from.size, belay_f32(ex, exp, growth))};
}

static belay_status expect_pairs(call c, int64_t rank, int64_t width) {
  BELAY_TRY(belay_expect_boxes(c->in[0], rank, 1, width));
  return belay_expect_shape(c->in[1], &c->in[0]->shape);
}

static belay_status plan_encode(belay_executor *ex, call c) {
  BELAY_TRY(expect_pairs(c, 2, 4));
  const belay_tensor *offsets =
      offsets_between(ex, frame_of(ex, c->in[0], 1), frame_of(ex, c->in[1], 1));
  offsets = belay_f32(ex, sub, offsets, belay_aclop_reals(c, "means", 4));
  return belay_assign(ex, c->out[0], belay_f32(ex, div, offsets, belay_aclop_reals(c, "stds", 4)));
}

static belay_status plan_decode(belay_executor *ex, call c) {
  const belay_ints image = belay_aclop_ints(c, "max_shape");
  BELAY_TRY(expect_pairs(c, 2, 4));
  BELAY_TRY(belay_expect_count(image, 2, 2));
  const double right = (double)image.values[1] - 1, bottom = (double)image.values[0] - 1;
  const belay_tensor *offsets = belay_f32(ex, add_scaled, belay_aclop_reals(c, "means", 4),
                                          c->in[1], belay_aclop_reals(c, "stds", 4));
  const frame to = moved(ex, frame_of(ex, c->in[0], 1), offsets,
                         fabs(log(belay_aclop_real(c, "wh_ratio_clip", 0.016))));
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, clamp, corners_of(ex, to, 1), belay_integer(ex, 0),
                                belay_host_tensor(ex, ACL_DOUBLE, BELAY_SHAPE(4),
                                                  (const double[]){right, bottom, right, bottom})));
}

// Rotated boxes are [batch, 5, count], with corners. The offset of an angle is that of its tangent.
static const belay_tensor *slope_of(belay_executor *ex, const belay_tensor *boxes) {
  return belay_f32(ex, tan, belay_f32(ex, mul, angle_of(ex, boxes), belay_real(ex, M_PI / 180)));
}

static belay_status plan_encode_rotated(belay_executor *ex, call c) {
  BELAY_TRY(expect_pairs(c, 3, 5));
  const belay_tensor *from = belay_transpose(ex, c->in[0], 1, 2),
                     *to = belay_transpose(ex, c->in[1], 1, 2);
  const belay_tensor *offsets =
      belay_cat(ex,
                BELAY_TENSORS(offsets_between(ex, frame_of(ex, from, 0), frame_of(ex, to, 0)),
                              belay_f32(ex, sub, slope_of(ex, to), slope_of(ex, from))),
                -1);
  return belay_assign(
      ex, c->out[0],
      belay_transpose(ex, belay_f32(ex, mul, offsets, belay_aclop_reals(c, "weight", 5)), 1, 2));
}

static belay_status plan_decode_rotated(belay_executor *ex, call c) {
  BELAY_TRY(expect_pairs(c, 3, 5));
  const belay_tensor *from = belay_transpose(ex, c->in[0], 1, 2);
  const belay_tensor *offsets =
      belay_f32(ex, div, belay_transpose(ex, c->in[1], 1, 2), belay_aclop_reals(c, "weight", 5));
  const belay_tensor *angle =
      belay_f32(ex, atan, belay_f32(ex, add, slope_of(ex, from), angle_of(ex, offsets)));
  const belay_tensor *to = belay_cat(
      ex,
      BELAY_TENSORS(corners_of(ex, moved(ex, frame_of(ex, from, 0), offsets, INFINITY), 0),
                    belay_f32(ex, mul, angle, belay_real(ex, 180 / M_PI))),
      -1);
  return belay_assign(ex, c->out[0], belay_transpose(ex, to, 1, 2));
}

// ---- YOLO

// The centre's place in a cell as wide as the stride, and the logarithm of the growth.
static belay_status plan_encode_in_cells(belay_executor *ex, call c) {
  const double tiny = 1e-6;
  BELAY_TRY(expect_pairs(c, 2, 4));
  BELAY_TRY(belay_expect_shape(c->in[2], BELAY_SHAPE(c->in[0]->shape.dims[0])));
  const frame from = frame_of(ex, c->in[0], 0), to = frame_of(ex, c->in[1], 0);
  const belay_tensor *place = belay_f32(ex, div, belay_f32(ex, sub, to.centre, from.centre),
                                        belay_unsqueeze(ex, c->in[2], 1));
  place = belay_f32(ex, clamp, belay_f32(ex, add, place, belay_real(ex, 0.5)), belay_real(ex, tiny),
                    belay_real(ex, 1 - tiny));
  const belay_tensor *growth =
      belay_f32(ex, maximum, belay_f32(ex, div, to.size, from.size), belay_real(ex, tiny));
  return belay_assign(ex, c->out[0],
                      belay_cat(ex, BELAY_TENSORS(place, belay_f32(ex, log, growth)), -1));
}

// Marks the anchors of each cell that holds the centre of a box.
static belay_status plan_mark_cells(belay_executor *ex, call c) {
  const belay_ints grid = belay_aclop_ints(c, "featmap_size");
  const int64_t anchors = belay_aclop_int(c, "num_base_anchors", 1);
  BELAY_TRY(belay_expect_boxes(c->in[0], 2, 1, 4));
  BELAY_TRY(belay_expect_plane(grid, 2, 1));
  const belay_tensor *cell = belay_f32(
      ex, floor,
      belay_f32(ex, div, frame_of(ex, c->in[0], 0).centre, belay_aclop_reals(c, "strides", 2)));
  const belay_tensor *index =
      belay_map(ex, &belay_formula_add_scaled, ACL_INT64, belay_select(ex, cell, 1, 0),
                belay_select(ex, cell, 1, 1), belay_integer(ex, grid.values[1]));
  return BELAY_RUN(
      c, "InplaceZero(flags); InplaceIndexFill($0, 0, $1, 1)",
      belay_reshape(ex, c->out[0], BELAY_SHAPE(grid.values[0] * grid.values[1], anchors)), index);
}

// A responsible box gets 1 + the index of the truth that it overlaps most, if that is enough. The
// boxes that a truth overlaps most get that truth, and the last truth wins.
static belay_status plan_assign(belay_executor *ex, call c) {
  enum { ASSIGNED, OVERLAPS, RESPONSIBLE, BEST, BEST_TRUTH, TRUTH_BEST, TRUTH_BEST_BOX, COUNT };
  const belay_tensor *const *in = c->in;
  const belay_tensor *one = belay_integer(ex, 1);
  BELAY_TRY(belay_expect_rank(in[OVERLAPS], 2, 2));
  const int64_t truths = in[OVERLAPS]->shape.dims[0], boxes = in[OVERLAPS]->shape.dims[1];
  for (int i = 0; i < COUNT; ++i)
    if (i != OVERLAPS)
      BELAY_TRY(belay_expect_shape(in[i], BELAY_SHAPE(i < TRUTH_BEST ? boxes : truths)));
  BELAY_TRY(belay_expect_numel(in[COUNT], 1));
  const belay_tensor *is_close = belay_f32(
      ex, logical_and, belay_f32(ex, gt, in[BEST], real(c, "pos_iou_thr")), in[RESPONSIBLE]);
  const belay_tensor *result =
      belay_f32(ex, where, is_close, belay_f32(ex, add, in[BEST_TRUTH], one), in[ASSIGNED]);
  if (truths == 0) return belay_assign(ex, c->out[0], result);
  const belay_tensor *numbers = belay_f32(ex, add, belay_arange(ex, ACL_INT64, truths), one);
  const belay_tensor *counts =
      belay_f32(ex, logical_and, belay_f32(ex, gt, in[TRUTH_BEST], real(c, "min_pos_iou")),
                belay_f32(ex, le, numbers, belay_flatten(ex, in[COUNT])));
  const belay_tensor *picks =
      belay_aclop_int(c, "gt_max_assign_all", 1)
          ? belay_f32(ex, eq, in[OVERLAPS], belay_unsqueeze(ex, in[TRUTH_BEST], 1))
          : belay_map(ex, &belay_formula_eq, ACL_INT64, belay_arange(ex, ACL_INT64, boxes),
                      belay_unsqueeze(ex, in[TRUTH_BEST_BOX], 1));
  const belay_tensor *last = belay_reduce_max(
      ex, belay_f32(ex, mul, picks, belay_unsqueeze(ex, belay_f32(ex, mul, numbers, counts), 1)),
      BELAY_DIM(0), false);
  return belay_assign(
      ex, c->out[0],
      belay_f32(ex, where, belay_f32(ex, logical_and, last, in[RESPONSIBLE]), last, result));
}

#define PENALIZED .plan = plan_penalized_iou, .when = "mode=iou"
#define PENALIZED_GRADIENT .plan = plan_penalized_iou, .when = "mode=iou is_cross==0"
#define ROI "spatial_scale, pooled_height, pooled_width, sample_num=2, roi_end_mode=1"

// clang-format off
const belay_aclop_row belay_aclop_boxes[] = {
    {BELAY_ACLOP(Iou, "boxes gtboxes -> overlap"), .plan = plan_iou, .when = "mode=iou aligned=0"},
    {BELAY_ACLOP(Iou, "boxes gtboxes -> overlap"), .plan = plan_iou, .when = "mode=iof aligned=0"},
    {BELAY_ACLOP(GIoU, "boxes gtboxes -> overlap"), PENALIZED},
    {BELAY_ACLOP(DIoU, "boxes gtboxes -> overlap"), PENALIZED},
    {BELAY_ACLOP(CIoU, "boxes gtboxes -> overlap atan_sub"), PENALIZED},
    {BELAY_ACLOP(GIoUGrad, "dy boxes gtboxes -> dboxes dgtboxes"), PENALIZED_GRADIENT},
    {BELAY_ACLOP(DIoUGrad, "dy boxes gtboxes -> dboxes dgtboxes"), PENALIZED_GRADIENT},
    {BELAY_ACLOP(CIoUGrad, "dy boxes gtboxes _ -> dboxes dgtboxes"), PENALIZED_GRADIENT},
    {BELAY_ACLOP(RotatedOverlaps, "boxes queries -> areas"), .plan = plan_rotated_overlaps},
    {BELAY_ACLOP(RotatedIou, "boxes queries -> overlap"), .plan = plan_rotated_iou, .when = "mode=iou is_cross=1 value=0"},

    {BELAY_ACLOP(NonMaxSuppressionV4, "boxes scores _ iou_threshold score_threshold -> indices count"), .plan = plan_suppress},
    {BELAY_ACLOP(NMSWithMask, "scored_boxes -> boxes indices mask"), .plan = plan_mark_kept, .when = "iou_threshold"},
    {BELAY_ACLOP(RotatedNMS, "boxes scores _ -> kept indices"), .plan = plan_suppress_rotated, .when = "iou_threshold"},
    {BELAY_ACLOP(BatchMultiClassNonMaxSuppression, "boxes scores -> kept kept_scores classes count"), .plan = plan_suppress_classes,
     .when = "iou_threshold score_threshold change_coordinate_frame=0 transpose_box=0"},

    {BELAY_ACLOP(ROIAlign, "@x rois -> y"), .recipe = "ROIAlign(x, rois, " ROI ", y)"},
    {BELAY_ACLOP(ROIAlignGrad, "@dy rois -> dx"),
     .recipe = "ROIAlignBackward(dy, rois, xdiff_shape, pooled_width, pooled_height, spatial_scale, sample_num=2, roi_end_mode=1, dx)"},
    {BELAY_ACLOP(PSROIPoolingV2, "@x rois -> y"), .plan = plan_pool_by_position},
    {BELAY_ACLOP(PSROIPoolingGradV2D, "@dy rois -> dx"), .plan = plan_pool_by_position},

    {BELAY_ACLOP(BoundingBoxEncode, "anchors boxes -> offsets"), .plan = plan_encode},
    {BELAY_ACLOP(BoundingBoxDecode, "anchors offsets -> boxes"), .plan = plan_decode},
    {BELAY_ACLOP(RotatedBoxEncode, "anchors boxes -> offsets"), .plan = plan_encode_rotated},
    {BELAY_ACLOP(RotatedBoxDecode, "anchors offsets -> boxes"), .plan = plan_decode_rotated},
    {BELAY_ACLOP(YoloBoxesEncode, "anchors boxes strides -> offsets"), .plan = plan_encode_in_cells},
    {BELAY_ACLOP(AnchorResponseFlags, "boxes -> flags"), .plan = plan_mark_cells},
    {BELAY_ACLOP(GridAssignPositive, "assigned overlaps responsible best best_truth truth_best truth_best_box count -> y"), .plan = plan_assign},
    {.recipe = NULL},
};
// clang-format on
