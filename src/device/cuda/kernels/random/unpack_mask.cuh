// See belay_kernel_unpack_mask. An item is a byte of the mask, or one bit if VECTOR is 1.
#include "device/cuda/kernels/dense.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t first = item * VECTOR;
    const uint32_t bits = (uint8_t)a.mask[first >> 3] >> (first & 7);
    pack<out_t, VECTOR> flags;
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) flags[i] = convert<out_t>(bits >> i & 1);
    store_dense(a.out, first, a.count, flags);
  }
}
