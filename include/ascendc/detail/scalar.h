// Constants, and the functions of the scalar unit.
#ifndef ASCENDC_DETAIL_SCALAR_H_
#define ASCENDC_DETAIL_SCALAR_H_

#include <float.h>

#include "elementwise.h"

template <class A, class B, belay::ascendc::IfNumber<A> = 0, belay::ascendc::IfNumber<B> = 0>
constexpr auto min(A a, B b) {
  using Common = std::conditional_t<std::is_same_v<A, B>, A, decltype(a + b)>;
  return static_cast<Common>(b) < static_cast<Common>(a) ? static_cast<Common>(b)
                                                         : static_cast<Common>(a);
}

template <class A, class B, belay::ascendc::IfNumber<A> = 0, belay::ascendc::IfNumber<B> = 0>
constexpr auto max(A a, B b) {
  using Common = decltype(min(a, b));
  return static_cast<Common>(a) < static_cast<Common>(b) ? static_cast<Common>(b)
                                                         : static_cast<Common>(a);
}

// The C library's <math.h> stays out, since kernels have names such as `hypot`.
template <class T, belay::ascendc::IfNumber<T> = 0>
constexpr T abs(T value) {
  return value <= 0 ? static_cast<T>(0 - value) : value;
}

template <class T, std::enable_if_t<belay::ascendc::kIsOneOf<T, half, float>, int> = 0>
T sqrt(T value) {
  return __builtin_sqrtf(value);
}

constexpr uint64_t sbitset0(uint64_t bits, int64_t index) { return bits & ~(1ULL << (index & 63)); }
constexpr uint64_t sbitset1(uint64_t bits, int64_t index) { return bits | 1ULL << (index & 63); }

namespace AscendC {

constexpr int32_t ONE_BLK_SIZE = BELAY_CORE_BLOCK_BYTES;
constexpr int32_t DEFAULT_C0_SIZE = BELAY_CORE_BLOCK_BYTES;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = BELAY_CORE_REPEAT_BYTES;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr int32_t B16_BYTE_SIZE = 2;
constexpr int32_t B32_BYTE_SIZE = 4;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t ONE_REPEAT_HALF_SIZE = 128;
constexpr int32_t ONE_REPEAT_FLOAT_SIZE = 64;
constexpr int32_t BRCB_BROADCAST_NUMBER = 8;
constexpr int32_t TWO = 2;
constexpr float PI = 3.14159265358979F;
constexpr uint32_t TOTAL_UB_SIZE = 192 * 1024;
constexpr uint32_t TOTAL_VEC_LOCAL_SIZE = 184 * 1024;

// These divide by zero as the chip does, with no trap.
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

template <class A, class B>
using IsSameType = std::is_same<A, B>;

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

namespace Std {
using ::max;
using ::min;
}  // namespace Std

template <class From, class To, RoundMode mode>
To ScalarCast(From value) {
  static_assert(std::is_same_v<From, float>, "the chip has ScalarCast only from float");
  BELAY_TAKES("ScalarCast", To, half, int32_t);
  To result;
  belay_core_cast_scalar(ACL_FLOAT, belay::ascendc::DtypeOf<To>(),
                         static_cast<belay_core_rounding>(mode), &value, &result);
  return result;
}

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

// The lowest bit that is `bit`, or -1.
template <int bit>
constexpr int64_t ScalarGetSFFValue(uint64_t value) {
  return __builtin_ffsll(static_cast<long long>(bit ? value : ~value)) - 1;
}
template <int bit>
constexpr int64_t ScalarGetCountOfValue(uint64_t value) {
  return __builtin_popcountll(bit ? value : ~value);
}
constexpr int64_t ScalarCountLeadingZero(uint64_t value) {
  return value == 0 ? 64 : __builtin_clzll(value);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_SCALAR_H_
