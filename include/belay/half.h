// float16 and bfloat16 as bit patterns. Narrowing rounds once, to nearest even, whatever the
// floating-point mode; a NaN stays a NaN, made quiet.
#ifndef BELAY_HALF_H_
#define BELAY_HALF_H_

#include <stdint.h>
#include <string.h>

static inline uint32_t belay_f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float belay_f32_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline float belay_bf16_to_f32(uint16_t bits) {
  return belay_f32_from_bits((uint32_t)bits << 16);
}

static inline uint16_t belay_f32_to_bf16(float value) {
  const uint32_t bits = belay_f32_bits(value);
  if ((bits & 0x7fffffffU) > 0x7f800000U) return (uint16_t)((bits >> 16) | 0x40U);
  return (uint16_t)((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

static inline float belay_f16_to_f32(uint16_t bits) {
  const uint32_t sign = (uint32_t)(bits & 0x8000U) << 16;
  const uint32_t magnitude = bits & 0x7fffU;
  if (magnitude >= 0x7c00U) return belay_f32_from_bits(sign | 0x7f800000U | (magnitude << 13));
  if (magnitude >= 0x400U) return belay_f32_from_bits(sign | ((magnitude << 13) + (112U << 23)));
  return belay_f32_from_bits(sign | belay_f32_bits((float)magnitude / 16777216.0F));
}

static inline uint16_t belay_f32_to_f16(float value) {
  const uint32_t sign = (belay_f32_bits(value) >> 16) & 0x8000U;
  const uint32_t magnitude = belay_f32_bits(value) & 0x7fffffffU;
  if (magnitude > 0x7f800000U) return (uint16_t)(sign | 0x7e00U | ((magnitude >> 13) & 0x3ffU));
  if (magnitude >= 0x477ff000U) return (uint16_t)(sign | 0x7c00U);  // 65520 and above
  if (magnitude <= 0x33000000U) return (uint16_t)sign;              // 2^-25 and below
  const uint32_t exponent = magnitude >> 23;
  const uint32_t shift = exponent > 112 ? 13 : 126 - exponent;
  const uint32_t wide =
      exponent > 112 ? magnitude - (112U << 23) : (magnitude & 0x7fffffU) | 0x800000U;
  return (uint16_t)(sign | ((wide + (1U << (shift - 1)) - 1 + ((wide >> shift) & 1U)) >> shift));
}

// Narrows by rounding to odd, after which a second rounding to 16 bits equals a single one.
static inline float belay_f64_to_f32_odd(double value) {
  const float nearest = (float)value;
  const double back = nearest;
  if (!(back < value) && !(back > value)) return nearest;
  const uint32_t overshot = value > 0 ? back > value : back < value;
  return belay_f32_from_bits((belay_f32_bits(nearest) - overshot) | 1U);
}

static inline float belay_u64_to_f32_odd(uint64_t value) {
  const uint64_t low = value >> 53 ? value & 0x7ffU : 0;
  return belay_f64_to_f32_odd((double)((value - low) | (low ? 0x800U : 0)));
}

static inline float belay_i64_to_f32_odd(int64_t value) {
  return value < 0 ? -belay_u64_to_f32_odd(0 - (uint64_t)value)
                   : belay_u64_to_f32_odd((uint64_t)value);
}

static inline uint16_t belay_f64_to_f16(double value) {
  return belay_f32_to_f16(belay_f64_to_f32_odd(value));
}

static inline uint16_t belay_f64_to_bf16(double value) {
  return belay_f32_to_bf16(belay_f64_to_f32_odd(value));
}

#endif  // BELAY_HALF_H_
