// Rounding to even has vector loops, except for hifloat8 and float8_e8m0.
#include <math.h>

#include "kernels/convert_narrow.h"
#include "kernels/vector/vector.h"

typedef enum method { WHOLE, MINIFLOAT, ONE_BY_ONE } method;

static method method_of(aclDataType dtype) {
  if (dtype == ACL_INT8 || dtype == ACL_INT4) return WHOLE;
  return dtype == ACL_HIFLOAT8 || dtype == ACL_FLOAT8_E8M0 ? ONE_BY_ONE : MINIFLOAT;
}

// The bits of 2^exponent.
BELAY_INLINE uint32_t exponent_bits(int exponent) { return (uint32_t)(exponent + 127) << 23; }

typedef struct encoder {
  belay_encoding encoding;
  belay_minifloat form;
  float limit;  // of a magnitude. Without saturation it is the value that the next code would have
} encoder;

BELAY_INLINE vi32 whole_codes(const encoder *e, vf32 x) {
  x = (vf32)((vi32)x & (x == x));  // NOLINT(misc-redundant-expression): NaN becomes 0
  x = vf32_min(vf32_max(x, vf32_splat(-e->limit - 1)), vf32_splat(e->limit));
  if (e->encoding.rounding == BELAY_ROUND_EVEN) return (vi32)(x + 0x1.8p23F);
  vi32 codes = {0};
  for (int i = 0; i < VF32_LANES; ++i)
    codes[i] = (x[i] < 0 ? -1 : 1) *
               (int32_t)belay_round_magnitude(fabsf(x[i]), x[i] < 0, e->encoding.rounding);
  return codes;
}

// Adding a power of two whose last place is the type's step leaves the steps in the low bits.
BELAY_INLINE vi32 minifloat_codes(const encoder *e, vf32 x) {
  const belay_minifloat form = e->form;
  const int dropped = 23 - form.fraction_bits;
  const vf32 least = vf32_splat(belay_f32_power_of_two(form.least_exponent));
  const vf32 magnitude = vf32_min(vf32_abs(x), vf32_splat(e->limit));
  const vu32 binade = (vu32)vf32_max(magnitude, least) & 0x7f800000;
  const vu32 shifter = binade + ((uint32_t)dropped << 23);
  const vu32 codes =
      (vu32)(magnitude + (vf32)shifter) - shifter + ((binade - (vu32)least) >> dropped);
  const vu32 is_nan = (vu32)((vi32)vf32_abs(x) > 0x7f800000);
  const vu32 sign = (vu32)((vi32)x >> 31) & form.sign;
  return (vi32)(form.largest < form.sign - 1 ? sign | codes | (is_nan & (form.sign - 1))
                                             : (sign | codes) & ~is_nan);
}

BELAY_INLINE void encode_vector(method how, const encoder *e, vf32 x, int64_t lanes, uint8_t *out) {
  typedef int16_t words __attribute__((vector_size(2 * VF32_LANES)));
  typedef int8_t bytes __attribute__((vector_size(VF32_LANES)));
  if (how == ONE_BY_ONE) {
    for (int64_t i = 0; i < lanes; ++i)
      out[i] =
          belay_f32_to_narrow(e->encoding.dtype, x[i], e->encoding.rounding, e->encoding.saturates);
    return;
  }
  words low;
  vi32_store_u16(&low, (how == WHOLE ? whole_codes(e, x) : minifloat_codes(e, x)) & 0xff);
  const bytes codes = __builtin_convertvector(low, bytes);
  memcpy(out, &codes, (size_t)lanes);
}

BELAY_INLINE void encode_by(method how, encoder e, int64_t count, const float *x, float divisor,
                            float offset, uint8_t *out) {
  const int64_t rest = count & (VF32_LANES - 1);
  for (const float *end = x + (count - rest); x < end; x += VF32_LANES, out += VF32_LANES)
    encode_vector(how, &e, vf32_load(x) / divisor + offset, VF32_LANES, out);
  if (rest) encode_vector(how, &e, vf32_load_partial(x, rest) / divisor + offset, rest, out);
}

static void encode(belay_encoding encoding, int64_t count, const float *x, float divisor,
                   float offset, uint8_t *out_codes) {
  encoder e = {.encoding = encoding};
  const method how = method_of(encoding.dtype);
  if (how == WHOLE) {
    e.limit = belay_largest_level(encoding.dtype);
    encode_by(WHOLE, e, count, x, divisor, offset, out_codes);
  } else if (how == MINIFLOAT && encoding.rounding == BELAY_ROUND_EVEN) {
    e.form = belay_minifloat_of(encoding.dtype);
    const uint32_t last = e.form.largest + (!encoding.saturates && e.form.sign == 0x80);
    e.limit = belay_f32_from_bits(exponent_bits(e.form.least_exponent - 1) +
                                  (last << (23 - e.form.fraction_bits)));
    encode_by(MINIFLOAT, e, count, x, divisor, offset, out_codes);
  } else {
    encode_by(ONE_BY_ONE, e, count, x, divisor, offset, out_codes);
  }
}

BELAY_INLINE vf32 minifloat_values(belay_minifloat form, vi32 codes) {
  const int32_t one = 1 << form.fraction_bits;
  const vi32 magnitude = codes & (int32_t)(form.sign - 1);
  const vu32 normal =
      ((vu32)magnitude << (23 - form.fraction_bits)) + exponent_bits(form.least_exponent - 1);
  const vf32 small =
      vf32_from_i32(magnitude) * belay_f32_power_of_two(form.least_exponent - form.fraction_bits);
  const vi32 special = 0x7f800000 | (((magnitude & (one - 1)) != 0) & 0x400000);
  const vf32 value = vf32_select(magnitude > (int32_t)form.largest, (vf32)special,
                                 vf32_select(magnitude < one, small, (vf32)normal));
  return (vf32)((vi32)value | (((codes & (int32_t)form.sign) != 0) & INT32_MIN));
}

static void decode(aclDataType dtype, int64_t count, const uint8_t *codes, float *out) {
  int64_t i = 0;
  if (method_of(dtype) == MINIFLOAT) {
    const belay_minifloat form = belay_minifloat_of(dtype);
    for (; i + VF32_LANES <= count; i += VF32_LANES)
      vf32_store(out + i, minifloat_values(form, vi32_load_u8(codes + i)));
  }
  for (; i < count; ++i) {
    const float value = belay_narrow_to_f32(dtype, codes[i]);
    memcpy((char *)out + i * (int64_t)sizeof value, &value, sizeof value);
  }
}

const belay_narrow_loops BELAY_ISA_NAME(belay_narrow) = {encode, decode};
