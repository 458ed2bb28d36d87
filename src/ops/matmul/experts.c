// A product by experts, with the step that follows it in a model.
#include <inttypes.h>

#include "belay/expect.h"
#include "executor/format.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/index/index.h"
#include "ops/matmul/fused.h"
#include "ops/matmul/plans.h"
#include "ops/quant/quant.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

enum { QUANTIZES_BY_TOKEN = 0, QUANTIZES_MX = 2 };

const belay_tensor *belay_matrices_of_tiles(belay_executor *ex, const belay_tensor *weight) {
  if (!weight || weight->shape.rank != 5) return weight;
  const int64_t *d = weight->shape.dims;
  const belay_tensor *tiles =
      belay_permute(ex, belay_untile(ex, weight), (int64_t[]){0, 2, 3, 1, 4});
  return belay_reshape(
      ex, tiles,
      BELAY_SHAPE(d[0], belay_dims_product(d + 2, 2), belay_shape_numel(BELAY_SHAPE(d[1], d[4]))));
}

// In float32, with zeros after the last group.
static belay_status multiply(belay_executor *ex, belay_experts e, const belay_tensor **out_y) {
  BELAY_TRY(belay_expect_range("groupListType", e.groups.list_type, 0, 1));
  BELAY_TRY(belay_expect_rank(e.x, 2, 2));
  e.weight.values = belay_matrices_of_tiles(ex, e.weight.values);
  BELAY_TRY(belay_expect_rank(e.weight.values, 3, 3));
  *out_y = belay_scaled_matmul(
      ex, (belay_scaled_product){e.x, e.x_scale, &e.weight, 1, .groups = e.groups}, ACL_FLOAT);
  return belay_executor_status(ex);
}

// An offset that is added after the weights' scale multiplies the sum of its part of each row.
static belay_status add_offsets(belay_executor *ex, belay_experts e, const belay_tensor *offset,
                                const belay_tensor **y) {
  BELAY_TRY(belay_expect_rank(offset, 3, 3));
  BELAY_TRY(belay_expect_dtype(e.x, BELAY_DTYPE(ACL_INT8)));
  const int64_t *x = e.x->shape.dims;
  const int64_t parts = offset->shape.dims[1];
  BELAY_TRY(
      belay_expect_shape(offset, BELAY_SHAPE(offset->shape.dims[0], parts, (*y)->shape.dims[1])));
  if (parts == 0 || x[1] % parts != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its second dimension must divide the depth, %" PRId64,
                      offset->name, belay_shape_text(&offset->shape).text, x[1]);
  e.x = belay_reduce_sum(ex, belay_reshape(ex, e.x, BELAY_SHAPE(x[0], parts, x[1] / parts)),
                         BELAY_DIM(2), false, ACL_FLOAT);
  e.weight = (belay_weight){.values = offset};
  const belay_tensor *term = NULL;
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(multiply(ex, e, &term));
  *y = belay_map(ex, &belay_formula_add, ACL_FLOAT, *y, term);
  return belay_executor_status(ex);
}

belay_status belay_plan_experts_and_sum(belay_executor *ex, belay_experts e, belay_finalizing f,
                                        const belay_tensor *out) {
  const belay_tensor *y = NULL;
  BELAY_TRY(multiply(ex, e, &y));
  if (f.offset) BELAY_TRY(add_offsets(ex, e, f.offset, &y));
  const int64_t rows = y->shape.dims[0], columns = y->shape.dims[1];
  BELAY_TRY(belay_expect_rank(out, 2, 2));
  BELAY_TRY(belay_expect_shape(out, BELAY_SHAPE(out->shape.dims[0], columns)));
  BELAY_TRY(belay_expect_shape(f.weights, BELAY_SHAPE(rows)));
  BELAY_TRY(belay_expect_shape(f.rows, BELAY_SHAPE(rows)));
  const belay_tensor *zero = belay_integer(ex, 0);
  const belay_tensor *base = belay_full(ex, ACL_FLOAT, &out->shape, zero);
  if (f.shared) {
    BELAY_TRY(belay_expect_rank(f.shared, 2, 2));
    const int64_t count = f.shared->shape.dims[0];
    BELAY_TRY(belay_expect_shape(f.shared, BELAY_SHAPE(count, columns)));
    BELAY_TRY(
        belay_expect_range("sharedInputOffset", f.first_shared_row, 0, out->shape.dims[0] - count));
    belay_copy(ex, belay_slice(ex, base, 0, f.first_shared_row, count, 1),
               belay_map(ex, &belay_formula_mul, ACL_FLOAT, f.shared, f.shared_weight));
  }
  // What stands beside the rows after the last group is junk.
  const belay_tensor *ones = belay_full(
      ex, ACL_FLOAT, BELAY_SHAPE(belay_tensor_numel(e.groups.list), 1), belay_integer(ex, 1));
  const belay_tensor *is_used = belay_spread_groups(ex, e.groups, ones, rows);
  if (f.weights)
    y = belay_map(ex, &belay_formula_mul, ACL_FLOAT, y, belay_unsqueeze(ex, f.weights, 1));
  y = belay_map(ex, &belay_formula_where, ACL_FLOAT, is_used, y, zero);
  belay_tensor *index = (belay_tensor *)belay_map(ex, &belay_formula_where, ACL_INT64,
                                                  belay_select(ex, is_used, 1, 0), f.rows, zero);
  if (index) index->name = f.rows->name;
  return belay_assign(ex, out, belay_index_add(ex, base, 0, index, y));
}

belay_status belay_read_expert_lists(belay_tensors values, belay_tensors scale,
                                     belay_tensors assist, belay_weight *out_weight) {
  BELAY_TRY(belay_expect_range("the length of weight", values.count, 1, 1));
  BELAY_TRY(belay_expect_range("the length of weightScale", scale.count, 1, 1));
  BELAY_TRY(belay_expect_range("the length of weightAssistMatrix", assist.count, 0, 1));
  *out_weight = (belay_weight){values.items[0], scale.items[0],
                               .bias = assist.count ? belay_unless_empty(assist.items[0]) : NULL};
  return BELAY_OK;
}

belay_status belay_plan_experts_and_swiglu(belay_executor *ex, belay_experts e,
                                           const belay_tensor *smoothing, int64_t quant_mode,
                                           const belay_tensor *out, const belay_tensor *out_scale) {
  if (quant_mode != QUANTIZES_BY_TOKEN && quant_mode != QUANTIZES_MX)
    return belay_fail(BELAY_INVALID_ARGUMENT, "quantMode is %" PRId64 ", but must be 0 or 2",
                      quant_mode);
  const bool is_mx = quant_mode == QUANTIZES_MX;
  if (e.weight.bias &&
      (e.x->dtype != ACL_INT8 || !belay_dtype_in(e.weight.values->dtype, BELAY_INT4S)))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is given, but must be null unless x is int8 and weight int4",
                      belay_tensor_name(e.weight.bias));
  BELAY_TRY(
      belay_expect_dtype(out, is_mx ? BELAY_NARROW_FLOATS & BELAY_LEVEL_TYPES : BELAY_LEVEL_TYPES));
  BELAY_TRY(belay_expect_dtype(out_scale, BELAY_DTYPE(is_mx ? ACL_FLOAT8_E8M0 : ACL_FLOAT)));
  const belay_tensor *y = NULL;
  BELAY_TRY(multiply(ex, e, &y));
  ((belay_tensor *)y)->name = "the product";
  const belay_swiglu swiglu = {.dim = 1, .gate_is_first = true, .form = BELAY_PLAIN_SWIGLU};
  belay_quantization how = {out->dtype, .scaling = is_mx ? BELAY_SCALE_MX : BELAY_SCALE_SYMMETRIC};
  if (smoothing) {
    if (is_mx)
      return belay_fail(BELAY_INVALID_ARGUMENT, "smoothScale is given, but must be null for MX");
    BELAY_TRY(belay_expect_rank(smoothing, 1, 2));
    how.factor = smoothing->shape.rank == 1 ? belay_unsqueeze(ex, smoothing, 1) : smoothing;
    how.groups =
        (belay_row_groups){e.groups.list, .lists_sizes = e.groups.list_type == BELAY_LISTS_SIZES};
  }
  const belay_levels levels =
      is_mx ? belay_quantize_mx(ex, belay_apply_swiglu(ex, y, swiglu), how, 1)
            : belay_quantize_swiglu(ex, y, (belay_dequantization){0}, swiglu, how);
  return belay_assign_levels(ex, levels, out, out_scale, NULL);
}

belay_status belay_plan_weight_gradients(belay_executor *ex, belay_experts e, bool transposes_x,
                                         bool transposes_weight, const belay_tensor *sums) {
  BELAY_TRY(belay_expect_rank(e.x, 2, 2));
  BELAY_TRY(belay_expect_rank(e.weight.values, 2, 2));
  BELAY_TRY(belay_expect_rank(e.groups.list, 1, 1));
  if (transposes_x) e.x = belay_transpose(ex, e.x, 0, 1);
  if (transposes_weight) e.weight.values = belay_transpose(ex, e.weight.values, 0, 1);
  BELAY_TRY(belay_executor_status(ex));
  // The groups' matrices may lie one below another.
  const belay_shape stack = {
      3, {e.groups.list->shape.dims[0], e.x->shape.dims[0], e.weight.values->shape.dims[1]}};
  if (sums->shape.rank == 2) {
    BELAY_TRY(
        belay_expect_shape(sums, BELAY_SHAPE(belay_dims_product(stack.dims, 2), stack.dims[2])));
    sums = belay_reshape(ex, sums, &stack);
  }
  e.groups.accumulates = true;
  return belay_plan_depth_groups(ex, e.x, e.x_scale, e.weight, e.groups, sums);
}
