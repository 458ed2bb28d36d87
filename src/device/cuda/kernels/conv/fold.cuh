// Adds the columns of a patch matrix back into planes. An element is PARTS reals.
#include "device/cuda/kernels/conv/window.cuh"

KERNEL(256) {
  const belay_window window = window_of(a);
  const int64_t taps = belay_window_taps(&window), outputs = belay_window_outputs(&window);
  FOR_EACH_ITEM(item, a.count * PARTS) {
    const site at = a.input_planes.index_of(item / PARTS);
    planes_t sum = 0;
    for_each_output(window, at, [&](meeting m, const site &) {
      sum += a.columns[((at[0] * taps + m.tap) * outputs + m.output) * PARTS + item % PARTS];
    });
    a.planes[item] = sum;
  }
}
