// Routing that quantizes. A token is quantized once, before it is copied to its experts, unless
// each of those smooths it in its own way.
#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "ops/moe/plans.h"
#include "ops/quant/quant.h"
#include "ops/shape/shape.h"

enum { STATIC = 0, BY_TOKEN = 1, SCALED_HIFLOAT8 = 7, BLOCK = 128 };

static const struct {
  int64_t mode;
  belay_quantization how;
} MODES[] = {
    {STATIC, {.dtype = ACL_INT8}},
    {BY_TOKEN, {.dtype = ACL_INT8, .scaling = BELAY_SCALE_SYMMETRIC}},
    {2, {.dtype = ACL_FLOAT8_E5M2, .scaling = BELAY_SCALE_MX}},
    {3, {.dtype = ACL_FLOAT8_E4M3FN, .scaling = BELAY_SCALE_MX}},
    {6, {.dtype = ACL_HIFLOAT8}},
    {SCALED_HIFLOAT8, {.dtype = ACL_HIFLOAT8}},
    {8, {.dtype = ACL_HIFLOAT8, .scaling = BELAY_SCALE_SYMMETRIC}},
    {9, {.dtype = ACL_FLOAT4_E2M1, .scaling = BELAY_SCALE_MX}},
    {11, {.dtype = ACL_FLOAT8_E5M2, .scaling = BELAY_SCALE_SYMMETRIC, .block = BLOCK}},
    {12, {.dtype = ACL_FLOAT8_E4M3FN, .scaling = BELAY_SCALE_SYMMETRIC, .block = BLOCK}},
};

static belay_status read_mode(const belay_routing *r, belay_quantization *how) {
  for (size_t i = 0; i < BELAY_COUNT_OF(MODES); ++i) {
    if (MODES[i].mode != r->quant_mode) continue;
    *how = MODES[i].how;
    if (r->quant_mode == BY_TOKEN && r->rows->dtype == ACL_INT4) how->dtype = ACL_INT4;
    BELAY_TRY(belay_expect_dtype(r->rows, BELAY_DTYPE(how->dtype)));
    return how->dtype == ACL_HIFLOAT8 ? belay_rounding_named("round", how->dtype, &how->rounding)
                                      : BELAY_OK;
  }
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "quantMode is %" PRId64 ", but must be from -1 to 3, from 6 to 9, 11 or 12",
                    r->quant_mode);
}

static belay_status read_factor(belay_executor *ex, const belay_routing *r, int64_t expert_count,
                                belay_quantization *how) {
  if (r->quant_mode == BY_TOKEN && r->scale) {
    BELAY_TRY(belay_expect_rank(r->scale, 2, 2));
    const int64_t count = r->scale->shape.dims[0] == 1 ? 1 : expert_count;
    how->factor = r->scale;
    return belay_expect_shape(r->scale, BELAY_SHAPE(count, r->x->shape.dims[1]));
  }
  if (r->quant_mode != STATIC && r->quant_mode != SCALED_HIFLOAT8) return BELAY_OK;
  if (!r->scale) return belay_fail(BELAY_NULL_ARGUMENT, "scale is null, but quantMode needs it");
  BELAY_TRY(belay_expect_numel(r->scale, 1));
  how->factor = belay_flatten(ex, r->scale);
  if (r->quant_mode != STATIC || !r->offset) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(r->offset, 1));
  how->offset = belay_flatten(ex, r->offset);
  return BELAY_OK;
}

static belay_levels quantize_for_each_expert(belay_executor *ex, const belay_routing *r,
                                             belay_slot_params params, const belay_tensor *rows,
                                             belay_quantization how) {
  if (belay_executor_status(ex)) return (belay_levels){0};
  if (params.capacity) {
    how.factor = belay_unsqueeze(ex, how.factor, 1);
    return belay_quantize(ex, rows, how);
  }
  const belay_tensor *ends = belay_temporary(ex, ACL_INT64, BELAY_SHAPE(how.factor->shape.dims[0]));
  params.count_form = BELAY_COUNTS_RUNNING;
  const belay_status status =
      belay_sort_slots(ex, r->experts, params, (belay_slots){.counts = ends});
  if (status) return (belay_levels){.codes = belay_executor_fail(ex, status)};
  how.groups.list = belay_map(ex, &belay_formula_minimum, ACL_INT64, ends,
                              belay_integer(ex, rows->shape.dims[0]));
  return belay_quantize(ex, rows, how);
}

static belay_levels quantize_tokens(belay_executor *ex, const belay_tensor *x,
                                    belay_quantization how) {
  if (how.scaling == BELAY_SCALE_MX) return belay_quantize_mx(ex, x, how, 1);
  belay_levels levels = belay_quantize(ex, x, how);
  if (how.block && levels.scale) {
    const belay_ints to_pairs = {(int64_t[]){0, levels.scale->shape.dims[1] % 2}, 2, "pads"};
    levels.scale = belay_constant_pad(ex, levels.scale, to_pairs, belay_integer(ex, 0));
  }
  return levels;
}

belay_status belay_plan_quantized_rows(belay_executor *ex, const belay_routing *r,
                                       belay_slot_params params, const belay_tensor *tokens,
                                       const belay_shape *shape) {
  BELAY_TRY(belay_expect_dtype(r->x, BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT)));
  belay_quantization how;
  BELAY_TRY(read_mode(r, &how));
  BELAY_TRY(read_factor(ex, r, params.last - params.first + 1, &how));
  const belay_tensor *out_scales = r->scales;
  BELAY_TRY(belay_choose_output("the output for the scales", how.scaling, &out_scales));
  belay_levels levels;
  if (how.factor && how.factor->shape.dims[0] > 1) {
    levels =
        quantize_for_each_expert(ex, r, params, belay_routed_rows(ex, r->x, tokens, *shape), how);
  } else {
    levels = quantize_tokens(ex, r->x, how);
    levels.codes = belay_routed_rows(ex, levels.codes, tokens, *shape);
    if (out_scales) levels.scale = belay_take_rows(ex, levels.scale, tokens);
  }
  BELAY_TRY(belay_assign_levels(ex, levels, r->rows, NULL, NULL));
  if (!out_scales) return BELAY_OK;
  BELAY_TRY(belay_expect_numel(out_scales, belay_tensor_numel(levels.scale)));
  return belay_assign_moved(ex, out_scales, levels.scale,
                            belay_reshape(ex, levels.scale, &out_scales->shape));
}
