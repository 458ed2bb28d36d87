// Choosing each token's experts and their weights.
#include "kernels/moe/gating.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "ops/index/indexing.h"
#include "ops/moe/plans.h"
#include "ops/norm/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"

typedef struct choice {
  const belay_tensor *weights, *experts;
} choice;

static choice choose(belay_executor *ex, const belay_tensor *scores, const belay_tensor *bias,
                     int64_t k, belay_gating_params params) {
  if (belay_executor_status(ex)) return (choice){0};
  const belay_shape *shape = BELAY_SHAPE(scores->shape.dims[0], k);
  const choice result = {belay_temporary(ex, ACL_FLOAT, shape),
                         belay_temporary(ex, ACL_INT32, shape)};
  belay_record(ex, &belay_kernel_choose_experts,
               .inputs = BELAY_TENSORS(scores, belay_cast(ex, bias, ACL_FLOAT)),
               .outputs = BELAY_TENSORS(result.weights, result.experts), BELAY_PARAMS(params));
  return result;
}

static belay_status check_expert_count(const belay_tensor *x) {
  return belay_expect_range("the last dimension of x", belay_tensor_dim(x, -1), 1,
                            BELAY_MOST_EXPERTS);
}

static belay_status check_rule(belay_gate_rule rule) {
  BELAY_TRY(belay_expect_range("renorm", rule.renorm, 0, 1));
  return belay_expect_range("normType", rule.norm_type, 0, 1);
}

static bool is_sigmoid(belay_gate_rule rule) { return rule.norm_type == 1; }
static bool normalizes(belay_gate_rule rule) { return is_sigmoid(rule) || rule.renorm; }

static belay_status check_groups(const belay_gating *g) {
  const int64_t expert_count = g->x->shape.dims[1];
  BELAY_TRY(belay_expect_range("groupCount", g->group_count, 1,
                               belay_min(expert_count, BELAY_MOST_CHOICES)));
  if (expert_count % g->group_count != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "groupCount is %" PRId64 ", but must divide the %" PRId64 " experts",
                      g->group_count, expert_count);
  const int64_t size = expert_count / g->group_count;
  BELAY_TRY(belay_expect_range("kGroup", g->kept_groups, 1, g->group_count));
  const bool may_sum_two = size > 1 || g->kept_groups == g->group_count;
  BELAY_TRY(belay_expect_range("groupSelectMode", g->group_mode, 0, may_sum_two));
  return belay_expect_range("k", g->k, 1, belay_min(size * g->kept_groups, BELAY_MOST_CHOICES));
}

belay_status belay_plan_gating(belay_executor *ex, const belay_gating *g) {
  BELAY_TRY(belay_expect_rank(g->x, 2, 2));
  BELAY_TRY(check_expert_count(g->x));
  BELAY_TRY(belay_expect_shape(g->bias, BELAY_SHAPE(g->x->shape.dims[1])));
  BELAY_TRY(check_groups(g));
  BELAY_TRY(check_rule(g->rule));
  const belay_tensor *scores = is_sigmoid(g->rule)
                                   ? belay_map(ex, &belay_formula_sigmoid, ACL_FLOAT, g->x)
                                   : belay_softmax(ex, g->x, 1, ACL_FLOAT);
  const choice chosen =
      choose(ex, scores, g->bias, g->k,
             (belay_gating_params){g->group_count, g->kept_groups, g->group_mode == 1,
                                   normalizes(g->rule), (float)g->rule.eps, (float)g->rule.scale});
  BELAY_TRY(belay_assign_moved(ex, g->weights, g->x, chosen.weights));
  BELAY_TRY(belay_assign(ex, g->experts, chosen.experts));
  return belay_assign(ex, g->scores, scores);
}

static const belay_tensor *row_sums(belay_executor *ex, const belay_tensor *x) {
  return belay_reduce_sum(ex, x, BELAY_DIM(1), true, ACL_FLOAT);
}

belay_status belay_plan_gating_backward(belay_executor *ex, const belay_tensor *scores,
                                        const belay_tensor *gradient, const belay_tensor *experts,
                                        belay_gate_rule rule, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(scores, 2, 2));
  BELAY_TRY(belay_expect_rank(gradient, 2, 2));
  BELAY_TRY(belay_expect_range("the last dimension of gradY", gradient->shape.dims[1], 1,
                               scores->shape.dims[1]));
  const belay_shape *shape = BELAY_SHAPE(scores->shape.dims[0], gradient->shape.dims[1]);
  BELAY_TRY(belay_expect_shape(gradient, shape));
  BELAY_TRY(belay_expect_shape(experts, shape));
  BELAY_TRY(check_rule(rule));
  belay_indexing chosen;
  BELAY_TRY(belay_indexing_elements(ex, scores, 1, experts, &chosen));
  const belay_tensor *slope =
      belay_map(ex, &belay_formula_mul, ACL_FLOAT, gradient, belay_real(ex, rule.scale));
  if (normalizes(rule)) {
    const belay_tensor *picked = belay_indexed_read(ex, scores, &chosen);
    const belay_tensor *sum = belay_map(ex, &belay_formula_add, ACL_FLOAT, row_sums(ex, picked),
                                        belay_real(ex, rule.eps));
    const belay_tensor *mean =
        belay_map(ex, &belay_formula_div, ACL_FLOAT,
                  row_sums(ex, belay_map(ex, &belay_formula_mul, ACL_FLOAT, slope, picked)), sum);
    slope = belay_map(ex, &belay_formula_div, ACL_FLOAT,
                      belay_map(ex, &belay_formula_sub, ACL_FLOAT, slope, mean), sum);
  }
  slope = belay_indexed_sum(ex, &scores->shape, &chosen, slope);
  return belay_assign_moved(
      ex, out, gradient,
      is_sigmoid(rule) ? belay_map(ex, &belay_formula_sigmoid_backward, ACL_FLOAT, slope, scores)
                       : belay_softmax_backward(ex, slope, scores, 1, ACL_FLOAT));
}

belay_status belay_plan_softmax_gating(belay_executor *ex, const belay_softmax_gating *g) {
  BELAY_TRY(belay_expect_rank(g->x, 2, 3));
  BELAY_TRY(check_expert_count(g->x));
  const int64_t expert_count = belay_tensor_dim(g->x, -1);
  BELAY_TRY(belay_expect_range("k", g->k, 1, belay_min(expert_count, BELAY_MOST_CHOICES)));
  belay_shape shape = g->x->shape;
  --shape.rank;
  BELAY_TRY(belay_expect_shape(g->finished, &shape));
  const int64_t token_count = belay_shape_numel(&shape);
  shape.dims[shape.rank++] = g->k;

  const belay_tensor *x = belay_reshape(ex, g->x, BELAY_SHAPE(token_count, expert_count));
  const belay_tensor *scores =
      g->chooses_first ? belay_cast(ex, x, ACL_FLOAT) : belay_softmax(ex, x, 1, ACL_FLOAT);
  choice chosen = choose(ex, scores, NULL, g->k,
                         (belay_gating_params){.group_count = 1, .kept_groups = 1, .scale = 1});
  if (g->chooses_first) chosen.weights = belay_softmax(ex, chosen.weights, 1, ACL_FLOAT);
  if (g->finished)
    chosen.experts = belay_map(ex, &belay_formula_where, ACL_INT32,
                               belay_reshape(ex, g->finished, BELAY_SHAPE(token_count, 1)),
                               belay_integer(ex, expert_count), chosen.experts);
  BELAY_TRY(belay_assign_moved(ex, g->weights, g->x, belay_reshape(ex, chosen.weights, &shape)));
  BELAY_TRY(belay_assign(ex, g->experts, belay_reshape(ex, chosen.experts, &shape)));
  if (g->probabilities)
    BELAY_TRY(belay_assign(ex, g->probabilities, belay_reshape(ex, scores, &g->x->shape)));
  if (!g->row_numbers) return BELAY_OK;
  const belay_tensor *numbers = belay_reshape(ex, belay_arange(ex, ACL_INT32, token_count * g->k),
                                              BELAY_SHAPE(g->k, token_count));
  return belay_assign(ex, g->row_numbers,
                      belay_reshape(ex, belay_transpose(ex, numbers, 0, 1), &shape));
}

// Whether each slot's weight reaches its share of the token's sum.
static belay_status plan_pruning(belay_executor *ex, const belay_expert_update *u) {
  const belay_shape *shape = &u->experts->shape;
  if (!u->weights || !u->thresholds)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but pruning needs it",
                      u->weights ? "pruningThreshold" : "expertScales");
  BELAY_TRY(belay_expect_shape(u->weights, shape));
  BELAY_TRY(belay_expect_numel(u->thresholds, shape->dims[1]));
  BELAY_TRY(belay_expect_shape(u->mask, BELAY_SHAPE(shape->dims[0])));
  if (belay_shape_numel(shape) == 0) return belay_expect_output_shape(u->out_mask, shape);
  const belay_tensor *least = belay_map(ex, &belay_formula_mul, ACL_FLOAT, row_sums(ex, u->weights),
                                        belay_flatten(ex, u->thresholds));
  const belay_tensor *stays = belay_map(ex, &belay_formula_ge, ACL_FLOAT, u->weights, least);
  if (u->mask)
    stays = belay_map(ex, &belay_formula_mul, ACL_FLOAT, stays, belay_unsqueeze(ex, u->mask, 1));
  return belay_assign(ex, u->out_mask, stays);
}

belay_status belay_plan_update_experts(belay_executor *ex, const belay_expert_update *u) {
  BELAY_TRY(belay_expect_rank(u->experts, 2, 2));
  BELAY_TRY(belay_expect_rank(u->table, 2, 2));
  BELAY_TRY(
      belay_expect_range("the last dimension of eplbTable", u->table->shape.dims[1], 2, INT32_MAX));
  BELAY_TRY(belay_expect_range("balanceMode", u->mode, 0, 1));
  if (u->mode == 0) {
    BELAY_TRY(belay_expect_range("worldSize", u->rank_count, 1, INT32_MAX));
    BELAY_TRY(belay_expect_range("localRankId", u->rank, 0, u->rank_count - 1));
  }
  const belay_balance_params params = {u->rank, u->rank_count, u->mode};
  const belay_tensor *copies = belay_temporary(ex, ACL_INT32, &u->experts->shape);
  belay_record(ex, &belay_kernel_balance_experts, .inputs = BELAY_TENSORS(u->experts, u->table),
               .outputs = BELAY_TENSORS(copies), BELAY_PARAMS(params));
  BELAY_TRY(belay_assign_moved(ex, u->out_experts, u->experts, copies));
  return u->weights || u->thresholds || u->mask ? plan_pruning(ex, u) : BELAY_OK;
}
