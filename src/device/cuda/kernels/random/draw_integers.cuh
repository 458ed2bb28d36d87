// Each integer takes a block as a 128-bit fraction of the range.
#include "device/cuda/kernels/random/philox.cuh"

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    const random_bits bits = draw_block(a, item);
    const uint64_t range = a.range, middle = bits.pair(1) * range;
    const bool carries = middle + __umul64hi(bits.pair(0), range) < middle;
    output_at(a, item) =
        convert<out_t>((int64_t)(__umul64hi(bits.pair(1), range) + carries + a.low));
  }
}
