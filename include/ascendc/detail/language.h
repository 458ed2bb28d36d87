// What a chip's compiler has built in, in ordinary C++17.
#ifndef ASCENDC_DETAIL_LANGUAGE_H_
#define ASCENDC_DETAIL_LANGUAGE_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "../../aclnn/opdev/narrow_float.h"
#include "../../belay/aicore.h"

// belay's kernel compiler looks for these marks in the preprocessed text, and removes them.
#ifdef BELAY_ASCENDC_COMPILER
#define BELAY_MARK(what) __belay_mark_##what
#else
#define BELAY_MARK(what)
#endif

#define __global__ BELAY_MARK(global)
#define __kfc_workspace__ BELAY_MARK(workspace)
#define KERNEL_TASK_TYPE_DEFAULT(type) BELAY_MARK(type) static_cast<void>(type)
#define __aicore__
#define __host_aicore__
#define __force_inline__ inline
#ifndef __gm__
#define __gm__
#endif
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t *

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

enum KernelMetaType {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };

enum event_t : int32_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7,
};

// They compute as floats, and round once when they are stored.
using half = op::internal::NarrowFloat<ACL_FLOAT16>;
using bfloat16_t = op::internal::NarrowFloat<ACL_BF16>;

// Two share a byte, the first in the low half.
struct int4b_t {
  int8_t storage;
};

namespace belay::ascendc {

// As a default argument, the line of the call.
struct Here {
  struct Tag {};
  explicit Here(Tag = Tag(), const char *atFile = __builtin_FILE(), int atLine = __builtin_LINE())
      : file(atFile), line(atLine) {}
  const char *file;
  int line;
};

// Lives until the end of the expression that makes it.
struct Line {
  Line(const char *call, Here at) : c{call, at.file, at.line} {}
  operator const belay_core_line *() const { return &c; }
  belay_core_line c;
};

// Kernels fill parameters in braces from integers of any width. This makes that no narrowing.
struct Int {
  template <class T, std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, int> = 0>
  constexpr Int(T number) : value(static_cast<int64_t>(number)) {}
  template <class T>
  constexpr T As() const {
    return static_cast<T>(value);
  }
  int64_t value;
};

template <class T, class... Types>
constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

template <class T>
constexpr bool kIsNumber =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || kIsOneOf<T, half, bfloat16_t>;

template <class T>
using IfNumber = std::enable_if_t<kIsNumber<T>, int>;

template <class T>
constexpr aclDataType DtypeOf() {
  if (kIsOneOf<T, float>) return ACL_FLOAT;
  if (kIsOneOf<T, half>) return ACL_FLOAT16;
  if (kIsOneOf<T, bfloat16_t>) return ACL_BF16;
  if (kIsOneOf<T, double>) return ACL_DOUBLE;
  if (kIsOneOf<T, int4b_t>) return ACL_INT4;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? ACL_INT8 : ACL_UINT8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? ACL_INT16 : ACL_UINT16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? ACL_INT32 : ACL_UINT32;
  return std::is_signed_v<T> ? ACL_INT64 : ACL_UINT64;
}

template <class T>
constexpr int64_t BytesOf(int64_t count) {
  return kIsOneOf<T, int4b_t> ? count / 2 : count * static_cast<int64_t>(sizeof(T));
}

// The bits of `value` as a T.
template <class T, class S>
uint64_t BitsOf(S value) {
  const T converted = static_cast<T>(value);
  uint64_t bits = 0;
  memcpy(&bits, &converted, sizeof converted);
  return bits;
}

// Whether the chip being compiled for is an A2 or later. It depends on T, so it is tested on use.
template <class T>
constexpr bool kIsA2 =
#if defined(BELAY_AICORE_VERSION)
    BELAY_AICORE_VERSION >= 220;
#else
    true;
#endif

}  // namespace belay::ascendc

#define BELAY_HERE ::belay::ascendc::Here at = ::belay::ascendc::Here()
#define BELAY_LINE(call) ::belay::ascendc::Line(call, at)

// Refuses to compile `call` for a T that is none of the types that follow.
#define BELAY_TAKES(call, T, ...)                           \
  static_assert(::belay::ascendc::kIsOneOf<T, __VA_ARGS__>, \
                "the chip has no " call " for this type, only for " #__VA_ARGS__)
#define BELAY_TAKES_AS(call, T, types) BELAY_TAKES(call, T, types)
#define BELAY_REAL_TYPES half, float
#define BELAY_SIGNED_TYPES half, float, int16_t, int32_t
#define BELAY_INTEGER_TYPES int16_t, uint16_t, int32_t, uint32_t
#define BELAY_LANE_TYPES half, bfloat16_t, float, BELAY_INTEGER_TYPES

#endif  // ASCENDC_DETAIL_LANGUAGE_H_
