// An item is a pack of the gradient [samples, classes, places], which is zero but for the targets.
#include "device/cuda/kernels/dense.cuh"

KERNEL(THREADS) {
  const int64_t class_count = a.out_shape.dims[1].size, places = a.out_shape.dims[2].size;
  FOR_EACH_ITEM(item, a.item_count) {
    const int64_t first = item * VECTOR;
    const auto index = a.out_shape.index_of(first);
    int64_t sample = index[0] * places, candidate = index[1], place = index[2];
    pack<out_t, VECTOR> values = {};
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) {
      if (first + i < a.count && a.classes[sample + place] == candidate && candidate != a.ignored) {
        const double weight = has_weights ? convert<double>(a.weights[candidate]) : 1;
        values[i] = convert<out_t>(-weight * a.gradients[sample + place]);
      }
      if (++place < places) continue;
      place = 0;
      if (++candidate < class_count) continue;
      candidate = 0;
      sample += places;
    }
    store_dense(a.out, first, a.count, values);
  }
}
