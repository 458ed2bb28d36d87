// Walking a window from either side. A kernel gathers what each element needs, in row-major order,
// and so never adds atomically.
//
//   window                       the words of a belay_window
//   input_planes, output_planes  the shapes of stacks of planes
#pragma once

#include "kernels/conv/window.h"

// An element of a stack of planes: its plane, and then its index on each axis.
typedef integers<1 + BELAY_AXES> site;

__forceinline__ belay_window window_of(const arguments &a) {
  belay_window window;
  memcpy(&window, &a.window, sizeof window);
  return window;
}

// Where an input and an output meet, as row-major numbers in their planes and among the taps. The
// limit on a plane keeps them within 32 bits.
struct meeting {
  int input, output, tap;
};

__forceinline__ meeting extend(meeting outer, const belay_axis &axis, int input, int output,
                               int tap) {
  return {outer.input * (int)axis.input + input, outer.output * (int)axis.output + output,
          outer.tap * (int)axis.kernel + tap};
}

// Calls visit(meeting) for each input under the window of `output`.
template <int AXIS = 0, class Visit>
__forceinline__ void for_each_input(const belay_window &window, const site &output, Visit visit,
                                    meeting outer = {}) {
  if constexpr (AXIS == BELAY_AXES) {
    visit(outer);
  } else {
    const belay_axis &axis = window.axes[AXIS];
    const belay_span taps = belay_axis_taps(&axis, output[1 + AXIS]);
#pragma unroll 1
    for (int i = 0; i < (int)taps.count; ++i) {
      const int input = (int)taps.first + i * (int)axis.dilation;
      for_each_input<AXIS + 1>(window, output, visit,
                               extend(outer, axis, input, output[1 + AXIS], (int)taps.skipped + i));
    }
  }
}

// The outputs whose windows reach over `input`, although with dilation they may step across it.
__forceinline__ belay_span outputs_over(const belay_axis &axis, int64_t input) {
  if (axis.kernel == 0) {
    belay_axis reversed = axis;
    reversed.input = axis.output;
    reversed.output = axis.input;
    return belay_axis_taps(&reversed, input);
  }
  const int64_t reach = (axis.kernel - 1) * axis.dilation;
  const int64_t first = belay_ceil_div(belay_max(input + axis.pad - reach, 0), axis.stride);
  return {first, 0, belay_min((input + axis.pad) / axis.stride + 1, axis.output) - first};
}

// Calls visit(meeting, site) for each output, in the same plane, whose window has `input`.
template <int AXIS = 0, class Visit>
__forceinline__ void for_each_output(const belay_window &window, site at, Visit visit,
                                     meeting outer = {}) {
  if constexpr (AXIS == BELAY_AXES) {
    visit(outer, at);
  } else {
    const belay_axis &axis = window.axes[AXIS];
    const int input = at[1 + AXIS];
    const belay_span outputs = outputs_over(axis, input);
#pragma unroll 1
    for (int output = outputs.first; output < (int)(outputs.first + outputs.count); ++output) {
      const uint32_t distance = input + (int)axis.pad - output * (int)axis.stride;
      const uint32_t dilation = axis.dilation;
      const uint32_t tap = dilation == 1 ? distance : distance / dilation;
      at[1 + AXIS] = output;
      if (tap * dilation == distance)
        for_each_output<AXIS + 1>(window, at, visit, extend(outer, axis, input, output, tap));
    }
  }
}
