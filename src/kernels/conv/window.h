// A window that slides over planes of one to three dimensions: the geometry that convolution and
// pooling share, and the ways to walk it. Planes are dense, and positions count row-major in one.
// GPU kernels include this too, so it has no compound literals.
#ifndef BELAY_KERNELS_CONV_WINDOW_H_
#define BELAY_KERNELS_CONV_WINDOW_H_

#include "base/arith.h"

enum { BELAY_DEPTH, BELAY_HEIGHT, BELAY_WIDTH, BELAY_AXES };

// The most elements in a plane, padding included, so that a position fits a 32-bit lane.
#define BELAY_PLANE_MAX INT32_MAX

// Tap k of output o lies at input o * stride - pad + k * dilation.
typedef struct belay_axis {
  int64_t input, output;
  int64_t kernel;  // 0 for adaptive pooling, whose windows share out the input evenly
  int64_t stride, dilation;
  int64_t pad, pad_after;
} belay_axis;

typedef struct belay_window {
  int64_t rank;  // the last `rank` axes are real; the others have one element and one tap
  belay_axis axes[BELAY_AXES];
} belay_window;

static inline int64_t belay_window_inputs(const belay_window *window) {
  return window->axes[0].input * window->axes[1].input * window->axes[2].input;
}

static inline int64_t belay_window_rows(const belay_window *window) {
  return window->axes[BELAY_DEPTH].output * window->axes[BELAY_HEIGHT].output;
}

static inline int64_t belay_window_outputs(const belay_window *window) {
  return belay_window_rows(window) * window->axes[BELAY_WIDTH].output;
}

static inline int64_t belay_window_taps(const belay_window *window) {
  return window->axes[0].kernel * window->axes[1].kernel * window->axes[2].kernel;
}

// The `count` terms of an arithmetic sequence that lie inside an axis, from term `skipped` on.
typedef struct belay_span {
  int64_t first;  // where the first of them lies
  int64_t skipped, count;
} belay_span;

static inline belay_span belay_span_clip(int64_t start, int64_t step, int64_t count, int64_t size) {
  int64_t begin = belay_max(-start, 0);
  int64_t end = belay_max(size - start, 0);
  if (step != 1) {
    begin = belay_ceil_div(begin, step);
    end = belay_ceil_div(end, step);
  }
  const belay_span span = {start + begin * step, begin,
                           belay_max(belay_min(end, count) - begin, 0)};
  return span;
}

// The taps of one output that are not padding.
static inline belay_span belay_axis_taps(const belay_axis *axis, int64_t output) {
  if (axis->kernel == 0) {
    const int64_t first = output * axis->input / axis->output;
    const int64_t end = belay_ceil_div((output + 1) * axis->input, axis->output);
    const belay_span span = {first, 0, end - first};
    return span;
  }
  return belay_span_clip(output * axis->stride - axis->pad, axis->dilation, axis->kernel,
                         axis->input);
}

// The outputs for which one tap is not padding.
static inline belay_span belay_axis_outputs(const belay_axis *axis, int64_t tap) {
  return belay_span_clip(tap * axis->dilation - axis->pad, axis->stride, axis->output, axis->input);
}

// ---- Output by output

// A row of outputs, in a stack of planes.
typedef struct belay_window_row {
  int64_t plane;
  int64_t index[BELAY_WIDTH];
  belay_span taps[BELAY_WIDTH];
} belay_window_row;

belay_window_row belay_window_row_at(const belay_window *window, int64_t number);
void belay_window_row_next(const belay_window *window, belay_window_row *row);

// The position of the input line under the row's taps `d` and `h`, counted within its spans.
static inline int64_t belay_window_line(const belay_window *window, const belay_window_row *row,
                                        int64_t d, int64_t h) {
  const belay_axis *axes = window->axes;
  const int64_t depth = row->taps[BELAY_DEPTH].first + d * axes[BELAY_DEPTH].dilation;
  const int64_t height = row->taps[BELAY_HEIGHT].first + h * axes[BELAY_HEIGHT].dilation;
  return (depth * axes[BELAY_HEIGHT].input + height) * axes[BELAY_WIDTH].input;
}

// ---- Tap by tap

// Outputs output, output + 1, ... meet inputs input, input + stride, ...
typedef struct belay_window_run {
  int64_t output, input, stride, count;
} belay_window_run;

typedef void (*belay_window_run_fn)(void *context, const belay_window_run *run);

// Visits, row by row, every output for which tap number `tap` is not padding.
void belay_window_visit_tap(const belay_window *window, int64_t tap, belay_window_run_fn visit,
                            void *context);

// The index on each axis of tap number `tap`.
void belay_window_split_tap(const belay_window *window, int64_t tap, int64_t out_index[BELAY_AXES]);

#endif  // BELAY_KERNELS_CONV_WINDOW_H_
