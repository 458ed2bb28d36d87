// Pooling of float32. A vector holds neighbouring outputs, or the taps of a wide window.
#include <math.h>

#include "kernels/conv/window_lanes.h"
#include "kernels/pool/pool.h"

// A vector of windows, and their result so far.
typedef struct fold {
  window_source x;
  int64_t plane_offset;
  vf32 values;
  vi32 positions;
} fold;

static int64_t stride_of(const belay_call *call) {
  return ((const belay_pool *)call->params)->window.axes[BELAY_WIDTH].stride;
}

BELAY_INLINE fold fold_input(const belay_call *call, const belay_window_row *row, int64_t column,
                             window_step_fn *step, float start, int64_t stride) {
  const belay_window *window = &((const belay_pool *)call->params)->window;
  fold state = {.x = window_source_of(call->inputs[0].data, call->inputs[0].numel, stride),
                .plane_offset = row->plane * belay_window_inputs(window),
                .values = vf32_splat(start),
                .positions = (vi32){0} - 1};
  window_fold(window, row, column, step, &state, stride);
  return state;
}

BELAY_INLINE void add_tap(void *state, const window_tap *tap) {
  fold *sum = state;
  sum->values += window_masked(window_tap_load(tap, sum->x, sum->plane_offset), tap->inside);
}

BELAY_INLINE void average_row_at_stride(const belay_call *call, const belay_window_row *row,
                                        int64_t offset, int64_t stride) {
  const belay_pool *pool = call->params;
  const belay_axis *width = &pool->window.axes[BELAY_WIDTH];
  for (int64_t column = 0; column < width->output; column += VF32_LANES) {
    const int64_t count = belay_min(width->output - column, VF32_LANES);
    const belay_span first = belay_axis_taps(width, column);
    vf32 divisors = vf32_splat((float)belay_pool_divisor(pool, row, column, first));
    if (first.skipped || belay_axis_taps(width, column + count - 1).count < width->kernel) {
      for (int64_t i = 1; i < count; ++i) {
        const belay_span taps = belay_axis_taps(width, column + i);
        divisors[i] = (float)belay_pool_divisor(pool, row, column + i, taps);
      }
    }
    const vf32 sum = fold_input(call, row, column, add_tap, 0, stride).values;
    vf32_store_as(ACL_FLOAT, call->outputs[0].data, offset + column, count, sum / divisors);
  }
}

BELAY_INLINE vi32 is_nan(vf32 x) { return (vi32)vf32_abs(x) > (vi32)vf32_splat(INFINITY); }

BELAY_INLINE void compare_tap(void *state, const window_tap *tap) {
  fold *best = state;
  const vf32 x = window_tap_load(tap, best->x, best->plane_offset);
  const vi32 wins = tap->inside & ((x > best->values) | is_nan(x) | (best->positions < 0));
  best->values = vf32_select(wins, x, best->values);
  best->positions = (vi32)vf32_select(wins, (vf32)tap->positions, (vf32)best->positions);
}

BELAY_INLINE void store_maxima(const belay_call *call, int64_t offset, int64_t count, fold best) {
  const belay_view *positions = &call->outputs[1];
  vf32_store_as(ACL_FLOAT, call->outputs[0].data, offset, count, best.values);
  if (belay_view_present(positions))
    vf32_store_as(ACL_FLOAT, positions->data, offset, count, (vf32)best.positions);
}

// The maxima of columns [begin, end).
BELAY_INLINE void maxima_at_stride(const belay_call *call, const belay_window_row *row,
                                   int64_t offset, int64_t begin, int64_t end, int64_t stride) {
  for (int64_t column = begin; column < end; column += VF32_LANES) {
    store_maxima(call, offset + column, belay_min(end - column, VF32_LANES),
                 fold_input(call, row, column, compare_tap, -INFINITY, stride));
  }
}

__attribute__((noinline)) static void maxima(const belay_call *call, const belay_window_row *row,
                                             int64_t offset, int64_t begin, int64_t end) {
  WINDOW_WITH_STRIDE(stride_of(call), maxima_at_stride, call, row, offset, begin, end);
}

// For one slice of depth and `kernel` neighbouring columns. It passes over NaN and finds no
// position for minus infinity, so a vector that has either is done again.
BELAY_INLINE void narrow_maxima(const belay_call *call, const belay_window_row *row, int64_t offset,
                                int kernel, int64_t stride) {
  const belay_window *window = &((const belay_pool *)call->params)->window;
  const belay_axis width = window->axes[BELAY_WIDTH];
  const window_source x = window_source_of(call->inputs[0].data, call->inputs[0].numel, stride);
  const int64_t plane = row->plane * belay_window_inputs(window);
  const int64_t pitch = width.input * window->axes[BELAY_HEIGHT].dilation;
  const int64_t top = belay_window_line(window, row, 0, 0);
  const int64_t bottom = top + row->taps[BELAY_HEIGHT].count * pitch;
  for (int64_t column = 0; column < width.output; column += VF32_LANES) {
    const int64_t start = column * stride - width.pad;
    const int64_t count = belay_min(width.output - column, VF32_LANES);
    const vu32 starts = window_lane_indices(start, stride);
    fold best = {.values = vf32_splat(-INFINITY), .positions = (vi32){0} - 1};
    vf32 sum = vf32_zero();
    for (int64_t line = top; line < bottom; line += pitch) {
#pragma GCC unroll 3
      for (int k = 0; k < kernel; ++k) {
        const vu32 at = starts + (uint32_t)k;
        const vf32 tap =
            window_select(at < (uint32_t)width.input,
                          window_load(x, plane + line + start + k, stride), vf32_splat(-INFINITY));
        best.positions = (vi32)window_select(tap > best.values, (vf32)(at + (uint32_t)line),
                                             (vf32)best.positions);
        best.values = vf32_max(tap, best.values);
        sum += tap;
      }
    }
    if (BELAY_UNLIKELY(vi32_any((is_nan(sum) | (best.positions < 0)) & vi32_first(count))))
      maxima(call, row, offset, column, column + count);
    else
      store_maxima(call, offset + column, count, best);
  }
}

static void average_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  WINDOW_WITH_STRIDE(stride_of(call), average_row_at_stride, call, row, offset);
}

static void max_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  const belay_axis *width = &((const belay_pool *)call->params)->window.axes[BELAY_WIDTH];
  const bool is_narrow = row->taps[BELAY_DEPTH].count == 1 && width->dilation == 1;
  if (is_narrow && width->kernel == 3 && width->stride == 2)
    narrow_maxima(call, row, offset, 3, 2);
  else if (is_narrow && width->kernel == 3 && width->stride == 1)
    narrow_maxima(call, row, offset, 3, 1);
  else if (is_narrow && width->kernel == 2 && width->stride == 2)
    narrow_maxima(call, row, offset, 2, 2);
  else
    maxima(call, row, offset, 0, width->output);
}

// Only the vectors that hold a new maximum or NaN are looked into.
static void wide_max_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  const belay_window *window = &((const belay_pool *)call->params)->window;
  const float *x = (const float *)call->inputs[0].data + row->plane * belay_window_inputs(window);
  const int64_t height = row->taps[BELAY_HEIGHT].count;
  for (int64_t column = 0; column < window->axes[BELAY_WIDTH].output; ++column) {
    const belay_span taps = belay_axis_taps(&window->axes[BELAY_WIDTH], column);
    float best = -INFINITY;
    int64_t position = -1;
    for (int64_t d = 0; d < row->taps[BELAY_DEPTH].count; ++d) {
      for (int64_t h = 0; h < height; ++h) {
        const int64_t first = belay_window_line(window, row, d, h) + taps.first;
        if (position < 0 && taps.count) position = first;
        for (int64_t at = first; at < first + taps.count; at += VF32_LANES) {
          const int64_t count = belay_min(first + taps.count - at, VF32_LANES);
          const vf32 values = vf32_load_as(ACL_FLOAT, x, at, count);
          if (!vi32_any(((values > best) | is_nan(values)) & vi32_first(count))) continue;
          for (int64_t i = at; i < at + count; ++i) {
            if (x[i] > best || isnan(x[i])) best = x[position = i];
          }
        }
      }
    }
    store_maxima(call, offset + column, 1,
                 (fold){.values = vf32_splat(best), .positions = (vi32){0} + (int32_t)position});
  }
}

// Adds `shares` to `count` columns from `first` on, in each line under the row.
BELAY_INLINE void add_to_lines(const belay_call *call, const belay_window_row *row, int64_t first,
                               int64_t count, vf32 shares) {
  const belay_window *window = &((const belay_pool *)call->params)->window;
  float *x = (float *)call->outputs[0].data + row->plane * belay_window_inputs(window) + first;
  const int64_t pitch = window->axes[BELAY_WIDTH].input * window->axes[BELAY_HEIGHT].dilation;
  for (int64_t d = 0; d < row->taps[BELAY_DEPTH].count; ++d) {
    const int64_t top = belay_window_line(window, row, d, 0);
    for (int64_t h = 0, height = row->taps[BELAY_HEIGHT].count; h < height; ++h) {
      float *line = x + top + h * pitch;
      int64_t i = 0;
      for (; i + VF32_LANES <= count; i += VF32_LANES)
        vf32_store(line + i, vf32_load(line + i) + shares);
      // A partial store would hold up the load for the next of several narrow windows.
      if (count < VF32_LANES / 2)
        for (; i < count; ++i) line[i] += shares[i];
      else if (i < count)
        vf32_store_partial(line + i, count - i, vf32_load_partial(line + i, count - i) + shares);
    }
  }
}

static void spread_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  enum { PAIRS = VF32_LANES / 2 };
  const belay_pool *pool = call->params;
  const belay_axis *width = &pool->window.axes[BELAY_WIDTH];
  const float *dy = (const float *)call->inputs[0].data + offset;
  const bool halves = width->kernel == 2 && width->stride == 2 && width->pad == 0;
  const int64_t pairs = halves ? belay_min(width->output, width->input / 2) : 0;
  for (int64_t column = 0, count; column < width->output; column += count) {
    const belay_span taps = belay_axis_taps(width, column);
    const float divisor = (float)belay_pool_divisor(pool, row, column, taps);
    count = belay_max(belay_min(pairs - column, PAIRS), 1);
    const vf32 shares = count == 1 ? vf32_splat(dy[column] / divisor)
                                   : vf32_permute(vf32_load_partial(dy + column, count) / divisor,
                                                  (vi32){EVEN_LANES} / 4);
    add_to_lines(call, row, taps.first, count * taps.count, shares);
  }
}

const belay_pool_table BELAY_ISA_NAME(belay_pool_rows) = {
    .average = average_row, .max = max_row, .wide_max = wide_max_row, .spread = spread_row};
