// The patch matrix of a convolution, for *.isa.c files. It is never stored whole.
//
// Row k is tap k % taps of input channel k / taps. A column is a pixel: one of the window's
// outputs, numbered through the whole batch, so that small planes still fill the vectors.
#ifndef BELAY_KERNELS_CONV_PATCHES_H_
#define BELAY_KERNELS_CONV_PATCHES_H_

#include "kernels/conv/conv_f32.h"
#include "kernels/conv/window_lanes.h"

#define EACH_AXIS(a) _Pragma("GCC unroll 3") for (int a = 0; a < BELAY_AXES; ++a)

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

static inline void patch_vector_init(patch_vector *vector, const belay_conv *conv, int64_t group,
                                     pixel *at, int64_t count) {
  const belay_axis *axes = conv->window.axes;
  vector->run_count = 0;
  EACH_AXIS(a) vector->starts[a] = (vu32){0};
  for (int64_t lane = 0; lane < count;) {
    const int64_t length = belay_min(count - lane, axes[2].output - at->index[2]);
    const vi32 lanes = vi32_first(lane + length) & ~vi32_first(lane);
    int64_t offset = (at->image * conv->groups + group) * conv->inputs;
    EACH_AXIS(a) {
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

// Describes the `pixels` from `*at` on, moves past them, and gives the number of vectors.
static inline int64_t patch_vectors_init(patch_vector *vectors, const belay_conv *conv,
                                         int64_t group, pixel *at, int64_t pixels) {
  int64_t count = 0;
  for (; pixels > 0; pixels -= VF32_LANES)
    patch_vector_init(&vectors[count++], conv, group, at, belay_min(pixels, VF32_LANES));
  return count;
}

// Rows [row, row + rows) of `count` vectors of pixels.
typedef struct patch_block {
  const patch_vector *vectors;
  int64_t count;
  int64_t row, rows;
} patch_block;

// Tap by tap, so that one mask serves every channel.
BELAY_INLINE void patch_fill_at_stride(const belay_conv_job *job, patch_block part, float *to,
                                       int64_t to_stride, int64_t stride) {
  const belay_window *window = &job->conv.window;
  const belay_axis *axes = window->axes;
  const window_source x = window_source_of(job->x, belay_conv_x_size(&job->conv), stride);
  const int64_t taps = belay_window_taps(window);
  const int64_t plane = belay_window_inputs(window);
  const int64_t end = part.rows * to_stride;
  const int64_t step = taps * to_stride;
  int64_t channel = part.row / taps;
  int64_t tap[BELAY_AXES];
  belay_window_split_tap(window, part.row % taps, tap);
  // Adding INT32_MIN lets a signed comparison, which every vector unit has, do an unsigned one.
  vi32 limits[BELAY_AXES];
  EACH_AXIS(a) limits[a] = (vi32){0} + (int32_t)(axes[a].input + INT32_MIN);
  for (int64_t first = 0; first < belay_min(part.rows, taps); ++first) {
    int64_t tap_offset = channel;
    vu32 shifts[BELAY_AXES];
    EACH_AXIS(a) {
      shifts[a] = (vu32){0} + (uint32_t)(tap[a] * axes[a].dilation + INT32_MIN);
      tap_offset = tap_offset * axes[a].input + tap[a] * axes[a].dilation;
    }
    for (int64_t v = 0; v < part.count; ++v) {
      const patch_vector *vector = &part.vectors[v];
      float *lanes = to + v * VF32_LANES;
      vi32 inside = ~(vi32){0};
      EACH_AXIS(a) inside &= (vi32)(vector->starts[a] + shifts[a]) < limits[a];
      vi32 mask = inside & vector->run_lanes[0];
      int64_t offset = tap_offset + vector->run_offsets[0];
      for (int64_t i = first * to_stride; i < end; i += step, offset += plane)
        vf32_store(lanes + i, window_masked(window_load(x, offset, stride), mask));
      for (int64_t run = 1; run < vector->run_count; ++run) {
        mask = inside & vector->run_lanes[run];
        offset = tap_offset + vector->run_offsets[run];
        for (int64_t i = first * to_stride; i < end; i += step, offset += plane) {
          vf32_store(lanes + i,
                     vf32_select(mask, window_load(x, offset, stride), vf32_load(lanes + i)));
        }
      }
    }
    bool carry = true;
    EACH_AXIS(i) {
      const int a = BELAY_WIDTH - i;
      carry = carry && ++tap[a] == axes[a].kernel;
      if (carry) tap[a] = 0;
    }
    channel += carry;
  }
}

// Stores the block row-major, in whole vectors. Unused lanes are zero.
static inline void patch_fill(const belay_conv_job *job, patch_block part, float *to,
                              int64_t to_stride) {
  WINDOW_WITH_STRIDE(job->conv.window.axes[BELAY_WIDTH].stride, patch_fill_at_stride, job, part, to,
                     to_stride);
}

#endif  // BELAY_KERNELS_CONV_PATCHES_H_
