// Copies between memories, and atomics.
#ifndef ASCENDC_DETAIL_COPY_H_
#define ASCENDC_DETAIL_COPY_H_

#include "tensors.h"

namespace belay::ascendc {

template <class Length>
struct Bursts {
  Bursts() = default;
  Bursts(Int count, Int length, Int sourceGap, Int destinationGap)
      : blockCount(count.As<uint16_t>()),
        blockLen(length.As<Length>()),
        srcStride(sourceGap.As<Length>()),
        dstStride(destinationGap.As<Length>()) {}
  belay_core_bursts C() const { return {blockCount, blockLen, srcStride, dstStride}; }

  uint16_t blockCount = 1;
  Length blockLen = 0;
  Length srcStride = 0;
  Length dstStride = 0;
};

template <class Value>
struct Padding {
  Padding() = default;
  template <class S>
  Padding(Int pads, Int left, Int right, S value)
      : isPad(pads.As<bool>()),
        leftPadding(left.As<uint8_t>()),
        rightPadding(right.As<uint8_t>()),
        paddingValue(static_cast<Value>(value)) {}
  belay_core_padding C() const {
    return {isPad, leftPadding, rightPadding, BitsOf<Value>(paddingValue)};
  }

  bool isPad = false;
  uint8_t leftPadding = 0;
  uint8_t rightPadding = 0;
  Value paddingValue{};
};

template <class T, class Length>
void CopyPadded(const Tensor<T> &dst, const Tensor<T> &src, const Bursts<Length> &bursts,
                belay_core_padding padding, Here at) {
  static_assert(kIsA2<T>, "this chip has no DataCopyPad");
  belay_core_copy_pad(BELAY_LINE("DataCopyPad"), dst.c, src.c, bursts.C(), padding);
}

}  // namespace belay::ascendc

namespace AscendC {

struct DataCopyParams : belay::ascendc::Bursts<uint16_t> {
  using Bursts::Bursts;
};

struct DataCopyExtParams : belay::ascendc::Bursts<uint32_t> {
  using Int = belay::ascendc::Int;
  DataCopyExtParams() = default;
  DataCopyExtParams(Int count, Int length, Int sourceGap, Int destinationGap, Int)
      : Bursts(count, length, sourceGap, destinationGap) {}
  uint32_t rsv = 0;
};

// Its value is a bit pattern.
struct DataCopyPadParams : belay::ascendc::Padding<uint64_t> {
  using Padding::Padding;
};

template <class T>
struct DataCopyPadExtParams : belay::ascendc::Padding<T> {
  using belay::ascendc::Padding<T>::Padding;
};

template <class IsPad, class Left, class Right, class T>
DataCopyPadExtParams(IsPad, Left, Right, T) -> DataCopyPadExtParams<T>;

#define BELAY_DATA_COPY(To, From)                                                                 \
  template <class T>                                                                              \
  void DataCopy(const To<T> &dst, const From<T> &src, uint32_t count, BELAY_HERE) {               \
    belay_core_copy_count(BELAY_LINE("DataCopy"), dst.c, src.c, count);                           \
  }                                                                                               \
  template <class T>                                                                              \
  void DataCopy(const To<T> &dst, const From<T> &src, const DataCopyParams &params, BELAY_HERE) { \
    belay_core_copy(BELAY_LINE("DataCopy"), dst.c, src.c, params.C());                            \
  }
BELAY_DATA_COPY(LocalTensor, GlobalTensor)
BELAY_DATA_COPY(GlobalTensor, LocalTensor)
BELAY_DATA_COPY(LocalTensor, LocalTensor)

// A bias widens on its way from C1 to C2.
inline void DataCopy(const LocalTensor<float> &dst, const LocalTensor<half> &src,
                     const DataCopyParams &params, BELAY_HERE) {
  belay_core_copy(BELAY_LINE("DataCopy"), dst.c, src.c, params.C());
}

template <class T>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src,
                 const DataCopyParams &params, const DataCopyPadParams &pad, BELAY_HERE) {
  belay::ascendc::CopyPadded(dst, src, params, pad.C(), at);
}
template <class T>
void DataCopyPad(const LocalTensor<T> &dst, const GlobalTensor<T> &src,
                 const DataCopyExtParams &params, const DataCopyPadExtParams<T> &pad, BELAY_HERE) {
  belay::ascendc::CopyPadded(dst, src, params, pad.C(), at);
}
template <class T>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src,
                 const DataCopyParams &params, BELAY_HERE) {
  belay::ascendc::CopyPadded(dst, src, params, {}, at);
}
template <class T>
void DataCopyPad(const GlobalTensor<T> &dst, const LocalTensor<T> &src,
                 const DataCopyExtParams &params, BELAY_HERE) {
  belay::ascendc::CopyPadded(dst, src, params, {}, at);
}

#define BELAY_SET_ATOMIC(Name, atomic)                                              \
  template <class T>                                                                \
  void Name(BELAY_HERE) {                                                           \
    BELAY_TAKES(#Name, T, float, half, bfloat16_t, int8_t, int16_t, int32_t);       \
    belay_core_set_atomic(BELAY_LINE(#Name), atomic, belay::ascendc::DtypeOf<T>()); \
  }
BELAY_SET_ATOMIC(SetAtomicAdd, BELAY_ATOMIC_ADD)
BELAY_SET_ATOMIC(SetAtomicMax, BELAY_ATOMIC_MAX)
BELAY_SET_ATOMIC(SetAtomicMin, BELAY_ATOMIC_MIN)

inline void SetAtomicNone(BELAY_HERE) {
  belay_core_set_atomic(BELAY_LINE("SetAtomicNone"), BELAY_ATOMIC_NONE, ACL_DT_UNDEFINED);
}

#define BELAY_FILL_GLOBAL(Name)                                                                \
  template <class T, class S = T>                                                              \
  void Name(const GlobalTensor<T> &dst, uint64_t count, S value = S(), BELAY_HERE) {           \
    belay_core_fill_global(BELAY_LINE(#Name), dst.c, count, belay::ascendc::BitsOf<T>(value)); \
  }
BELAY_FILL_GLOBAL(InitOutput)
BELAY_FILL_GLOBAL(InitGlobalMemory)
BELAY_FILL_GLOBAL(Fill)

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_COPY_H_
