// The vector instructions that work lane by lane, each with a count or with a mask.
#ifndef ASCENDC_DETAIL_ELEMENTWISE_H_
#define ASCENDC_DETAIL_ELEMENTWISE_H_

#include "vector.h"

#define BELAY_UNARY_INSTRUCTION(Name, formula, ...)                                          \
  template <class T, bool isSetMask = true>                                                  \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_COUNT, BELAY_HERE) { \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                      \
    BELAY_COUNTED(#Name).To(dst.c).A(src.c).Map(BELAY_CORE_##formula);                       \
  }                                                                                          \
  template <class T, bool isSetMask = true>                                                  \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_MASK_REPEAT,         \
            const UnaryRepeatParams &params, BELAY_HERE) {                                   \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                      \
    BELAY_MASKED(#Name).Unary(dst.c, src.c, params).Map(BELAY_CORE_##formula);               \
  }

#define BELAY_BINARY_INSTRUCTION(Name, formula, ...)                                           \
  template <class T, bool isSetMask = true>                                                    \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, \
            BELAY_COUNT, BELAY_HERE) {                                                         \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                        \
    BELAY_COUNTED(#Name).To(dst.c).A(src0.c).B(src1.c).Map(BELAY_CORE_##formula);              \
  }                                                                                            \
  template <class T, bool isSetMask = true>                                                    \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1, \
            BELAY_MASK_REPEAT, const BinaryRepeatParams &params, BELAY_HERE) {                 \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                        \
    BELAY_MASKED(#Name).Binary(dst.c, src0.c, src1.c, params).Map(BELAY_CORE_##formula);       \
  }

// `Head` is the template's parameters up to the scalar's.
#define BELAY_SCALAR_FORMS(Name, formula, Head, ...)                                           \
  template <Head, bool isSetMask = true, class S, belay::ascendc::IfNumber<S> = 0>             \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, S scalar, BELAY_COUNT,       \
            BELAY_HERE) {                                                                      \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                        \
    BELAY_COUNTED(#Name)                                                                       \
        .To(dst.c)                                                                             \
        .A(src.c)                                                                              \
        .Scalar(belay::ascendc::BitsOf<T>(scalar))                                             \
        .Map(BELAY_CORE_##formula);                                                            \
  }                                                                                            \
  template <Head, bool isSetMask = true, class S, belay::ascendc::IfNumber<S> = 0>             \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, S scalar, BELAY_MASK_REPEAT, \
            const UnaryRepeatParams &params, BELAY_HERE) {                                     \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                        \
    BELAY_MASKED(#Name)                                                                        \
        .Unary(dst.c, src.c, params)                                                           \
        .Scalar(belay::ascendc::BitsOf<T>(scalar))                                             \
        .Map(BELAY_CORE_##formula);                                                            \
  }
#define BELAY_SCALAR_INSTRUCTION(Name, formula, ...) \
  BELAY_SCALAR_FORMS(Name, formula, class T, __VA_ARGS__)
#define BELAY_TWO_TYPES class T, class U = T

namespace belay::ascendc {

constexpr bool HasCast(aclDataType from, aclDataType to) {
#define BELAY_IS_CAST(source, destination, first, last) \
  (from == ACL_##source && to == ACL_##destination) ||
  return BELAY_CORE_CASTS(BELAY_IS_CAST) false;
#undef BELAY_IS_CAST
}

template <class To, class From, class Mode>
void Cast(const Vector &vector, Mode mode) {
  static_assert(HasCast(DtypeOf<From>(), DtypeOf<To>()),
                "the chip has no Cast between these two types: go through half or float");
  belay_core_cast(vector, static_cast<belay_core_rounding>(mode));
}

}  // namespace belay::ascendc

namespace AscendC {

BELAY_BINARY_INSTRUCTION(Add, ADD, BELAY_SIGNED_TYPES)
BELAY_BINARY_INSTRUCTION(Sub, SUB, BELAY_SIGNED_TYPES)
BELAY_BINARY_INSTRUCTION(Mul, MUL, BELAY_SIGNED_TYPES)
BELAY_BINARY_INSTRUCTION(Max, MAX, BELAY_SIGNED_TYPES)
BELAY_BINARY_INSTRUCTION(Min, MIN, BELAY_SIGNED_TYPES)
BELAY_BINARY_INSTRUCTION(Div, DIV, BELAY_REAL_TYPES)
BELAY_BINARY_INSTRUCTION(AddRelu, ADD_RELU, BELAY_REAL_TYPES, int16_t)
BELAY_BINARY_INSTRUCTION(SubRelu, SUB_RELU, BELAY_REAL_TYPES, int16_t)
BELAY_BINARY_INSTRUCTION(FusedMulAdd, DST_MUL_ADD, BELAY_REAL_TYPES)
BELAY_BINARY_INSTRUCTION(MulAddDst, MUL_ADD_DST, BELAY_REAL_TYPES)
BELAY_BINARY_INSTRUCTION(And, AND, BELAY_INTEGER_TYPES, int8_t, uint8_t)
BELAY_BINARY_INSTRUCTION(Or, OR, BELAY_INTEGER_TYPES, int8_t, uint8_t)

BELAY_SCALAR_INSTRUCTION(Adds, ADD, BELAY_SIGNED_TYPES)
BELAY_SCALAR_INSTRUCTION(Muls, MUL, BELAY_SIGNED_TYPES)
BELAY_SCALAR_INSTRUCTION(Maxs, MAX, BELAY_SIGNED_TYPES)
BELAY_SCALAR_INSTRUCTION(Mins, MIN, BELAY_SIGNED_TYPES)
BELAY_SCALAR_INSTRUCTION(LeakyRelu, LEAKY_RELU, BELAY_REAL_TYPES)
BELAY_SCALAR_INSTRUCTION(ShiftLeft, SHIFT_LEFT, BELAY_INTEGER_TYPES)
BELAY_SCALAR_INSTRUCTION(ShiftRight, SHIFT_RIGHT, BELAY_INTEGER_TYPES)
BELAY_SCALAR_FORMS(Axpy, MUL_ADD_DST, BELAY_TWO_TYPES, BELAY_REAL_TYPES)

BELAY_UNARY_INSTRUCTION(Abs, ABS, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Relu, RELU, BELAY_REAL_TYPES, int32_t)
BELAY_UNARY_INSTRUCTION(Exp, EXP, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Ln, LN, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Sqrt, SQRT, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Rsqrt, RSQRT, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Reciprocal, RECIPROCAL, BELAY_REAL_TYPES)
BELAY_UNARY_INSTRUCTION(Not, NOT, BELAY_INTEGER_TYPES, int8_t, uint8_t)

template <class T, bool isSetMask = true, class S>
void Duplicate(const LocalTensor<T> &dst, S scalar, BELAY_COUNT, BELAY_HERE) {
  BELAY_TAKES_AS("Duplicate", T, BELAY_LANE_TYPES);
  BELAY_COUNTED("Duplicate")
      .To(dst.c)
      .Scalar(belay::ascendc::BitsOf<T>(scalar))
      .Map(BELAY_CORE_FILL);
}
template <class T, bool isSetMask = true, class S>
void Duplicate(const LocalTensor<T> &dst, S scalar, BELAY_MASK_REPEAT, uint16_t blockStride,
               uint8_t repeatStride, BELAY_HERE) {
  BELAY_TAKES_AS("Duplicate", T, BELAY_LANE_TYPES);
  BELAY_MASKED("Duplicate")
      .To(dst.c, blockStride, repeatStride)
      .Scalar(belay::ascendc::BitsOf<T>(scalar))
      .Map(BELAY_CORE_FILL);
}

struct CopyRepeatParams {
  using Int = belay::ascendc::Int;
  constexpr CopyRepeatParams() = default;
  constexpr CopyRepeatParams(Int dstBlk, Int srcBlk, Int dstRep, Int srcRep)
      : dstStride(dstBlk.As<uint16_t>()),
        srcStride(srcBlk.As<uint16_t>()),
        dstRepeatSize(dstRep.As<uint16_t>()),
        srcRepeatSize(srcRep.As<uint16_t>()) {}
  uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
};

template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_MASK_REPEAT,
          const CopyRepeatParams &params, BELAY_HERE) {
  BELAY_TAKES_AS("Copy", T, BELAY_LANE_TYPES);
  BELAY_MASKED("Copy")
      .To(dst.c, params.dstStride, params.dstRepeatSize)
      .A(src.c, params.srcStride, params.srcRepeatSize)
      .Map(BELAY_CORE_COPY);
}

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
};

template <class To, class From>
void Cast(const LocalTensor<To> &dst, const LocalTensor<From> &src, RoundMode mode, BELAY_COUNT,
          BELAY_HERE) {
  belay::ascendc::Cast<To, From>(BELAY_COUNTED("Cast").To(dst.c).A(src.c), mode);
}
template <class To, class From, bool isSetMask = true>
void Cast(const LocalTensor<To> &dst, const LocalTensor<From> &src, RoundMode mode,
          BELAY_MASK_REPEAT, const UnaryRepeatParams &params, BELAY_HERE) {
  belay::ascendc::Cast<To, From>(BELAY_MASKED("Cast").Unary(dst.c, src.c, params), mode);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_ELEMENTWISE_H_
