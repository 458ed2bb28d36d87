#include "ops/attention/rotary.h"

#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/attention/kernels.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/attention/chip_rules.h"
#include "ops/reduce/reduce.h"

enum { HALF, INTERLEAVE, QUARTER, INTERLEAVE_HALF };

belay_status belay_rotary_mode(const char *name, int64_t *out_mode) {
  static const char *const names[] = {"half", "interleave", "quarter"};
  for (*out_mode = HALF; *out_mode <= QUARTER; ++*out_mode)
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
  BELAY_TRY(belay_expect_range("mode", rotation.mode, HALF, INTERLEAVE_HALF));
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  const int64_t length = belay_tensor_dim(x, -1);
  const int64_t pieces = rotation.mode == QUARTER ? 4 : 2;
  if (length % pieces != 0 || length > BELAY_ROTARY_MAX_LENGTH)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but its last dimension must be a multiple of %" PRId64
                      " and at most %d",
                      x->name, belay_shape_text(&x->shape).text, pieces, BELAY_ROTARY_MAX_LENGTH);
  const belay_rotary_params params = {rotation.mode == INTERLEAVE ? 1 : (int32_t)(length / pieces),
                                      transposed};
  const bool deals = rotation.mode == INTERLEAVE_HALF;
  if (deals && !transposed) x = deal(ex, x, length / 2);
  BELAY_TRY(belay_executor_status(ex));
  const belay_tensor *result = belay_temporary(ex, y->dtype, &x->shape);
  BELAY_TRY(belay_record(ex, &belay_kernel_rotary, BELAY_PARAMS(params),
                         .inputs = BELAY_TENSORS(x, belay_broadcast(ex, rotation.cos, &x->shape),
                                                 belay_broadcast(ex, rotation.sin, &x->shape)),
                         .outputs = BELAY_TENSORS(result)));
  return belay_assign(ex, y, deals && transposed ? deal(ex, result, 2) : result);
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
  const belay_tensor *terms = belay_map(ex, &belay_formula_mul, ACL_FLOAT, dy, factor);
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
  if (rotation.mode == INTERLEAVE_HALF) {
    x = deal(ex, x, belay_tensor_dim(x, -1) / 2);
    rotation.mode = HALF;
  }
  BELAY_TRY(table_gradient(ex, dy, x, rotation.cos, dcos));
  // A quarter turn gives what the sines multiply.
  const belay_rotation quarter_turn = {belay_cast(ex, belay_real(ex, 0), ACL_FLOAT),
                                       belay_cast(ex, belay_real(ex, 1), ACL_FLOAT), rotation.mode};
  const belay_tensor *turned = belay_temporary(ex, ACL_FLOAT, &x->shape);
  BELAY_TRY(rotate(ex, x, quarter_turn, false, turned));
  return table_gradient(ex, dy, turned, rotation.sin, dsin);
}
