// Sets a flag unless the corner of the triangle, of `size` rows, is that of the usual one.
#include "kernels/attention/sequences.h"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t row = item / (a.size / WIDTH), column = item % (a.size / WIDTH) * WIDTH;
    const auto bytes = load_pack<WIDTH>(a.triangle + row * ATTENTION_TRIANGLE + column);
    bool is_usual = true;
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) is_usual &= (bytes[i] != 0) == (column + i > row);
    if (!is_usual) atomicExch(a.is_unusual, 1U);
  }
}
