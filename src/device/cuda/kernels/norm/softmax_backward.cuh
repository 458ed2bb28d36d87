// The gradient of softmax or of its logarithm.
#include "device/cuda/kernels/norm/row.cuh"

KERNEL(MOST_THREADS) {
  const row_team row(a);
  const auto index = a.lines.index_of(row.number);
  const auto dy = row.hold(row.read(LINE_OF(dy, index)));
  const auto y = row.hold(row.read(LINE_OF(y, index)));
  const float sum = (float)(IS_LOG ? row.sum(dy) : row.sum(map(times(), dy, y)));
  const auto gradient = [=](float dy, float y) {
    return IS_LOG ? fmaf(expf(y), -sum, dy) : y * (dy - sum);
  };
  row.write(LINE_OF(dx, index), map(gradient, dy, y));
}
