// What the pooling kernels share: the divisor of an average, and one window among a team.
#pragma once

#include "device/cuda/kernels/conv/window.cuh"
#include "device/cuda/kernels/cooperate.cuh"
#include "kernels/pool/divisor.h"

__forceinline__ belay_pool pool_of(const arguments &a) {
  return {window_of(a), a.divisor, a.counts_padding != 0};
}

__forceinline__ int64_t divisor_of(const belay_pool &pool, const site &output) {
  const belay_axis *axes = pool.window.axes;
  const belay_window_row row = {
      output[0],
      {output[1], output[2]},
      {belay_axis_taps(&axes[0], output[1]), belay_axis_taps(&axes[1], output[2])}};
  return belay_pool_divisor(&pool, &row, output[3], belay_axis_taps(&axes[2], output[3]));
}

// Calls visit(position) for this thread's share of the inputs of `output`. A team is one thread, or
// a warp.
template <class Visit>
__forceinline__ void share_window(const belay_window &window, const site &output, Visit visit) {
  if constexpr (TEAM == 1) {
    for_each_input(window, output, [&](meeting m) { visit(m.input); });
  } else {
    belay_span taps[BELAY_AXES];
#pragma unroll
    for (int d = 0; d < BELAY_AXES; ++d) taps[d] = belay_axis_taps(&window.axes[d], output[1 + d]);
    const uint32_t width = taps[2].count, height = taps[1].count;
    for (uint32_t i = threadIdx.x % TEAM; i < (uint32_t)taps[0].count * height * width; i += TEAM) {
      const uint32_t index[] = {i / width / height, i / width % height, i % width};
      int position = 0;
#pragma unroll
      for (int d = 0; d < BELAY_AXES; ++d) {
        const belay_axis &axis = window.axes[d];
        position = position * (int)axis.input + (int)taps[d].first + index[d] * (int)axis.dilation;
      }
      visit(position);
    }
  }
}
