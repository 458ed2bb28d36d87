#include "ops/elementwise/quantize.h"

#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/rounding.h"
#include "ops/elementwise/elementwise.h"
#include "ops/quant/plans.h"

static belay_status fit_to(belay_executor *ex, const belay_tensor *x, belay_quantizer *quantizer) {
  const belay_tensor *zero_point = quantizer->zero_point;
  quantizer->scale = belay_per_channel(ex, quantizer->scale, x, quantizer->axis);
  quantizer->zero_point =
      zero_point ? belay_per_channel(ex, zero_point, x, quantizer->axis) : belay_integer(ex, 0);
  return belay_executor_status(ex);
}

// As in PyTorch, a float zero point is added before rounding and an integer one after it.
static const belay_tensor *levels(belay_executor *ex, belay_quantizer quantizer,
                                  const belay_tensor *x) {
  const bool is_before = belay_dtype_in(quantizer.zero_point->dtype, BELAY_FLOATS);
  const belay_tensor *zero = belay_integer(ex, 0);
  return belay_map(ex, &belay_formula_quantize, belay_dtype_compute(x->dtype), x, quantizer.scale,
                   is_before ? quantizer.zero_point : zero,
                   is_before ? zero : quantizer.zero_point);
}

belay_status belay_plan_quantize(belay_executor *ex, belay_quantizer quantizer,
                                 const belay_tensor *x, const belay_tensor *out) {
  BELAY_TRY(fit_to(ex, x, &quantizer));
  if (belay_dtype_in(out->dtype, BELAY_BYTE_FLOATS))
    return belay_plan_quantize_rows(
        ex, x,
        (belay_quantization){
            .factor = quantizer.scale, .offset = quantizer.zero_point, .divides = true},
        belay_output_of(out, NULL));
  const int64_t count = INT64_C(1) << belay_dtype_bits(out->dtype);
  const int64_t low = out->dtype == ACL_UINT8 ? 0 : -count / 2;
  // Clamping as integers, since float32 does not hold the largest int32.
  return belay_assign(ex, out,
                      belay_map(ex, &belay_formula_clamp, out->dtype, levels(ex, quantizer, x),
                                belay_integer(ex, low), belay_integer(ex, low + count - 1)));
}

belay_status belay_plan_fake_quantize(belay_executor *ex, belay_quantizer quantizer, int64_t low,
                                      int64_t high, const belay_tensor *x, const belay_tensor *out,
                                      const belay_tensor *mask) {
  BELAY_TRY(belay_expect_range("quantMax", high, low, INT64_MAX));
  BELAY_TRY(fit_to(ex, x, &quantizer));
  const aclDataType wide = belay_dtype_compute(x->dtype);
  const belay_tensor *lowest = belay_integer(ex, low);
  const belay_tensor *highest = belay_integer(ex, high);
  // Each output has a chain of its own, so that the levels are never stored.
  BELAY_TRY(belay_assign(
      ex, mask,
      belay_map(ex, &belay_formula_is_within, wide, levels(ex, quantizer, x), lowest, highest)));
  const belay_tensor *clamped =
      belay_map(ex, &belay_formula_clamp, wide, levels(ex, quantizer, x), lowest, highest);
  return belay_assign(ex, out,
                      belay_map(ex, &belay_formula_dequantize, wide, clamped, quantizer.scale,
                                quantizer.zero_point));
}
