// The patch matrix of a convolution, for *.isa.c files. It is never stored whole.
//
// Row k is tap k % taps of input channel k / taps. A column is a pixel: one of the window's
// outputs, numbered through the whole batch, so that small planes still fill the vectors.
#ifndef BELAY_KERNELS_CONV_PATCHES_H_
#define BELAY_KERNELS_CONV_PATCHES_H_

#include "kernels/conv/conv_f32.h"
#include "kernels/conv/window_lanes.h"

typedef struct pixel {
  int64_t image;
  int64_t index[BELAY_AXES];
} pixel;

static inline pixel pixel_at(const belay_window *window, int64_t number) {
  pixel at;
  for (int a = BELAY_AXES - 1; a >= 0; --a) {
    at.index[a] = number % window->axes[a].output;
    number /= window->axes[a].output;
  }
  at.image = number;
  return at;
}

// Moves on by `count` pixels, at most to the start of the next row.
static inline void pixel_advance(const belay_window *window, pixel *at, int64_t count) {
  int a = BELAY_WIDTH;
  for (; a >= 0 && (at->index[a] += count) == window->axes[a].output; --a, count = 1)
    at->index[a] = 0;
  at->image += a < 0;
}

// Where a vector of pixels finds its taps. Lanes that one load can fetch form a run; with stride 1
// and rows that keep their width, that is all the lanes in an image.
typedef struct patch_vector {
  vu32 starts[BELAY_AXES];  // the first tap's index on each axis
  vi32 run_lanes[VF32_LANES];
  int64_t run_offsets[VF32_LANES];  // for window_load, of the first tap of the first channel
  int64_t run_count;
} patch_vector;

// Describes the `count` pixels from `*at` on, and moves past them.
static inline void patch_vector_init(patch_vector *vector, const belay_conv *conv, int64_t group,
                                     pixel *at, int64_t count) {
  const belay_axis *axes = conv->window.axes;
  vector->run_count = 0;
  for (int a = 0; a < BELAY_AXES; ++a) vector->starts[a] = (vu32){0};
  for (int64_t lane = 0; lane < count;) {
    const int64_t length = belay_min(count - lane, axes[2].output - at->index[2]);
    const vi32 lanes = vi32_first(lane + length) & ~vi32_first(lane);
    int64_t offset = (at->image * conv->groups + group) * conv->inputs;
    for (int a = 0; a < BELAY_AXES; ++a) {
      const bool across = a == BELAY_WIDTH;
      const int64_t start = (at->index[a] - across * lane) * axes[a].stride - axes[a].pad;
      vector->starts[a] |= window_lane_indices(start, across * axes[a].stride) & (vu32)lanes;
      offset = offset * axes[a].input + start;
    }
    const int64_t runs = vector->run_count;
    if (runs && vector->run_offsets[runs - 1] == offset) {
      vector->run_lanes[runs - 1] |= lanes;
    } else {
      vector->run_offsets[runs] = offset;
      vector->run_lanes[runs] = lanes;
      ++vector->run_count;
    }
    pixel_advance(&conv->window, at, length);
    lane += length;
  }
}

// Tap by tap, so that one mask serves every channel.
BELAY_INLINE void patch_fill_at_stride(const belay_conv_job *job, const patch_vector *vector,
                                       int64_t row, int64_t rows, float *to, int64_t to_stride,
                                       int64_t stride) {
  const belay_window *window = &job->conv.window;
  const belay_axis *axes = window->axes;
  const window_source x = window_source_of(job->x, belay_conv_x_size(&job->conv), stride);
  const int64_t taps = belay_window_taps(window);
  const int64_t plane = belay_window_inputs(window);
  const int64_t end = rows * to_stride;
  const int64_t step = taps * to_stride;
  int64_t channel = row / taps;
  int64_t tap[BELAY_AXES];
  belay_window_split_tap(window, row % taps, tap);
  for (int64_t first = 0; first < belay_min(rows, taps); ++first) {
    vi32 inside = ~(vi32){0};
    int64_t tap_offset = channel;
#pragma GCC unroll 3
    for (int a = 0; a < BELAY_AXES; ++a) {
      const int64_t shift = tap[a] * axes[a].dilation;
      inside &= vector->starts[a] + (uint32_t)shift < (uint32_t)axes[a].input;
      tap_offset = tap_offset * axes[a].input + shift;
    }
    vi32 mask = inside & vector->run_lanes[0];
    int64_t offset = tap_offset + vector->run_offsets[0];
    for (int64_t i = first * to_stride; i < end; i += step, offset += plane)
      vf32_store(to + i, window_masked(window_load(x, offset, stride), mask));
    for (int64_t run = 1; run < vector->run_count; ++run) {
      mask = inside & vector->run_lanes[run];
      offset = tap_offset + vector->run_offsets[run];
      for (int64_t i = first * to_stride; i < end; i += step, offset += plane)
        vf32_store(to + i, vf32_select(mask, window_load(x, offset, stride), vf32_load(to + i)));
    }
    int a = BELAY_WIDTH;
    while (a >= 0 && ++tap[a] == axes[a].kernel) tap[a--] = 0;
    channel += a < 0;
  }
}

// Stores a whole vector at to + i * to_stride for each row `row` + i. Unused lanes are zero.
static inline void patch_fill(const belay_conv_job *job, const patch_vector *vector, int64_t row,
                              int64_t rows, float *to, int64_t to_stride) {
  WINDOW_WITH_STRIDE(job->conv.window.axes[BELAY_WIDTH].stride, patch_fill_at_stride, job, vector,
                     row, rows, to, to_stride);
}

#endif  // BELAY_KERNELS_CONV_PATCHES_H_
