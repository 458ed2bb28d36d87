// Windows in vector code, for *.isa.c files: each lane holds one output, and a load fetches the
// same tap for all of them.
//
// A load takes no notice of padding. It reads whatever neighbours lie there in the tensor, and the
// caller masks those lanes, so that the edges of a plane cost no more than its middle.
#ifndef BELAY_KERNELS_CONV_WINDOW_LANES_H_
#define BELAY_KERNELS_CONV_WINDOW_LANES_H_

#include "kernels/conv/window.h"
#include "kernels/vector/vector.h"

#if VF32_LANES == 16
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#elif VF32_LANES == 8
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#else
#define EVEN_LANES 0, 2, 4, 6
#endif

// Calls function(..., stride), with the strides that have loads of their own as constants.
#define WINDOW_WITH_STRIDE(stride, function, ...) \
  ((stride) == 1   ? function(__VA_ARGS__, 1)     \
   : (stride) == 2 ? function(__VA_ARGS__, 2)     \
                   : function(__VA_ARGS__, (stride)))

// A dense tensor to load from.
typedef struct window_source {
  const float *data;
  int64_t size;
  uint64_t safe;  // a load at an offset below this stays inside
} window_source;

BELAY_INLINE window_source window_source_of(const float *data, int64_t size, int64_t stride) {
  return (window_source){data, size, (uint64_t)belay_max(size - VF32_LANES * stride + 1, 0)};
}

// Inline, because a call would make the loops around it keep their sums in memory.
BELAY_INLINE vf32 window_load_near_end(window_source source, int64_t offset, int64_t stride) {
  float lanes[VF32_LANES];
#pragma GCC unroll 1
  for (int i = 0; i < VF32_LANES; ++i, offset += stride)
    lanes[i] = offset >= 0 && offset < source.size ? source.data[offset] : 0;
  return vf32_load(lanes);
}

// Lane i is from[i * stride]. It may read all of VF32_LANES * stride elements.
BELAY_INLINE vf32 window_load_inside(const float *from, int64_t stride) {
  if (__builtin_constant_p(stride) && stride == 1) return vf32_load(from);
  if (__builtin_constant_p(stride) && stride == 2) {
#ifdef __clang__
    return __builtin_shufflevector(vf32_load(from), vf32_load(from + VF32_LANES), EVEN_LANES);
#else
    return __builtin_shuffle(vf32_load(from), vf32_load(from + VF32_LANES), (vi32){EVEN_LANES});
#endif
  }
  vf32 x = vf32_zero();
#pragma GCC unroll 16
  for (int i = 0; i < VF32_LANES; ++i) x[i] = from[i * stride];
  return x;
}

// Lane i is element offset + i * stride, or zero if there is none.
BELAY_INLINE vf32 window_load(window_source source, int64_t offset, int64_t stride) {
  if (BELAY_UNLIKELY((uint64_t)offset >= source.safe))
    return window_load_near_end(source, offset, stride);
  return window_load_inside(source.data + offset, stride);
}

BELAY_INLINE vf32 window_masked(vf32 x, vi32 mask) { return (vf32)((vi32)x & mask); }

// vf32_select in a form that the compiler can join with the comparison behind the mask.
BELAY_INLINE vf32 window_select(vi32 mask, vf32 a, vf32 b) {
  return (vf32)(((vi32)a & mask) | ((vi32)b & ~mask));
}

// Lane i is start + i * stride. Unsigned, so that one comparison finds both edges of an axis.
BELAY_INLINE vu32 window_lane_indices(int64_t start, int64_t stride) {
  return (vu32){EVEN_LANES} / 2 * (uint32_t)stride + (uint32_t)start;
}

// Stores the first `count` lanes, at least one, `stride` elements apart.
BELAY_INLINE void window_store(float *to, int64_t stride, int64_t count, vf32 x) {
#if defined(VECTOR_AVX512)
  if (stride == 2) {
    const vi32 halves = (vi32){EVEN_LANES} / 4;
    const uint32_t mask = 0x55555555U >> (32 - 2 * count);
    _mm512_mask_storeu_ps(to, (__mmask16)mask, vf32_permute(x, halves));
    if (count > 8)
      _mm512_mask_storeu_ps(to + 16, (__mmask16)(mask >> 16), vf32_permute(x, halves + 8));
    return;
  }
#endif
  if (stride == 1)
    vf32_store_as(ACL_FLOAT, to, 0, count, x);
  else
    for (int64_t i = 0; i < count; ++i) to[i * stride] = x[i];
}

// One tap of a vector of outputs.
typedef struct window_tap {
  int64_t number;
  int64_t position;  // in the plane, of the first lane
  int64_t stride;
  vi32 positions;  // of each lane
  vi32 inside;     // the lanes that are not padding
} window_tap;

// The tap's values in the plane that starts `plane_offset` elements into `source`.
BELAY_INLINE vf32 window_tap_load(const window_tap *tap, window_source source,
                                  int64_t plane_offset) {
  return window_load(source, plane_offset + tap->position, tap->stride);
}

typedef void window_step_fn(void *state, const window_tap *tap);

// Calls `step`, which should be BELAY_INLINE, for each tap of the outputs of `row` from `column`
// on, in row-major order. It skips the rows of taps that are all padding.
BELAY_INLINE void window_fold(const belay_window *window, const belay_window_row *row,
                              int64_t column, window_step_fn *step, void *state, int64_t stride) {
  const belay_axis width = window->axes[BELAY_WIDTH];
  const int64_t start = column * stride - width.pad;
  const vu32 starts = window_lane_indices(start, stride);
  for (int64_t d = 0; d < row->taps[BELAY_DEPTH].count; ++d) {
    const int64_t tap_row =
        (row->taps[BELAY_DEPTH].skipped + d) * window->axes[BELAY_HEIGHT].kernel +
        row->taps[BELAY_HEIGHT].skipped;
    for (int64_t h = 0; h < row->taps[BELAY_HEIGHT].count; ++h) {
      const int64_t line = belay_window_line(window, row, d, h);
      vu32 at = starts;
      for (int64_t k = 0; k < width.kernel; ++k, at += (uint32_t)width.dilation) {
        step(state, &(window_tap){.number = (tap_row + h) * width.kernel + k,
                                  .position = line + start + k * width.dilation,
                                  .stride = stride,
                                  .positions = (vi32)(at + (uint32_t)line),
                                  .inside = at < (uint32_t)width.input});
      }
    }
  }
}

#endif  // BELAY_KERNELS_CONV_WINDOW_LANES_H_
