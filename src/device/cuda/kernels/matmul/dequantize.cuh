// Expands the columns of quantized weights from `first_column` on, a line of `panel` at a time.
#include "device/cuda/kernels/matmul/quantized.cuh"

KERNEL(256) {
  FOR_EACH_ITEM(item, a.count) {
    int64_t line = item;
    const int64_t along = a.line_length.take(line);
    const int64_t row = a.by_columns ? along : line;
    const int64_t column = a.first_column + (a.by_columns ? line : along);
    const int64_t bit = (row * a.strides[0] + column * a.strides[1]) * BITS;
    const group_factors factors = factors_at(a, row, column);
    const float integer = integer_at(a.bytes[bit >> 3] >> (bit & 7), 0);
    a.panel[line * a.pitch + along] = factors.shifted(integer) * factors.scale();
  }
}
