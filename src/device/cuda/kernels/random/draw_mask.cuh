// An item is a byte of the mask, with a bit from each word of two blocks.
#include "device/cuda/kernels/random/philox.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const random_bits blocks[] = {draw_block(a, 2 * item), draw_block(a, 2 * item + 1)};
    const int wanted = (int)max(min(a.count - 8 * item, (int64_t)8), (int64_t)0);
    uint32_t byte = 0;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      byte |= (blocks[i / 4].words[i % 4] >> 1 >= (uint32_t)a.threshold) << i;
    a.out[item] = (out_t)(byte & ((1 << wanted) - 1));
  }
}
