// Comparisons, which give a bit for each lane, and Select, which reads such bits.
#ifndef ASCENDC_DETAIL_COMPARE_H_
#define ASCENDC_DETAIL_COMPARE_H_

#include "vector.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace belay::ascendc {

template <class T>
void Compare(const Vector &vector, AscendC::CMPMODE mode) {
  BELAY_TAKES("Compare", T, half, float, int32_t);
  belay_core_compare(vector, static_cast<belay_core_relation>(mode));
}

template <class T>
void Select(const Vector &vector, belay_core_tensor bits, AscendC::SELMODE mode) {
  BELAY_TAKES("Select", T, half, float);
  belay_core_select(vector, bits, mode == AscendC::SELMODE::VSEL_CMPMASK_SPR);
}

}  // namespace belay::ascendc

namespace AscendC {

template <class T, class U>
void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1,
             CMPMODE mode, BELAY_COUNT, BELAY_HERE) {
  belay::ascendc::Compare<T>(BELAY_COUNTED("Compare").To(dst.c).A(src0.c).B(src1.c), mode);
}
template <class T, class U, bool isSetMask = true>
void Compare(const LocalTensor<U> &dst, const LocalTensor<T> &src0, const LocalTensor<T> &src1,
             CMPMODE mode, BELAY_MASK_REPEAT, const BinaryRepeatParams &params, BELAY_HERE) {
  belay::ascendc::Compare<T>(BELAY_MASKED("Compare").Binary(dst.c, src0.c, src1.c, params), mode);
}

template <class T, class U, class S>
void CompareScalar(const LocalTensor<U> &dst, const LocalTensor<T> &src, S scalar, CMPMODE mode,
                   BELAY_COUNT, BELAY_HERE) {
  belay::ascendc::Compare<T>(
      BELAY_COUNTED("CompareScalar").To(dst.c).A(src.c).Scalar(belay::ascendc::BitsOf<T>(scalar)),
      mode);
}
template <class T, class U, bool isSetMask = true, class S>
void CompareScalar(const LocalTensor<U> &dst, const LocalTensor<T> &src, S scalar, CMPMODE mode,
                   BELAY_MASK_REPEAT, const UnaryRepeatParams &params, BELAY_HERE) {
  belay::ascendc::Compare<T>(BELAY_MASKED("CompareScalar")
                                 .Unary(dst.c, src.c, params)
                                 .Scalar(belay::ascendc::BitsOf<T>(scalar)),
                             mode);
}

template <class T, class U>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            const LocalTensor<T> &src1, SELMODE mode, BELAY_COUNT, BELAY_HERE) {
  belay::ascendc::Select<T>(BELAY_COUNTED("Select").To(dst.c).A(src0.c).B(src1.c), bits.c, mode);
}
template <class T, class U, bool isSetMask = true>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            const LocalTensor<T> &src1, SELMODE mode, BELAY_MASK_REPEAT,
            const BinaryRepeatParams &params, BELAY_HERE) {
  belay::ascendc::Select<T>(BELAY_MASKED("Select").Binary(dst.c, src0.c, src1.c, params), bits.c,
                            mode);
}

template <class T, class U, class S, belay::ascendc::IfNumber<S> = 0>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            S scalar, SELMODE mode, BELAY_COUNT, BELAY_HERE) {
  belay::ascendc::Select<T>(
      BELAY_COUNTED("Select").To(dst.c).A(src0.c).Scalar(belay::ascendc::BitsOf<T>(scalar)), bits.c,
      mode);
}
template <class T, class U, bool isSetMask = true, class S, belay::ascendc::IfNumber<S> = 0>
void Select(const LocalTensor<T> &dst, const LocalTensor<U> &bits, const LocalTensor<T> &src0,
            S scalar, SELMODE mode, BELAY_MASK_REPEAT, const BinaryRepeatParams &params,
            BELAY_HERE) {
  belay::ascendc::Select<T>(BELAY_MASKED("Select")
                                .Binary(dst.c, src0.c, {}, params)
                                .Scalar(belay::ascendc::BitsOf<T>(scalar)),
                            bits.c, mode);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_COMPARE_H_
