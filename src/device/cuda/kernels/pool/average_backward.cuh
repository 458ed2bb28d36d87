// The gradient of average pooling.
#include "device/cuda/kernels/pool/windows.cuh"

KERNEL(256) {
  const belay_pool pool = pool_of(a);
  FOR_EACH_ITEM(item, a.count) {
    const site at = a.input_planes.index_of(item);
    const x_t *plane = a.x + at[0] * belay_window_outputs(&pool.window);
    y_t sum = 0;
    for_each_output(pool.window, at, [&](meeting m, const site &output) {
      sum += plane[m.output] / (y_t)divisor_of(pool, output);
    });
    a.y[item] = sum;
  }
}
