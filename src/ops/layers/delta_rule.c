#include <inttypes.h>

#include "belay/expect.h"
#include "kernels/layers/layers.h"
#include "ops/layers/plans.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"

static belay_status check_rule(const belay_delta_rule *r, const belay_tensor *states) {
  BELAY_TRY(belay_expect_rank(r->key, 3, 3));
  BELAY_TRY(belay_expect_rank(r->value, 3, 3));
  BELAY_TRY(belay_expect_rank(r->lengths, 1, 1));
  BELAY_TRY(belay_expect_rank(states, 4, 4));
  BELAY_TRY(belay_expect_shape(r->query, &r->key->shape));
  const int64_t *keys = r->key->shape.dims, *values = r->value->shape.dims;
  BELAY_TRY(belay_expect_shape(r->value, BELAY_SHAPE(keys[0], values[1], values[2])));
  BELAY_TRY(belay_expect_range("the last dimension of key", keys[2], 1, BELAY_DELTA_WIDEST_KEY));
  if (keys[1] == 0 || values[1] % keys[1] != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "key has %" PRId64 " heads, but they must divide the %" PRId64 " of value",
                      keys[1], values[1]);
  BELAY_TRY(belay_expect_shape(r->beta, BELAY_SHAPE(keys[0], values[1])));
  BELAY_TRY(belay_expect_shape(r->log_decay, BELAY_SHAPE(keys[0], values[1])));
  BELAY_TRY(belay_expect_shape(r->log_key_decay, BELAY_SHAPE(keys[0], values[1], keys[2])));
  BELAY_TRY(belay_expect_shape(r->blocks, BELAY_SHAPE(keys[0])));
  BELAY_TRY(belay_expect_shape(r->accepted, &r->lengths->shape));
  const int64_t count = (r->blocks ? states : r->lengths)->shape.dims[0];
  return belay_expect_shape(states, BELAY_SHAPE(count, values[1], values[2], keys[2]));
}

static const belay_tensor *decay_of(belay_executor *ex, const belay_delta_rule *r) {
  const belay_tensor *sum = r->log_key_decay ? r->log_key_decay : r->log_decay;
  if (r->log_decay && r->log_key_decay)
    sum = belay_f32(ex, add, sum, belay_unsqueeze(ex, r->log_decay, 2));
  return sum ? belay_f32(ex, exp, sum) : NULL;
}

belay_status belay_plan_delta_rule(belay_executor *ex, const belay_delta_rule *r,
                                   const belay_tensor *initial, const belay_tensor *states,
                                   const belay_tensor *out) {
  BELAY_TRY(check_rule(r, states));
  BELAY_TRY(belay_expect_shape(initial, &states->shape));
  const belay_tensor *held = initial ? belay_clone(ex, initial, states->dtype) : states;
  const belay_tensor *results = belay_temporary(ex, ACL_FLOAT, &r->value->shape);
  const belay_tensors inputs = BELAY_TENSORS(
      belay_f32(ex, mul, r->query, belay_real(ex, r->scale)), belay_cast(ex, r->key, ACL_FLOAT),
      belay_cast(ex, r->value, ACL_FLOAT), belay_cast(ex, r->beta, ACL_FLOAT), decay_of(ex, r),
      r->lengths, r->blocks, r->accepted);
  belay_record(ex, &belay_kernel_delta_rule, .inputs = inputs,
               .outputs = BELAY_TENSORS(results, held));
  if (initial) belay_copy(ex, states, held);
  return belay_assign(ex, out, results);
}
