// The library's calls, which on a chip are sequences of instructions. None uses its scratch tensor.
#ifndef ASCENDC_DETAIL_LIBRARY_H_
#define ASCENDC_DETAIL_LIBRARY_H_

#include "../../kernel_tiling/kernel_tiling.h"
#include "vector.h"

namespace belay::ascendc {

template <class T>
void Library(Line line, belay_core_formula formula, const Tensor<T> &dst, const Tensor<T> &src,
             Int count) {
  BELAY_TAKES("such library call", T, half, float);
  Vector(line, count).To(dst.c).A(src.c).Map(formula);
}

// `other` is a tensor or a number.
template <class T, class Other>
void Library(Line line, belay_core_formula formula, const Tensor<T> &dst, const Tensor<T> &src,
             const Other &other, Int count) {
  Vector vector(line, count);
  if constexpr (kIsNumber<Other>)
    vector.Scalar(BitsOf<T>(other));
  else
    vector.B(other.c);
  vector.To(dst.c).A(src.c).Map(formula);
}

}  // namespace belay::ascendc

#define BELAY_LIBRARY_FORM(Name, formula, parameters, count)                           \
  template <class T, bool isReuseSource = false>                                       \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                      \
            BELAY_OPEN parameters BELAY_HERE) {                                        \
    belay::ascendc::Library(BELAY_LINE(#Name), BELAY_CORE_##formula, dst, src, count); \
  }
#define BELAY_OPEN(...) __VA_ARGS__
#define BELAY_SCRATCH const LocalTensor<uint8_t> &
#define BELAY_LIBRARY_UNARY(Name, formula)                            \
  BELAY_LIBRARY_FORM(Name, formula, (), src.GetSize())                \
  BELAY_LIBRARY_FORM(Name, formula, (BELAY_SCRATCH, ), src.GetSize()) \
  BELAY_LIBRARY_FORM(Name, formula, (BELAY_COUNT, ), count)           \
  BELAY_LIBRARY_FORM(Name, formula, (BELAY_SCRATCH, BELAY_COUNT, ), count)

#define BELAY_LIBRARY_PAIR(Name, formula, parameters, count, ...)                             \
  template <class T, bool isReuseSource = false, class Other>                                 \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src,                             \
            BELAY_OPEN parameters BELAY_HERE) {                                               \
    BELAY_TAKES(#Name, T, __VA_ARGS__);                                                       \
    belay::ascendc::Library(BELAY_LINE(#Name), BELAY_CORE_##formula, dst, src, other, count); \
  }
#define BELAY_OTHER const Other &other
#define BELAY_LIBRARY_BINARY(Name, formula, ...)                                                \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_OTHER, ), src.GetSize(), __VA_ARGS__)                \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_OTHER, BELAY_SCRATCH, ), src.GetSize(), __VA_ARGS__) \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_OTHER, BELAY_COUNT, ), count, __VA_ARGS__)           \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_OTHER, BELAY_SCRATCH, BELAY_COUNT, ), count, __VA_ARGS__)
#define BELAY_LIBRARY_CLAMP(Name, formula)                                                 \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_OTHER, BELAY_COUNT, ), count, BELAY_REAL_TYPES) \
  BELAY_LIBRARY_PAIR(Name, formula, (BELAY_SCRATCH, BELAY_OTHER, BELAY_COUNT, ), count,    \
                     BELAY_REAL_TYPES)

namespace AscendC {

BELAY_LIBRARY_UNARY(Sin, SIN)
BELAY_LIBRARY_UNARY(Cos, COS)
BELAY_LIBRARY_UNARY(Tan, TAN)
BELAY_LIBRARY_UNARY(Asin, ASIN)
BELAY_LIBRARY_UNARY(Acos, ACOS)
BELAY_LIBRARY_UNARY(Atan, ATAN)
BELAY_LIBRARY_UNARY(Tanh, TANH)
BELAY_LIBRARY_UNARY(Sigmoid, SIGMOID)
BELAY_LIBRARY_UNARY(Silu, SILU)
BELAY_LIBRARY_UNARY(Erf, ERF)
BELAY_LIBRARY_UNARY(Log, LN)
BELAY_LIBRARY_UNARY(Log2, LOG2)
BELAY_LIBRARY_UNARY(Log10, LOG10)
BELAY_LIBRARY_UNARY(Floor, FLOOR)
BELAY_LIBRARY_UNARY(Ceil, CEIL)
BELAY_LIBRARY_UNARY(Round, RINT)
BELAY_LIBRARY_UNARY(Trunc, TRUNC)
BELAY_LIBRARY_UNARY(Sign, SIGN)
BELAY_LIBRARY_BINARY(Power, POWER, BELAY_REAL_TYPES)
BELAY_LIBRARY_BINARY(Fmod, FMOD, BELAY_REAL_TYPES)
BELAY_LIBRARY_BINARY(Xor, XOR, int16_t, uint16_t)
BELAY_LIBRARY_CLAMP(ClampMin, MAX)
BELAY_LIBRARY_CLAMP(ClampMax, MIN)

#define BELAY_BROADCAST(Name)                                                               \
  template <class T, int32_t rank, int32_t axis, bool isReuseSource = false>                \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *dstShape, \
            const uint32_t *srcShape, BELAY_SCRATCH = {}, BELAY_HERE) {                     \
    static_assert((rank == 1 || rank == 2) && axis >= 0 && axis < rank,                     \
                  "the chip broadcasts along one axis of a tensor of rank 1 or 2");         \
    const uint32_t columns = srcShape[rank - 1];                                            \
    belay_core_rearrange(BELAY_LINE(#Name), dst.c, src.c, rank == 2 ? dstShape[0] : 1,      \
                         dstShape[rank - 1], srcShape[0] == 1 ? 0 : columns,                \
                         columns == 1 ? 0 : 1);                                             \
  }
BELAY_BROADCAST(BroadCast)
BELAY_BROADCAST(Broadcast)

struct SumParams {
  using Int = belay::ascendc::Int;
  constexpr SumParams() = default;
  constexpr SumParams(Int rows, Int pitch, Int columns)
      : outter(rows.As<uint32_t>()), inner(pitch.As<uint32_t>()), n(columns.As<uint32_t>()) {}
  uint32_t outter = 1, inner = 0, n = 0;
};

template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const SumParams &params,
         BELAY_HERE) {
  BELAY_TAKES("Sum", T, half, float);
  belay_core_sum_rows(BELAY_LINE("Sum"), dst.c, src.c, params.outter, params.inner, params.n);
}
template <class T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_SCRATCH,
         const SumParams &params, BELAY_HERE) {
  Sum(dst, src, params, at);
}

namespace Pattern::Reduce {
struct AR {};  // keeps the first axis, and reduces the second
}  // namespace Pattern::Reduce

template <class T, class Axes, bool isReuseSource = false>
void ReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, const uint32_t *shape,
               bool isPadded, BELAY_HERE) {
  BELAY_TAKES("ReduceSum by pattern", T, float);
  static_assert(std::is_same_v<Axes, Pattern::Reduce::AR>);
  belay_core_sum_rows(BELAY_LINE("ReduceSum"), dst.c, src.c, shape[0],
                      isPadded ? (shape[1] + 7) / 8 * 8 : shape[1], shape[1]);
}
template <class T, class Axes, bool isReuseSource = false>
void ReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_SCRATCH,
               const uint32_t *shape, bool isPadded, BELAY_HERE) {
  ReduceSum<T, Axes>(dst, src, shape, isPadded, at);
}

struct PadParams {
  using Int = belay::ascendc::Int;
  constexpr PadParams() = default;
  constexpr PadParams(Int left, Int right, Int value = 0)
      : leftPad(left.As<uint16_t>()),
        rightPad(right.As<uint16_t>()),
        padValue(value.As<int32_t>()) {}
  uint16_t leftPad = 0, rightPad = 0;
  int32_t padValue = 0;
};
using UnPadParams = PadParams;

template <class T>
void Pad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const PadParams &params,
         const PadTiling &tiling, BELAY_HERE) {
  belay_core_pad_rows(BELAY_LINE("Pad"), dst.c, src.c, tiling.srcHeight, tiling.srcWidth,
                      tiling.srcOriWidth, params.leftPad, params.rightPad,
                      belay::ascendc::BitsOf<T>(params.padValue));
}

template <class T>
void UnPad(const LocalTensor<T> &dst, const LocalTensor<T> &src, const UnPadParams &params,
           const UnPadTiling &tiling, BELAY_HERE) {
  belay_core_rearrange(BELAY_LINE("UnPad"), dst.c, src.c, tiling.srcHeight,
                       tiling.srcWidth - params.rightPad, tiling.srcWidth, 1);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_LIBRARY_H_
