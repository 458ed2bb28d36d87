#include "ops/moe/moe.h"

#include <stdio.h>

#include "belay/expect.h"
#include "kernels/moe/rows.h"
#include "kernels/sort/sort.h"

belay_status belay_sort_slots(belay_executor *ex, const belay_tensor *experts,
                              belay_slot_params params, belay_slots out) {
  BELAY_TRY(belay_executor_status(ex));
  const int64_t count = belay_tensor_numel(experts);
  BELAY_TRY(belay_expect_range("the number of tokens times k", count, 0, INT32_MAX));
  const belay_tensor *items = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(count, BELAY_SORT_WORDS));
  return belay_record(ex, &belay_kernel_sort_slots, .inputs = BELAY_TENSORS(experts),
                      .outputs = BELAY_TENSORS(out.order, out.rows, out.tokens, out.counts),
                      .scratch = BELAY_TENSORS(items), BELAY_PARAMS(params));
}

// Gives the one output of `node`, once that is recorded.
static const belay_tensor *result_of(belay_executor *ex, belay_node node, aclDataType dtype,
                                     const belay_shape *shape) {
  const belay_tensor *result = belay_temporary(ex, dtype, shape);
  node.outputs = (belay_tensors){&result, 1, NULL};
  return belay_record_node(ex, &node) ? NULL : result;
}

const belay_tensor *belay_take_rows(belay_executor *ex, const belay_tensor *x,
                                    const belay_tensor *tokens) {
  if (belay_executor_status(ex)) return NULL;
  belay_shape shape = x->shape;
  shape.dims[0] = belay_tensor_numel(tokens);
  return result_of(
      ex, (belay_node){.kernel = &belay_kernel_take_rows, .inputs = BELAY_TENSORS(x, tokens)},
      x->dtype, &shape);
}

static belay_row_bounds bounds_of(belay_routes routes) {
  belay_row_bounds bounds = {routes.lowest, routes.highest, ""};
  snprintf(bounds.index_name, sizeof bounds.index_name, "%s", belay_tensor_name(routes.index));
  return bounds;
}

const belay_tensor *belay_sum_rows(belay_executor *ex, const belay_tensor *rows,
                                   belay_routes routes, const belay_tensor *addend,
                                   aclDataType dtype) {
  if (belay_executor_status(ex)) return NULL;
  const belay_row_bounds bounds = bounds_of(routes);
  const belay_tensors inputs =
      BELAY_TENSORS(rows, routes.index, belay_cast(ex, routes.weights, ACL_FLOAT),
                    belay_cast(ex, addend, ACL_FLOAT));
  return result_of(
      ex, (belay_node){.kernel = &belay_kernel_sum_rows, .inputs = inputs, BELAY_PARAMS(bounds)},
      dtype, BELAY_SHAPE(routes.index->shape.dims[0], rows->shape.dims[1]));
}

const belay_tensor *belay_spread_rows(belay_executor *ex, const belay_tensor *gradient,
                                      belay_routes routes, int64_t row_count) {
  if (belay_executor_status(ex)) return NULL;
  const belay_shape *shape = BELAY_SHAPE(row_count, gradient->shape.dims[1]);
  if (belay_shape_numel(shape) == 0) return belay_temporary(ex, gradient->dtype, shape);
  const belay_row_bounds bounds = bounds_of(routes);
  belay_record(ex, &belay_kernel_check_rows, .inputs = BELAY_TENSORS(routes.index),
               BELAY_PARAMS(bounds));
  const int64_t k = routes.index->shape.dims[1];
  const belay_slots slots = {.order = belay_temporary(ex, ACL_INT32, &routes.index->shape),
                             .counts = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(row_count))};
  const belay_status status = belay_sort_slots(
      ex, routes.index, (belay_slot_params){k, 0, row_count - 1, 0, BELAY_COUNTS_RUNNING}, slots);
  if (status) return belay_executor_fail(ex, status);
  const belay_tensors inputs =
      BELAY_TENSORS(gradient, slots.order, belay_cast(ex, routes.weights, ACL_FLOAT), slots.counts);
  return result_of(
      ex, (belay_node){.kernel = &belay_kernel_spread_rows, .inputs = inputs, BELAY_PARAMS(k)},
      gradient->dtype, shape);
}

const belay_tensor *belay_dot_rows(belay_executor *ex, const belay_tensor *gradient,
                                   belay_routes routes, const belay_tensor *rows) {
  if (belay_executor_status(ex)) return NULL;
  const belay_row_bounds bounds = bounds_of(routes);
  return result_of(ex,
                   (belay_node){.kernel = &belay_kernel_dot_rows,
                                .inputs = BELAY_TENSORS(rows, routes.index, gradient),
                                BELAY_PARAMS(bounds)},
                   ACL_FLOAT, &routes.index->shape);
}
