// Matmul. On a chip a vector core asks a cube core for each product; here it computes them itself.
#ifndef ASCENDC_LIB_MATMUL_INTF_H_
#define ASCENDC_LIB_MATMUL_INTF_H_

#include "../kernel_operator.h"

enum class CubeFormat { ND, NZ, ND_ALIGN };
enum class LayoutMode { NONE, NORMAL, BSNGD, SBNGD, BNGS1S2 };

// It tunes a chip's schedule, and changes no result.
struct MatmulConfig {};
template <class... Options>
constexpr MatmulConfig GetNormalConfig(Options...) {
  return {};
}
template <class... Options>
constexpr MatmulConfig GetMDLConfig(Options...) {
  return {};
}
template <class... Options>
constexpr MatmulConfig GetIBShareNormConfig(Options...) {
  return {};
}
inline constexpr MatmulConfig CFG_NORM = {};
inline constexpr MatmulConfig CFG_MDL = {};

namespace AscendC {

using ::CubeFormat;
using ::LayoutMode;

template <TPosition position, CubeFormat cubeFormat, class Element, bool mayTranspose = false,
          LayoutMode batches = LayoutMode::NONE, bool isShared = false>
struct MatmulType {
  using T = Element;
  static constexpr TPosition pos = position;
  static constexpr CubeFormat format = cubeFormat;
  static constexpr LayoutMode layout = batches;
  static constexpr bool isTrans = mayTranspose;
};

template <class A, class B, class C, class Bias = C, const MatmulConfig &config = CFG_NORM>
class Matmul {
  template <class Type>
  using Tensor = belay::ascendc::Tensor<typename Type::T>;
  BELAY_TAKES("Matmul", typename A::T, half, bfloat16_t, float, int8_t);
  static_assert(std::is_same_v<typename A::T, typename B::T>,
                "the cube multiplies two matrices of one type");
  static_assert(
      sizeof(typename A::T) == 1 ? belay::ascendc::kIsOneOf<typename C::T, int32_t, half>
                                 : belay::ascendc::kIsOneOf<typename C::T, half, bfloat16_t, float>,
      "belay's Matmul gives int32_t or half from int8_t, and a float type from the others");

 public:
  void Init(const TCubeTiling *tiling, TPipe * = nullptr) {
    tiling_ = *tiling;
    SetOrgShape(tiling->M, tiling->N, tiling->Ka, tiling->Kb);
  }

  void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
  void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) {
    tiling_.M = m;
    tiling_.N = n;
    tiling_.Ka = ka;
    tiling_.Kb = kb;
    pitchC_ = kc != 0 ? kc : n;
  }
  void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
  void SetTail(int m = -1, int n = -1, int k = -1) {
    if (m != -1) tiling_.singleCoreM = m;
    if (n != -1) tiling_.singleCoreN = n;
    if (k != -1) tiling_.singleCoreK = k;
  }

  void SetTensorA(const Tensor<A> &tensor, bool transposes = false) {
    product_.a = {tensor.c, 0, 0, 0, transposes, A::format == CubeFormat::NZ};
    End();
  }
  void SetTensorB(const Tensor<B> &tensor, bool transposes = false) {
    product_.b = {tensor.c, 0, 0, 0, transposes, B::format == CubeFormat::NZ};
    End();
  }
  void SetBias(const Tensor<Bias> &tensor) { bias_ = tensor; }
  void DisableBias() { bias_ = {}; }
  void ClearBias() { DisableBias(); }

  // From int8_t to half. The low half of each word is a float, of which the top 19 bits count.
  void SetQuantScalar(uint64_t scale) {
    SetQuantVector({});
    product_.scale = scale;
  }
  void SetQuantVector(const belay::ascendc::Tensor<uint64_t> &scales) {
    scales_ = scales;
    product_.is_scaled = true;
  }

  // These serve a chip's schedule.
  template <class... Arguments>
  void SetWorkspace(const Arguments &...) {}
  void SetLocalWorkspace(const LocalTensor<uint8_t> &) {}
  void SetHF32(bool = false, int32_t = 0) {}
  void SetSubBlockIdx(uint8_t) {}

  template <bool sync = true>
  void IterateAll(const Tensor<C> &c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  bool /*waitIterateAll*/ = false, BELAY_HERE) {
    Aim(0, 0, tiling_.singleCoreM, tiling_.singleCoreN);
    AimResult(c, enSequentialWrite);
    belay_core_multiply_all(BELAY_LINE("IterateAll"), &product_, Atomic(enAtomic));
    if (sync) WaitIterateAll();
  }
  void WaitIterateAll() { belay_core_wait_products(); }

  // The smaller batch must divide the larger: each of its matrices serves that many in a row. The
  // bias has a row for each product.
  template <bool sync = true, bool waitIterateBatch = false>
  void IterateBatch(const Tensor<C> &c, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                    BELAY_HERE) {
    static_assert(A::layout != LayoutMode::NONE && B::layout != LayoutMode::NONE,
                  "IterateBatch needs a LayoutMode in the types of A and B");
    static_assert(
        A::format == CubeFormat::ND && B::format == CubeFormat::ND && C::format == CubeFormat::ND,
        "belay's IterateBatch takes only CubeFormat::ND");
    const uint32_t count = ::max(batchA, batchB), fewer = ::min(batchA, batchB);
    if (fewer == 0 || count % fewer != 0)
      belay_core_assertion_failed(BELAY_LINE("IterateBatch"), "one batch divides the other");
    const TCubeTiling &t = tiling_;
    Aim(0, 0, t.singleCoreM, t.singleCoreN);
    product_.c = {c.c, 0, 0, 0, false, false};
    for (uint32_t i = 0; i < count; ++i) {
      AimAtMember(product_.a, A::layout, t.ALayoutInfoB, t.ALayoutInfoN * t.ALayoutInfoG,
                  i / (count / batchA), product_.m, product_.k);
      AimAtMember(product_.b, B::layout, t.BLayoutInfoB, t.BLayoutInfoN * t.BLayoutInfoG,
                  i / (count / batchB), product_.k, product_.n);
      AimAtMember(product_.c, enSequentialWrite ? LayoutMode::NORMAL : C::layout, t.CLayoutInfoB,
                  t.CLayoutInfoN * t.CLayoutInfoG, i, product_.m, product_.n);
      if (bias_.c.address) product_.bias = bias_.At(i * product_.n);
      belay_core_multiply_all(BELAY_LINE("IterateBatch"), &product_, BELAY_ATOMIC_NONE);
    }
    if (sync) WaitIterateAll();
  }
  void WaitIterateBatch() { WaitIterateAll(); }

  // Without `sync`, each later GetTensorC takes the next step.
  template <bool sync = true>
  bool Iterate(bool enPartialSum = false, BELAY_HERE) {
    return !sync || Step(BELAY_LINE("Iterate"), enPartialSum);
  }
  template <bool sync = true>
  void GetTensorC(const Tensor<C> &c, uint8_t enAtomic = 0, bool enSequentialWrite = false,
                  BELAY_HERE) {
    if (!sync) Step(BELAY_LINE("GetTensorC"), false);
    AimResult(c, enSequentialWrite);
    belay_core_store_product(BELAY_LINE("GetTensorC"), &product_, Atomic(enAtomic));
    WaitIterateAll();
  }
  void End() { step_ = 0; }

 private:
  static belay_core_atomic Atomic(uint8_t mode) { return static_cast<belay_core_atomic>(mode); }

  // `rows` and `columns` are those of the whole matrix, before any transposing.
  static void Aim(belay_core_matrix &matrix, int64_t row, int64_t column, int rows, int columns) {
    matrix.first_row = matrix.is_transposed ? column : row;
    matrix.first_column = matrix.is_transposed ? row : column;
    matrix.pitch = matrix.is_transposed != matrix.is_fractal ? rows : columns;
    if (matrix.is_fractal) matrix.pitch = AlignUp(static_cast<uint32_t>(matrix.pitch), BLOCK_CUBE);
  }

  // The members of a batch follow each other, or some of them lie side by side.
  static void AimAtMember(belay_core_matrix &matrix, LayoutMode layout, int64_t batches,
                          int64_t heads, int64_t member, int64_t rows, int64_t columns) {
    const int64_t abreast = layout == LayoutMode::BSNGD   ? ::max(heads, 1)
                            : layout == LayoutMode::SBNGD ? ::max(batches * heads, 1)
                                                          : 1;
    const int64_t width = matrix.is_transposed ? rows : columns;
    matrix.pitch = abreast * width;
    matrix.first_row = member / abreast * (matrix.is_transposed ? columns : rows);
    matrix.first_column = member % abreast * width;
  }

  void Aim(int64_t row, int64_t column, int64_t m, int64_t n) {
    Aim(product_.a, row, 0, tiling_.M, tiling_.Ka);
    Aim(product_.b, 0, column, tiling_.Kb, tiling_.N);
    product_.bias = bias_.c.address ? bias_.At(column) : bias_.c;
    product_.scales = scales_.c.address ? scales_.At(column) : scales_.c;
    product_.m = m;
    product_.n = n;
    product_.k = tiling_.singleCoreK;
    row_ = row;
    column_ = column;
  }

  void AimResult(const Tensor<C> &c, bool isPacked) {
    product_.c = {c.c, 0, 0, 0, false, C::format == CubeFormat::NZ};
    const bool isLocal = c.c.memory != BELAY_CORE_GM;
    if (isPacked)
      Aim(product_.c, 0, 0, static_cast<int>(product_.m), static_cast<int>(product_.n));
    else
      Aim(product_.c, row_, column_, isLocal ? tiling_.singleCoreM : tiling_.M, pitchC_);
    if (C::format == CubeFormat::ND_ALIGN)
      product_.c.pitch =
          AlignUp(static_cast<uint32_t>(product_.c.pitch), ONE_BLK_SIZE / sizeof(typename C::T));
  }

  bool Step(const belay_core_line *line, bool accumulates) {
    const int64_t down = CeilDivision(tiling_.singleCoreM, tiling_.baseM);
    const int64_t across = CeilDivision(tiling_.singleCoreN, tiling_.baseN);
    if (step_ >= down * across) return false;
    const bool isNFirst = tiling_.iterateOrder == 1;
    const int64_t row = (isNFirst ? step_ / across : step_ % down) * tiling_.baseM;
    const int64_t column = (isNFirst ? step_ % across : step_ / down) * tiling_.baseN;
    ++step_;
    Aim(row, column, ::min(tiling_.baseM, tiling_.singleCoreM - row),
        ::min(tiling_.baseN, tiling_.singleCoreN - column));
    belay_core_multiply(line, &product_, accumulates);
    return true;
  }

  TCubeTiling tiling_;
  belay_core_product product_ = {};
  Tensor<Bias> bias_;
  belay::ascendc::Tensor<uint64_t> scales_;
  int pitchC_ = 0;
  int64_t step_ = 0, row_ = 0, column_ = 0;
};

template <class A, class B, class C, class Bias = C, const MatmulConfig &config = CFG_NORM>
using MatmulImpl = Matmul<A, B, C, Bias, config>;

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}  // namespace matmul

namespace belay::ascendc {

// Each object may be followed by its tiling.
template <class Last>
void Register(Last &&) {}

template <class First, class Second, class... Rest>
void Register(First &&first, Second &&second, Rest &&...rest) {
  if constexpr (std::is_pointer_v<std::decay_t<Second>>)
    if (const TCubeTiling *tiling = second) first.Init(tiling);
  Register(second, rest...);
}

}  // namespace belay::ascendc

// A cube core that only serves the vector cores leaves the kernel here.
#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  BELAY_MARK(cube)                              \
  if ASCEND_IS_AIV                              \
    return;                                     \
  ::belay::ascendc::Register(__VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(pipe, workspace, ...) \
  BELAY_MARK(mix)                               \
  if ASCEND_IS_AIC                              \
    return;                                     \
  ::belay::ascendc::Register(__VA_ARGS__)
#endif

#endif  // ASCENDC_LIB_MATMUL_INTF_H_
