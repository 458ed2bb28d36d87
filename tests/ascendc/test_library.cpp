// SoftMax, LayerNorm, TransDataTo5HD and TBufPool, against their formulas.
#include <cmath>

#include "tiling/tiling_api.h"

// After the standard headers, since cmocka defines `fail`.
#include "cores.h"

namespace {

constexpr int ROWS = 5, PITCH = 48, COLUMNS = 37;

template <class T>
void AssertNear(T actual, double expected) {
  const double bound = (sizeof(T) == 2 ? 1e-3 : 2e-6) * std::fabs(expected) + 3e-7;
  if (!(std::fabs(actual - expected) <= bound))
    fail_msg("%.9g is not %.9g", static_cast<double>(actual), expected);
}

template <class T>
std::vector<T> Eighths(size_t count, int offset = 0) {
  std::vector<T> values = Random<T>(count, 8 * offset - 24, 8 * offset + 24);
  for (T &value : values) value /= 8;
  return values;
}

template <class T, class Statistic>
void CheckSoftMax() {
  constexpr int copies = 32 / sizeof(Statistic);
  const auto x = Eighths<T>(ROWS * PITCH, 100);  // whose exponentials overflow
  SoftMaxTiling tiling;
  SoftMaxTilingFunc(ge::Shape({ROWS, PITCH}), sizeof(T), 0, tiling);
  std::vector<T> y, whole;
  std::vector<Statistic> sums, maxima;
  RunKernel([&] {
    SoftMax(Local<T>(1), Local<Statistic>(2), Local<Statistic>(3), Local(0, x), Local<uint8_t>(4),
            tiling, {ROWS, PITCH, ROWS, COLUMNS});
    y = Read(Local<T>(1), x.size());
    sums = Read(Local<Statistic>(2), ROWS * copies);
    maxima = Read(Local<Statistic>(3), ROWS * copies);
    SoftMax<T, true>(Local<T>(0), Local<T>(0), tiling);
    whole = Read(Local<T>(0), x.size());
  });
  for (int row = 0; row < ROWS; ++row) {
    const T *in = &x[row * PITCH];
    double some = 0, all = 0;
    for (int i = 0; i < PITCH; ++i) all += std::exp(double{in[i]});
    for (int i = 0; i < COLUMNS; ++i) some += std::exp(double{in[i]});
    for (int i = 0; i < PITCH; ++i) {
      AssertNear(whole[row * PITCH + i], std::exp(double{in[i]}) / all);
      if (i < COLUMNS) AssertNear(y[row * PITCH + i], std::exp(double{in[i]}) / some);
    }
    const double most = *std::max_element(in, in + COLUMNS);
    for (int i = 0; i < copies; ++i) {
      AssertNear(maxima[row * copies + i], most);
      AssertNear(sums[row * copies + i], some / std::exp(most));
    }
  }
}

void softmax_normalizes_the_values_of_each_row(void **) {
  CheckSoftMax<float, float>();
  CheckSoftMax<half, half>();
  CheckSoftMax<half, float>();
  AssertFaults("rows of 7 values that lie 7 apart", [] {
    SoftMax(Local<float>(0), Local<float>(0), {2, 7});
  });
  AssertFaults("of UB, which has", [] { SoftMax(Local<float>(0), Local<float>(0), {9999, 8}); });
}

template <class T>
void CheckLayerNorm() {
  const auto x = Eighths<T>(2 * ROWS * PITCH), gamma = Eighths<T>(PITCH), beta = Eighths<T>(PITCH);
  optiling::LayerNormTiling host;
  GetLayerNormNDTilingInfo(ge::Shape({2, ROWS, PITCH, COLUMNS}), 0, sizeof(T), false, host);
  LayerNormTiling tiling;
  host.SaveToBuffer(&tiling, sizeof tiling);
  std::vector<T> y, means, variances;
  RunKernel([&] {
    LayerNorm(Local<T>(1), Local<T>(2), Local<T>(3), Local(0, x), Local(4, gamma), Local(5, beta),
              0.25, tiling);
    y = Read(Local<T>(1), x.size());
    means = Read(Local<T>(2), 2 * ROWS);
    variances = Read(Local<T>(3), 2 * ROWS);
  });
  for (int row = 0; row < 2 * ROWS; ++row) {
    const T *in = &x[row * PITCH];
    double mean = 0, square = 0;
    for (int i = 0; i < COLUMNS; ++i) mean += double{in[i]} / COLUMNS;
    for (int i = 0; i < COLUMNS; ++i) square += double{in[i]} * in[i] / COLUMNS;
    const double variance = square - mean * mean;
    AssertNear(means[row], mean);
    AssertNear(variances[row], variance);
    for (int i = 0; i < COLUMNS; ++i)
      AssertNear(y[row * PITCH + i],
                 (in[i] - mean) / std::sqrt(variance + 0.25) * gamma[i] + beta[i]);
  }
}

void layer_norm_gives_each_row_its_statistics(void **) {
  CheckLayerNorm<float>();
  CheckLayerNorm<half>();
}

// 16 channels of `width` positions become `width` rows of 16 channels.
template <class T>
void CheckChannelsLast(int width) {
  constexpr int lanes = 32 / sizeof(T);
  const auto x = Random<T>(16 * width, -1000, 1000);
  std::vector<T> y, expected(x.size());
  RunKernel([&] {
    LocalTensor<T> to[16], from[16];
    const LocalTensor<T> source = Local(0, x);
    for (int i = 0; i < 16; ++i) {
      from[i] = source[i * width];
      to[i] = Local<T>(1)[i * lanes];
    }
    const int repeats = width / lanes;
    TransDataTo5HD(to, from, {false, false, repeats, repeats == 1 ? 0 : 16, repeats != 1});
    y = Read(Local<T>(1), x.size());
  });
  for (size_t i = 0; i < x.size(); ++i) expected[i % width * 16 + i / width] = x[i];
  AssertValues(y, expected);
}

void trans_data_puts_the_channels_last(void **) {
  CheckChannelsLast<half>(16);
  CheckChannelsLast<half>(80);
  CheckChannelsLast<float>(8);
  CheckChannelsLast<int32_t>(24);

  // With bytes, four calls transpose 32 by 32. The matrix starts one block on.
  const auto x = Random<int8_t>(33 * 32, -128, 127);
  std::vector<int8_t> y, expected(32 * 32);
  RunKernel([&] {
    const auto source = Local(0, x);
    for (int quarter = 0; quarter < 4; ++quarter) {
      uint64_t to[16], from[16];
      for (int i = 0; i < 16; ++i) {
        from[i] = reinterpret_cast<uint64_t>(source[(quarter / 2 * 16 + i) * 32].GetPhyAddr());
        to[i] =
            reinterpret_cast<uint64_t>(Local<int8_t>(1).GetPhyAddr((quarter % 2 * 16 + i) * 32));
      }
      TransDataTo5HD<int8_t>(to, from, {quarter / 2 == 1, quarter % 2 == 1, 1, 0, 1});
    }
    y = Read(Local<int8_t>(1), expected.size());
  });
  for (size_t i = 0; i < expected.size(); ++i) expected[i % 32 * 32 + i / 32] = x[32 + i];
  AssertValues(y, expected);
  AssertFaults("has src at byte", [] {
    const uint64_t nowhere[16] = {1};
    TransDataTo5HD<half>(nowhere, nowhere, {});
  });
}

void pools_share_memory_and_can_be_reset(void **) {
  std::vector<int64_t> places;
  RunKernel([&] {
    TPipe pipe;
    TBufPool<TPosition::VECCALC> outer, first, second;
    TBuf<> before, after, a, b;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBuffer(before, 32);
    pipe.InitBufPool(outer, 1000);
    pipe.InitBuffer(after, 32);
    for (int round = 0; round < 300; ++round) {
      outer.InitBuffer(a, 64);
      outer.InitBufPool(first, 256);
      outer.InitBufPool(second, 128, first);
      first.InitBuffer(queue, 2, 96);
      second.InitBuffer(b, 32);
      const auto one = queue.AllocTensor<uint8_t>(), two = queue.AllocTensor<uint8_t>();
      places.clear();
      for (const auto &each : {after.Get<uint8_t>(), a.Get<uint8_t>(), one, two, b.Get<uint8_t>()})
        places.push_back(each.GetPhyAddr() - before.Get<uint8_t>().GetPhyAddr());
      queue.FreeTensor(one);
      queue.FreeTensor(two);
      first.Reset();
      outer.Reset();
    }
    places.push_back(pipe.FetchEventID(HardEvent::V_MTE2));
  });
  AssertValues(places, {1056, 32, 96, 192, 96, 0});

  AssertFaults("more than the 2 buffers of its pool", [] {
    TPipe pipe;
    TBufPool<TPosition::VECCALC, 2> pool;
    TQue<TPosition::VECIN, 1> queue;
    pipe.InitBufPool(pool, 1024);
    pool.InitBuffer(queue, 3, 32);
  });
  AssertFaults("a pool that InitBufPool has not made", [] {
    TBuf<> buffer;
    TBufPool<TPosition::VECCALC>().InitBuffer(buffer, 32);
  });
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(softmax_normalizes_the_values_of_each_row),
      cmocka_unit_test(layer_norm_gives_each_row_its_statistics),
      cmocka_unit_test(trans_data_puts_the_channels_last),
      cmocka_unit_test(pools_share_memory_and_can_be_reset),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
