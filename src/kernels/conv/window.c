#include "kernels/conv/window.h"

static void find_taps(const belay_window *window, belay_window_row *row) {
  for (int a = 0; a < BELAY_WIDTH; ++a)
    row->taps[a] = belay_axis_taps(&window->axes[a], row->index[a]);
}

belay_window_row belay_window_row_at(const belay_window *window, int64_t number) {
  const int64_t rows = belay_window_rows(window);
  const int64_t height = window->axes[BELAY_HEIGHT].output;
  belay_window_row row = {.plane = number / rows,
                          .index = {number % rows / height, number % height}};
  find_taps(window, &row);
  return row;
}

void belay_window_row_next(const belay_window *window, belay_window_row *row) {
  int a = BELAY_HEIGHT;
  while (a >= 0 && ++row->index[a] == window->axes[a].output) row->index[a--] = 0;
  row->plane += a < 0;
  find_taps(window, row);
}

void belay_window_split_tap(const belay_window *window, int64_t tap,
                            int64_t out_index[BELAY_AXES]) {
  for (int a = BELAY_AXES - 1; a >= 0; --a) {
    out_index[a] = tap % window->axes[a].kernel;
    tap /= window->axes[a].kernel;
  }
}

void belay_window_visit_tap(const belay_window *window, int64_t tap, belay_window_run_fn visit,
                            void *context) {
  const belay_axis *axes = window->axes;
  int64_t index[BELAY_AXES];
  belay_window_split_tap(window, tap, index);
  belay_span spans[BELAY_AXES];
  for (int a = 0; a < BELAY_AXES; ++a) {
    spans[a] = belay_axis_outputs(&axes[a], index[a]);
    if (spans[a].count == 0) return;
  }
  belay_window_run run = {.stride = axes[2].stride, .count = spans[2].count};
  for (int64_t d = 0; d < spans[0].count; ++d) {
    const int64_t output_row = (spans[0].skipped + d) * axes[1].output + spans[1].skipped;
    const int64_t input_row =
        (spans[0].first + d * axes[0].stride) * axes[1].input + spans[1].first;
    for (int64_t h = 0; h < spans[1].count; ++h) {
      run.output = (output_row + h) * axes[2].output + spans[2].skipped;
      run.input = (input_row + h * axes[1].stride) * axes[2].input + spans[2].first;
      visit(context, &run);
    }
  }
}
