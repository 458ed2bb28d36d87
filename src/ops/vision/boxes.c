#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/shape/shape.h"
#include "ops/sort/sort.h"
#include "ops/vision/vision.h"

belay_status belay_expect_boxes(const belay_tensor *x, int64_t rank, int64_t dim, int64_t count) {
  BELAY_TRY(belay_expect_rank(x, rank, rank));
  if (x->shape.dims[dim] == count) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape %s, but dimension %" PRId64 " must hold the %" PRId64
                    " numbers of a box",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text, dim, count);
}

// The extent along `d` that `a` and `b`, which are [..., 4], share.
static const belay_tensor *shared_side(belay_executor *ex, const belay_tensor *a,
                                       const belay_tensor *b, int64_t d, double margin) {
  const belay_tensor *low = belay_map(ex, &belay_formula_maximum, ACL_FLOAT,
                                      belay_select(ex, a, -1, d), belay_select(ex, b, -1, d));
  const belay_tensor *high =
      belay_map(ex, &belay_formula_minimum, ACL_FLOAT, belay_select(ex, a, -1, 2 + d),
                belay_select(ex, b, -1, 2 + d));
  return belay_map(ex, &belay_formula_add, ACL_FLOAT,
                   belay_map(ex, &belay_formula_sub, ACL_FLOAT, high, low), belay_real(ex, margin));
}

static const belay_tensor *area(belay_executor *ex, const belay_tensor *x, double margin) {
  return belay_map(ex, &belay_formula_mul, ACL_FLOAT, shared_side(ex, x, x, 0, margin),
                   shared_side(ex, x, x, 1, margin));
}

belay_status belay_plan_iou(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                            belay_iou iou, const belay_tensor *out) {
  const bool over_union = strcmp(iou.mode, "iou") == 0;
  if (!over_union && strcmp(iou.mode, "iof") != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "mode is \"%.60s\", but must be \"iou\" or \"iof\"",
                      iou.mode);
  BELAY_TRY(belay_expect_boxes(a, 2, 1, 4));
  BELAY_TRY(belay_expect_boxes(b, 2, 1, 4));
  a = belay_unsqueeze(ex, a, 1);
  const belay_tensor *sides[2];
  for (int d = 0; d < 2; ++d)
    sides[d] =
        belay_map(ex, &belay_formula_relu, ACL_FLOAT, shared_side(ex, a, b, d, iou.shared_margin));
  const belay_tensor *shared = belay_map(ex, &belay_formula_mul, ACL_FLOAT, sides[0], sides[1]);
  const belay_tensor *whole = area(ex, b, iou.area_margin);
  if (over_union) {
    whole = belay_map(ex, &belay_formula_add, ACL_FLOAT, area(ex, a, iou.area_margin), whole);
    whole = belay_map(ex, &belay_formula_sub, ACL_FLOAT, whole, shared);
  }
  return belay_assign(ex, out, belay_map(ex, &belay_formula_div, ACL_FLOAT, shared, whole));
}

belay_status belay_plan_penalized_iou(belay_executor *ex, belay_penalized_iou params, bool crosses,
                                      const belay_tensor *a, const belay_tensor *b,
                                      const belay_tensor *grad, const belay_tensor *const outs[4]) {
  BELAY_TRY(belay_expect_boxes(a, 2, 0, 4));
  BELAY_TRY(belay_expect_boxes(b, 2, 0, 4));
  if (!crosses) BELAY_TRY(belay_expect_shape(b, &a->shape));
  const belay_shape *pairs = BELAY_SHAPE(crosses ? b->shape.dims[1] : 1, a->shape.dims[1]);
  const belay_shape *boxes = BELAY_SHAPE(4, pairs->dims[0], pairs->dims[1]);
  BELAY_TRY(belay_expect_numel(grad, pairs->dims[1]));
  a = belay_broadcast(ex, belay_unsqueeze(ex, a, 1), boxes);
  b = belay_broadcast(ex, belay_unsqueeze(ex, b, crosses ? 2 : 1), boxes);
  const belay_tensor *results[4] = {0};
  for (int i = 0; i < 4; ++i)
    if (outs[i]) results[i] = belay_temporary(ex, ACL_FLOAT, i < 2 ? pairs : boxes);
  belay_record(ex, &belay_kernel_penalized_iou,
               .inputs = BELAY_TENSORS(belay_cast(ex, a, ACL_FLOAT), belay_cast(ex, b, ACL_FLOAT),
                                       belay_cast(ex, grad, ACL_FLOAT)),
               .outputs = {results, 4, NULL}, BELAY_PARAMS(params));
  for (int i = 0; i < 4; ++i) belay_assign(ex, outs[i], results[i]);
  return belay_executor_status(ex);
}

const belay_tensor *belay_rotated_intersections(belay_executor *ex, const belay_tensor *a,
                                                const belay_tensor *b) {
  belay_status status = belay_executor_status(ex);
  if (status == BELAY_OK) status = belay_expect_boxes(a, 3, 2, 5);
  if (status == BELAY_OK) status = belay_expect_boxes(b, 3, 2, 5);
  if (status == BELAY_OK)
    status = belay_expect_shape(b, BELAY_SHAPE(a->shape.dims[0], b->shape.dims[1], 5));
  if (status != BELAY_OK) return belay_executor_fail(ex, status);
  const belay_tensor *shared = belay_temporary(
      ex, ACL_FLOAT, BELAY_SHAPE(a->shape.dims[0], a->shape.dims[1], b->shape.dims[1]));
  status = belay_record(
      ex, &belay_kernel_rotated_intersections,
      .inputs = BELAY_TENSORS(belay_cast(ex, a, ACL_FLOAT), belay_cast(ex, b, ACL_FLOAT)),
      .outputs = BELAY_TENSORS(shared));
  return status == BELAY_OK ? shared : NULL;
}

belay_kept belay_suppress(belay_executor *ex, const belay_tensor *boxes, const belay_tensor *scores,
                          const belay_tensor *least_score, const belay_tensor *iou_limit,
                          int64_t most) {
  if (belay_executor_status(ex) != BELAY_OK) return (belay_kept){0};
  const int64_t lines = boxes->shape.dims[0];
  const belay_shape *each = BELAY_SHAPE(lines, boxes->shape.dims[1]);
  const belay_tensor *order =
      scores ? belay_sort(ex, scores, 1, true).indices
             : belay_broadcast(ex, belay_arange(ex, ACL_INT64, each->dims[1]), each);
  const belay_tensor *eligible =
      scores ? belay_cast(ex, belay_map(ex, &belay_formula_gt, ACL_FLOAT, scores, least_score),
                          ACL_BOOL)
             : belay_full(ex, ACL_BOOL, each, belay_integer(ex, 1));
  const belay_kept kept = {belay_temporary(ex, ACL_INT64, BELAY_SHAPE(lines, most)),
                           belay_temporary(ex, ACL_INT64, BELAY_SHAPE(lines)),
                           belay_temporary(ex, ACL_BOOL, each)};
  const belay_status status =
      belay_record(ex, &belay_kernel_suppress,
                   .inputs = BELAY_TENSORS(belay_cast(ex, boxes, ACL_FLOAT), order,
                                           belay_cast(ex, iou_limit, ACL_FLOAT), eligible),
                   .outputs = BELAY_TENSORS(kept.indices, kept.count, kept.flags));
  return status == BELAY_OK ? kept : (belay_kept){0};
}
