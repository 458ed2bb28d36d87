// What op::fp16_t and op::bfloat16 share. Arithmetic on them is done in float.
#ifndef OPDEV_NARROW_FLOAT_H_
#define OPDEV_NARROW_FLOAT_H_

#include <cstdint>
#include <type_traits>

#include "../../belay/half.h"

namespace op::internal {

// A float from which one more rounding, to 16 bits, equals a single rounding of `value`.
template <class T>
float RoundToOdd(T value) {
  if constexpr (std::is_same_v<T, float>) return value;
  if constexpr (std::is_floating_point_v<T>)
    return belay_f64_to_f32_odd(static_cast<double>(value));
  if constexpr (std::is_signed_v<T>) return belay_i64_to_f32_odd(static_cast<int64_t>(value));
  return belay_u64_to_f32_odd(static_cast<uint64_t>(value));
}

template <bool IsBfloat>
struct Float16 {
  uint16_t val = 0;  // the bits

  Float16() = default;

  // Rounds once, to nearest even. An integer is a value, never a bit pattern.
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  Float16(T value) : val((IsBfloat ? belay_f32_to_bf16 : belay_f32_to_f16)(RoundToOdd(value))) {}
  Float16(Float16<!IsBfloat> other) : Float16(static_cast<float>(other)) {}

  static Float16 FromBits(uint16_t bits) {
    Float16 result;
    result.val = bits;
    return result;
  }

  operator float() const { return (IsBfloat ? belay_bf16_to_f32 : belay_f16_to_f32)(val); }
  float toFloat() const { return *this; }

  Float16 &operator+=(float other) { return *this = toFloat() + other; }
  Float16 &operator-=(float other) { return *this = toFloat() - other; }
  Float16 &operator*=(float other) { return *this = toFloat() * other; }
  Float16 &operator/=(float other) { return *this = toFloat() / other; }
};

}  // namespace op::internal

#endif  // OPDEV_NARROW_FLOAT_H_
