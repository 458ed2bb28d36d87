// Random numbers and dropout.
#include "ops/random/random.h"

#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"
#include "ops/sort/sort.h"

typedef const belay_aclop_call *call;

// A key or a counter has its low word last. One that is left out is 0.
static const belay_tensor *low_word(belay_executor *ex, const belay_tensor *x) {
  if (!x) return belay_integer(ex, 0);
  return belay_cast(ex, belay_select(ex, belay_flatten(ex, x), 0, belay_tensor_numel(x) - 1),
                    ACL_INT64);
}

// For the types that keep a state: each call goes on from the last.
static belay_generator seeded(call c) {
  const uint64_t seed =
      (uint64_t)belay_aclop_int(c, "seed", 0) ^ (uint64_t)belay_aclop_int(c, "seed2", 0) << 32;
  return BELAY_GENERATOR(belay_integer(c->ex, (int64_t)seed), c->serial);
}

// The row's recipe, with the seed and the offset as $0 and $1.
static belay_status plan_draw(belay_executor *ex, call c) {
  return BELAY_RUN(c, c->row->recipe, low_word(ex, belay_aclop_operand_named(c, "seed")),
                   low_word(ex, belay_aclop_operand_named(c, "offset")));
}

// The coordinates of up to `count` true elements, in order, and which rows hold any.
static belay_status plan_choice(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0];
  const int64_t count = belay_aclop_int(c, "count", 0), numel = belay_tensor_numel(x);
  BELAY_TRY(belay_expect_range("count", count, 1, INT32_MAX));
  BELAY_TRY(belay_expect_shape(c->out[0], BELAY_SHAPE(count, x->shape.rank)));
  const belay_ints room = {(const int64_t[]){0, belay_max(count - numel, 0)}, 2, NULL};
  const belay_tensor *keys = belay_f32(
      ex, where, belay_flatten(ex, x),
      belay_random_units(ex, seeded(c), ACL_FLOAT, BELAY_SHAPE(numel)), belay_integer(ex, -1));
  const belay_sorted drawn = belay_sort_first(
      ex, belay_constant_pad(ex, keys, room, belay_integer(ex, -1)), 0, true, count);
  const belay_tensor *end = belay_integer(ex, numel);
  const belay_tensor *places =
      belay_map(ex, &belay_formula_where, ACL_INT64,
                belay_f32(ex, ge, drawn.values, belay_integer(ex, 0)), drawn.indices, end);
  places = belay_sort(ex, places, 0, false).values;
  belay_assign(ex, c->out[1], belay_map(ex, &belay_formula_lt, ACL_INT64, places, end));
  return belay_assign(ex, c->out[0], belay_aclop_coordinates(ex, places, &x->shape));
}

// ---- Dropout. A mask has a bit for each element, or in the types of version 3 a byte.

static belay_status plan_draw_bits(belay_executor *ex, call c) {
  const belay_ints shape = belay_aclop_ints(c, "shape");
  const belay_generator generator = BELAY_GENERATOR(low_word(ex, c->in[2]), low_word(ex, c->in[4]));
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_dtype(c->out[0], BELAY_DTYPE(ACL_UINT8)));
  return belay_draw_dropout_mask(ex, generator, belay_dims_product(shape.values, shape.count),
                                 1 - belay_aclop_real(c, "keep_prob", 1), c->out[0]);
}

static belay_status plan_draw_bytes(belay_executor *ex, call c) {
  const belay_generator generator = seeded(c);
  BELAY_TRY(belay_executor_status(ex));
  return belay_draw_bernoulli(ex, generator, belay_aclop_real(c, "keep_prob", 1), c->out[0]);
}

static belay_status plan_drop_by_bits(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_dtype(c->in[1], BELAY_DTYPE(ACL_UINT8)));
  return belay_assign(
      ex, c->out[0],
      belay_apply_dropout(ex, c->in[0], c->in[1], 1 - belay_aclop_real(c, "keep_prob", 1)));
}

static const belay_tensor *drop_by_bytes(call c, const belay_tensor *x, const belay_tensor *mask,
                                         const char *keep_prob) {
  belay_executor *ex = c->ex;
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  mask = belay_slice(ex, belay_flatten(ex, mask), 0, 0, belay_tensor_numel(x), 1);
  return belay_apply_dropout(ex, x, belay_cast(ex, belay_reshape(ex, mask, &x->shape), ACL_BOOL),
                             1 - belay_aclop_real(c, keep_prob, 1));
}

static belay_status plan_drop_by_bytes(belay_executor *ex, call c) {
  return belay_assign(ex, c->out[0], drop_by_bytes(c, c->in[0], c->in[1], "keep_prob"));
}

static belay_status plan_softmax_dropout(belay_executor *ex, call c) {
  const belay_tensor *alpha = belay_real(ex, belay_aclop_real(c, "alpha", 1));
  BELAY_TRY(BELAY_RUN(c, "Softmax($0, axis=-1, softmax)",
                      belay_f32(ex, add_scaled, c->in[0], c->in[1], alpha)));
  return belay_assign(ex, c->out[1], drop_by_bytes(c, c->out[0], c->in[2], "input_keep_prob"));
}

static belay_status plan_softmax_dropout_gradient(belay_executor *ex, call c) {
  (void)ex;
  return BELAY_RUN(c, "SoftmaxBackward($0, softmax, axes=-1, dx); InplaceMuls(dx, alpha)",
                   drop_by_bytes(c, c->in[0], c->in[1], "input_keep_prob"));
}

// clang-format off
const belay_aclop_row belay_aclop_random[] = {
    {BELAY_ACLOP(StatelessRandomUniformV2, "_ seed offset _ -> y"), "InplaceUniform(y, 0, 1, $0, $1)", .plan = plan_draw},
    {BELAY_ACLOP(StatelessRandomNormalV2, "_ seed offset _ -> y"), "InplaceNormal(y, 0, 1, $0, $1)", .plan = plan_draw},
    {BELAY_ACLOP(StatelessBernoulli, "_ prob seed offset -> y"), "InplaceBernoulliTensor(y, prob, $0, $1)", .plan = plan_draw},
    {BELAY_ACLOP(StatelessRandperm, "#n seed offset -> y"), "Randperm(n, $0, $1, y)", .plan = plan_draw},
    {BELAY_ACLOP(MultinomialWithReplacement, "x seed offset -> y"), "Multinomial(x, numsamples, replacement=0, $0, $1, y)", .plan = plan_draw},
    {BELAY_ACLOP(RandomChoiceWithMask, "x -> y mask"), .plan = plan_choice},
    {BELAY_ACLOP(StatelessDropOutGenMask, "#shape #keep_prob seed _ offset? -> mask"), .plan = plan_draw_bits},
    {BELAY_ACLOP(DropOutGenMaskV3, "_ #keep_prob -> mask"), .plan = plan_draw_bytes},
    {BELAY_ACLOP(DropOutDoMask, "x mask #keep_prob -> y"), .plan = plan_drop_by_bits},
    {BELAY_ACLOP(DropOutDoMaskV3, "x mask #keep_prob -> y"), .plan = plan_drop_by_bytes},
    {BELAY_ACLOP(AxpyWithSoftmaxAndDropOutDoMask, "x1 x2 mask -> softmax y"), .plan = plan_softmax_dropout},
    {BELAY_ACLOP(DropoutWithMulsAndSoftmaxGrad, "dy mask softmax -> dx"), .plan = plan_softmax_dropout_gradient},
    {.recipe = NULL},
};
// clang-format on
