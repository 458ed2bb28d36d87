// What the classes of floats narrower than float share. Arithmetic on them is done in float.
#ifndef OPDEV_NARROW_FLOAT_H_
#define OPDEV_NARROW_FLOAT_H_

#include <cstdint>
#include <type_traits>

#include "../../belay/narrow.h"

namespace op::internal {

// A float from which one more rounding, to 16 bits or fewer, equals a single rounding of `value`.
template <class T>
float RoundToOdd(T value) {
  if constexpr (std::is_same_v<T, float>) return value;
  if constexpr (std::is_floating_point_v<T>)
    return belay_f64_to_f32_odd(static_cast<double>(value));
  if constexpr (std::is_signed_v<T>) return belay_i64_to_f32_odd(static_cast<int64_t>(value));
  return belay_u64_to_f32_odd(static_cast<uint64_t>(value));
}

template <aclDataType Type>
struct NarrowFloat {
  using Bits = std::conditional_t<Type == ACL_FLOAT16 || Type == ACL_BF16, uint16_t, uint8_t>;

  Bits val = 0;  // in the low bits, for a type narrower than a byte

  NarrowFloat() = default;

  // Rounds once, to the nearest value, as aclnnCast does. An integer is a value, never a bit
  // pattern.
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  NarrowFloat(T value) : val(Encode(RoundToOdd(value))) {}
  template <aclDataType Other>
  NarrowFloat(NarrowFloat<Other> other) : NarrowFloat(static_cast<float>(other)) {}

  static NarrowFloat FromBits(Bits bits) {
    NarrowFloat result;
    result.val = bits;
    return result;
  }

  operator float() const {
    if constexpr (Type == ACL_FLOAT16)
      return belay_f16_to_f32(val);
    else if constexpr (Type == ACL_BF16)
      return belay_bf16_to_f32(val);
    else
      return belay_narrow_to_f32(Type, val);
  }
  float toFloat() const { return *this; }

  NarrowFloat &operator+=(float other) { return *this = toFloat() + other; }
  NarrowFloat &operator-=(float other) { return *this = toFloat() - other; }
  NarrowFloat &operator*=(float other) { return *this = toFloat() * other; }
  NarrowFloat &operator/=(float other) { return *this = toFloat() / other; }

 private:
  static Bits Encode(float value) {
    if constexpr (Type == ACL_FLOAT16)
      return belay_f32_to_f16(value);
    else if constexpr (Type == ACL_BF16)
      return belay_f32_to_bf16(value);
    else
      return belay_f32_to_narrow(Type, value, BELAY_ROUND_EVEN, false);
  }
};

}  // namespace op::internal

#endif  // OPDEV_NARROW_FLOAT_H_
