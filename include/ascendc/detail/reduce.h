// Reductions.
#ifndef ASCENDC_DETAIL_REDUCE_H_
#define ASCENDC_DETAIL_REDUCE_H_

#include "vector.h"

namespace AscendC {

enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace belay::ascendc {

template <class T>
void Reduce(const Vector &vector, belay_core_formula formula, bool wantsIndex) {
  BELAY_TAKES("reduction", T, half, float);
  belay_core_reduce(vector, formula, wantsIndex);
}

template <class T>
void ReduceGroups(const Vector &vector, belay_core_formula formula, belay_core_group group,
                  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE) {
  BELAY_TAKES("reduction", T, half, float);
  belay_core_reduce_groups(vector, formula, group, static_cast<belay_core_result>(order));
}

}  // namespace belay::ascendc

#define BELAY_REDUCE(Name, formula)                                                              \
  template <class T, bool isSetMask = true>                                                      \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,    \
            BELAY_COUNT, bool calIndex = false, BELAY_HERE) {                                    \
    belay::ascendc::Reduce<T>(BELAY_COUNTED(#Name).To(dst.c).A(src.c).B(work.c),                 \
                              BELAY_CORE_##formula, calIndex);                                   \
  }                                                                                              \
  template <class T, bool isSetMask = true>                                                      \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, const LocalTensor<T> &work,    \
            BELAY_MASK_REPEAT, int32_t srcRepStride, bool calIndex = false, BELAY_HERE) {        \
    belay::ascendc::Reduce<T>(BELAY_MASKED(#Name).To(dst.c).A(src.c, 1, srcRepStride).B(work.c), \
                              BELAY_CORE_##formula, calIndex);                                   \
  }

#define BELAY_GROUP_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define BELAY_GROUPED(Name) \
  BELAY_MASKED(#Name).To(dst.c, 1, dstRepStride).A(src.c, srcBlkStride, srcRepStride)

#define BELAY_WHOLE_REDUCE(Name, formula, defaultOrder)                                            \
  template <class T, bool isSetMask = true>                                                        \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_MASK_REPEAT,               \
            BELAY_GROUP_STRIDES, ReduceOrder order = ReduceOrder::defaultOrder, BELAY_HERE) {      \
    belay::ascendc::ReduceGroups<T>(BELAY_GROUPED(Name), BELAY_CORE_##formula, BELAY_GROUP_REPEAT, \
                                    order);                                                        \
  }

// Here the repeats come before the mask.
#define BELAY_PART_REDUCE(Name, formula, group)                                               \
  template <class T, bool isSetMask = true>                                                   \
  void Name(const LocalTensor<T> &dst, const LocalTensor<T> &src, belay::ascendc::Int repeat, \
            belay::ascendc::Mask mask, BELAY_GROUP_STRIDES, BELAY_HERE) {                     \
    belay::ascendc::ReduceGroups<T>(BELAY_GROUPED(Name), BELAY_CORE_##formula,                \
                                    BELAY_GROUP_##group);                                     \
  }

namespace AscendC {

BELAY_REDUCE(ReduceSum, ADD)
BELAY_REDUCE(ReduceMax, MAX)
BELAY_REDUCE(ReduceMin, MIN)
BELAY_WHOLE_REDUCE(WholeReduceSum, ADD, ORDER_ONLY_VALUE)
BELAY_WHOLE_REDUCE(WholeReduceMax, MAX, ORDER_VALUE_INDEX)
BELAY_WHOLE_REDUCE(WholeReduceMin, MIN, ORDER_VALUE_INDEX)
BELAY_PART_REDUCE(BlockReduceSum, ADD, BLOCK)
BELAY_PART_REDUCE(BlockReduceMax, MAX, BLOCK)
BELAY_PART_REDUCE(BlockReduceMin, MIN, BLOCK)
BELAY_PART_REDUCE(PairReduceSum, ADD, PAIR)

template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T> &dst, const LocalTensor<T> &src, int32_t repeat,
                     int32_t mask, int32_t /*dstBlkStride*/, int32_t srcBlkStride,
                     int32_t dstRepStride, int32_t srcRepStride, BELAY_HERE) {
  belay::ascendc::ReduceGroups<T>(BELAY_GROUPED(RepeatReduceSum), BELAY_CORE_ADD,
                                  BELAY_GROUP_REPEAT);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_REDUCE_H_
