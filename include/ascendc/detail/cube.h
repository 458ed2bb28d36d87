// The cube's instructions, which work on fractals of 16 rows by 32 bytes.
#ifndef ASCENDC_DETAIL_CUBE_H_
#define ASCENDC_DETAIL_CUBE_H_

#include "tensors.h"

// The conversions on the way out of L0C that belay has. The types decide which one is done.
enum QuantMode_t { NoQuant, F322F16, F322BF16 };

namespace AscendC {

struct Nd2NzParams {
  using Int = belay::ascendc::Int;
  constexpr Nd2NzParams() = default;
  constexpr Nd2NzParams(Int matrices, Int rows, Int columns, Int srcMatrix, Int srcRow, Int dstC0,
                        Int dstRow, Int dstMatrix)
      : ndNum(matrices.As<uint16_t>()),
        nValue(rows.As<uint16_t>()),
        dValue(columns.As<uint16_t>()),
        srcNdMatrixStride(srcMatrix.As<uint16_t>()),
        srcDValue(srcRow.As<uint16_t>()),
        dstNzC0Stride(dstC0.As<uint16_t>()),
        dstNzNStride(dstRow.As<uint16_t>()),
        dstNzMatrixStride(dstMatrix.As<uint16_t>()) {}
  uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;
};

template <class T>
void DataCopy(const LocalTensor<T> &dst, const GlobalTensor<T> &src, const Nd2NzParams &p,
              BELAY_HERE) {
  const belay_core_fractals shape = {
      p.ndNum,     p.nValue,        p.dValue,       p.srcNdMatrixStride,
      p.srcDValue, p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride};
  belay_core_copy_fractals(BELAY_LINE("DataCopy"), dst.c, src.c, &shape);
}

struct LoadData2DParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;
};
using LoadData2dParams = LoadData2DParams;

template <class T>
void LoadData(const LocalTensor<T> &dst, const belay::ascendc::Tensor<T> &src,
              const LoadData2DParams &p, BELAY_HERE) {
  belay_core_load_fractals(BELAY_LINE("LoadData"), dst.c, src.c, p.startIndex, p.repeatTimes,
                           p.srcStride, p.dstGap, p.ifTranspose);
}

struct MmadParams {
  uint16_t m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false;
  bool cmatrixInitVal = true;
};

template <class C, class A, class B, class Bias>
void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
          const LocalTensor<Bias> &bias, const MmadParams &p, BELAY_HERE) {
  BELAY_TAKES("Mmad", A, half, bfloat16_t, float, int8_t);
  static_assert(std::is_same_v<A, B> && std::is_same_v<C, Bias> &&
                    std::is_same_v<C, std::conditional_t<sizeof(A) == 1, int32_t, float>>,
                "the cube multiplies two of one type into float, or int8_t into int32_t");
  belay_core_mmad(BELAY_LINE("Mmad"), c.c, a.c, b.c,
                  p.cmatrixInitVal ? belay_core_tensor{} : bias.c, p.m, p.n, p.k);
}
template <class C, class A, class B>
void Mmad(const LocalTensor<C> &c, const LocalTensor<A> &a, const LocalTensor<B> &b,
          const MmadParams &p, BELAY_HERE) {
  Mmad(c, a, b, p.cmatrixSource ? LocalTensor<C>(TPosition::C2, 0, p.n) : c, p, at);
}

enum class CO2Layout { NZ, ROW_MAJOR };
struct FixpipeConfig {
  CO2Layout format;
};
inline constexpr FixpipeConfig CFG_NZ = {CO2Layout::NZ};
inline constexpr FixpipeConfig CFG_ROW_MAJOR = {CO2Layout::ROW_MAJOR};

struct FixpipeParamsV220 {
  uint16_t nSize = 0, mSize = 0, srcStride = 0;
  uint32_t dstStride = 0;
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
  uint8_t unitFlag = 0;
};

template <class To, class From, const FixpipeConfig &config = CFG_ROW_MAJOR>
void Fixpipe(const belay::ascendc::Tensor<To> &dst, const LocalTensor<From> &src,
             const FixpipeParamsV220 &p, BELAY_HERE) {
  static_assert(belay::ascendc::kIsA2<To>, "this chip has no Fixpipe");
  static_assert(std::is_same_v<To, From> ||
                    (std::is_same_v<From, float> && belay::ascendc::kIsOneOf<To, half, bfloat16_t>),
                "belay's Fixpipe keeps the type, or narrows float to half or bfloat16_t");
  // In fractals the destination's stride counts blocks, and the source's matrices lie KiB apart.
  const bool isFractal = config.format == CO2Layout::NZ;
  const auto pitch = static_cast<int64_t>(isFractal ? p.dstStride * 2 / sizeof(To) : p.dstStride);
  for (int64_t i = 0; i < p.ndNum; ++i) {
    const belay_core_matrix to = {dst.At(i * p.dstNdStride), pitch, 0, 0, false, isFractal};
    const belay_core_matrix from = {
        src.At(i * p.srcNdStride * 256), p.srcStride, 0, 0, false, true};
    belay_core_fixpipe(BELAY_LINE("Fixpipe"), &to, &from, p.mSize, p.nSize, p.reluEn);
  }
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_CUBE_H_
