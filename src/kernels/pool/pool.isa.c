// Pooling of float32, a vector of neighbouring outputs at a time.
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

BELAY_INLINE void compare_tap(void *state, const window_tap *tap) {
  fold *best = state;
  const vf32 x = window_tap_load(tap, best->x, best->plane_offset);
  const vi32 is_nan = (vi32)vf32_abs(x) > (vi32)vf32_splat(INFINITY);
  const vi32 wins = tap->inside & ((x > best->values) | is_nan | (best->positions < 0));
  best->values = vf32_select(wins, x, best->values);
  best->positions = (vi32)vf32_select(wins, (vf32)tap->positions, (vf32)best->positions);
}

BELAY_INLINE void max_row_at_stride(const belay_call *call, const belay_window_row *row,
                                    int64_t offset, int64_t stride) {
  const int64_t width = ((const belay_pool *)call->params)->window.axes[BELAY_WIDTH].output;
  const belay_view *positions = &call->outputs[1];
  for (int64_t column = 0; column < width; column += VF32_LANES) {
    const int64_t count = belay_min(width - column, VF32_LANES);
    const fold best = fold_input(call, row, column, compare_tap, -INFINITY, stride);
    vf32_store_as(ACL_FLOAT, call->outputs[0].data, offset + column, count, best.values);
    if (belay_view_present(positions))
      vf32_store_as(ACL_FLOAT, positions->data, offset + column, count, (vf32)best.positions);
  }
}

static int64_t stride_of(const belay_call *call) {
  return ((const belay_pool *)call->params)->window.axes[BELAY_WIDTH].stride;
}

static void average_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  WINDOW_WITH_STRIDE(stride_of(call), average_row_at_stride, call, row, offset);
}

static void max_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  WINDOW_WITH_STRIDE(stride_of(call), max_row_at_stride, call, row, offset);
}

const belay_pool_table BELAY_ISA_NAME(belay_pool_rows) = {.average = average_row, .max = max_row};
