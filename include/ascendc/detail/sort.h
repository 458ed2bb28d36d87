// Sorting, on records of 8 bytes: a score, and at byte 4 an index.
#ifndef ASCENDC_DETAIL_SORT_H_
#define ASCENDC_DETAIL_SORT_H_

#include "tensors.h"

namespace AscendC {

template <class T>
struct MrgSortSrcList {
  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T> &first, const LocalTensor<T> &second,
                 const LocalTensor<T> &third, const LocalTensor<T> &fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
  LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
  using Int = belay::ascendc::Int;
  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t *lengths, bool stops, Int valid, Int repeats)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(stops),
        validBit(valid.As<uint16_t>()),
        repeatTimes(repeats.As<uint8_t>()) {}
  uint16_t elementLengths[4] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;
};

template <class T>
void Sort32(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
            const LocalTensor<uint32_t> &indices, int32_t repeat, BELAY_HERE) {
  BELAY_TAKES("Sort32", T, half, float);
  belay_core_sort(BELAY_LINE("Sort32"), dst.c, scores.c, indices.c, 32 * repeat, 32);
}

template <class T, bool isFullSort>
void Sort(const LocalTensor<T> &dst, const LocalTensor<T> &scores,
          const LocalTensor<uint32_t> &indices, const LocalTensor<T> &, int32_t repeat,
          BELAY_HERE) {
  BELAY_TAKES("Sort", T, half, float);
  belay_core_sort(BELAY_LINE("Sort"), dst.c, scores.c, indices.c, 32 * repeat,
                  isFullSort ? 32 * repeat : 32);
}

// Sort takes plain scores on this chip.
template <class T>
void Concat(LocalTensor<T> &scores, const LocalTensor<T> &src, const LocalTensor<T> &, int32_t) {
  scores = src;
}

template <class T>
void MrgSort(const LocalTensor<T> &dst, const MrgSortSrcList<T> &list, const MrgSort4Info &info,
             BELAY_HERE) {
  BELAY_TAKES("MrgSort", T, half, float);
  const belay_core_tensor runs[] = {list.src1.c, list.src2.c, list.src3.c, list.src4.c};
  belay_core_merge(BELAY_LINE("MrgSort"), dst.c, runs, info.elementLengths, info.validBit,
                   info.repeatTimes, info.ifExhaustedSuspension);
}

inline void GetMrgSortResult(uint16_t &first, uint16_t &second, uint16_t &third, uint16_t &fourth) {
  uint16_t counts[4];
  belay_core_merged_counts(counts);
  first = counts[0];
  second = counts[1];
  third = counts[2];
  fourth = counts[3];
}

template <class T>
void Extract(const LocalTensor<T> &scores, const LocalTensor<uint32_t> &indices,
             const LocalTensor<T> &records, int32_t repeat, BELAY_HERE) {
  BELAY_TAKES("Extract", T, half, float);
  belay_core_extract(BELAY_LINE("Extract"), scores.c, indices.c, records.c, 32 * repeat);
}

// Elements of T in `count` records.
template <class T>
constexpr uint32_t GetSortLen(uint32_t count) {
  return count * 8 / sizeof(T);
}
template <class T>
constexpr uint32_t GetSortOffset(uint32_t count) {
  return GetSortLen<T>(count);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_SORT_H_
