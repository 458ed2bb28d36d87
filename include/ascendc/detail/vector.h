// What the vector instructions share: masks, strides, and the packing of a call.
#ifndef ASCENDC_DETAIL_VECTOR_H_
#define ASCENDC_DETAIL_VECTOR_H_

#include "copy.h"

namespace belay::ascendc {

// The first lanes of a repeat, or a bit for each.
struct Mask {
  template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
  Mask(T count) : form(BELAY_FORM_FIRST), low(static_cast<uint64_t>(count)), high(0) {}
  template <class T>
  Mask(const T *bits) : form(BELAY_FORM_BITS), low(bits[0]), high(bits[1]) {}

  belay_core_form form;
  uint64_t low, high;
};

// Builds one instruction.
struct Vector {
  Vector(Line line, Int count) {
    c.at = line.c;
    c.mask[0] = count.As<uint32_t>();
  }
  Vector(Line line, Mask mask, bool setsMask, Int repeats) {
    c.at = line.c;
    c.form = setsMask ? mask.form : BELAY_FORM_KEPT;
    c.mask[0] = mask.low;
    c.mask[1] = mask.high;
    c.repeats = repeats.value;
  }

  Vector &To(belay_core_tensor tensor, uint32_t blockStride = 1, uint32_t repeatStride = 8) {
    c.to = {tensor, blockStride, repeatStride};
    return *this;
  }
  Vector &A(belay_core_tensor tensor, uint32_t blockStride = 1, uint32_t repeatStride = 8) {
    c.a = {tensor, blockStride, repeatStride};
    return *this;
  }
  Vector &B(belay_core_tensor tensor, uint32_t blockStride = 1, uint32_t repeatStride = 8) {
    c.b = {tensor, blockStride, repeatStride};
    return *this;
  }
  Vector &Scalar(uint64_t bits) {
    c.has_scalar = true;
    c.scalar = bits;
    return *this;
  }
  template <class Params>
  Vector &Unary(belay_core_tensor dst, belay_core_tensor src, const Params &p) {
    return To(dst, p.dstBlkStride, p.dstRepStride).A(src, p.srcBlkStride, p.srcRepStride);
  }
  template <class Params>
  Vector &Binary(belay_core_tensor dst, belay_core_tensor src0, belay_core_tensor src1,
                 const Params &p) {
    return To(dst, p.dstBlkStride, p.dstRepStride)
        .A(src0, p.src0BlkStride, p.src0RepStride)
        .B(src1, p.src1BlkStride, p.src1RepStride);
  }

  operator const belay_core_vector *() const { return &c; }
  void Map(belay_core_formula formula) const { belay_core_map(&c, formula); }

  belay_core_vector c = {};
};

}  // namespace belay::ascendc

// The start of a call in the form with a count, and in the forms with a mask.
#define BELAY_COUNTED(call) ::belay::ascendc::Vector(BELAY_LINE(call), count)
#define BELAY_MASKED(call) ::belay::ascendc::Vector(BELAY_LINE(call), mask, isSetMask, repeat)
#define BELAY_COUNT ::belay::ascendc::Int count
#define BELAY_MASK_REPEAT ::belay::ascendc::Mask mask, ::belay::ascendc::Int repeat

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint64_t FULL_MASK = UINT64_MAX;

enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
  using Int = belay::ascendc::Int;
  constexpr UnaryRepeatParams() = default;
  constexpr UnaryRepeatParams(Int dstBlk, Int srcBlk, Int dstRep, Int srcRep)
      : dstBlkStride(dstBlk.As<uint16_t>()),
        srcBlkStride(srcBlk.As<uint16_t>()),
        dstRepStride(dstRep.As<uint8_t>()),
        srcRepStride(srcRep.As<uint8_t>()) {}
  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
  using Int = belay::ascendc::Int;
  constexpr BinaryRepeatParams() = default;
  constexpr BinaryRepeatParams(Int dstBlk, Int src0Blk, Int src1Blk, Int dstRep, Int src0Rep,
                               Int src1Rep)
      : dstBlkStride(dstBlk.As<uint8_t>()),
        src0BlkStride(src0Blk.As<uint8_t>()),
        src1BlkStride(src1Blk.As<uint8_t>()),
        dstRepStride(dstRep.As<uint8_t>()),
        src0RepStride(src0Rep.As<uint8_t>()),
        src1RepStride(src1Rep.As<uint8_t>()) {}
  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

inline void SetMaskCount(BELAY_HERE) {
  belay_core_set_counter_mode(BELAY_LINE("SetMaskCount"), true);
}
inline void SetMaskNorm(BELAY_HERE) {
  belay_core_set_counter_mode(BELAY_LINE("SetMaskNorm"), false);
}
inline void ResetMask() { belay_core_set_mask(BELAY_FORM_BITS, FULL_MASK, FULL_MASK); }

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
  belay_core_set_mask(BELAY_FORM_BITS, low, high);
}
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) {
  belay_core_set_mask(mode == MaskMode::NORMAL ? BELAY_FORM_FIRST : BELAY_FORM_BITS,
                      static_cast<uint32_t>(length), 0);
}

inline void InitSocState() {
  SetAtomicNone();
  SetMaskNorm();
  ResetMask();
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_VECTOR_H_
