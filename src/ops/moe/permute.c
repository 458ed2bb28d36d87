// The operators that sort tokens by expert and back in training, and their gradients.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/moe/gating.h"
#include "ops/index/index.h"
#include "ops/moe/plans.h"
#include "ops/shape/shape.h"
#include "ops/sort/sort.h"

// ---- By a list of experts

// `out_order` may be null.
static belay_status permute(belay_executor *ex, const belay_tensor *tokens,
                            const belay_tensor *experts, int64_t row_count,
                            const belay_tensor *out_rows, const belay_tensor *out_index,
                            const belay_tensor *out_order) {
  BELAY_TRY(belay_executor_status(ex));
  const int64_t k = experts->shape.rank == 2 ? experts->shape.dims[1] : 1;
  const belay_slots slots = {
      .order = out_order,
      .rows = belay_temporary(ex, ACL_INT32, BELAY_SHAPE(belay_tensor_numel(experts))),
      .tokens = belay_temporary(ex, ACL_INT32, BELAY_SHAPE(row_count))};
  BELAY_TRY(
      belay_sort_slots(ex, experts, (belay_slot_params){k, INT64_MIN, INT64_MAX, 0, 0}, slots));
  BELAY_TRY(belay_assign_moved(ex, out_rows, tokens, belay_take_rows(ex, tokens, slots.tokens)));
  return belay_assign(ex, out_index, slots.rows);
}

belay_status belay_plan_token_permute(belay_executor *ex, const belay_tensor *tokens,
                                      const belay_tensor *experts, int64_t row_count,
                                      const belay_tensor *out_rows, const belay_tensor *out_index) {
  BELAY_TRY(belay_expect_rank(tokens, 2, 2));
  BELAY_TRY(belay_expect_rank(experts, 1, 2));
  belay_shape shape = experts->shape;
  shape.dims[0] = tokens->shape.dims[0];
  BELAY_TRY(belay_expect_shape(experts, &shape));
  const int64_t count = belay_tensor_numel(experts);
  row_count = row_count > 0 ? belay_min(row_count, count) : belay_max(count + row_count, 0);
  return permute(ex, tokens, experts, row_count, out_rows, out_index, NULL);
}

static belay_status expect_multiple(const belay_tensor *index, int64_t count, const char *of) {
  BELAY_TRY(belay_expect_rank(index, 1, 1));
  const int64_t length = index->shape.dims[0];
  if (count > 0 ? length % count == 0 : length == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has shape [%" PRId64 "], but its length must be a multiple of %s, %" PRId64,
                    belay_tensor_name(index), length, of, count);
}

// The rows past the last of `rows` were cut off, and count as zeros.
static belay_status read_routes(belay_executor *ex, const belay_tensor *rows,
                                const belay_tensor *index, const belay_tensor *weights, int64_t k,
                                belay_routes *out_routes) {
  BELAY_TRY(belay_expect_rank(rows, 2, 2));
  BELAY_TRY(belay_expect_rank(weights, 2, 2));
  if (weights) k = weights->shape.dims[1];
  BELAY_TRY(
      belay_expect_range(weights ? "the last dimension of probs" : "numTopk", k, 1, INT32_MAX));
  BELAY_TRY(expect_multiple(index, k, "k"));
  const int64_t count = index->shape.dims[0];
  BELAY_TRY(belay_expect_shape(weights, BELAY_SHAPE(count / k, k)));
  *out_routes = (belay_routes){belay_reshape(ex, index, BELAY_SHAPE(count / k, k)), weights, 0,
                               belay_max(count, rows->shape.dims[0]) - 1};
  return belay_executor_status(ex);
}

static belay_status assign_sum(belay_executor *ex, const belay_tensor *out,
                               const belay_tensor *rows, belay_routes routes) {
  return belay_assign_moved(ex, out, rows, belay_sum_rows(ex, rows, routes, NULL, rows->dtype));
}

belay_status belay_plan_unpermute(belay_executor *ex, const belay_tensor *rows,
                                  const belay_tensor *index, const belay_tensor *weights, int64_t k,
                                  const belay_tensor *out) {
  belay_routes routes;
  BELAY_TRY(read_routes(ex, rows, index, weights, k, &routes));
  return assign_sum(ex, out, rows, routes);
}

belay_status belay_plan_unpermute_backward(belay_executor *ex, const belay_tensor *rows,
                                           const belay_tensor *gradient, const belay_tensor *index,
                                           const belay_tensor *weights,
                                           const belay_tensor *out_rows,
                                           const belay_tensor *out_weights) {
  if (weights && !rows)
    return belay_fail(BELAY_NULL_ARGUMENT, "permutedTokens is null, but probs needs it");
  BELAY_TRY(belay_choose_output("probsGradOut", weights, &out_weights));
  if (!rows) rows = out_rows;
  belay_routes routes;
  BELAY_TRY(read_routes(ex, rows, index, weights, 1, &routes));
  BELAY_TRY(
      belay_expect_shape(gradient, BELAY_SHAPE(routes.index->shape.dims[0], rows->shape.dims[1])));
  const belay_tensor *products = weights ? belay_dot_rows(ex, gradient, routes, rows) : NULL;
  BELAY_TRY(belay_assign_moved(ex, out_rows, gradient,
                               belay_spread_rows(ex, gradient, routes, rows->shape.dims[0])));
  return belay_assign(ex, out_weights, products);
}

// ---- By a map

// `flat`, with a row for each expert of a map of `shape` if it pads, and otherwise for each token.
static const belay_tensor *unflatten(belay_executor *ex, const belay_tensor *flat,
                                     const belay_shape *shape, bool pads) {
  if (belay_executor_status(ex)) return NULL;
  const int64_t count = shape->dims[pads];
  const belay_status status =
      expect_multiple(flat, count, pads ? "the number of experts" : "the number of tokens");
  if (status) return belay_executor_fail(ex, status);
  return belay_reshape(ex, flat, BELAY_SHAPE(count, count ? flat->shape.dims[0] / count : 0));
}

static const belay_tensor *listed_experts(belay_executor *ex, const belay_tensor *map, int64_t k) {
  const belay_tensor *experts = belay_temporary(ex, ACL_INT32, BELAY_SHAPE(map->shape.dims[0], k));
  belay_record(ex, &belay_kernel_list_experts, .inputs = BELAY_TENSORS(map),
               .outputs = BELAY_TENSORS(experts));
  return experts;
}

// Which elements of [tokens, experts] have rows: one index into the other dimension, for each row
// with padding and for each slot without.
static const belay_tensor *marked(belay_executor *ex, belay_routing_map r,
                                  const belay_shape *shape) {
  const belay_tensor *index = unflatten(ex, r.index, shape, r.pads);
  if (r.pads || !index) return index;
  const belay_status status =
      r.map ? belay_expect_shape(r.map, shape)
            : belay_fail(BELAY_NULL_ARGUMENT, "routingMap is null, but probs needs it");
  return status ? belay_executor_fail(ex, status) : listed_experts(ex, r.map, index->shape.dims[1]);
}

static const belay_tensor *read_marked(belay_executor *ex, const belay_tensor *weights,
                                       const belay_tensor *marks, bool pads) {
  weights = belay_transpose(ex, weights, 0, pads);
  return belay_executor_status(ex) ? NULL : belay_gather(ex, weights, 1, marks);
}

static belay_status assign_marked(belay_executor *ex, const belay_tensor *out,
                                  const belay_shape *shape, const belay_tensor *marks, bool pads,
                                  const belay_tensor *values) {
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *zeros = belay_full(
      ex, values->dtype, BELAY_SHAPE(shape->dims[pads], shape->dims[!pads]), belay_integer(ex, 0));
  const belay_tensor *result =
      belay_scatter(ex, zeros, 1, marks, belay_reshape(ex, values, &marks->shape));
  return belay_assign(ex, out, belay_transpose(ex, result, 0, pads));
}

// With padding, the sum goes the other way: each row is a token with one choice.
static belay_routes padded_routes(belay_executor *ex, const belay_tensor *tokens,
                                  const belay_tensor *weights, int64_t token_count) {
  if (weights) weights = belay_unsqueeze(ex, belay_flatten(ex, weights), 1);
  return (belay_routes){belay_unsqueeze(ex, tokens, 1), weights, 0, token_count - 1};
}

// The sum of each token's rows, under the optional `weights` that read_marked gave.
static belay_status plan_mapped_sum(belay_executor *ex, const belay_tensor *rows,
                                    belay_routing_map r, const belay_tensor *weights,
                                    int64_t token_count, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(rows, 2, 2));
  BELAY_TRY(belay_expect_shape(r.index, BELAY_SHAPE(rows->shape.dims[0])));
  if (r.pads)
    return belay_assign_moved(
        ex, out, rows,
        belay_spread_rows(ex, rows, padded_routes(ex, r.index, weights, token_count), token_count));
  const belay_tensor *index = unflatten(ex, r.index, BELAY_SHAPE(token_count), false);
  return assign_sum(ex, out, rows, (belay_routes){index, weights, 0, rows->shape.dims[0] - 1});
}

belay_status belay_plan_mapped_permute(belay_executor *ex, const belay_tensor *tokens,
                                       belay_routing_map r, int64_t row_count,
                                       const belay_tensor *out_rows,
                                       const belay_tensor *out_weights) {
  BELAY_TRY(belay_expect_rank(tokens, 2, 2));
  BELAY_TRY(belay_expect_rank(r.map, 2, 2));
  const belay_shape *shape = BELAY_SHAPE(tokens->shape.dims[0], r.map->shape.dims[1]);
  BELAY_TRY(belay_expect_shape(r.map, shape));
  BELAY_TRY(belay_expect_shape(r.weights, shape));
  BELAY_TRY(belay_expect_range("numOutTokens", row_count, 0,
                               belay_min(belay_shape_numel(shape), INT32_MAX)));
  BELAY_TRY(belay_choose_output("permuteProbsOut", r.weights, &out_weights));
  const int64_t each = row_count ? row_count / shape->dims[r.pads] : 0;
  row_count = each * shape->dims[r.pads];
  const belay_tensor *marks, *order = NULL;
  if (r.pads) {
    marks = belay_sort_first(ex, belay_transpose(ex, r.map, 0, 1), 1, true, each).indices;
    const belay_tensor *sources = belay_cast(ex, belay_flatten(ex, marks), ACL_INT32);
    BELAY_TRY(belay_assign_moved(ex, out_rows, tokens, belay_take_rows(ex, tokens, sources)));
    BELAY_TRY(belay_assign(ex, r.index, sources));
  } else {
    marks = listed_experts(ex, r.map, each);
    if (r.weights) order = belay_temporary(ex, ACL_INT32, BELAY_SHAPE(row_count));
    BELAY_TRY(permute(ex, tokens, marks, row_count, out_rows, r.index, order));
  }
  if (!r.weights) return BELAY_OK;
  const belay_tensor *weights = belay_flatten(ex, read_marked(ex, r.weights, marks, r.pads));
  return belay_assign(ex, out_weights, order ? belay_take_rows(ex, weights, order) : weights);
}

belay_status belay_plan_mapped_permute_backward(belay_executor *ex, const belay_tensor *gradient,
                                                belay_routing_map r, const belay_shape *shape,
                                                const belay_tensor *out_tokens,
                                                const belay_tensor *out_weights) {
  BELAY_TRY(belay_expect_range("tokensNum", shape->dims[0], 0, INT32_MAX));
  BELAY_TRY(belay_expect_range("expertsNum", shape->dims[1], 0, INT32_MAX));
  BELAY_TRY(belay_expect_shape(r.weights, &r.index->shape));
  BELAY_TRY(belay_choose_output("probsGradOut", r.weights, &out_weights));
  const belay_tensor *marks = r.weights ? marked(ex, r, shape) : NULL;
  BELAY_TRY(plan_mapped_sum(ex, gradient, r, NULL, shape->dims[0], out_tokens));
  if (!r.weights) return BELAY_OK;
  return assign_marked(ex, out_weights, shape, marks, r.pads,
                       r.pads ? r.weights : belay_index_select(ex, r.weights, 0, r.index));
}

// `model` has the width of the tokens.
static belay_status check_restored(belay_ints shape, const belay_tensor *model,
                                   const belay_tensor *weights) {
  BELAY_TRY(belay_expect_rank(model, 2, 2));
  BELAY_TRY(belay_expect_count(shape, 2, 2));
  BELAY_TRY(belay_expect_each(shape, 0, INT32_MAX));
  BELAY_TRY(belay_expect_shape(model, BELAY_SHAPE(model->shape.dims[0], shape.values[1])));
  if (!weights) return BELAY_OK;
  BELAY_TRY(belay_expect_rank(weights, 2, 2));
  return belay_expect_shape(weights, BELAY_SHAPE(shape.values[0], weights->shape.dims[1]));
}

belay_status belay_plan_mapped_unpermute(belay_executor *ex, const belay_tensor *rows,
                                         belay_routing_map r, belay_ints shape,
                                         belay_tensors outputs) {
  BELAY_TRY(check_restored(shape, rows, r.weights));
  const belay_tensor *out_weights = outputs.items[3];
  BELAY_TRY(belay_choose_output("permuteProbs", r.weights, &out_weights));
  const belay_tensor *weights =
      r.weights ? read_marked(ex, r.weights, marked(ex, r, &r.weights->shape), r.pads) : NULL;
  BELAY_TRY(plan_mapped_sum(ex, rows, r, weights, shape.values[0], outputs.items[0]));
  if (weights) BELAY_TRY(belay_assign(ex, out_weights, belay_flatten(ex, weights)));
  if (!r.pads) return BELAY_OK;
  const belay_sorted by_token = belay_sort(ex, r.index, 0, false);
  BELAY_TRY(belay_assign(ex, outputs.items[1], by_token.indices));
  return belay_assign(ex, outputs.items[2], by_token.values);
}

belay_status belay_plan_mapped_unpermute_backward(belay_executor *ex, const belay_tensor *gradient,
                                                  belay_routing_map r, const belay_tensor *tokens,
                                                  const belay_tensor *rows, belay_ints shape,
                                                  belay_tensors outputs) {
  BELAY_TRY(check_restored(shape, gradient, r.weights));
  const int64_t token_count = shape.values[0], row_count = belay_tensor_numel(r.index);
  BELAY_TRY(belay_expect_shape(gradient, BELAY_SHAPE(token_count, shape.values[1])));
  BELAY_TRY(belay_expect_rank(r.index, 1, 1));
  BELAY_TRY(belay_expect_shape(tokens, &r.index->shape));
  BELAY_TRY(belay_expect_shape(rows, BELAY_SHAPE(row_count, shape.values[1])));
  if (r.weights && !rows)
    return belay_fail(BELAY_NULL_ARGUMENT, "permutedTokens is null, but probs needs it");
  const belay_tensor *out_weights = outputs.items[1];
  BELAY_TRY(belay_choose_output("probsGradOut", r.weights, &out_weights));
  if (r.pads) r.index = belay_scatter(ex, tokens, 0, r.index, tokens);
  const belay_tensor *marks = r.weights ? marked(ex, r, &r.weights->shape) : NULL;
  const belay_tensor *weights = r.weights ? read_marked(ex, r.weights, marks, r.pads) : NULL;

  const belay_tensor *products;
  if (r.pads) {
    const belay_routes routes = padded_routes(ex, r.index, weights, token_count);
    // The sum goes the other way, so the rows and the tokens change places.
    products = weights ? belay_dot_rows(ex, rows, routes, gradient) : NULL;
    BELAY_TRY(assign_sum(ex, outputs.items[0], gradient, routes));
  } else {
    const belay_routes routes = {unflatten(ex, r.index, &gradient->shape, false), weights, 0,
                                 row_count - 1};
    products = weights ? belay_dot_rows(ex, gradient, routes, rows) : NULL;
    BELAY_TRY(belay_assign_moved(ex, outputs.items[0], gradient,
                                 belay_spread_rows(ex, gradient, routes, row_count)));
  }
  return r.weights ? assign_marked(ex, out_weights, &r.weights->shape, marks, r.pads, products)
                   : BELAY_OK;
}
