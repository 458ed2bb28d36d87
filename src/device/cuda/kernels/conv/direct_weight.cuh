// The gradient of a convolution's weights, with a block for each.
#include "device/cuda/kernels/conv/window.cuh"
#include "device/cuda/kernels/cooperate.cuh"

KERNEL(1024) {
  const belay_window window = window_of(a);
  const int64_t x_plane = belay_window_inputs(&window), y_plane = belay_window_outputs(&window);
  const integers<3 + BELAY_AXES> weight = a.weights.index_of(blockIdx.x);
  const int64_t group = weight[0];
  const int64_t outputs = a.weights.dims[1].size, inputs = a.weights.dims[2].size;
  result_t sum = 0;
  for (int64_t item = threadIdx.x; item < a.batch * y_plane; item += blockDim.x) {
    const site at = a.output_planes.index_of(item);
    int64_t position = 0;
    bool is_inside = true;
#pragma unroll
    for (int d = 0; d < BELAY_AXES; ++d) {
      const belay_axis &axis = window.axes[d];
      const int64_t input = at[1 + d] * axis.stride - axis.pad + weight[3 + d] * axis.dilation;
      is_inside &= (uint64_t)input < (uint64_t)axis.input;
      position = position * axis.input + input;
    }
    if (!is_inside) continue;
    const int64_t first = at[0] * a.groups + group;
    sum = multiply_add(a.x[(first * inputs + weight[2]) * x_plane + position],
                       a.y[(first * outputs + weight[1] - at[0]) * y_plane + item], sum);
  }
  sum = block_reduce(sum, (result_t)0, plus());
  if (threadIdx.x == 0) a.result[blockIdx.x] = sum;
}
