// The operators that start and finish the routing of tokens in inference.
#include "kernels/collective/routing.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/rounding.h"
#include "ops/index/index.h"
#include "ops/moe/plans.h"
#include "ops/shape/shape.h"

static belay_status check_tokens(const belay_tensor *x, const belay_tensor *experts) {
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  BELAY_TRY(belay_expect_range("the last dimension of x", x->shape.dims[1], 1, INT64_MAX));
  BELAY_TRY(belay_expect_rank(experts, 2, 2));
  return belay_expect_shape(experts, BELAY_SHAPE(x->shape.dims[0], experts->shape.dims[1]));
}

// Without a count of experts, any that is not negative gets rows.
static belay_status read_range(const belay_routing *r, belay_slot_params *params) {
  const bool needs_count = r->pads || (r->counts && r->count_form == BELAY_COUNTS_PAIRS) ||
                           (r->counts && r->range.count == 0);
  BELAY_TRY(belay_expect_range("expertNum", r->expert_count, needs_count ? 1 : -1, INT32_MAX));
  params->last = (r->expert_count > 0 ? r->expert_count : INT32_MAX) - 1;
  if (r->range.count == 0) return BELAY_OK;
  BELAY_TRY(belay_expect_count(r->range, 2, 2));
  BELAY_TRY(belay_expect_each(r->range, 0, params->last + 1));
  const int64_t first = r->range.values[0], last = r->range.values[1] - 1;
  if (r->pads ? first != 0 || last != params->last : first > last)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is %s, but must hold %s", r->range.name,
                      belay_dims_text(r->range.values, 2).text,
                      r->pads ? "every expert when dropPadMode is 1" : "at least one expert");
  params->first = first;
  params->last = last;
  return BELAY_OK;
}

// The shape of the rows, without their last dimension.
static belay_status read_limits(const belay_routing *r, belay_slot_params *params,
                                belay_shape *out_shape) {
  BELAY_TRY(belay_expect_range("dropPadMode", r->pads, 0, 1));
  BELAY_TRY(belay_expect_range("rowIdxType", r->lists_order, 0, !r->pads));
  BELAY_TRY(belay_expect_range("expertTokensNumType", r->count_form, 0, BELAY_COUNTS_PAIRS));
  BELAY_TRY(read_range(r, params));
  params->k = r->experts->shape.dims[1];
  params->count_form = r->pads ? BELAY_COUNTS_PLAIN : r->count_form;
  if (r->pads) {
    BELAY_TRY(belay_expect_range("expertCapacity", r->capacity, 1, INT32_MAX / r->expert_count));
    params->capacity = r->capacity;
    *out_shape = *BELAY_SHAPE(r->expert_count, r->capacity);
    return BELAY_OK;
  }
  BELAY_TRY(belay_expect_range("activeNum", r->active_count, -1, INT64_MAX));
  const int64_t count = belay_tensor_numel(r->experts);
  *out_shape = *BELAY_SHAPE(r->active_count > 0 ? belay_min(r->active_count, count) : count);
  return BELAY_OK;
}

const belay_tensor *belay_routed_rows(belay_executor *ex, const belay_tensor *x,
                                      const belay_tensor *tokens, belay_shape shape) {
  if (belay_executor_status(ex)) return NULL;
  shape.dims[shape.rank++] = x->shape.dims[1];
  return belay_reshape(ex, belay_take_rows(ex, x, tokens), &shape);
}

static belay_status plan_plain_rows(belay_executor *ex, const belay_routing *r,
                                    const belay_tensor *tokens, const belay_shape *shape) {
  const int64_t width = r->x->shape.dims[1];
  if (width * belay_dtype_bits(r->x->dtype) % 8 != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has shape %s, but its rows must be whole bytes",
                      belay_tensor_name(r->x), belay_shape_text(&r->x->shape).text);
  BELAY_TRY(belay_assign_moved(ex, r->rows, r->x, belay_routed_rows(ex, r->x, tokens, *shape)));
  if (!r->scale) return BELAY_OK;
  const belay_tensor *out = r->scales;
  BELAY_TRY(belay_choose_output("expandedScaleOut", true, &out));
  BELAY_TRY(belay_expect_rank(r->scale, 1, 3));
  BELAY_TRY(belay_expect_range("the first dimension of scale", r->scale->shape.dims[0],
                               r->x->shape.dims[0], r->x->shape.dims[0]));
  return belay_assign_moved(ex, out, r->scale, belay_take_rows(ex, r->scale, tokens));
}

belay_status belay_plan_routing(belay_executor *ex, const belay_routing *r) {
  BELAY_TRY(check_tokens(r->x, r->experts));
  belay_slot_params params = {0};
  belay_shape shape;
  BELAY_TRY(read_limits(r, &params, &shape));
  const belay_tensor *index =
      belay_temporary(ex, ACL_INT32, BELAY_SHAPE(belay_tensor_numel(r->experts)));
  const belay_shape *count_shape = params.count_form == BELAY_COUNTS_PAIRS
                                       ? BELAY_SHAPE(r->expert_count, 2)
                                       : BELAY_SHAPE(params.last - params.first + 1);
  const belay_slots slots = {
      .order = r->lists_order ? index : NULL,
      .rows = r->lists_order ? NULL : index,
      .tokens = belay_temporary(ex, ACL_INT32, BELAY_SHAPE(belay_shape_numel(&shape))),
      .counts = r->counts ? belay_temporary(ex, ACL_INT64, count_shape) : NULL};
  BELAY_TRY(belay_sort_slots(ex, r->experts, params, slots));
  BELAY_TRY(r->quant_mode == BELAY_ROUTING_UNQUANTIZED
                ? plan_plain_rows(ex, r, slots.tokens, &shape)
                : belay_plan_quantized_rows(ex, r, params, slots.tokens, &shape));
  BELAY_TRY(belay_assign(ex, r->counts, slots.counts));
  return belay_assign(ex, r->index, index);
}

belay_status belay_plan_routing_v2(belay_executor *ex, belay_routing routing, int64_t count_flag,
                                   bool counts_before_capacity,
                                   const belay_tensor *out_before_capacity) {
  BELAY_TRY(belay_expect_range("expertTokensCountOrCumsumFlag", count_flag, 0, 2));
  routing.count_form = count_flag == 1 ? BELAY_COUNTS_RUNNING : BELAY_COUNTS_PLAIN;
  if (routing.pads) routing.counts = out_before_capacity;
  BELAY_TRY(belay_choose_output(
      routing.pads ? "expertTokensBeforeCapacityOut" : "expertTokensCountOrCumsumOut",
      routing.pads ? counts_before_capacity : count_flag > 0, &routing.counts));
  return belay_plan_routing(ex, &routing);
}

belay_status belay_plan_numbered_routing(belay_executor *ex, const belay_tensor *x,
                                         const belay_tensor *numbers, const belay_tensor *experts,
                                         int64_t active_count, belay_tensors outputs) {
  BELAY_TRY(check_tokens(x, experts));
  BELAY_TRY(belay_expect_shape(numbers, &experts->shape));
  BELAY_TRY(belay_expect_range("activeNum", active_count, 0, INT64_MAX));
  const int64_t token_count = x->shape.dims[0], k = experts->shape.dims[1];
  const belay_shape *slots = BELAY_SHAPE(token_count * k);
  const belay_tensor *order = belay_temporary(ex, ACL_INT32, slots);
  BELAY_TRY(belay_sort_slots(ex, experts, (belay_slot_params){k, INT32_MIN, INT32_MAX, 0, 0},
                             (belay_slots){.order = order}));
  const belay_tensor *sorted = belay_index_select(ex, belay_flatten(ex, numbers), 0, order);
  const belay_tensor *places =
      belay_scatter(ex, belay_full(ex, ACL_INT32, slots, belay_integer(ex, -1)), 0, sorted,
                    belay_arange(ex, ACL_INT32, slots->dims[0]));
  const belay_tensor *tokens =
      belay_map(ex, &belay_formula_remainder, ACL_INT32,
                belay_slice(ex, sorted, 0, 0, belay_min(active_count, token_count) * k, 1),
                belay_integer(ex, token_count));
  BELAY_TRY(belay_assign_moved(ex, outputs.items[0], x, belay_take_rows(ex, x, tokens)));
  BELAY_TRY(belay_assign(ex, outputs.items[1], places));
  return belay_assign(ex, outputs.items[2],
                      belay_index_select(ex, belay_flatten(ex, experts), 0, order));
}

belay_status belay_plan_expert_ends(belay_executor *ex, const belay_tensor *experts,
                                    int64_t expert_count, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(experts, 1, 1));
  BELAY_TRY(belay_expect_range("numExperts", expert_count, 1, INT32_MAX));
  const belay_tensor *ends = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(expert_count));
  BELAY_TRY(belay_sort_slots(ex, experts,
                             (belay_slot_params){1, 0, expert_count - 1, 0, BELAY_COUNTS_RUNNING},
                             (belay_slots){.counts = ends}));
  return belay_assign(ex, out, ends);
}

belay_status belay_plan_rerouting(belay_executor *ex, const belay_tensor *tokens,
                                  const belay_tensor *counts, const belay_tensor *scales,
                                  belay_tensors outputs) {
  BELAY_TRY(belay_expect_rank(tokens, 2, 2));
  BELAY_TRY(belay_expect_rank(counts, 2, 2));
  BELAY_TRY(belay_expect_range("the number of counts", belay_tensor_numel(counts), 1, INT32_MAX));
  const int64_t token_count = tokens->shape.dims[0];
  BELAY_TRY(belay_expect_range("the first dimension of tokens", token_count, 0, INT32_MAX));
  const belay_regrouping params = {.for_experts = true};
  const belay_tensor *sources = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(token_count));
  const belay_tensor *totals = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(counts->shape.dims[1]));
  const belay_tensors results = BELAY_TENSORS(
      sources, belay_temporary(ex, ACL_INT64, BELAY_SHAPE(counts->shape.dims[0])), totals,
      belay_temporary(ex, ACL_INT32, BELAY_SHAPE(belay_tensor_numel(counts))));
  belay_record(ex, &belay_kernel_regroup_rows,
               .inputs = BELAY_TENSORS(belay_cast(ex, counts, ACL_INT64)), .outputs = results,
               BELAY_PARAMS(params));
  // The kernel's filler, for a row that no count covers, becomes -1.
  const belay_tensor *beyond =
      belay_map(ex, &belay_formula_sub, ACL_INT32, sources, belay_integer(ex, token_count));
  sources = belay_map(ex, &belay_formula_where, ACL_INT32, beyond, sources, belay_integer(ex, -1));
  const belay_routing rows = {
      .x = tokens, .scale = scales, .rows = outputs.items[0], .scales = outputs.items[1]};
  BELAY_TRY(plan_plain_rows(ex, &rows, sources, BELAY_SHAPE(token_count)));
  BELAY_TRY(belay_assign(ex, outputs.items[2], sources));
  return belay_assign(ex, outputs.items[3], totals);
}

static belay_status check_finalizing(const belay_finalizing *f, int64_t *out_k) {
  BELAY_TRY(belay_expect_range("dropPadMode", f->mode, 0, 3));
  BELAY_TRY(belay_expect_rank(f->rows, 2 + f->mode % 2, 2 + f->mode % 2));
  BELAY_TRY(belay_expect_rank(f->index, 1, 1));
  BELAY_TRY(belay_expect_rank(f->weights, 2, 2));
  BELAY_TRY(belay_expect_rank(f->bias, 2, 2));
  if (f->skip2 && !f->skip1) return belay_fail(BELAY_NULL_ARGUMENT, "x1 is null, but x2 needs it");
  if (f->bias && !f->experts)
    return belay_fail(BELAY_NULL_ARGUMENT, "expertIdx is null, but bias needs it");
  if (f->weights) BELAY_TRY(belay_expect_numel(f->index, belay_tensor_numel(f->weights)));
  *out_k = f->weights ? f->weights->shape.dims[1] : 1;
  return BELAY_OK;
}

belay_status belay_plan_finalize_routing(belay_executor *ex, const belay_finalizing *f,
                                         const belay_tensor *out) {
  int64_t k;
  BELAY_TRY(check_finalizing(f, &k));
  const int64_t token_count = (f->weights ? f->weights : f->index)->shape.dims[0];
  const int64_t width = belay_tensor_dim(f->rows, -1);
  const int64_t row_count = belay_dims_product(f->rows->shape.dims, f->rows->shape.rank - 1);
  BELAY_TRY(belay_expect_shape(f->skip1, BELAY_SHAPE(token_count, width)));
  BELAY_TRY(belay_expect_shape(f->skip2, BELAY_SHAPE(token_count, width)));
  const belay_tensor *addend =
      f->skip2 ? belay_map(ex, &belay_formula_add, ACL_FLOAT, f->skip1, f->skip2) : f->skip1;
  if (f->bias) {
    BELAY_TRY(belay_expect_shape(f->bias, BELAY_SHAPE(f->bias->shape.dims[0], width)));
    BELAY_TRY(belay_expect_shape(f->experts, BELAY_SHAPE(token_count, k)));
    const belay_routes biases = {f->experts, f->weights, 0, f->bias->shape.dims[0] - 1};
    addend = belay_sum_rows(ex, f->bias, biases, addend, ACL_FLOAT);
  }
  const belay_tensor *index =
      f->mode >= 2
          ? belay_reshape(ex, f->index, BELAY_SHAPE(token_count, k))
          : belay_transpose(ex, belay_reshape(ex, f->index, BELAY_SHAPE(k, token_count)), 0, 1);
  const belay_tensor *rows = belay_reshape(ex, f->rows, BELAY_SHAPE(row_count, width));
  const belay_routes routes = {index, f->weights, -1, row_count - 1};
  return belay_assign_moved(ex, out, f->rows,
                            belay_sum_rows(ex, rows, routes, addend, f->rows->dtype));
}
