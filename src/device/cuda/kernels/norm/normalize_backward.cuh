// The dx of belay_kernel_normalize_backward. Its partial sums are in affine_gradient.cuh.
#include "device/cuda/kernels/norm/row.cuh"

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const float mean = LINE_OF(mean, index).get<float>(), rstd = LINE_OF(rstd, index).get<float>();
  const auto x = row.hold(row.read(LINE_OF(x, index)));
  const auto g =
      row.hold(map(times(), row.read(LINE_OF(dy, index)), row.read(LINE_OF(gamma, index), 1)));
  const two_sums sums = row.products(g, x, mean);
  const float slope = (float)f64::formula_norm_slope(sums.product, rstd, (double)a.length);
  const float offset =
      has_mean ? (float)f64::formula_norm_offset(sums.plain, rstd, (double)a.length) : 0;
  const auto gradient = [=](float g, float x) {
    return f32::formula_norm_gradient(g, x, mean, rstd, slope, offset);
  };
  row.write(LINE_OF(dx, index), map(gradient, g, x));
}
