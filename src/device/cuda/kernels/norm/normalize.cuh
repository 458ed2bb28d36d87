// See belay_kernel_normalize.
#include "device/cuda/kernels/norm/row.cuh"

// What is normalized: x, or its sum with the residual, which is stored on the way.
template <class Index>
__forceinline__ auto subject(const arguments &a, const row_team &row, const Index &index) {
  const auto x = row.read(LINE_OF(x, index));
  if constexpr (!has_residual) {
    return row.hold(x);
  } else {
    const auto add = [](float x, float other) { return convert<float>(convert<sum_t>(x + other)); };
    const auto sum = row.hold(map(add, x, row.read(LINE_OF(residual, index))));
    row.write(LINE_OF(sum, index), sum);
    // The sum may have replaced x, so it cannot be computed twice.
    if constexpr (IS_HELD)
      return sum;
    else
      return row.read(LINE_OF(sum, index));
  }
}

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const auto x = subject(a, row, index);
  const belay_statistics found = IS_CENTERED
                                     ? row.statistics(x, a.share)
                                     : belay_statistics{0, row.sum(map(times(), x, x)) * a.share};
  const float mean = (float)found.mean;
  const float rstd = (float)f64::formula_norm_rstd(found.variance, a.epsilon);
  const auto normalize = [=](float x, float gamma, float beta) {
    return fmaf((x - mean) * rstd, gamma, beta);
  };
  row.write(LINE_OF(y, index), map(normalize, x, row.read(LINE_OF(gamma, index), 1),
                                   row.read(LINE_OF(beta, index), -0.0F)));
  if (!row.leads) return;
  LINE_OF(mean, index).set(mean);
  LINE_OF(rstd, index).set(rstd);
}
