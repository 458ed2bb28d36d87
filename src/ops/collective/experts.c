// Mixtures of experts that are spread over ranks.
#include <float.h>
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/collective/routing.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/collective/plans.h"
#include "ops/index/index.h"
#include "ops/matmul/plans.h"
#include "ops/norm/plans.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

enum { MAX_EXPERTS = 1 << 16, MAX_SHARED_EXPERTS = 4, DYNAMIC_QUANTIZATION = 2 };

// ---- Steps

typedef struct regrouped {
  const belay_tensor *parts[BELAY_REGROUP_OUTPUT_COUNT];
} regrouped;

static regrouped regroup(belay_executor *ex, const belay_group *group, const belay_tensor *counts,
                         int64_t expert_count, int64_t capacity, belay_regrouping params) {
  const regrouped r = {
      {belay_temporary(ex, ACL_INT64, BELAY_SHAPE(capacity)),
       belay_temporary(ex, ACL_INT64, BELAY_SHAPE(group->rank_count)),
       belay_temporary(ex, ACL_INT64, BELAY_SHAPE(expert_count)),
       belay_temporary(ex, ACL_INT32, BELAY_SHAPE(expert_count * group->rank_count))}};
  (void)belay_record(ex, &belay_kernel_regroup_rows, .inputs = BELAY_TENSORS(counts),
                     .outputs = {r.parts, BELAY_REGROUP_OUTPUT_COUNT, "parts"},
                     BELAY_PARAMS(params));
  return r;
}

static const belay_tensor *sum_by_rank(belay_executor *ex, const belay_group *group,
                                       const belay_tensor *counts, int64_t expert_count) {
  return belay_reduce_sum(ex,
                          belay_reshape(ex, counts, BELAY_SHAPE(group->rank_count, expert_count)),
                          BELAY_DIM(1), false, ACL_INT64);
}

// Sends rows, and gives those that come in the order of the experts, and then zeros.
static const belay_tensor *fetch_rows(belay_executor *ex, const belay_group *group,
                                      const belay_tensor *x, const belay_tensor *sent,
                                      const regrouped *r, int64_t capacity) {
  const belay_tensor *arrived =
      belay_exchange_rows(ex, group, x, sent, r->parts[BELAY_REGROUP_RANK_COUNTS], capacity);
  return belay_index_select(ex, arrived, 0, r->parts[BELAY_REGROUP_SOURCES]);
}

// The way back.
static const belay_tensor *return_rows(belay_executor *ex, const belay_group *group,
                                       const belay_tensor *x, const regrouped *r,
                                       const belay_tensor *received, int64_t capacity) {
  return belay_exchange_rows(ex, group,
                             belay_index_select(ex, x, 0, r->parts[BELAY_REGROUP_SOURCES]),
                             r->parts[BELAY_REGROUP_RANK_COUNTS], received, capacity);
}

static belay_status expect_rows(const belay_tensor *x) {
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  if (belay_tensor_dim(x, 0) <= INT32_MAX && belay_tensor_dim(x, 1) > 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has the shape %s, but must have under 2^31 rows, which are not empty",
                    x->name, belay_shape_text(&x->shape).text);
}

// ---- Products by experts

belay_status belay_check_expert_counts(belay_ints counts, const belay_tensor *rows) {
  BELAY_TRY(belay_expect_each(counts, 0, INT32_MAX));
  int64_t sum = 0;
  for (int64_t i = 0; i < counts.count; ++i) sum += counts.values[i];
  if (sum == belay_tensor_dim(rows, 0)) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s adds up to %" PRId64 ", but must to the %" PRId64 " rows of its tensor",
                    counts.name, sum, belay_tensor_dim(rows, 0));
}

belay_status belay_expect_expert_modes(const belay_expert_product *p, const int64_t modes[4]) {
  BELAY_TRY(belay_expect_quant_mode("gmmXQuantMode", modes[0], p->x_scale));
  BELAY_TRY(belay_expect_quant_mode("gmmWeightQuantMode", modes[1], p->weight_scale));
  BELAY_TRY(belay_expect_quant_mode("mmXQuantMode", modes[2], p->plain_x_scale));
  return belay_expect_quant_mode("mmWeightQuantMode", modes[3], p->plain_weight_scale);
}

static bool is_mx(const belay_tensor *scale) { return scale && scale->dtype == ACL_FLOAT8_E8M0; }

static belay_status multiply_plainly(belay_executor *ex, const belay_expert_product *p) {
  if (!p->plain_x && !p->plain_weight && !p->plain_y) return BELAY_OK;
  if (!p->plain_x || !p->plain_weight || !p->plain_y)
    return belay_fail(BELAY_NULL_ARGUMENT, "mmX, mmWeight and mmY must all be given, or none");
  BELAY_TRY(belay_expect_rank(p->plain_weight, 2, 2));
  BELAY_TRY(belay_expect_rank(p->plain_x, 2, 2));
  belay_weight weight = {p->plain_weight, .scale = p->plain_weight_scale};
  if (p->transposes_plain_weight) belay_transpose_factor(ex, &weight.values, &weight.scale);
  belay_scaled_product product = {p->plain_x, p->plain_x_scale, &weight, .weight_count = 1};
  BELAY_TRY(belay_read_group_size(p->group_size, &product));
  return belay_plan_scaled_product(ex, &product, p->plain_y);
}

static belay_status prepare_product(belay_executor *ex, belay_expert_product *p,
                                    belay_group *out_group) {
  BELAY_TRY(belay_group_sized(p->group, "epWorldSize", p->rank_count, out_group));
  BELAY_TRY(expect_rows(p->x));
  BELAY_TRY(expect_rows(p->y));
  BELAY_TRY(belay_expect_rank(p->weight, 3, 3));
  const int64_t expert_count = belay_tensor_dim(p->weight, 0);
  BELAY_TRY(belay_expect_range("the number of experts", expert_count, 1, MAX_EXPERTS));
  BELAY_TRY(belay_expect_numel(p->sent, p->rank_count * expert_count));
  BELAY_TRY(belay_expect_numel(p->received, p->rank_count * expert_count));
  const belay_tensor *scales[] = {p->x_scale, p->weight_scale};
  for (int i = 0; i < 2; ++i) {
    if (is_mx(scales[i]))
      BELAY_TRY(belay_expect_rank(scales[i], 3 + i, 3 + i));
    else if (scales[i] && belay_tensor_numel(scales[i]) != 1)
      BELAY_TRY(belay_expect_shape(scales[i], BELAY_SHAPE(expert_count)));
    else
      BELAY_TRY(belay_expect_rank(scales[i], 1, 1));
  }
  if (p->x_scale) BELAY_TRY(belay_expect_same_dtype(p->weight_scale, p->x_scale));
  if (p->x_scale && !is_mx(p->x_scale)) {
    p->weight_scale = belay_map(ex, &belay_formula_mul, ACL_FLOAT, p->weight_scale, p->x_scale);
    p->x_scale = NULL;
  }
  if (p->transposes_weight) belay_transpose_factor(ex, &p->weight, &p->weight_scale);
  return belay_executor_status(ex);
}

static belay_status multiply_by_experts(belay_executor *ex, const belay_expert_product *p,
                                        const belay_tensor *x, const regrouped *r,
                                        const belay_tensor **out_y) {
  BELAY_TRY(belay_executor_status(ex));
  belay_scaled_product product = {
      x, p->x_scale, &(belay_weight){p->weight, .scale = p->weight_scale}, 1,
      .groups = {r->parts[BELAY_REGROUP_EXPERT_COUNTS], .list_type = BELAY_LISTS_SIZES}};
  BELAY_TRY(belay_read_group_size(p->group_size, &product));
  *out_y = belay_temporary(ex, p->y->dtype,
                           BELAY_SHAPE(belay_tensor_dim(x, 0), belay_tensor_dim(p->weight, 2)));
  return belay_plan_scaled_product(ex, &product, *out_y);
}

belay_status belay_plan_exchange_and_product(belay_executor *ex, belay_expert_product p,
                                             const belay_tensor *regrouped_x) {
  belay_group group;
  BELAY_TRY(prepare_product(ex, &p, &group));
  const int64_t expert_count = belay_tensor_dim(p.weight, 0);
  const int64_t capacity = belay_tensor_dim(p.y, 0);
  const regrouped r =
      regroup(ex, &group, p.received, expert_count, capacity, (belay_regrouping){true, false});
  const belay_tensor *sent = sum_by_rank(ex, &group, p.sent, expert_count);
  if (p.x_scale) {
    const int64_t *dims = p.x_scale->shape.dims;
    BELAY_TRY(belay_expect_shape(
        p.x_scale, BELAY_SHAPE(p.x->shape.dims[0], belay_ceil_div(p.x->shape.dims[1], 64), 2)));
    p.x_scale =
        fetch_rows(ex, &group, belay_reshape(ex, p.x_scale, BELAY_SHAPE(dims[0], 2 * dims[1])),
                   sent, &r, capacity);
  }
  // An exchange moves whole bytes.
  if (belay_dtype_bits(p.x->dtype) < 8) p.x = belay_cast(ex, p.x, ACL_BF16);
  const belay_tensor *x = fetch_rows(ex, &group, p.x, sent, &r, capacity);
  const belay_tensor *y = NULL;
  BELAY_TRY(multiply_by_experts(ex, &p, x, &r, &y));
  BELAY_TRY(belay_assign(ex, p.y, y));
  BELAY_TRY(belay_assign(ex, regrouped_x, x));
  return multiply_plainly(ex, &p);
}

belay_status belay_plan_product_and_exchange(belay_executor *ex, belay_expert_product p) {
  belay_group group;
  BELAY_TRY(prepare_product(ex, &p, &group));
  const int64_t expert_count = belay_tensor_dim(p.weight, 0);
  const int64_t capacity = belay_tensor_dim(p.y, 0);
  const regrouped r = regroup(ex, &group, p.sent, expert_count, belay_tensor_dim(p.x, 0),
                              (belay_regrouping){false, false});
  const belay_tensor *y = NULL;
  BELAY_TRY(multiply_by_experts(ex, &p, p.x, &r, &y));
  y = return_rows(ex, &group, y, &r, sum_by_rank(ex, &group, p.received, expert_count), capacity);
  BELAY_TRY(belay_assign(ex, p.y, belay_slice(ex, y, 0, 0, capacity, 1)));
  return multiply_plainly(ex, &p);
}

// ---- Routing

typedef struct routed {
  belay_group group;
  belay_expert_layout layout;
  int64_t token_count, k;
  int64_t width;      // slots of a token
  int64_t own_count;  // experts of this rank
  const belay_tensor *parts[BELAY_ROUTE_OUTPUT_COUNT];
  const belay_tensor *rank_counts;
} routed;

static belay_status lay_out(const belay_expert_routing *r, const belay_group *group,
                            belay_expert_layout *out_layout) {
  BELAY_TRY(belay_expect_range("epRankId", r->rank, group->rank, group->rank));
  BELAY_TRY(belay_expect_range("tpWorldSize", r->tp_rank_count, 0, 1));
  BELAY_TRY(belay_expect_range("moeExpertNum", r->expert_count, 1, MAX_EXPERTS));
  BELAY_TRY(belay_expect_range("sharedExpertRankNum", r->shared_rank_count, 0, r->rank_count - 1));
  BELAY_TRY(belay_expect_range("sharedExpertNum", r->shared_count, r->shared_rank_count > 0,
                               MAX_SHARED_EXPERTS));
  BELAY_TRY(belay_expect_range("zeroExpertNum", r->zero_count, 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("copyExpertNum", r->copy_count, 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("constExpertNum", r->constant_count, 0, INT32_MAX));
  const int64_t routed_rank_count = r->rank_count - r->shared_rank_count;
  if (r->expert_count % routed_rank_count != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "moeExpertNum is %" PRId64 ", but must be a multiple of the %" PRId64
                      " ranks that hold them",
                      r->expert_count, routed_rank_count);
  const int64_t shared_count = r->shared_rank_count > 0 ? r->shared_count : 0;
  if (shared_count > 0 && r->shared_rank_count % shared_count != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "sharedExpertRankNum is %" PRId64
                      ", but must be a multiple of sharedExpertNum, %" PRId64,
                      r->shared_rank_count, shared_count);
  *out_layout = (belay_expert_layout){r->rank_count,
                                      r->rank,
                                      r->expert_count / routed_rank_count,
                                      shared_count,
                                      r->shared_rank_count,
                                      r->zero_count,
                                      r->copy_count,
                                      r->constant_count};
  return BELAY_OK;
}

// A vector with `count` elements at least, of which those are the ones that mean something.
static belay_status take_start(belay_executor *ex, const belay_tensor *x, int64_t count,
                               const belay_tensor **out_start) {
  BELAY_TRY(belay_expect_rank(x, 1, 1));
  if (belay_tensor_numel(x) < count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has %" PRId64 " elements, but must have at least %" PRId64, x->name,
                      belay_tensor_numel(x), count);
  *out_start = belay_slice(ex, x, 0, 0, count, 1);
  return belay_executor_status(ex);
}

static belay_status route(belay_executor *ex, const belay_expert_routing *r,
                          const belay_tensor *earlier_turns, routed *out) {
  BELAY_TRY(belay_group_sized(r->group, "epWorldSize", r->rank_count, &out->group));
  BELAY_TRY(lay_out(r, &out->group, &out->layout));
  BELAY_TRY(expect_rows(r->ids));
  out->token_count = belay_tensor_dim(r->ids, 0);
  out->k = belay_tensor_dim(r->ids, 1);
  out->width = out->k + out->layout.shared_count;
  out->own_count = r->rank < r->shared_rank_count ? 1 : out->layout.local_count;
  const bool masks_ids = r->mask && r->mask->shape.rank == 2;
  BELAY_TRY(
      belay_expect_shape(r->mask, masks_ids ? &r->ids->shape : BELAY_SHAPE(out->token_count)));
  if (earlier_turns)
    BELAY_TRY(take_start(ex, earlier_turns, belay_tensor_numel(r->ids), &earlier_turns));
  const belay_shape *slots = BELAY_SHAPE(out->token_count, out->width);
  out->parts[BELAY_ROUTE_COUNTS] =
      belay_temporary(ex, ACL_INT64, BELAY_SHAPE(r->rank_count, out->layout.local_count));
  out->parts[BELAY_ROUTE_SLOTS] =
      belay_temporary(ex, ACL_INT64, BELAY_SHAPE(belay_shape_numel(slots)));
  out->parts[BELAY_ROUTE_ROWS] = belay_temporary(ex, ACL_INT64, slots);
  out->parts[BELAY_ROUTE_EXPERTS] = belay_temporary(ex, ACL_INT64, slots);
  out->parts[BELAY_ROUTE_TURNS] = belay_temporary(ex, ACL_INT32, &r->ids->shape);
  out->parts[BELAY_ROUTE_SPECIAL] = belay_temporary(ex, ACL_INT64, &r->ids->shape);
  BELAY_TRY(belay_record(
      ex, &belay_kernel_route_tokens, .inputs = BELAY_TENSORS(r->ids, r->mask, earlier_turns),
      .outputs = {out->parts, BELAY_ROUTE_OUTPUT_COUNT, "parts"}, BELAY_PARAMS(out->layout)));
  out->rank_counts =
      sum_by_rank(ex, &out->group, out->parts[BELAY_ROUTE_COUNTS], out->layout.local_count);
  return belay_executor_status(ex);
}

// The weight of each slot, as a column for each. That of a shared expert is 1.
static const belay_tensor *slot_weights(belay_executor *ex, const routed *r,
                                        const belay_tensor *weights) {
  const int64_t pads[] = {0, r->layout.shared_count};
  return belay_unsqueeze(
      ex,
      belay_constant_pad(ex, weights, (belay_ints){.values = pads, .count = 2}, belay_real(ex, 1)),
      2);
}

// ---- Dispatching

// Of something that each slot has, what belongs to each row that is sent.
static const belay_tensor *by_row(belay_executor *ex, const routed *r, const belay_tensor *values) {
  return belay_index_select(ex, belay_flatten(ex, values), 0, r->parts[BELAY_ROUTE_SLOTS]);
}

static const belay_tensor *quantize(belay_executor *ex, const routed *r, const belay_tensor *rows,
                                    const belay_tensor *smoothing,
                                    const belay_tensor **out_scales) {
  rows = belay_cast(ex, rows, ACL_FLOAT);
  if (smoothing)
    rows = belay_map(
        ex, &belay_formula_mul, ACL_FLOAT, rows,
        belay_index_select(ex, smoothing, 0, by_row(ex, r, r->parts[BELAY_ROUTE_EXPERTS])));
  const belay_tensor *largest =
      belay_reduce_max(ex, belay_map(ex, &belay_formula_abs, ACL_FLOAT, rows), BELAY_DIM(1), true);
  *out_scales = belay_map(ex, &belay_formula_div, ACL_FLOAT, largest, belay_real(ex, INT8_MAX));
  const belay_tensor *divisor =
      belay_map(ex, &belay_formula_maximum, ACL_FLOAT, *out_scales, belay_real(ex, FLT_MIN));
  return belay_cast(ex,
                    belay_map(ex, &belay_formula_round, ACL_FLOAT,
                              belay_map(ex, &belay_formula_div, ACL_FLOAT, rows, divisor)),
                    ACL_INT8);
}

// Writes `values` at the start of the vector `out`, and zeros after them.
static belay_status assign_padded(belay_executor *ex, const belay_tensor *out,
                                  const belay_tensor *values) {
  BELAY_TRY(belay_executor_status(ex));
  const int64_t count = belay_tensor_numel(values);
  const belay_tensor *start = NULL;
  BELAY_TRY(take_start(ex, out, count, &start));
  BELAY_TRY(belay_copy(ex, start, belay_flatten(ex, values)));
  return belay_copy(ex, belay_slice(ex, out, 0, count, belay_tensor_numel(out) - count, 1),
                    belay_integer(ex, 0));
}

static belay_status check_dispatch(const routed *r, const belay_dispatch *d,
                                   const belay_expert_routing *routing) {
  BELAY_TRY(expect_rows(d->x));
  BELAY_TRY(expect_rows(d->rows));
  const int64_t hidden = belay_tensor_dim(d->x, 1);
  BELAY_TRY(belay_expect_shape(d->x, BELAY_SHAPE(r->token_count, hidden)));
  BELAY_TRY(belay_expect_shape(d->weights, &routing->ids->shape));
  BELAY_TRY(belay_expect_range("expertTokenNumsType", d->count_type, 0, 1));
  if (d->quant_mode == DYNAMIC_QUANTIZATION) {
    BELAY_TRY(belay_expect_dtype(d->rows, BELAY_DTYPE(ACL_INT8)));
    if (!d->row_scales)
      return belay_fail(BELAY_NULL_ARGUMENT, "dynamicScales is null, but quantMode 2 writes it");
    return belay_expect_shape(d->smoothing,
                              BELAY_SHAPE(r->layout.shared_count + routing->expert_count, hidden));
  }
  if (d->quant_mode != 0 || d->smoothing)
    return belay_fail(BELAY_INVALID_ARGUMENT, "quantMode is %" PRId64 ", but must be 2%s",
                      d->quant_mode, d->smoothing ? ", since there are scales" : " or 0");
  return belay_expect_same_dtype(d->rows, d->x);
}

belay_status belay_plan_dispatch(belay_executor *ex, belay_expert_routing routing,
                                 belay_dispatch d) {
  routed r;
  BELAY_TRY(route(ex, &routing, NULL, &r));
  BELAY_TRY(check_dispatch(&r, &d, &routing));
  const belay_tensor *tokens =
      belay_broadcast(ex, belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, r.token_count), 1),
                      BELAY_SHAPE(r.token_count, r.width));
  const belay_tensor *rows = belay_index_select(ex, d.x, 0, by_row(ex, &r, tokens));
  const belay_tensor *scales = NULL;
  if (d.quant_mode == DYNAMIC_QUANTIZATION) rows = quantize(ex, &r, rows, d.smoothing, &scales);
  const belay_tensor *weights =
      d.weights ? belay_unsqueeze(ex, by_row(ex, &r, slot_weights(ex, &r, d.weights)), 1) : NULL;

  const int64_t capacity = belay_tensor_dim(d.rows, 0);
  const belay_tensor *counts = belay_all_to_all(ex, &r.group, r.parts[BELAY_ROUTE_COUNTS]);
  const regrouped own = regroup(ex, &r.group, belay_slice(ex, counts, 1, 0, r.own_count, 1),
                                r.own_count, capacity, (belay_regrouping){true, false});
  const belay_tensor *sent[] = {rows, scales, weights};
  const belay_tensor *outputs[] = {d.rows, d.row_scales, d.row_weights};
  for (size_t i = 0; i < BELAY_COUNT_OF(sent); ++i)
    if (sent[i])
      BELAY_TRY(belay_assign(ex, outputs[i],
                             fetch_rows(ex, &r.group, sent[i], r.rank_counts, &own, capacity)));

  const belay_tensor *ends = own.parts[BELAY_REGROUP_ENDS];
  BELAY_TRY(assign_padded(ex, d.turns, r.parts[BELAY_ROUTE_TURNS]));
  BELAY_TRY(assign_padded(ex, d.ends, ends));
  if (d.tp_counts)
    BELAY_TRY(belay_copy(ex, d.tp_counts,
                         belay_select(ex, ends, 0, r.own_count * routing.rank_count - 1)));
  return belay_assign(ex, d.counts,
                      d.count_type == 1 ? own.parts[BELAY_REGROUP_EXPERT_COUNTS]
                                        : belay_slice(ex, ends, 0, routing.rank_count - 1,
                                                      r.own_count, routing.rank_count));
}

// ---- Combining

static belay_status check_combination(const routed *r, const belay_combination *c,
                                      const belay_expert_routing *routing) {
  if (c->comm_quant_mode != 0 && c->comm_quant_mode != DYNAMIC_QUANTIZATION)
    return belay_fail(BELAY_INVALID_ARGUMENT, "commQuantMode is %" PRId64 ", but must be 0 or 2",
                      c->comm_quant_mode);
  BELAY_TRY(expect_rows(c->rows));
  const int64_t hidden = belay_tensor_dim(c->rows, 1);
  BELAY_TRY(belay_expect_shape(c->weights, &routing->ids->shape));
  BELAY_TRY(belay_expect_shape(c->original, BELAY_SHAPE(r->token_count, hidden)));
  BELAY_TRY(belay_expect_numel(c->shared, r->token_count * hidden));
  if (!c->original && routing->copy_count + routing->constant_count > 0)
    return belay_fail(BELAY_NULL_ARGUMENT, "oriX is null, but copy and constant experts read it");
  const belay_tensor *tables[] = {c->alpha1, c->alpha2, c->constants};
  for (size_t i = 0; routing->constant_count > 0 && i < BELAY_COUNT_OF(tables); ++i) {
    if (!tables[i])
      return belay_fail(BELAY_NULL_ARGUMENT,
                        "constExpertNum is not 0, so its two alphas and its V must all be given");
    BELAY_TRY(belay_expect_shape(tables[i], BELAY_SHAPE(routing->constant_count, hidden)));
  }
  return BELAY_OK;
}

// What the experts that need no rank give, weighted and summed. Each is a factor and an offset.
static const belay_tensor *special_terms(belay_executor *ex, const routed *r,
                                         const belay_combination *c, int64_t hidden) {
  const belay_tensor *zeros = belay_full(ex, ACL_FLOAT, BELAY_SHAPE(1, hidden), belay_real(ex, 0));
  const belay_tensor *ones = belay_full(ex, ACL_FLOAT, BELAY_SHAPE(1, hidden), belay_real(ex, 1));
  const int64_t count = r->layout.constant_count > 0 ? 3 : 2;
  const belay_tensor *factors[] = {zeros, ones, c->alpha1};
  const belay_tensor *offsets[] = {
      zeros, zeros,
      count == 3 ? belay_map(ex, &belay_formula_mul, ACL_FLOAT, c->alpha2, c->constants) : NULL};
  const belay_tensor *kinds = r->parts[BELAY_ROUTE_SPECIAL];
  const belay_tensor *terms =
      belay_map(ex, &belay_formula_mul, ACL_FLOAT, belay_unsqueeze(ex, c->original, 1),
                belay_index_select(ex, belay_cat(ex, (belay_tensors){factors, count, "factors"}, 0),
                                   0, kinds));
  terms =
      belay_map(ex, &belay_formula_add, ACL_FLOAT, terms,
                belay_index_select(ex, belay_cat(ex, (belay_tensors){offsets, count, "offsets"}, 0),
                                   0, kinds));
  terms = belay_map(ex, &belay_formula_mul, ACL_FLOAT, terms, belay_unsqueeze(ex, c->weights, 2));
  return belay_reduce_sum(ex, terms, BELAY_DIM(1), false, ACL_FLOAT);
}

// In float32.
static belay_status combine(belay_executor *ex, const belay_expert_routing *routing,
                            const belay_combination *c, const belay_tensor **out_sum) {
  routed r;
  BELAY_TRY(route(ex, routing, c->turns, &r));
  BELAY_TRY(check_combination(&r, c, routing));
  const int64_t hidden = belay_tensor_dim(c->rows, 1);
  const belay_tensor *ends = NULL;
  BELAY_TRY(take_start(ex, c->ends, r.own_count * routing->rank_count, &ends));
  const regrouped own = regroup(ex, &r.group, ends, r.own_count, belay_tensor_dim(c->rows, 0),
                                (belay_regrouping){false, true});
  const belay_tensor *back =
      return_rows(ex, &r.group, c->rows, &own, r.rank_counts, r.token_count * r.width);
  const belay_tensor *terms = belay_map(ex, &belay_formula_mul, ACL_FLOAT,
                                        belay_index_select(ex, back, 0, r.parts[BELAY_ROUTE_ROWS]),
                                        slot_weights(ex, &r, c->weights));
  const belay_tensor *sum = belay_reduce_sum(ex, terms, BELAY_DIM(1), false, ACL_FLOAT);
  if (routing->copy_count + routing->constant_count > 0)
    sum = belay_map(ex, &belay_formula_add, ACL_FLOAT, sum, special_terms(ex, &r, c, hidden));
  if (c->shared)
    sum = belay_map(ex, &belay_formula_add, ACL_FLOAT, sum,
                    belay_reshape(ex, c->shared, BELAY_SHAPE(r.token_count, hidden)));
  *out_sum = sum;
  return belay_executor_status(ex);
}

belay_status belay_plan_combination(belay_executor *ex, belay_expert_routing routing,
                                    belay_combination c, const belay_tensor *out) {
  const belay_tensor *sum = NULL;
  BELAY_TRY(combine(ex, &routing, &c, &sum));
  return belay_assign(ex, out, sum);
}

belay_status belay_plan_combination_and_norm(belay_executor *ex, belay_expert_routing routing,
                                             belay_combination c, belay_norm *norm) {
  const belay_tensor *sum = NULL;
  BELAY_TRY(combine(ex, &routing, &c, &sum));
  const int64_t hidden = belay_tensor_dim(sum, 1);
  BELAY_TRY(belay_expect_shape(norm->residual, BELAY_SHAPE(belay_tensor_dim(sum, 0), 1, hidden)));
  BELAY_TRY(belay_expect_shape(norm->gamma, BELAY_SHAPE(hidden)));
  norm->x = belay_reshape(ex, belay_cast(ex, sum, norm->residual->dtype), &norm->residual->shape);
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_rms_norm(ex, *norm);
}
