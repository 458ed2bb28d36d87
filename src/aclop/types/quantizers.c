// Quantization, and signs as bits.
#include <float.h>
#include <math.h>

#include "aclop/call.h"
#include "kernels/formulas/logic.h"
#include "ops/bounds.h"
#include "ops/random/random.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/shape.h"
#include "ops/shorthand.h"
#include "ops/sort/sort.h"

typedef const belay_aclop_call *call;

// A bit, lowest first, is set unless its element is negative. Those past the end are clear.
static belay_status plan_pack_signs(belay_executor *ex, call c) {
  static const uint8_t bits[] = {1, 2, 4, 8, 16, 32, 64, 128};
  const int64_t numel = belay_tensor_numel(c->in[0]), bytes = belay_ceil_div(numel, 8);
  BELAY_TRY(belay_expect_numel(c->out[0], bytes));
  const belay_tensor *signs = belay_constant_pad(
      ex, belay_f32(ex, ge, belay_flatten(ex, c->in[0]), belay_integer(ex, 0)),
      (belay_ints){(const int64_t[]){0, 8 * bytes - numel}, 2, NULL}, belay_integer(ex, 0));
  signs = belay_f32(ex, mul, belay_reshape(ex, signs, BELAY_SHAPE(bytes, 8)),
                    belay_host_tensor(ex, ACL_UINT8, BELAY_SHAPE(8), bits));
  return belay_assign(ex, belay_flatten(ex, c->out[0]),
                      belay_reduce_sum(ex, signs, BELAY_DIM(1), false, ACL_FLOAT));
}

static belay_status plan_unpack_signs(belay_executor *ex, call c) {
  BELAY_TRY(belay_expect_dtype(c->in[0], BELAY_DTYPE(ACL_UINT8)));
  BELAY_TRY(belay_expect_numel(c->out[0], 8 * belay_tensor_numel(c->in[0])));
  return belay_assign(ex, c->out[0],
                      belay_f32(ex, where, belay_unpack_bits(ex, c->in[0], &c->out[0]->shape),
                                belay_integer(ex, 1), belay_integer(ex, -1)));
}

// ---- The int8 scale and offset that lose the least, among those for some multiples of the largest
// value but for outliers

// The start of the bin in which the running counts reach the share `percentile` of the data.
static const belay_tensor *quantile(belay_executor *ex, call c, double percentile) {
  const belay_tensor *low = c->in[1], *high = c->in[2], *counts = c->in[3];
  const belay_tensor *shares =
      belay_f32(ex, div, counts, belay_integer(ex, belay_tensor_numel(c->in[0])));
  const belay_tensor *place = belay_reduce_mean(
      ex, belay_f32(ex, lt, shares, belay_real(ex, percentile)), BELAY_ALL_DIMS, false, ACL_FLOAT);
  return belay_flatten(
      ex, belay_f32(ex, add, belay_f32(ex, mul, place, belay_f32(ex, sub, high, low)), low));
}

// The squared error with each of the `scales` and `offsets`.
static const belay_tensor *losses(belay_executor *ex, const belay_tensor *x,
                                  const belay_tensor *scales, const belay_tensor *offsets) {
  x = belay_flatten(ex, x);
  scales = belay_unsqueeze(ex, scales, 1);
  offsets = belay_unsqueeze(ex, offsets, 1);
  const belay_tensor *levels =
      belay_f32(ex, add, belay_f32(ex, round, belay_f32(ex, div, x, scales)), offsets);
  levels = belay_f32(ex, clamp, levels, belay_integer(ex, INT8_MIN), belay_integer(ex, INT8_MAX));
  const belay_tensor *errors =
      belay_f32(ex, sub, belay_f32(ex, mul, belay_f32(ex, sub, levels, offsets), scales), x);
  return belay_reduce_norm(ex, errors, 2, BELAY_DIM(1), false, ACL_FLOAT);
}

static belay_status plan_search_scale(belay_executor *ex, call c) {
  enum { MOST_STEPS = 4096 };
  const belay_attribute range = belay_attributes_find(&c->attributes, "search_range");
  if (!belay_aclop_reals(c, "search_range", 2)) return belay_executor_status(ex);
  const double first = belay_attribute_number(range, 0),
               step = belay_aclop_real(c, "search_step", 0);
  const double steps = ceil((belay_attribute_number(range, 1) - first) / step - 1e-4);
  BELAY_TRY(belay_expect_between("the number of steps in search_range", steps, 1, MOST_STEPS));
  for (int i = 1; i < 3; ++i) BELAY_TRY(belay_expect_numel(c->in[i], 1));
  const belay_tensor *zero = belay_integer(ex, 0);
  const belay_tensor *factors =
      belay_f32(ex, add_scaled, belay_real(ex, first), belay_arange(ex, ACL_INT64, (int64_t)steps),
                belay_real(ex, step));
  const belay_tensor *high = quantile(ex, c, belay_aclop_real(c, "max_percentile", 1));
  const belay_tensor *low = quantile(ex, c, 1 - belay_aclop_real(c, "min_percentile", 1));
  const belay_tensor *scales = NULL, *offsets = NULL;
  if (belay_aclop_int(c, "with_offset", 0)) {
    low = belay_f32(ex, minimum, low, zero);
    high = belay_f32(ex, mul, belay_f32(ex, maximum, high, zero), factors);
    scales = belay_f32(ex, div, belay_f32(ex, sub, high, low), belay_integer(ex, UINT8_MAX));
    scales = belay_f32(ex, where, belay_f32(ex, lt, scales, belay_real(ex, FLT_EPSILON)),
                       belay_integer(ex, 1), scales);
    offsets = belay_f32(ex, sub, belay_integer(ex, INT8_MIN),
                        belay_f32(ex, round, belay_f32(ex, div, low, scales)));
  } else {
    high = belay_f32(ex, mul,
                     belay_f32(ex, maximum, belay_f32(ex, abs, high), belay_f32(ex, abs, low)),
                     factors);
    scales = belay_f32(ex, div, high, belay_integer(ex, INT8_MAX));
    offsets = belay_full(ex, ACL_FLOAT, BELAY_SHAPE((int64_t)steps), zero);
  }
  const belay_tensor *best =
      belay_sort_first(ex, losses(ex, c->in[0], scales, offsets), 0, false, 1).indices;
  return BELAY_RUN(c, "GatherV2($0, 0, $2, scale); GatherV2($1, 0, $2, offset)", scales, offsets,
                   best);
}

// clang-format off
const belay_aclop_row belay_aclop_quantizers[] = {
    {BELAY_ACLOP(Quantize, "x scales zero_points? -> y"), .recipe = "Quantize(x, scales, zero_points, type(y), axis=1, y)"},
    {BELAY_ACLOP(AscendQuantV2, "x scale offset? -> y"), "AscendQuant(x, scale, offset, 0, round_mode=round, type(y), y)", .when = "sqrt_mode=0 axis=-1"},
    {BELAY_ACLOP(IFMR, "x low high running_counts -> scale offset"), .plan = plan_search_scale},
    {BELAY_ACLOP(SignBitsPack, "x -> y"), .plan = plan_pack_signs},
    {BELAY_ACLOP(SignBitsUnpack, "x -> y"), .plan = plan_unpack_signs},
    {.recipe = NULL},
};
// clang-format on
