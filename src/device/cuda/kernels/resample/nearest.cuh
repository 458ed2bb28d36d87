// Nearest-neighbour resizing on three axes.
#include "device/cuda/kernels/resample/axis.cuh"

KERNEL(256) {
  FOR_EACH_ITEM(item, a.count) {
    const integers<4> at = a.planes.index_of(item);
    int64_t from = at[0];
#pragma unroll
    for (int d = 0; d < 3; ++d) {
      const belay_resampling axis = axis_at(a.axes, d);
      from = from * axis.inputs + belay_resampling_nearest(&axis, at[1 + d]);
    }
    a.y[item] = a.x[from];
  }
}
