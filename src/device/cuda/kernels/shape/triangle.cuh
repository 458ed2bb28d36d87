// See belay_kernel_triangle. A pack that is all zeros is not read.
#include "device/cuda/kernels/lines.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    int64_t number = item;
    const int64_t at = a.packs.take(number) * VECTOR;
    const auto index = a.lines.index_of(number);
    // Columns before the edge belong to the lower triangle.
    const int64_t edge = a.rows.take(number) + a.first_edge;
    const auto is_kept = [&](int i) { return (at + i >= edge) == (a.is_upper != 0); };
    pack<x_t, VECTOR> values = {};
    if (is_kept(0) || is_kept(VECTOR - 1)) values = LINE_OF(x, index).load<x_t>(at, a.length);
#pragma unroll
    for (int i = 0; i < VECTOR; ++i)
      if (!is_kept(i)) values[i] = x_t{};
    LINE_OF(y, index).store(at, a.length, values);
  }
}
