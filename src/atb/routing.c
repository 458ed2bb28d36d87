// ATB's choice of experts by groups: GroupTopk and FusedAddTopkDiv.
#include <inttypes.h>

#include "atb/operation.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/rounding.h"
#include "ops/index/index.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/sort/sort.h"

// Zeroes the scores outside the best groups. A group is as good as the sum of its `summed` best.
static belay_status keep_groups(belay_executor *ex, int64_t groups, int64_t kept, int64_t summed,
                                const belay_tensor **scores) {
  BELAY_TRY(belay_executor_status(ex));
  const belay_shape shape = (*scores)->shape;
  if (groups < 1 || shape.dims[1] % groups != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "groupNum is %" PRId64 ", but must divide the %" PRId64 " experts", groups,
                      shape.dims[1]);
  const int64_t members = shape.dims[1] / groups;
  BELAY_TRY(belay_expect_range("the number of groups to keep", kept, 1, groups));
  BELAY_TRY(belay_expect_range("n", summed, 1, members));
  const belay_tensor *grouped =
      belay_reshape(ex, *scores, BELAY_SHAPE(shape.dims[0], groups, members));
  const belay_tensor *worth = belay_reduce_sum(
      ex, belay_sort_first(ex, grouped, 2, true, summed).values, BELAY_DIM(2), true, ACL_FLOAT);
  const belay_shape *flags = BELAY_SHAPE(shape.dims[0], groups, 1);
  const belay_tensor *is_kept =
      belay_scatter(ex, belay_full(ex, ACL_FLOAT, flags, belay_integer(ex, 0)), 1,
                    belay_sort_first(ex, worth, 1, true, kept).indices,
                    belay_full(ex, ACL_FLOAT, flags, belay_integer(ex, 1)));
  *scores = belay_reshape(
      ex, belay_map(ex, &belay_formula_where, ACL_FLOAT, is_kept, grouped, belay_integer(ex, 0)),
      &shape);
  return belay_executor_status(ex);
}

// ---- GroupTopk

// The kernel of a chip counts with idxArr, which always holds 0, 1, 2 and so on.
static const belay_param group_params[] = {ATB_IN("token", BELAY_HALVES),
                                           ATB_IN("idxArr", ATB_INT32),
                                           ATB_OUT("output", BELAY_HALVES),
                                           ATB_INTEGER("groupNum"),
                                           ATB_INTEGER("k"),
                                           ATB_INTEGER("n")};

static belay_status plan_groups(belay_executor *ex, const belay_value *values) {
  const belay_tensor *scores = values[0].tensor;
  BELAY_TRY(belay_expect_rank(scores, 2, 2));
  BELAY_TRY(belay_expect_range("the number of experts", scores->shape.dims[1], 1,
                               belay_tensor_numel(values[1].tensor)));
  BELAY_TRY(keep_groups(ex, values[3].integer, values[4].integer, values[5].integer, &scores));
  return belay_assign(ex, values[2].tensor, scores);
}

static belay_status choose_group_topk(const atb_group_topk_param *p, belay_atb_choice *choice) {
  static const belay_operator op =
      ATB_OPERATOR("GroupTopkOperation", group_params, .plan = plan_groups);
  ATB_EXPECT(p, groupMultiFlag, ATB_BIT(0) | ATB_BIT(1));
  *choice = (belay_atb_choice){
      .op = &op,
      .numbers = {
          {.integer = p->groupNum}, {.integer = p->k}, {.integer = p->groupMultiFlag ? p->n : 1}}};
  return BELAY_OK;
}
ATB_CREATE_OPERATION("14GroupTopkParam", atb_group_topk_param, choose_group_topk)

// ---- FusedAddTopkDiv

enum { X, BIAS, COPIES, PLACES, Y, INDICES, GROUPS, KEPT, SUMMED, K, NORMALIZES, SCALE, MAPS };
enum { SIGMOID = 8 };

static const belay_param route_params[] = {ATB_IN("x", BELAY_HALVES | ATB_FLOAT),
                                           ATB_IN("addNum", BELAY_HALVES | ATB_FLOAT),
                                           ATB_OPTIONAL("mappingNum", ATB_INT32),
                                           ATB_OPTIONAL("mappingTable", ATB_INT32),
                                           ATB_OUT("y", ATB_FLOAT),
                                           ATB_OUT("indices", ATB_INT32),
                                           ATB_INTEGER("groupNum"),
                                           ATB_INTEGER("groupTopk"),
                                           ATB_INTEGER("n"),
                                           ATB_INTEGER("k"),
                                           ATB_INTEGER("isNorm"),
                                           ATB_REAL("scale"),
                                           ATB_INTEGER("enableExpertMapping"),
                                           ATB_ONLY("activationType", SIGMOID)};

// A chip draws one of an expert's copies at random. Here the tokens take them in turn.
static belay_status pick_copies(belay_executor *ex, const belay_value *values,
                                const belay_tensor **chosen) {
  const belay_tensor *copies = values[COPIES].tensor;
  const belay_tensor *places = values[PLACES].tensor;
  if (!copies || !places)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but enableExpertMapping is true",
                      copies ? "mappingTable" : "mappingNum");
  const int64_t *dims = values[X].tensor->shape.dims;
  BELAY_TRY(belay_expect_shape(copies, BELAY_SHAPE(dims[1])));
  BELAY_TRY(belay_expect_rank(places, 2, 2));
  BELAY_TRY(belay_expect_shape(places, BELAY_SHAPE(dims[1], places->shape.dims[1])));
  const belay_tensor *turn =
      belay_map(ex, &belay_formula_remainder, ACL_INT64,
                belay_unsqueeze(ex, belay_arange(ex, ACL_INT64, dims[0]), 1),
                belay_map(ex, &belay_formula_maximum, ACL_INT64,
                          belay_index_select(ex, copies, 0, *chosen), belay_integer(ex, 1)));
  *chosen =
      belay_gather(ex, belay_index_select(ex, places, 0, *chosen), 2, belay_unsqueeze(ex, turn, 2));
  return belay_executor_status(ex);
}

static belay_status plan_route(belay_executor *ex, const belay_value *values) {
  const belay_tensor *x = values[X].tensor;
  BELAY_TRY(belay_expect_rank(x, 2, 2));
  BELAY_TRY(belay_expect_shape(values[BIAS].tensor, BELAY_SHAPE(x->shape.dims[1])));
  BELAY_TRY(belay_expect_same_dtype(values[BIAS].tensor, x));
  BELAY_TRY(belay_expect_range("k", values[K].integer, 1, x->shape.dims[1]));
  if (!values[NORMALIZES].integer && values[SCALE].real != 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "scale is %g, but without isNorm belay implements only 1",
                      values[SCALE].real);
  const belay_tensor *gates = belay_map(ex, &belay_formula_sigmoid, ACL_FLOAT, x);
  const belay_tensor *scores =
      belay_map(ex, &belay_formula_add, ACL_FLOAT, gates, values[BIAS].tensor);
  BELAY_TRY(keep_groups(ex, values[GROUPS].integer, values[KEPT].integer, values[SUMMED].integer,
                        &scores));
  const belay_tensor *chosen = belay_sort_first(ex, scores, 1, true, values[K].integer).indices;
  const belay_tensor *weights = belay_gather(ex, gates, 1, chosen);
  if (values[NORMALIZES].integer)
    weights = belay_map(ex, &belay_formula_mul, ACL_FLOAT,
                        belay_map(ex, &belay_formula_div, ACL_FLOAT, weights,
                                  belay_reduce_sum(ex, weights, BELAY_DIM(1), true, ACL_FLOAT)),
                        belay_real(ex, values[SCALE].real));
  BELAY_TRY(belay_assign(ex, values[Y].tensor, weights));
  if (values[MAPS].integer) BELAY_TRY(pick_copies(ex, values, &chosen));
  return belay_assign(ex, values[INDICES].tensor, chosen);
}

ATB_FUNCTIONS(AtbFusedAddTopkDiv, const aclTensor *x, const aclTensor *addNum,
              const aclTensor *mappingNum, const aclTensor *mappingTable, int32_t groupNum,
              int32_t groupTopk, int32_t n, int32_t k, int activationType, bool isNorm, float scale,
              bool enableExpertMapping, aclTensor *y, aclTensor *indices) {
  static const belay_operator op =
      ATB_OPERATOR("AtbFusedAddTopkDiv", route_params, .plan = plan_route);
  const belay_argument arguments[] = {{x},
                                      {addNum},
                                      {mappingNum},
                                      {mappingTable},
                                      {y},
                                      {indices},
                                      {.integer = groupNum},
                                      {.integer = groupTopk},
                                      {.integer = n},
                                      {.integer = k},
                                      {.integer = isNorm},
                                      {.real = scale},
                                      {.integer = enableExpertMapping},
                                      {.integer = activationType}};
  return belay_atb_prepare(&op, arguments, workspaceSize, operation, context);
}
