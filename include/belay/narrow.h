// The floats of 8, 6 and 4 bits as bit patterns, each in the low bits of a byte.
//
// | Type          | Largest | Least above 0 | Not finite                              |
// | float8_e4m3fn | 448     | 2^-9          | NaN                                     |
// | float8_e5m2   | 57344   | 2^-16         | NaN, infinities                         |
// | hifloat8      | 32768   | 2^-22         | NaN, infinities; it has no -0           |
// | float8_e8m0   | 2^127   | 2^-127        | NaN; it has neither a sign nor a zero   |
// | float6_e3m2   | 28      | 2^-4          |                                         |
// | float6_e2m3   | 7.5     | 2^-3          |                                         |
// | float4_e2m1   | 6       | 2^-1          |                                         |
// | float4_e1m2   | 1.75    | 2^-2          |                                         |
//
// In a tensor, types narrower than a byte are packed without gaps, from each byte's lowest bit.
#ifndef BELAY_NARROW_H_
#define BELAY_NARROW_H_

#include "dtype.h"
#include "half.h"

#define BELAY_BYTE_FLOATS                                                                      \
  (BELAY_DTYPE(ACL_FLOAT8_E4M3FN) | BELAY_DTYPE(ACL_FLOAT8_E5M2) | BELAY_DTYPE(ACL_HIFLOAT8) | \
   BELAY_DTYPE(ACL_FLOAT8_E8M0))
#define BELAY_PACKED_FLOATS                                                                     \
  (BELAY_DTYPE(ACL_FLOAT6_E3M2) | BELAY_DTYPE(ACL_FLOAT6_E2M3) | BELAY_DTYPE(ACL_FLOAT4_E2M1) | \
   BELAY_DTYPE(ACL_FLOAT4_E1M2))
#define BELAY_NARROW_FLOATS (BELAY_BYTE_FLOATS | BELAY_PACKED_FLOATS)
#define BELAY_PACKED_TYPES (BELAY_PACKED_FLOATS | BELAY_DTYPE(ACL_INT4))

// hifloat8 has only two ways to round: BELAY_ROUND_HYBRID, and for any other BELAY_ROUND_AWAY.
// float8_e8m0 always rounds as BELAY_ROUND_AWAY does.
typedef enum belay_rounding {
  BELAY_ROUND_EVEN,  // to the nearest, and ties to even
  BELAY_ROUND_AWAY,  // to the nearest, and ties away from zero
  BELAY_ROUND_DOWN,
  BELAY_ROUND_UP,
  BELAY_ROUND_TO_ZERO,
  // From 1/8 up to 16 as BELAY_ROUND_AWAY. Elsewhere the value's own low 14 bits are the threshold.
  BELAY_ROUND_HYBRID,
} belay_rounding;

// A type with a sign, an exponent and a fraction, laid out as IEEE 754 does.
typedef struct belay_minifloat {
  int fraction_bits;
  int least_exponent;  // of a normal number
  uint32_t sign;       // the bit
  uint32_t largest;    // the code. Where codes follow it, the last is NaN
} belay_minifloat;

// For BELAY_NARROW_FLOATS other than hifloat8 and float8_e8m0.
static inline belay_minifloat belay_minifloat_of(aclDataType dtype) {
  static const belay_minifloat forms[] = {{3, -6, 0x80, 0x7e}, {2, -14, 0x80, 0x7b},
                                          {2, -2, 0x20, 0x1f}, {3, 0, 0x20, 0x1f},
                                          {1, 0, 0x8, 0x7},    {2, 0, 0x8, 0x7}};
  return forms[dtype == ACL_FLOAT8_E4M3FN ? 0
               : dtype == ACL_FLOAT8_E5M2 ? 1
                                          : 2 + dtype - ACL_FLOAT6_E3M2];
}

// For an exponent from -126 to 127.
static inline float belay_f32_power_of_two(int exponent) {
  return belay_f32_from_bits((uint32_t)(exponent + 127) << 23);
}

// Rounds a magnitude below 2^23 to a whole number.
static inline uint32_t belay_round_magnitude(float magnitude, bool is_negative,
                                             belay_rounding rounding) {
  const uint32_t whole = (uint32_t)magnitude;
  const float rest = magnitude - (float)whole;
  switch (rounding) {
    case BELAY_ROUND_EVEN: return whole + (whole & 1U ? rest >= 0.5F : rest > 0.5F);
    case BELAY_ROUND_DOWN: return whole + (is_negative && rest > 0);
    case BELAY_ROUND_UP: return whole + (!is_negative && rest > 0);
    case BELAY_ROUND_TO_ZERO: return whole;
    default: return whole + (rest >= 0.5F);
  }
}

static inline float belay_minifloat_to_f32(belay_minifloat form, uint32_t code) {
  const uint32_t sign = code & form.sign ? 0x80000000U : 0;
  const uint32_t magnitude = code & (form.sign - 1);
  const uint32_t one = 1U << form.fraction_bits;
  if (magnitude > form.largest)
    return belay_f32_from_bits(sign | (magnitude % one ? 0x7fc00000U : 0x7f800000U));
  const uint32_t binade = magnitude < one ? 0 : magnitude / one - 1;
  const float step = belay_f32_power_of_two(form.least_exponent + (int)binade - form.fraction_bits);
  return belay_f32_from_bits(sign | belay_f32_bits((float)(magnitude - binade * one) * step));
}

static inline uint32_t belay_f32_to_minifloat(belay_minifloat form, float value,
                                              belay_rounding rounding, bool saturates) {
  const uint32_t sign = belay_f32_bits(value) >> 31 ? form.sign : 0;
  const uint32_t bits = belay_f32_bits(value) & 0x7fffffffU;
  const bool has_nan = form.largest < form.sign - 1;
  const uint32_t limit = form.largest + (has_nan && !saturates);
  if (bits > 0x7f800000U) return has_nan ? sign | (form.sign - 1) : 0;
  int exponent = (int)(bits >> 23) - 127;
  if (exponent > 16) return sign | limit;
  if (exponent < form.least_exponent) exponent = form.least_exponent;
  const float steps =
      belay_f32_from_bits(bits) * belay_f32_power_of_two(form.fraction_bits - exponent);
  const uint32_t code = ((uint32_t)(exponent - form.least_exponent) << form.fraction_bits) +
                        belay_round_magnitude(steps, sign != 0, rounding);
  return sign | (code < limit ? code : limit);
}

// After its sign, hifloat8 has a prefix that says how wide the exponent is. The exponent is a sign
// and a magnitude without its leading 1, and the fraction has the bits that are left.
static inline int belay_hifloat8_fraction_bits(int exponent) {
  const int distance = exponent < 0 ? -exponent : exponent;
  return (distance < 4) + (distance < 8) + (distance < 16);
}

static inline float belay_hifloat8_to_f32(uint32_t code) {
  const uint32_t sign = (code & 0x80U) << 24;
  const uint32_t magnitude = code & 0x7fU;
  if (magnitude == 0) return belay_f32_from_bits(sign ? 0x7fc00000U : 0);
  if (magnitude == 0x6f) return belay_f32_from_bits(sign | 0x7f800000U);
  int exponent = magnitude < 0x08 ? (int)magnitude - 23 : 0;
  if (magnitude >= 0x20) {
    const uint32_t width = magnitude >> 5;
    const int distance = (int)((16U | (magnitude & 15U)) >> (4 - width));
    exponent = magnitude & 0x10U ? -distance : distance;
  } else if (magnitude >= 0x10) {
    exponent = magnitude & 0x08U ? -1 : 1;
  }
  const uint32_t fraction = magnitude << (23 - belay_hifloat8_fraction_bits(exponent)) & 0x7fffffU;
  return belay_f32_from_bits(sign | belay_f32_bits(belay_f32_power_of_two(exponent)) | fraction);
}

static inline uint32_t belay_f32_to_hifloat8(float value, bool is_hybrid, bool saturates) {
  const uint32_t sign = belay_f32_bits(value) >> 24 & 0x80U;
  uint32_t bits = belay_f32_bits(value) & 0x7fffffffU;
  if (bits > 0x7f800000U) return 0x80;
  if (bits >= 0x47200000U) return sign | (saturates ? 0x6eU : 0x6fU);  // 40960 and above
  int exponent = (int)(bits >> 23) - 127;
  if (exponent < -23) return 0;
  const int dropped = 23 - belay_hifloat8_fraction_bits(exponent);
  const uint32_t lost =
      exponent == -23 ? 0x2000U | (bits >> 10 & 0x1fffU) : bits >> (dropped - 14) & 0x3fffU;
  const uint32_t threshold = is_hybrid && dropped > 20 ? bits & 0x3fffU : 0x2000U;
  bits = ((bits >> dropped) + (lost >= threshold)) << dropped;

  exponent = (int)(bits >> 23) - 127;
  if (exponent < -15) return exponent == -23 ? 0 : sign | (uint32_t)(exponent + 23);
  const int kept = belay_hifloat8_fraction_bits(exponent);
  const uint32_t distance = (uint32_t)(exponent < 0 ? -exponent : exponent);
  const uint32_t head = distance == 0   ? 0x08U
                        : distance == 1 ? (exponent < 0 ? 0x18U : 0x10U)
                                        : (uint32_t)(4 - kept) << 5 | (exponent < 0 ? 0x10U : 0) |
                                              (distance << kept & 15U);
  const uint32_t code = head | (bits & 0x7fffffU) >> (23 - kept);
  return sign | (saturates && code == 0x6f ? 0x6eU : code);
}

// `dtype` is one of BELAY_NARROW_FLOATS. The result is exact.
static inline float belay_narrow_to_f32(aclDataType dtype, uint8_t code) {
  if (dtype == ACL_HIFLOAT8) return belay_hifloat8_to_f32(code);
  if (dtype != ACL_FLOAT8_E8M0) return belay_minifloat_to_f32(belay_minifloat_of(dtype), code);
  return belay_f32_from_bits((uint32_t)code << 23 | (code == 0 || code == 0xff ? 0x400000U : 0));
}

// A value beyond the largest becomes that if `saturates` is set or the type has only finite values,
// and otherwise an infinity or else NaN. NaN becomes 0 in a type that lacks it. float8_e8m0 takes
// the magnitude.
static inline uint8_t belay_f32_to_narrow(aclDataType dtype, float value, belay_rounding rounding,
                                          bool saturates) {
  if (dtype == ACL_HIFLOAT8)
    return (uint8_t)belay_f32_to_hifloat8(value, rounding == BELAY_ROUND_HYBRID, saturates);
  if (dtype != ACL_FLOAT8_E8M0)
    return (uint8_t)belay_f32_to_minifloat(belay_minifloat_of(dtype), value, rounding, saturates);
  const uint32_t bits = belay_f32_bits(value) & 0x7fffffffU;
  if (bits > 0x7f800000U) return 0xff;
  const uint32_t code = bits == 0x400000U ? 0 : (bits + 0x400000U) >> 23;
  return (uint8_t)(saturates && code == 0xff ? 0xfe : code);
}

#endif  // BELAY_NARROW_H_
