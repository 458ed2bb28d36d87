#include "ops/collective/group.h"

#include <inttypes.h>
#include <stdio.h>

#include "belay/narrow.h"
#include "collective/task.h"

belay_status belay_group_named(const char *name, belay_group *out_group) {
  out_group->name = name;
  return belay_group_find(name, &out_group->rank_count, &out_group->rank);
}

belay_status belay_group_sized(const char *name, const char *size_name, int64_t size,
                               belay_group *out_group) {
  BELAY_TRY(belay_group_named(name, out_group));
  if (size == out_group->rank_count) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is %" PRId64 ", but must be %d, as for group \"%s\"", size_name, size,
                    out_group->rank_count, name);
}

belay_status belay_expect_divisible(const belay_group *group, const belay_tensor *x, int64_t dim) {
  if (belay_tensor_dim(x, dim) % group->rank_count == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s has the shape %s, but dimension %" PRId64
                    " must be a multiple of the %d ranks",
                    belay_tensor_name(x), belay_shape_text(&x->shape).text, dim, group->rank_count);
}

static belay_status record(belay_executor *ex, const belay_group *group, belay_terms terms,
                           belay_tensors inputs, belay_tensors outputs) {
  belay_lone_collective params = {{1},
                                  {.terms = terms,
                                   .rank_count = group->rank_count,
                                   .input_count = (int32_t)inputs.count,
                                   .output_count = (int32_t)outputs.count}};
  (void)snprintf(params.call.group, sizeof params.call.group, "%s", group->name);
  return belay_record(ex, &belay_kernel_collective.kernel, .inputs = inputs, .outputs = outputs,
                      BELAY_PARAMS(params));
}

// The 8-bit floats are only ever moved.
static uint8_t type_of(const belay_tensor *x) {
  return (uint8_t)belay_call_type_of(belay_dtype_in(x->dtype, BELAY_BYTE_FLOATS) ? ACL_INT8
                                                                                 : x->dtype);
}

// The result has `x`'s rows, times `up` and divided by `down`. A call's count is that of `x`
// divided by `parts`.
static const belay_tensor *exchange(belay_executor *ex, const belay_group *group,
                                    belay_call_kind kind, const belay_tensor *x, int64_t up,
                                    int64_t down, int64_t parts) {
  if (!x) return NULL;
  belay_shape shape = x->shape;
  shape.dims[0] = shape.dims[0] / down * up;
  const belay_tensor *result = belay_temporary(ex, x->dtype, &shape);
  const belay_terms terms = {
      .count = belay_tensor_numel(x) / parts, .kind = (uint8_t)kind, .type = type_of(x)};
  return record(ex, group, terms, BELAY_TENSORS(x), BELAY_TENSORS(result)) == BELAY_OK ? result
                                                                                       : NULL;
}

const belay_tensor *belay_all_reduce(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x) {
  return exchange(ex, group, BELAY_ALL_REDUCE, x, 1, 1, 1);
}

const belay_tensor *belay_reduce_scatter(belay_executor *ex, const belay_group *group,
                                         const belay_tensor *x) {
  return exchange(ex, group, BELAY_REDUCE_SCATTER, x, 1, group->rank_count, group->rank_count);
}

const belay_tensor *belay_all_gather(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x) {
  return exchange(ex, group, BELAY_ALL_GATHER, x, group->rank_count, 1, 1);
}

const belay_tensor *belay_all_to_all(belay_executor *ex, const belay_group *group,
                                     const belay_tensor *x) {
  return exchange(ex, group, BELAY_ALL_TO_ALL, x, 1, 1, group->rank_count);
}

belay_status belay_barrier(belay_executor *ex, const belay_group *group) {
  return record(ex, group, (belay_terms){.kind = BELAY_BARRIER}, (belay_tensors){0},
                (belay_tensors){0});
}

const belay_tensor *belay_exchange_rows(belay_executor *ex, const belay_group *group,
                                        const belay_tensor *x, const belay_tensor *sent,
                                        const belay_tensor *received, int64_t capacity) {
  if (!x) return NULL;
  const int64_t width = belay_tensor_dim(x, 1);
  const belay_tensor *result = belay_temporary(ex, x->dtype, BELAY_SHAPE(capacity + 1, width));
  const belay_terms terms = {.count = width, .kind = BELAY_ALL_TO_ALL_ROWS, .type = type_of(x)};
  (void)record(ex, group, terms, BELAY_TENSORS(x, sent, received),
               BELAY_TENSORS(belay_slice(ex, result, 0, 0, capacity, 1)));
  const belay_status status =
      belay_copy(ex, belay_select(ex, result, 0, capacity), belay_integer(ex, 0));
  return status == BELAY_OK ? result : NULL;
}
