// Levels as arguments: storing them, reading them, and the names of the roundings.
#include <inttypes.h>
#include <string.h>

#include "belay/expect.h"
#include "kernels/formulas/quantization.h"
#include "ops/quant/quant.h"

static int64_t int4_in(aclDataType dtype) { return belay_dtype_bits(dtype) / 4; }

static belay_status assign_words(belay_executor *ex, const belay_tensor *codes,
                                 const belay_tensor *out) {
  BELAY_TRY(belay_expect_dtype(
      out, BELAY_DTYPE(ACL_INT4) | BELAY_DTYPE(ACL_INT8) | BELAY_DTYPE(ACL_INT32)));
  belay_shape shape = codes->shape;
  int64_t *length = &shape.dims[shape.rank - 1];
  if (*length % int4_in(out->dtype) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "a row has %" PRId64 " int4, but must have a multiple of %" PRId64
                      " to fill %s, of type %s",
                      *length, int4_in(out->dtype), belay_tensor_name(out),
                      belay_dtype_name(out->dtype));
  *length /= int4_in(out->dtype);
  const belay_tensor *words = belay_temporary(ex, out->dtype, &shape);
  belay_record(ex, &belay_kernel_pack_words, .inputs = BELAY_TENSORS(codes),
               .outputs = BELAY_TENSORS(words));
  return belay_assign(ex, out, words);
}

static belay_status assign_codes(belay_executor *ex, belay_levels levels, const belay_tensor *out) {
  if (levels.dtype == ACL_INT4 && out->dtype != ACL_INT4)
    return assign_words(ex, levels.codes, out);
  BELAY_TRY(belay_expect_dtype(out, BELAY_DTYPE(levels.dtype)));
  if (levels.codes->dtype == levels.dtype) return belay_assign(ex, out, levels.codes);
  BELAY_TRY(belay_expect_output_shape(out, &levels.codes->shape));
  return belay_record(ex, &belay_kernel_pack,
                      .inputs = BELAY_TENSORS(belay_reshape(ex, levels.codes, &out->shape)),
                      .outputs = BELAY_TENSORS(out));
}

belay_status belay_assign_levels(belay_executor *ex, belay_levels levels, const belay_tensor *out,
                                 const belay_tensor *out_scale, const belay_tensor *out_offset) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(assign_codes(ex, levels, out));
  BELAY_TRY(belay_assign(ex, out_scale, levels.scale));
  return belay_assign(ex, out_offset, levels.offset);
}

const belay_tensor *belay_unpack_int4(belay_executor *ex, const belay_tensor *words) {
  if (belay_executor_status(ex) != BELAY_OK) return NULL;
  belay_shape shape = words->shape;
  if (shape.rank == 0) shape = *BELAY_SHAPE(1);
  shape.dims[shape.rank - 1] *= int4_in(words->dtype);
  belay_tensor *values = belay_temporary(ex, ACL_INT8, &shape);
  if (belay_record(ex, &belay_kernel_unpack_words, .inputs = BELAY_TENSORS(words),
                   .outputs = BELAY_TENSORS(values)) != BELAY_OK)
    return NULL;
  values->name = words->name;
  return values;
}

static const belay_tensor *or_else(belay_executor *ex, const belay_tensor *x, double if_absent) {
  return x ? belay_cast(ex, x, ACL_FLOAT) : belay_real(ex, if_absent);
}

const belay_tensor *belay_dequantize(belay_executor *ex, const belay_tensor *x,
                                     belay_dequantization how) {
  return belay_map(ex, &belay_formula_quant_restore, ACL_FLOAT, belay_cast(ex, x, ACL_FLOAT),
                   or_else(ex, how.before, -0.0), or_else(ex, how.scale, 1),
                   or_else(ex, how.row_scale, 1), or_else(ex, how.after, -0.0));
}

belay_status belay_rounding_named(const char *name, aclDataType dtype,
                                  belay_rounding *out_rounding) {
  static const char *const names[] = {
      [BELAY_ROUND_EVEN] = "rint",     [BELAY_ROUND_AWAY] = "round",
      [BELAY_ROUND_DOWN] = "floor",    [BELAY_ROUND_UP] = "ceil",
      [BELAY_ROUND_TO_ZERO] = "trunc", [BELAY_ROUND_HYBRID] = "hybrid"};
  const bool is_hifloat = dtype == ACL_HIFLOAT8;
  for (belay_rounding rounding = 0; rounding < BELAY_COUNT_OF(names); ++rounding) {
    const bool fits =
        rounding == BELAY_ROUND_AWAY || (rounding == BELAY_ROUND_HYBRID) == is_hifloat;
    *out_rounding = rounding;
    if (fits && strcmp(name, names[rounding]) == 0) return BELAY_OK;
  }
  return belay_fail(BELAY_INVALID_ARGUMENT, "roundMode is \"%.32s\", but for %s must be %s", name,
                    belay_dtype_name(dtype),
                    is_hifloat ? "\"round\" or \"hybrid\""
                               : "\"rint\", \"round\", \"floor\", \"ceil\" or \"trunc\"");
}
