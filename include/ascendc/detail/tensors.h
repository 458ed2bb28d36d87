// GlobalTensor and LocalTensor: handles, which are written through `const` too.
#ifndef ASCENDC_DETAIL_TENSORS_H_
#define ASCENDC_DETAIL_TENSORS_H_

#include "language.h"

namespace AscendC {

enum class TPosition {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  TSCM,
};
using QuePosition = TPosition;

enum class CacheMode { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

using ::bfloat16_t;
using ::half;
using ::int4b_t;

}  // namespace AscendC

namespace belay::ascendc {

constexpr belay_core_memory MemoryOf(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  if (position == P::GM || position == P::CO2) return BELAY_CORE_GM;
  if (position == P::A2) return BELAY_CORE_L0A;
  if (position == P::B2) return BELAY_CORE_L0B;
  if (position == P::CO1) return BELAY_CORE_L0C;
  if (position == P::C2) return BELAY_CORE_BIAS;
  return position >= P::VECIN && position <= P::VECCALC ? BELAY_CORE_UB : BELAY_CORE_L1;
}

template <class T>
struct Tensor {
  static_assert(kIsA2<T> || !kIsOneOf<T, bfloat16_t, int4b_t>,
                "this chip has neither bfloat16_t nor int4b_t");
  using PrimType = T;

  // Offsets in a local memory have 32 bits, so a kernel may pass a negative one as unsigned.
  belay_core_tensor At(int64_t index) const {
    belay_core_tensor moved = c;
    int64_t bytes = BytesOf<T>(index);
    if (c.memory != BELAY_CORE_GM) {
      bytes = static_cast<int32_t>(bytes);
      moved.size_bytes -= static_cast<uint32_t>(bytes);
    }
    moved.address = reinterpret_cast<char *>(reinterpret_cast<uintptr_t>(c.address) + bytes);
    return moved;
  }

  T GetValue(int64_t index, BELAY_HERE) const {
    T value;
    memcpy(static_cast<void *>(&value), Element(BELAY_LINE("GetValue"), index, false), sizeof(T));
    return value;
  }
  template <class S>
  void SetValue(int64_t index, S value, BELAY_HERE) const {
    const T converted = static_cast<T>(value);
    memcpy(Element(BELAY_LINE("SetValue"), index, true), &converted, sizeof(T));
  }
  T &operator()(int64_t index, BELAY_HERE) const {
    void *element = Element(BELAY_LINE("operator()"), index, false);
    belay_core_tensor exposed = At(index);
    exposed.size_bytes = sizeof(T);
    belay_core_expose(exposed);
    return *static_cast<T *>(element);
  }

  belay_core_tensor c = {nullptr, 0, BELAY_CORE_GM, 0, 0, DtypeOf<T>()};

 private:
  void *Element(const belay_core_line *line, int64_t index, bool isWrite) const {
    return belay_core_element(line, At(index), isWrite);
  }
};

}  // namespace belay::ascendc

namespace AscendC {

template <class T>
class GlobalTensor : public belay::ascendc::Tensor<T> {
 public:
  void SetGlobalBuffer(const T *buffer, uint64_t count = kNoCount) {
    this->c.address = reinterpret_cast<char *>(const_cast<T *>(buffer));
    count_ = count;
  }
  T *GetPhyAddr(uint64_t offset = 0) const {
    return reinterpret_cast<T *>(this->At(static_cast<int64_t>(offset)).address);
  }
  uint64_t GetSize(BELAY_HERE) const {
    return count_ == kNoCount ? belay_core_unset_size(BELAY_LINE("GetSize")) : count_;
  }
  template <int mode = 0>
  void SetL2CacheHint(CacheMode) {}

  GlobalTensor operator[](uint64_t offset) const {
    GlobalTensor rest;
    rest.SetGlobalBuffer(GetPhyAddr(offset), count_ == kNoCount ? kNoCount : count_ - offset);
    return rest;
  }

 private:
  static constexpr uint64_t kNoCount = UINT64_MAX;
  uint64_t count_ = kNoCount;
};

template <class T>
class LocalTensor : public belay::ascendc::Tensor<T> {
 public:
  LocalTensor() : LocalTensor(belay_core_buffer(0)) {}
  explicit LocalTensor(belay_core_tensor tensor) {
    this->c = tensor;
    this->c.dtype = belay::ascendc::DtypeOf<T>();
  }
  LocalTensor(TPosition position, uint32_t address, uint32_t count)
      : LocalTensor(belay_core_place(belay::ascendc::MemoryOf(position), address, Bytes(count))) {}

  uint32_t GetSize() const {
    return static_cast<uint32_t>(2 * this->c.size_bytes / belay::ascendc::BytesOf<T>(2));
  }
  uint32_t GetLength() const { return this->c.size_bytes; }
  void SetSize(uint32_t count) { this->c.size_bytes = Bytes(count); }
  T *GetPhyAddr(uint32_t offset = 0) const {
    belay_core_expose(this->c);
    return reinterpret_cast<T *>(this->At(offset).address);
  }

  // As in `sums = a + b`.
  template <class Expression, class = typename Expression::IsExpression>
  const LocalTensor &operator=(const Expression &expression) const {
    expression.Into(*this);
    return *this;
  }

  template <class U>
  LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(this->c);
  }
  LocalTensor operator[](uint32_t offset) const { return LocalTensor(this->At(offset)); }

 private:
  static uint32_t Bytes(uint32_t count) {
    return static_cast<uint32_t>(belay::ascendc::BytesOf<T>(count));
  }
};

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_TENSORS_H_
