// The vector instructions that move values between lanes.
#ifndef ASCENDC_DETAIL_LANES_H_
#define ASCENDC_DETAIL_LANES_H_

#include "vector.h"

namespace AscendC {

struct GatherMaskParams {
  using Int = belay::ascendc::Int;
  constexpr GatherMaskParams() = default;
  constexpr GatherMaskParams(Int src0Blk, Int repeats, Int src0Rep, Int src1Rep)
      : src0BlockStride(src0Blk.As<uint8_t>()),
        repeatTimes(repeats.As<uint16_t>()),
        src0RepeatStride(src0Rep.As<uint16_t>()),
        src1RepeatStride(src1Rep.As<uint8_t>()) {}
  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

// `pattern` is a number from 1 to 7, or a tensor of bits.
template <class T, class U = void, class Pattern>
void GatherMask(const LocalTensor<T> &dst, const LocalTensor<T> &src, const Pattern &pattern,
                bool reduceMode, uint32_t mask, const GatherMaskParams &params, uint64_t &kept,
                BELAY_HERE) {
  BELAY_TAKES_AS("GatherMask", T, BELAY_LANE_TYPES);
  belay::ascendc::Vector vector(BELAY_LINE("GatherMask"), mask, true, params.repeatTimes);
  vector.To(dst.c).A(src.c, params.src0BlockStride, params.src0RepeatStride);
  if constexpr (belay::ascendc::kIsNumber<Pattern>)
    vector.Scalar(static_cast<uint64_t>(pattern));
  else
    vector.B(pattern.c, 1, params.src1RepeatStride);
  kept = belay_core_gather_mask(vector, reduceMode);
}

template <class T>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
            const LocalTensor<uint32_t> &offsets, uint32_t base, BELAY_COUNT, BELAY_HERE) {
  BELAY_TAKES_AS("Gather", T, BELAY_LANE_TYPES);
  belay_core_gather(BELAY_COUNTED("Gather").To(dst.c).A(offsets.c), src.c, base);
}
template <class T, bool isSetMask = true>
void Gather(const LocalTensor<T> &dst, const LocalTensor<T> &src,
            const LocalTensor<uint32_t> &offsets, uint32_t base, BELAY_MASK_REPEAT,
            uint16_t dstRepStride, BELAY_HERE) {
  BELAY_TAKES_AS("Gather", T, BELAY_LANE_TYPES);
  belay_core_gather(
      BELAY_MASKED("Gather").To(dst.c, 1, dstRepStride).A(offsets.c, 1, 32 / sizeof(T)), src.c,
      base);
}

struct BrcbRepeatParams {
  constexpr BrcbRepeatParams() = default;
  constexpr BrcbRepeatParams(belay::ascendc::Int dstBlk, belay::ascendc::Int dstRep)
      : dstBlkStride(dstBlk.As<uint16_t>()), dstRepStride(dstRep.As<uint16_t>()) {}
  uint16_t dstBlkStride = 1, dstRepStride = 8;
};

template <class T>
void Brcb(const LocalTensor<T> &dst, const LocalTensor<T> &src, belay::ascendc::Int repeat,
          const BrcbRepeatParams &params, BELAY_HERE) {
  BELAY_TAKES_AS("Brcb", T, BELAY_LANE_TYPES);
  belay_core_spread_blocks(belay::ascendc::Vector(BELAY_LINE("Brcb"), 0, false, repeat)
                               .To(dst.c, params.dstBlkStride, params.dstRepStride)
                               .A(src.c));
}

#define BELAY_PROGRESSION(Name)                                                           \
  template <class T, class First, class Step>                                             \
  void Name(const LocalTensor<T> &dst, First first, Step step, BELAY_COUNT, BELAY_HERE) { \
    BELAY_TAKES_AS(#Name, T, BELAY_SIGNED_TYPES);                                         \
    belay_core_progression(BELAY_COUNTED(#Name).To(dst.c), static_cast<T>(first),         \
                           static_cast<T>(step));                                         \
  }
BELAY_PROGRESSION(ArithProgression)
BELAY_PROGRESSION(Arange)

template <class T, class First>
void CreateVecIndex(const LocalTensor<T> &dst, First first, BELAY_COUNT, BELAY_HERE) {
  BELAY_TAKES_AS("CreateVecIndex", T, BELAY_SIGNED_TYPES);
  belay_core_progression(BELAY_COUNTED("CreateVecIndex").To(dst.c), static_cast<T>(first), 1);
}

template <class T, bool isSetMask = true, class First>
void CreateVecIndex(const LocalTensor<T> &dst, First first, BELAY_MASK_REPEAT, uint16_t blockStride,
                    uint8_t repeatStride, BELAY_HERE) {
  BELAY_TAKES_AS("CreateVecIndex", T, BELAY_SIGNED_TYPES);
  belay_core_progression(BELAY_MASKED("CreateVecIndex").To(dst.c, blockStride, repeatStride),
                         static_cast<T>(first), 1);
}

// Of 16 rows and 16 columns.
template <class T>
void Transpose(const LocalTensor<T> &dst, const LocalTensor<T> &src, BELAY_HERE) {
  BELAY_TAKES("Transpose", T, half, int16_t, uint16_t);
  belay_core_rearrange(BELAY_LINE("Transpose"), dst.c, src.c, 16, 16, 1, 16);
}

constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = BELAY_CORE_TRANSPOSED_BLOCKS;

struct TransDataTo5HDParams {
  using Int = belay::ascendc::Int;
  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, Int repeats, Int dstRep, Int srcRep)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(repeats.As<uint8_t>()),
        dstRepStride(dstRep.As<uint16_t>()),
        srcRepStride(srcRep.As<uint16_t>()) {}
  bool dstHighHalf = false, srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;
};

// The lists have what GetPhyAddr gives.
template <class T>
void TransDataTo5HD(const uint64_t *dstList, const uint64_t *srcList, const TransDataTo5HDParams &p,
                    BELAY_HERE) {
  BELAY_TAKES("TransDataTo5HD", T, int8_t, uint8_t, BELAY_REAL_TYPES, BELAY_INTEGER_TYPES);
  belay_core_transposition c = {
      {},           {}, sizeof(T), p.repeatTimes, p.dstRepStride, p.srcRepStride, p.dstHighHalf,
      p.srcHighHalf};
  memcpy(c.to, dstList, sizeof c.to);
  memcpy(c.from, srcList, sizeof c.from);
  belay_core_transpose_blocks(BELAY_LINE("TransDataTo5HD"), &c);
}
template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                    const TransDataTo5HDParams &params, BELAY_HERE) {
  uint64_t to[NCHW_CONV_ADDR_LIST_SIZE], from[NCHW_CONV_ADDR_LIST_SIZE];
  for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) {
    to[i] = reinterpret_cast<uintptr_t>(dstList[i].c.address);
    from[i] = reinterpret_cast<uintptr_t>(srcList[i].c.address);
  }
  TransDataTo5HD<T>(to, from, params, at);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_LANES_H_
