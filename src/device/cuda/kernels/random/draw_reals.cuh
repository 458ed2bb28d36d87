// An item is a block of the sequence, which gives four floats or two doubles.
#include "device/cuda/kernels/dense.cuh"
#include "device/cuda/kernels/random/philox.cuh"

constexpr int COUNT = sizeof(random_bits) / sizeof(real_t);

__forceinline__ real_t unit(const random_bits &bits, int i) {
  if constexpr (is_same<real_t, float>)
    return (float)(bits.words[i] >> 8) * 0x1p-24F;
  else
    return (double)(bits.pair(i) >> 11) * 0x1p-53;
}

KERNEL(THREADS) {
  FOR_EACH_ITEM(item, a.item_count) {
    // A second draw comes from the upper half of the sequence. If it is unused, it costs nothing.
    const random_bits u = draw_block(a, item), v = draw_block(a, item + (1ULL << 63));
    pack<out_t, COUNT> values;
#pragma unroll
    for (int i = 0; i < COUNT; ++i) values[i] = convert<out_t>(TRANSFORM(unit(u, i), unit(v, i)));
    if constexpr (IS_DENSE) {
      store_dense(a.out, item * COUNT, a.count, values);
    } else {
#pragma unroll
      for (int i = 0; i < COUNT; ++i)
        if (item * COUNT + i < a.count) output_at(a, item * COUNT + i) = values[i];
    }
  }
}
