#include "ops/attention/rotary.h"

#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/attention/kernels.h"
#include "ops/attention/chip_rules.h"
#include "ops/index/index.h"
#include "ops/matmul/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shorthand.h"

belay_status belay_rotary_mode(const char *name, int64_t *out_mode) {
  static const char *const names[] = {"half", "interleave", "quarter"};
  for (*out_mode = BELAY_ROTATE_HALF; *out_mode <= BELAY_ROTATE_QUARTER; ++*out_mode)
    if (strcmp(name, names[*out_mode]) == 0) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "rotaryMode is \"%.32s\", but must be half, interleave or quarter", name);
}

// Each row, read as `groups` runs, is transposed.
static const belay_tensor *deal(belay_executor *ex, const belay_tensor *x, int64_t groups) {
  if (belay_tensor_numel(x) == 0) return x;
  const int64_t length = belay_tensor_dim(x, -1);
  const belay_tensor *runs =
      belay_reshape(ex, x, BELAY_SHAPE(belay_tensor_numel(x) / length, groups, length / groups));
  return belay_reshape(ex, belay_transpose(ex, runs, 1, 2), &x->shape);
}

static belay_status rotate(belay_executor *ex, const belay_tensor *x, belay_rotation rotation,
                           bool transposed, const belay_tensor *y) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_range("mode", rotation.mode, BELAY_ROTATE_HALF, BELAY_ROTATE_DEALT));
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  const int64_t length = belay_tensor_dim(x, -1);
  const int64_t pieces = rotation.mode == BELAY_ROTATE_QUARTER ? 4 : 2;
  if (length % pieces != 0 || length > BELAY_ROTARY_MAX_LENGTH)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its last dimension must be a multiple of %" PRId64
                      " and at most %d",
                      x->name ? x->name : "what is rotated", belay_shape_text(&x->shape).text,
                      pieces, BELAY_ROTARY_MAX_LENGTH);
  const belay_rotary_params params = {
      rotation.mode == BELAY_ROTATE_INTERLEAVE ? 1 : (int32_t)(length / pieces), transposed};
  const bool deals = rotation.mode == BELAY_ROTATE_DEALT;
  if (deals && !transposed) x = deal(ex, x, length / 2);
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *result = belay_temporary(ex, y->dtype, &x->shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_rotary, BELAY_PARAMS(params),
                         .inputs = BELAY_TENSORS(x, belay_broadcast(ex, rotation.cos, &x->shape),
                                                 belay_broadcast(ex, rotation.sin, &x->shape)),
                         .outputs = BELAY_TENSORS(result)));
  return belay_assign(ex, y, deals && transposed ? deal(ex, result, 2) : result);
}

const belay_tensor *belay_rotate(belay_executor *ex, const belay_tensor *x, belay_rotation rotation,
                                 aclDataType dtype) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  const belay_tensor *y = belay_temporary(ex, dtype, &x->shape);
  const belay_status status = rotate(ex, x, rotation, false, y);
  return status == BELAY_OK ? y : belay_executor_fail(ex, status);
}

belay_status belay_plan_rotary_by_matrix(belay_executor *ex, const belay_tensor *x,
                                         belay_rotation rotation, const belay_tensor *matrix,
                                         const belay_tensor *y) {
  if (!matrix) return belay_plan_rotary(ex, x, rotation, y);
  BELAY_TRY(belay_rotary_judge(x, rotation));
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  BELAY_TRY(
      belay_expect_shape(matrix, BELAY_SHAPE(belay_tensor_dim(x, -1), belay_tensor_dim(x, -1))));
  const belay_tensor *along = belay_f32(ex, mul, x, belay_broadcast(ex, rotation.cos, &x->shape));
  return belay_assign(ex, y,
                      belay_f32(ex, add_scaled, along, belay_matmul(ex, x, matrix, ACL_FLOAT),
                                belay_broadcast(ex, rotation.sin, &x->shape)));
}

belay_status belay_plan_rotary(belay_executor *ex, const belay_tensor *x, belay_rotation rotation,
                               const belay_tensor *y) {
  BELAY_TRY(belay_rotary_judge(x, rotation));
  return rotate(ex, x, rotation, false, y);
}

belay_status belay_plan_rotary_pair(belay_executor *ex, const belay_tensor *query,
                                    const belay_tensor *key, belay_rotation rotation,
                                    int64_t layout) {
  BELAY_TRY(belay_expect_range("layout", layout, 1, 4));
  BELAY_TRY(belay_rotary_judge_pair(query, key, rotation, layout));
  BELAY_TRY(rotate(ex, query, rotation, false, query));
  return rotate(ex, key, rotation, false, key);
}

static belay_status table_gradient(belay_executor *ex, const belay_tensor *dy,
                                   const belay_tensor *factor, const belay_tensor *table,
                                   const belay_tensor *out) {
  const belay_tensor *terms = belay_f32(ex, mul, dy, factor);
  return belay_assign(ex, out, belay_sum_to_shape(ex, terms, &table->shape, ACL_FLOAT));
}

belay_status belay_plan_rotary_backward(belay_executor *ex, const belay_tensor *dy,
                                        const belay_tensor *x, belay_rotation rotation,
                                        const belay_tensor *dx, const belay_tensor *dcos,
                                        const belay_tensor *dsin) {
  BELAY_TRY(belay_expect_shape(x, &dy->shape));
  BELAY_TRY(belay_rotary_judge(dy, rotation));
  BELAY_TRY(rotate(ex, dy, rotation, true, dx));
  if (!x) return BELAY_OK;
  if (rotation.mode == BELAY_ROTATE_DEALT) {
    x = deal(ex, x, belay_tensor_dim(x, -1) / 2);
    rotation.mode = BELAY_ROTATE_HALF;
  }
  BELAY_TRY(table_gradient(ex, dy, x, rotation.cos, dcos));
  // A quarter turn gives what the sines multiply.
  const belay_rotation quarter_turn = {belay_cast(ex, belay_real(ex, 0), ACL_FLOAT),
                                       belay_cast(ex, belay_real(ex, 1), ACL_FLOAT), rotation.mode};
  const belay_tensor *turned = belay_temporary(ex, ACL_FLOAT, &x->shape);
  BELAY_TRY(rotate(ex, x, quarter_turn, false, turned));
  return table_gradient(ex, dy, turned, rotation.sin, dsin);
}

// For each column of the table, the row of positions that it follows.
static belay_status list_sections(belay_executor *ex, const belay_table_rotation *r, int64_t pairs,
                                  const belay_tensor **out_rows) {
  const belay_ints sections = r->sections;
  BELAY_TRY(belay_expect_count(sections, 3, r->sections_alternate ? 3 : 4));
  BELAY_TRY(belay_expect_each(sections, 0, pairs));
  BELAY_TRY(belay_expect_range("the first dimension of positions", r->positions->shape.dims[0],
                               sections.count, sections.count));
  int64_t total = 0;
  for (int64_t i = 0; i < sections.count; ++i) total += sections.values[i];
  BELAY_TRY(belay_expect_range("the sum of mropeSection", total, pairs, pairs));
  int64_t *rows = belay_executor_allocate(ex, 2 * pairs, sizeof *rows);
  BELAY_TRY(belay_executor_status(ex));
  for (int64_t section = 0, pair = 0; section < sections.count; ++section)
    for (const int64_t end = pair + sections.values[section]; pair < end; ++pair)
      rows[pair] = rows[pairs + pair] = !r->sections_alternate          ? section
                                        : pair < 3 * sections.values[1] ? pair % 3
                                                                        : 0;
  *out_rows = belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(2 * pairs), rows);
  return belay_executor_status(ex);
}

// From [tokens, pairs] to [tokens, 1, elements].
static const belay_tensor *for_both(belay_executor *ex, const belay_tensor *x, int64_t mode) {
  if (!x) return NULL;
  const int64_t tokens = x->shape.dims[0];
  const int64_t pairs = x->shape.dims[1];
  const belay_tensor *twice =
      belay_broadcast(ex, belay_unsqueeze(ex, x, 1), BELAY_SHAPE(tokens, 2, pairs));
  if (mode == BELAY_ROTATE_INTERLEAVE) twice = belay_transpose(ex, twice, 1, 2);
  return belay_reshape(ex, belay_clone(ex, twice, ACL_FLOAT), BELAY_SHAPE(tokens, 1, 2 * pairs));
}

belay_status belay_plan_rotary_from_table(belay_executor *ex, belay_table_rotation rotation,
                                          belay_tensors inputs, belay_tensors outputs) {
  const belay_table_rotation *r = &rotation;
  BELAY_TRY(belay_expect_rank(r->positions, 1, 2));
  BELAY_TRY(belay_expect_rank(r->table, 2, 2));
  BELAY_TRY(belay_expect_range("headSize", r->head_size, 1, BELAY_ROTARY_MAX_LENGTH));
  const int64_t tokens = belay_tensor_dim(r->positions, -1);
  const int64_t length = r->table->shape.dims[1];
  if (length % 2 != 0 || length > r->head_size)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its rows must be even, and at most headSize, %" PRId64,
                      r->table->name, belay_shape_text(&r->table->shape).text, r->head_size);
  BELAY_TRY(belay_rotary_judge_table(r->table, r->head_size, inputs));
  const belay_tensor *rows = belay_index_select(ex, r->table, 0, r->positions);
  // With one row of positions the sections mean nothing, and torch-npu's default is stale memory.
  if (r->positions->shape.rank == 2) {
    const belay_tensor *sections = NULL;
    BELAY_TRY(list_sections(ex, r, length / 2, &sections));
    sections = belay_broadcast(ex, sections, BELAY_SHAPE(1, tokens, length));
    rows = belay_select(ex, belay_gather(ex, rows, 0, sections), 0, 0);
  }
  const belay_rotation by_token = {
      for_both(ex, belay_slice(ex, rows, 1, 0, length / 2, 1), r->mode),
      for_both(ex, belay_slice(ex, rows, 1, length / 2, length / 2, 1), r->mode), r->mode};
  for (int64_t i = 0; i < inputs.count; ++i) {
    const belay_tensor *x = inputs.items[i];
    BELAY_TRY(belay_expect_rank(x, 2, 2));
    const int64_t heads = x->shape.dims[1] / r->head_size;
    BELAY_TRY(belay_expect_shape(x, BELAY_SHAPE(tokens, heads * r->head_size)));
    BELAY_TRY(belay_expect_shape(outputs.items[i], &x->shape));
    if (belay_tensor_numel(x) == 0) continue;
    x = belay_reshape(ex, x, BELAY_SHAPE(tokens, heads, r->head_size));
    BELAY_TRY(belay_executor_status(ex));
    const belay_tensor *y = belay_reshape(ex, outputs.items[i], &x->shape);
    const int64_t rest = r->head_size - length;
    BELAY_TRY(rotate(ex, belay_slice(ex, x, 2, 0, length, 1), by_token, false,
                     belay_slice(ex, y, 2, 0, length, 1)));
    BELAY_TRY(belay_copy(ex, belay_slice(ex, y, 2, length, rest, 1),
                         belay_slice(ex, x, 2, length, rest, 1)));
  }
  return belay_executor_status(ex);
}
