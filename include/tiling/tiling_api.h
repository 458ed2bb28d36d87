// Tiling for Matmul and for the library's calls.
#ifndef TILING_TILING_API_H_
#define TILING_TILING_API_H_

#include <tuple>

#include "../kernel_tiling/kernel_tiling.h"
#include "../register/tilingdata_base.h"
#include "platform/platform_ascendc.h"

namespace optiling {

// clang-format off
BEGIN_TILING_DATA_DEF(TCubeTiling)
  BELAY_CUBE_TILING_FIELDS(TILING_DATA_FIELD_DEF)
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
  BELAY_SOFTMAX_TILING_FIELDS(TILING_DATA_FIELD_DEF)
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(LayerNormTiling)
  BELAY_LAYER_NORM_TILING_FIELDS(TILING_DATA_FIELD_DEF)
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(PadTiling)
  BELAY_PAD_TILING_FIELDS(TILING_DATA_FIELD_DEF)
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(UnPadTiling)
  BELAY_UNPAD_TILING_FIELDS(TILING_DATA_FIELD_DEF)
END_TILING_DATA_DEF
// clang-format on

}  // namespace optiling

namespace belay::project {

// A host's class has the bytes of the kernel's struct.
template <class Host, class To, class Plain>
void Assign(To &to, const Plain &plain) {
  static_assert(std::is_same_v<To, Host> || std::is_same_v<To, Plain>, "this is another tiling");
  static_assert(sizeof to == sizeof plain);
  memcpy(static_cast<void *>(&to), &plain, sizeof plain);
}

}  // namespace belay::project

namespace matmul_tiling {

enum class TPosition { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM, TSCM };
enum class CubeFormat { ND, NZ, ND_ALIGN };
enum class DataType { DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_BF16 = 27, DT_BFLOAT16 = 27 };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class DequantType { SCALAR, TENSOR };

// For one core. Each setter gives 0.
class MatmulApiTiling {
 public:
  MatmulApiTiling() = default;
  explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC &) {}

  int32_t SetAType(TPosition, CubeFormat, DataType type, bool = false) {
    return split_.element_bytes = ge::GetSizeByDataType(static_cast<ge::DataType>(type)), 0;
  }
  int32_t SetShape(int32_t m, int32_t n, int32_t k) { return Set(split_.shape, m, n, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
  int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
    return kb_ = kb, Set(whole_, m, n, ka);
  }
  int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return Set(split_.base, m, n, k);
  }
  int32_t SetBias(bool hasBias = false) { return hasBias_ = hasBias, 0; }
  int32_t EnableBias(bool hasBias = false) { return SetBias(hasBias); }
  int32_t SetTraverse(MatrixTraverse order) { return order_ = order, 0; }

#define BELAY_SET_LAYOUT(matrix, rows, columns)                                        \
  int32_t Set##matrix##Layout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { \
    layouts_.matrix##LayoutInfoB = b;                                                  \
    layouts_.matrix##LayoutInfo##rows = s;                                             \
    layouts_.matrix##LayoutInfoN = n;                                                  \
    layouts_.matrix##LayoutInfoG = g;                                                  \
    layouts_.matrix##LayoutInfo##columns = d;                                          \
    return 0;                                                                          \
  }
  BELAY_SET_LAYOUT(A, S, D)
  BELAY_SET_LAYOUT(B, S, D)
  BELAY_SET_LAYOUT(C, S1, S2)
  int32_t SetBatchNum(int32_t count) { return layouts_.BatchNum = count, 0; }
  int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k) {
    SetALayout(batchA, m, 1, 1, k);
    SetBLayout(batchB, n, 1, 1, k);
    SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
    return SetBatchNum(layouts_.CLayoutInfoB);
  }

  // The split does not depend on these.
  int32_t SetDequantType(DequantType) { return 0; }
  int32_t SetBType(TPosition, CubeFormat, DataType, bool = false) { return 0; }
  int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
  int32_t SetBufferSpace(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) { return 0; }

  // -1, with the reason left for aclGetRecentErrMsg, if the sizes cannot be kept.
  int64_t GetTiling(AscendC::tiling::TCubeTiling &tiling) const {
    belay_core_split split = split_;
    int32_t whole[3];
    for (int axis = 0; axis < 3; ++axis) {
      if (split.shape[axis] <= 0) split.shape[axis] = whole_[axis];
      whole[axis] = whole_[axis] > 0 ? whole_[axis] : split.shape[axis];
    }
    if (belay_core_split_product(&split) != BELAY_OK) return -1;
    tiling = layouts_;
    tiling.usedCoreNum = split.cores;
    std::tie(tiling.M, tiling.N, tiling.Ka) = std::tie(whole[0], whole[1], whole[2]);
    tiling.Kb = kb_ > 0 ? kb_ : whole[2];
    std::tie(tiling.singleCoreM, tiling.singleCoreN, tiling.singleCoreK) =
        std::tie(split.single[0], split.single[1], split.single[2]);
    std::tie(tiling.baseM, tiling.baseN, tiling.baseK) =
        std::tie(split.base[0], split.base[1], split.base[2]);
    tiling.depthA1 = tiling.depthB1 = tiling.stepM = tiling.stepN = tiling.stepKa = tiling.stepKb =
        1;
    tiling.dbL0A = tiling.dbL0B = tiling.dbL0C = 1;
    tiling.isBias = hasBias_;
    tiling.iterateOrder = order_ == MatrixTraverse::FIRSTN;
    return 0;
  }
  int64_t GetTiling(optiling::TCubeTiling &tiling) const {
    AscendC::tiling::TCubeTiling plain;
    const int64_t result = GetTiling(plain);
    belay::project::Assign<optiling::TCubeTiling>(tiling, plain);
    return result;
  }

 protected:
  static int32_t Set(int32_t *sizes, int32_t m, int32_t n, int32_t k) {
    sizes[0] = m;
    sizes[1] = n;
    sizes[2] = k;
    return 0;
  }
  belay_core_split split_ = {{}, {}, {}, 1, 2};

 private:
  AscendC::tiling::TCubeTiling layouts_;
  int32_t whole_[3] = {};
  int32_t kb_ = 0;
  bool hasBias_ = false;
  MatrixTraverse order_ = MatrixTraverse::NOSET;
};

class MultiCoreMatmulTiling : public MatmulApiTiling {
 public:
  using MatmulApiTiling::MatmulApiTiling;
  int32_t SetDim(int32_t cores) { return split_.cores = cores, 0; }
  int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
    return Set(split_.single, m, n, k);
  }
};

}  // namespace matmul_tiling

namespace AscendC {

// belay's library calls use no scratch. These sizes give kernels a buffer to pass all the same.
inline void GetPadMaxMinTmpSize(const ge::Shape &, uint32_t, uint32_t &most, uint32_t &least) {
  most = least = BELAY_CORE_REPEAT_BYTES;
}
inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC &, const ge::Shape &,
                                  uint32_t, uint32_t &most, uint32_t &least) {
  most = least = BELAY_CORE_REPEAT_BYTES;
}
inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC &, const ge::Shape &,
                                      const ge::Shape &, uint32_t, bool, uint32_t &most,
                                      uint32_t &least) {
  most = least = BELAY_CORE_REPEAT_BYTES;
}
inline void GetLayerNormMaxMinTmpSize(const ge::Shape &, uint32_t, bool, uint32_t &most,
                                      uint32_t &least) {
  most = least = BELAY_CORE_REPEAT_BYTES;
}
inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape &, uint32_t, bool) {
  return BELAY_CORE_REPEAT_BYTES;
}
inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape &shape, uint32_t size, bool isReuseSource) {
  return GetSoftMaxMinTmpSize(shape, size, isReuseSource);
}
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC &, uint32_t count,
                               uint32_t) {
  return 8 * count;
}

// These take the host's class, or the kernel's struct.
template <class Tiling>
void SoftMaxTilingFunc(const ge::Shape &shape, uint32_t, uint32_t, Tiling &tiling) {
  const auto columns = static_cast<uint32_t>(shape.GetDim(shape.GetDimNum() - 1));
  const auto rows = static_cast<uint32_t>(columns == 0 ? 0 : shape.GetShapeSize() / columns);
  belay::project::Assign<optiling::SoftMaxTiling>(tiling, tiling::SoftMaxTiling{rows, columns});
}
// The shape is B, S, the pitch of H, and H.
template <class Tiling>
void GetLayerNormNDTilingInfo(const ge::Shape &shape, uint32_t, uint32_t, bool, Tiling &tiling) {
  const auto dim = [&](size_t axis) { return static_cast<uint32_t>(shape.GetDim(axis)); };
  belay::project::Assign<optiling::LayerNormTiling>(
      tiling, tiling::LayerNormTiling{dim(0), dim(1), dim(2), dim(shape.GetDimNum() > 3 ? 3 : 2)});
}
// The vendor's first spelling.
#define GetLayerNormNDTillingInfo GetLayerNormNDTilingInfo

inline void UnPadTilingFunc(const ge::Shape &shape, uint32_t, uint32_t,
                            optiling::UnPadTiling &tiling) {
  tiling.set_srcHeight(static_cast<uint32_t>(shape.GetDim(0)));
  tiling.set_srcWidth(static_cast<uint32_t>(shape.GetDim(1)));
}
inline void PadTilingFunc(const ge::Shape &shape, const ge::Shape &used, uint32_t, uint32_t,
                          optiling::PadTiling &tiling) {
  tiling.set_srcHeight(static_cast<uint32_t>(shape.GetDim(0)));
  tiling.set_srcWidth(static_cast<uint32_t>(shape.GetDim(1)));
  tiling.set_srcOriWidth(static_cast<uint32_t>(used.GetDim(1)));
}

}  // namespace AscendC

#endif  // TILING_TILING_API_H_
