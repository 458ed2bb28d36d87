// Softmax and its logarithm. A row that is held is read once, with one exponential an element.
#include "device/cuda/kernels/norm/row.cuh"

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const auto x = row.hold(row.read(LINE_OF(x, index)));
  const float largest = row.reduce(__uint_as_float(0xff800000), larger(), x);
  const auto terms = row.hold(map([=](float x) { return expf(x - largest); }, x));
  const float sum = (float)row.sum(terms);
  if constexpr (IS_LOG) {
    // Subtracted after `largest`, which would swallow it if that is far from zero.
    const float log_sum = logf(sum);
    row.write(LINE_OF(y, index), map([=](float x) { return x - largest - log_sum; }, x));
  } else {
    const float scale = 1 / sum;
    row.write(LINE_OF(y, index), map([=](float term) { return term * scale; }, terms));
  }
}
