// Matmul, its tiling and the cube's instructions, against a plain product.
#include "ascendc/lib/matmul_intf.h"
#include "tiling/tiling_api.h"

// After the standard headers, since cmocka defines `fail`.
#include "cores.h"

namespace {

template <class T, CubeFormat format = CubeFormat::ND>
using InGm = MatmulType<TPosition::GM, format, T>;

template <class C, class T>
std::vector<C> Product(const std::vector<T> &a, const std::vector<T> &b, std::vector<C> c, int m,
                       int n, int k, bool transposed = false) {
  for (int row = 0; row < m; ++row)
    for (int column = 0; column < n; ++column)
      for (int i = 0; i < k; ++i)
        c[row * n + column] +=
            transposed ? a[i * m + row] * b[column * k + i] : a[row * k + i] * b[i * n + column];
  return c;
}

template <class T>
std::vector<T> Repeated(const std::vector<T> &row, int times) {
  std::vector<T> all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), row.begin(), row.end());
  return all;
}

TCubeTiling TilingOf(int m, int n, int k, int cores, int baseM = -1, int baseN = -1) {
  matmul_tiling::MultiCoreMatmulTiling api;
  api.SetDim(cores);
  api.SetShape(m, n, k);
  api.SetOrgShape(m, n, k);
  api.SetFixSplit(baseM, baseN);
  TCubeTiling tiling;
  assert_int_equal(api.GetTiling(tiling), 0);
  return tiling;
}

void tiling_covers_the_product(void **) {
  for (int round = 0; round < 200; ++round) {
    const auto sizes = Random<int>(3, 1, 3000);
    const int cores = Random<int>(1, 1, 48)[0];
    const TCubeTiling t = TilingOf(sizes[0], sizes[1], sizes[2], cores);
    assert_int_equal(t.usedCoreNum, DivCeil(t.M, t.singleCoreM) * DivCeil(t.N, t.singleCoreN));
    assert_in_range(t.usedCoreNum, 1, cores);
    assert_int_equal(t.singleCoreK, sizes[2]);
    assert_true(t.baseM % 16 == 0 && t.baseN % 16 == 0 && 4 * t.baseM * t.baseN <= 128 << 10);
  }
  const TCubeTiling even = TilingOf(1024, 640, 256, 2, 256, 128);
  AssertValues((std::vector{even.singleCoreM, even.singleCoreN, even.baseM, even.baseN}),
               {512, 640, 256, 128});
  const TCubeTiling odd = TilingOf(1000, 1000, 64, 48);
  assert_in_range(odd.usedCoreNum, 40, 48);

  matmul_tiling::MatmulApiTiling api;
  optiling::TCubeTiling host;
  api.SetShape(512, 512, 512);
  api.SetFixSplit(256, 256);
  assert_fails(api.GetTiling(host), -1, "does not fit");
}

template <class T, class C>
void CheckWhole(bool transposed, uint8_t atomic) {
  const int m = 100, n = 72, k = 37;
  const Global<T> a(Random<T>(m * k)), b(Random<T>(k * n));
  const Global<C> bias(Random<C>(n)), c(std::vector<C>(m * n, 1));
  const TCubeTiling t = TilingOf(m, n, k, 6);
  RunKernel(
      [&] {
        Matmul<InGm<T>, InGm<T>, InGm<C>> mm;
        REGIST_MATMUL_OBJ(nullptr, nullptr, mm, &t);
        if (GetBlockIdx() >= t.usedCoreNum) return;
        const int down = DivCeil(m, t.singleCoreM);
        const int row = GetBlockIdx() % down * t.singleCoreM,
                  column = GetBlockIdx() / down * t.singleCoreN;
        mm.SetTensorA(a[transposed ? row : row * k], transposed);
        mm.SetTensorB(b[transposed ? column * k : column], transposed);
        mm.SetBias(bias[column]);
        mm.SetTail(min(t.singleCoreM, m - row), min(t.singleCoreN, n - column));
        mm.IterateAll(c[row * n + column], atomic);
      },
      3, {1, 2});
  auto start = Repeated(bias.Values(), m);
  for (C &value : start) value += atomic;
  AssertValues(c.Values(), Product(a.Values(), b.Values(), start, m, n, k, transposed));
}

void matmul_takes_each_type_and_layout(void **) {
  for (const bool transposed : {false, true}) {
    CheckWhole<half, float>(transposed, 0);
    CheckWhole<half, half>(transposed, 1);
    CheckWhole<bfloat16_t, float>(transposed, 1);
    CheckWhole<float, float>(transposed, 0);
    CheckWhole<int8_t, int32_t>(transposed, 0);
  }
}

void matmul_steps_through_tiles_of_fractals(void **) {
  const int m = 40, n = 48, k = 32;
  const auto plain = Random<half>(k * n);
  std::vector<half> fractals(k * n);
  for (int i = 0; i < k * n; ++i) fractals[(i % n / 16 * k + i / n) * 16 + i % 16] = plain[i];
  const Global<half> a(Random<half>(m * k)), b(fractals);
  const Global<float> c(std::vector<float>(m * n));
  const TCubeTiling t = TilingOf(m, n, k, 1, 16, 32);
  std::vector<float> firsts;
  RunKernel([&] {
    Matmul<InGm<half>, InGm<half, CubeFormat::NZ>, InGm<float>> mm;
    mm.Init(&t);
    mm.SetTensorA(a);
    mm.SetTensorB(b);
    while (mm.Iterate()) {
      mm.GetTensorC(c);
      mm.GetTensorC(Local<float>(0), 0, true);
      firsts.push_back(Local<float>(0)(0));
    }
  });
  const auto all = Product(a.Values(), plain, std::vector<float>(m * n), m, n, k);
  AssertValues(c.Values(), all);
  AssertValues(firsts,
               {all[0], all[16 * n], all[32 * n], all[32], all[16 * n + 32], all[32 * n + 32]});
}

void matmul_scales_integers_to_half(void **) {
  const int m = 20, n = 40, k = 16;
  const Global<int8_t> a(Random<int8_t>(m * k, -4, 4)), b(Random<int8_t>(k * n, -4, 4));
  const Global<int32_t> bias(Random<int32_t>(n));
  // Powers of two, with low bits that must not count.
  std::vector<uint64_t> words(n);
  for (int i = 0; i < n; ++i) words[i] = UINT64_C(1) << 46 | (127 - i % 5) << 23 | 0x1fff;
  const Global<uint64_t> scales(words);
  const Global<half> whole(std::vector<half>(m * n)), tiled(std::vector<half>(m * n));
  const TCubeTiling t = TilingOf(m, n, k, 1, 16, 16);
  const auto multiply = [&](bool hasScales) {
    Matmul<InGm<int8_t>, InGm<int8_t>, InGm<half>, InGm<int32_t>> mm;
    mm.Init(&t);
    mm.SetTensorA(a);
    mm.SetTensorB(b);
    mm.SetBias(bias);
    if (hasScales) mm.SetQuantVector(scales);
    while (mm.Iterate()) mm.GetTensorC(tiled);
    mm.SetQuantScalar(words[2]);
    mm.IterateAll(whole);
  };
  RunKernel([&] { multiply(true); });
  const auto sums = Product(a.Values(), b.Values(), Repeated(bias.Values(), m), m, n, k);
  std::vector<half> byColumn(m * n), byOne(m * n);
  for (int i = 0; i < m * n; ++i) {
    byColumn[i] = sums[i] / static_cast<float>(1 << i % n % 5);
    byOne[i] = sums[i] / 4.0;
  }
  AssertValues(tiled.Values(), byColumn);
  AssertValues(whole.Values(), byOne);
  AssertFaults("no SetQuantScalar", [&] { multiply(false); });
}

// Of element [b, head, s, d] among 2 batches.
int IndexIn(LayoutMode layout, int heads, int rows, int columns, int b, int head, int s, int d) {
  if (layout == LayoutMode::BSNGD) return ((b * rows + s) * heads + head) * columns + d;
  if (layout == LayoutMode::SBNGD) return ((s * 2 + b) * heads + head) * columns + d;
  return ((b * heads + head) * rows + s) * columns + d;
}

// Queries with 2 by 3 heads, by the transposed keys of 2 heads.
template <LayoutMode layout>
void CheckBatch() {
  const int m = 5, n = 7, k = 9;
  const Global<half> a(Random<half>(12 * m * k)), b(Random<half>(4 * n * k));
  const Global<float> bias(Random<float>(12 * n)), c(std::vector<float>(12 * m * n));
  matmul_tiling::MatmulApiTiling api;
  api.SetShape(m, n, k);
  api.SetALayout(2, m, 2, 3, k);
  api.SetBLayout(2, n, 2, 1, k);
  api.SetCLayout(2, m, 2, 3, n);
  TCubeTiling t;
  assert_int_equal(api.GetTiling(t), 0);
  const auto multiply = [&](int batchB) {
    using Half = MatmulType<TPosition::GM, CubeFormat::ND, half, true, layout>;
    Matmul<Half, Half, MatmulType<TPosition::GM, CubeFormat::ND, float, false, layout>> mm;
    mm.Init(&t);
    mm.SetTensorA(a);
    mm.SetTensorB(b, true);
    mm.SetBias(bias);
    mm.IterateBatch(c, 12, batchB, false);
  };
  RunKernel([&] { multiply(4); });
  const auto left = a.Values(), right = b.Values();
  std::vector<float> expected(c.count);
  for (int member = 0; member < 12; ++member)
    for (int i = 0; i < m * n; ++i) {
      const int batch = member / 6, head = member % 6, row = i / n, column = i % n;
      float sum = bias.Values()[member * n + column];
      for (int d = 0; d < k; ++d)
        sum += left[IndexIn(layout, 6, m, k, batch, head, row, d)] *
               right[IndexIn(layout, 2, n, k, batch, head / 3, column, d)];
      expected[IndexIn(layout, 6, m, n, batch, head, row, column)] = sum;
    }
  AssertValues(c.Values(), expected);
  AssertFaults("one batch divides the other", [&] { multiply(5); });
}

void matmul_takes_batches_in_each_layout(void **) {
  CheckBatch<LayoutMode::NORMAL>();
  CheckBatch<LayoutMode::BSNGD>();
  CheckBatch<LayoutMode::SBNGD>();
  CheckBatch<LayoutMode::BNGS1S2>();
}

void the_cube_multiplies_fractals(void **) {
  const int m = 20, n = 40, k = 50, mBlocks = 2, nBlocks = 3, kBlocks = 4;
  const Global<half> a(Random<half>(m * k)), b(Random<half>(k * n));
  const Global<float> bias(Random<float>(48)), c(std::vector<float>(m * n));
  RunKernel(
      [&] {
        const LocalTensor<half> a1(TPosition::A1, 0, 0), b1(TPosition::B1, 1 << 14, 0);
        const LocalTensor<half> a2(TPosition::A2, 0, 0), b2(TPosition::B2, 0, 0);
        const LocalTensor<float> bias1(TPosition::C1, 1 << 15, 0), bias2(TPosition::C2, 0, 0);
        const LocalTensor<float> sums(TPosition::CO1, 0, 0);
        DataCopy(a1, a, {1, m, k, 0, k, 16 * mBlocks, 1, 0});
        DataCopy(b1, b, {1, k, n, 0, n, 16 * kBlocks, 1, 0});
        DataCopy(bias1, bias, 48);
        DataCopy(bias2, bias1, {1, 3, 0, 0});
        for (int i = 0; i < mBlocks; ++i)
          LoadData(a2[256 * i * kBlocks], a1[256 * i], {0, kBlocks, mBlocks});
        for (int i = 0; i < kBlocks; ++i)
          LoadData(b2[256 * i * nBlocks], b1[256 * i], {0, nBlocks, kBlocks, 0, 0, true});
        const MmadParams adding = {m, n, k, 0, false, false};
        Mmad(sums, a2, b2, bias2, adding);
        Mmad(sums, a2, b2, adding);
        Fixpipe(c, sums, {n, m, 16 * mBlocks, n, true});
      },
      1, {1, 0});
  auto expected = Repeated(std::vector<float>(bias.GetPhyAddr(), bias.GetPhyAddr(n)), m);
  for (int time = 0; time < 2; ++time)
    expected = Product(a.Values(), b.Values(), expected, m, n, k);
  for (float &value : expected) value = max(value, 0);
  AssertValues(c.Values(), expected);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(tiling_covers_the_product),
      cmocka_unit_test(matmul_takes_each_type_and_layout),
      cmocka_unit_test(matmul_steps_through_tiles_of_fractals),
      cmocka_unit_test(matmul_scales_integers_to_half),
      cmocka_unit_test(matmul_takes_batches_in_each_layout),
      cmocka_unit_test(the_cube_multiplies_fractals),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
