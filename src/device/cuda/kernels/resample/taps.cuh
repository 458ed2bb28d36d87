// Tabulates a filter: for each output, the first and the end of its inputs, and `width` weights.
#include "device/cuda/kernels/resample/axis.cuh"

KERNEL(128, 1) {
  const belay_resampling axis = axis_at(a.axes, 0);
  FOR_EACH_ITEM(output, axis.outputs) {
    int64_t first;
    const int64_t count =
        belay_resampling_taps(&axis, output, &first, a.weights + output * a.width);
    a.spans[2 * output] = first;
    a.spans[2 * output + 1] = first + count;
  }
}
