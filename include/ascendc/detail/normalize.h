// The library's calls that normalize each row of a matrix. None uses its scratch tensor.
#ifndef ASCENDC_DETAIL_NORMALIZE_H_
#define ASCENDC_DETAIL_NORMALIZE_H_

#include "library.h"

namespace AscendC {

// The sizes in UB, and those of the values. With none, the tiling's count for both.
struct SoftMaxShapeInfo {
  using Int = belay::ascendc::Int;
  constexpr SoftMaxShapeInfo() = default;
  constexpr SoftMaxShapeInfo(Int m, Int k, Int originalM, Int originalK)
      : srcM(m.As<uint32_t>()),
        srcK(k.As<uint32_t>()),
        oriSrcM(originalM.As<uint32_t>()),
        oriSrcK(originalK.As<uint32_t>()) {}
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

}  // namespace AscendC

namespace belay::ascendc {

inline belay_core_rows RowsOf(const SoftMaxTiling &tiling, const AscendC::SoftMaxShapeInfo &shape) {
  if (shape.srcM == 0 || shape.srcK == 0) return {tiling.srcM, tiling.srcK, tiling.srcK};
  return {shape.oriSrcM, shape.srcK, shape.oriSrcK};
}

}  // namespace belay::ascendc

#define BELAY_NORMALIZE_FORMS(scratch)                                                             \
  template <class T, bool isReuseSource = false, bool isBasicBlock = false, class Statistic>       \
  void SoftMax(const LocalTensor<T> &dst, const LocalTensor<Statistic> &sum,                       \
               const LocalTensor<Statistic> &max, const LocalTensor<T> &src,                       \
               BELAY_OPEN scratch const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, \
               BELAY_HERE) {                                                                       \
    BELAY_TAKES("SoftMax", T, half, float);                                                        \
    BELAY_TAKES("sum and maximum of SoftMax", Statistic, T, float);                                \
    const belay_core_tensor statistics[] = {sum.c, max.c};                                         \
    belay_core_softmax(BELAY_LINE("SoftMax"), dst.c, src.c, statistics,                            \
                       belay::ascendc::RowsOf(tiling, shape));                                     \
  }                                                                                                \
  template <class T, bool isReuseSource = false, bool isBasicBlock = false>                        \
  void SoftMax(const LocalTensor<T> &dst, const LocalTensor<T> &src,                               \
               BELAY_OPEN scratch const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, \
               BELAY_HERE) {                                                                       \
    BELAY_TAKES("SoftMax", T, half, float);                                                        \
    belay_core_softmax(BELAY_LINE("SoftMax"), dst.c, src.c, nullptr,                               \
                       belay::ascendc::RowsOf(tiling, shape));                                     \
  }                                                                                                \
  template <class T, bool isReuseSource = false, class Epsilon>                                    \
  void LayerNorm(const LocalTensor<T> &dst, const LocalTensor<T> &mean,                            \
                 const LocalTensor<T> &variance, const LocalTensor<T> &src,                        \
                 const LocalTensor<T> &gamma, const LocalTensor<T> &beta,                          \
                 BELAY_OPEN scratch Epsilon epsilon, const LayerNormTiling &tiling, BELAY_HERE) {  \
    BELAY_TAKES("LayerNorm", T, half, float);                                                      \
    const belay_core_tensor statistics[] = {mean.c, variance.c};                                   \
    belay_core_layer_norm(                                                                         \
        BELAY_LINE("LayerNorm"), dst.c, src.c, statistics,                                         \
        {tiling.bLength * tiling.sLength, tiling.hLength, tiling.originalHLength}, gamma.c,        \
        beta.c, static_cast<T>(epsilon));                                                          \
  }

namespace AscendC {

BELAY_NORMALIZE_FORMS(())
BELAY_NORMALIZE_FORMS((BELAY_SCRATCH, ))

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_NORMALIZE_H_
