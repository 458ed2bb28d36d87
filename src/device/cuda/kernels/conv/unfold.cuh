// Copies planes into the columns of their patch matrix, whose elements are [planes, taps, outputs].
#include "device/cuda/kernels/conv/window.cuh"

KERNEL(256) {
  const belay_window window = window_of(a);
  const belay_axis *axes = &window.axes[BELAY_HEIGHT];
  FOR_EACH_ITEM(item, a.item_count) {
    const integers<5> at = a.elements.index_of(item);
    int64_t input = at[0];
    bool is_inside = true;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const int64_t index = at[3 + i] * axes[i].stride - axes[i].pad + at[1 + i] * axes[i].dilation;
      is_inside = is_inside && index >= 0 && index < axes[i].input;
      input = input * axes[i].input + index;
    }
    a.columns[item] = is_inside ? a.planes[input] : columns_t{};
  }
}
