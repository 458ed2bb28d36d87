// A convolution, or with IS_TRANSPOSED the step from y to x, with a thread for each result. Within
// a group, it has `channels` planes, and is made from `sources` planes.
#include "device/cuda/kernels/conv/window.cuh"

KERNEL(256) {
  const belay_window window = window_of(a);
  const int64_t taps = belay_window_taps(&window);
  const int64_t plane =
      IS_TRANSPOSED ? belay_window_outputs(&window) : belay_window_inputs(&window);
  const int64_t weight_step = IS_TRANSPOSED ? a.channels.size * taps : taps;
  FOR_EACH_ITEM(item, a.count) {
    const site at = (IS_TRANSPOSED ? a.input_planes : a.output_planes).index_of(item);
    int64_t rest = at[0];
    const int64_t channel = a.channels.take(rest);
    const source_t *source = a.source + rest * a.sources * plane;
    const int64_t group = a.groups.take(rest);
    const w_t *w =
        a.w +
        (group * a.channels.size * a.sources + channel * (IS_TRANSPOSED ? 1 : a.sources)) * taps;
    sum_t sum = has_bias ? (sum_t)a.bias[group * a.channels.size + channel] : 0;
    const auto add = [&](int position, int tap) {
      for (int64_t s = 0; s < a.sources; ++s)
        sum =
            multiply_add((sum_t)source[s * plane + position], (sum_t)w[s * weight_step + tap], sum);
    };
    if constexpr (IS_TRANSPOSED)
      for_each_output(window, at, [&](meeting m, const site &) { add(m.output, m.tap); });
    else
      for_each_input(window, at, [&](meeting m) { add(m.input, m.tap); });
    a.result[item] = sum;
  }
}
