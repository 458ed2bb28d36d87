// Convolution straight from its input, a vector of neighbouring outputs at a time, for groups
// with too few channels to pay for packing.
#include <math.h>

#include "kernels/conv/conv_f32.h"
#include "kernels/conv/correlation.h"
#include "kernels/conv/window_lanes.h"

// Planes of y that are made together. They share each tap's mask, and their sums hide each other's
// latency.
enum { PLANES = 4 };
#define EACH_PLANE(i) _Pragma("GCC unroll 4") for (int i = 0; i < PLANES; ++i)

typedef struct weighted_sums {
  window_source x;
  int64_t x_offsets[PLANES];
  const float *weights[PLANES];
  vf32 sums[PLANES];
} weighted_sums;

BELAY_INLINE void add_products(void *state, const window_tap *tap) {
  weighted_sums *s = state;
  EACH_PLANE(i) {
    const vf32 x = window_masked(window_tap_load(tap, s->x, s->x_offsets[i]), tap->inside);
    s->sums[i] = vf32_fma(x, vf32_splat(s->weights[i][tap->number]), s->sums[i]);
  }
}

// Where each plane of a bundle finds its operands.
typedef struct bundle {
  int64_t x_offsets[PLANES];
  const float *weights[PLANES];
  float biases[PLANES];
  float *y[PLANES];
} bundle;

static int64_t planes_of(const belay_conv *conv) {
  return conv->batch * conv->groups * conv->outputs;
}

// The last bundle repeats its last plane.
static bundle bundle_at(const belay_conv_job *job, int64_t number) {
  const belay_conv *conv = &job->conv;
  bundle b;
  for (int i = 0; i < PLANES; ++i) {
    const int64_t plane = belay_min(number * PLANES + i, planes_of(conv) - 1);
    const int64_t channel = plane % (conv->groups * conv->outputs);
    b.x_offsets[i] = plane / conv->outputs * conv->inputs * belay_window_inputs(&conv->window);
    b.weights[i] = job->w + channel * belay_conv_depth(conv);
    b.biases[i] = job->bias ? job->bias[channel] : 0;
    b.y[i] = job->y + plane * job->y_plane_stride;
  }
  return b;
}

BELAY_INLINE void y_row_at_stride(const belay_conv_job *job, const bundle *b,
                                  const belay_window_row *row, int64_t stride) {
  const belay_window *window = &job->conv.window;
  const int64_t width = window->axes[BELAY_WIDTH].output;
  const int64_t plane = belay_window_inputs(window);
  const int64_t taps = belay_window_taps(window);
  const int64_t y_stride = job->y_strides[BELAY_WIDTH];
  const int64_t y_offset = row->index[0] * job->y_strides[0] + row->index[1] * job->y_strides[1];
  weighted_sums s = {.x = window_source_of(job->x, belay_conv_x_size(&job->conv), stride)};
  for (int64_t column = 0; column < width; column += VF32_LANES) {
    EACH_PLANE(i) s.sums[i] = vf32_zero();
    for (int64_t c = 0; taps && c < job->conv.inputs; ++c) {
      EACH_PLANE(i) {
        s.x_offsets[i] = b->x_offsets[i] + c * plane;
        s.weights[i] = b->weights[i] + c * taps;
      }
      window_fold(window, row, column, add_products, &s, stride);
    }
    EACH_PLANE(i) {
      window_store(b->y[i] + y_offset + column * y_stride, y_stride,
                   belay_min(width - column, VF32_LANES), s.sums[i] + b->biases[i]);
    }
  }
}

static belay_status y_rows(void *context, int64_t begin, int64_t end) {
  const belay_conv_job *job = context;
  const belay_window *window = &job->conv.window;
  belay_window_row row = belay_window_row_at(window, begin);
  for (int64_t i = begin; i < end;) {
    const int64_t number = row.plane;
    const bundle b = bundle_at(job, number);
    for (; i < end && row.plane == number; ++i, belay_window_row_next(window, &row))
      WINDOW_WITH_STRIDE(window->axes[BELAY_WIDTH].stride, y_row_at_stride, job, &b, &row);
  }
  return BELAY_OK;
}

// The vector operations for one row of one plane.
static int64_t row_cost(const belay_conv *conv) {
  return belay_ceil_div(conv->window.axes[BELAY_WIDTH].output, VF32_LANES) *
         (belay_conv_depth(conv) + VF32_LANES);
}

static belay_status make_y(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  return belay_parallel_for(
      belay_ceil_div(planes_of(conv), PLANES) * belay_window_rows(&conv->window),
      belay_grain(PLANES * row_cost(conv)), y_rows, (void *)job);
}

typedef struct pixels {
  window_source x;
  int64_t x_offset;
  vf32 y;
  vi32 used;
  vf32 *lanes;
} pixels;

BELAY_INLINE void correlate_tap(void *state, const window_tap *tap) {
  const pixels *p = state;
  const vf32 x = window_masked(window_tap_load(tap, p->x, p->x_offset), tap->inside & p->used);
  p->lanes[tap->number] = vf32_fma(x, p->y, p->lanes[tap->number]);
}

BELAY_INLINE void correlate_at_stride(const belay_conv_job *job, int64_t x_plane, int64_t y_plane,
                                      correlation *sums, int64_t stride) {
  const belay_window *window = &job->conv.window;
  const int64_t width = window->axes[BELAY_WIDTH].output;
  const float *y = job->y + y_plane * belay_window_outputs(window);
  pixels p = {.x = window_source_of(job->x, belay_conv_x_size(&job->conv), stride),
              .x_offset = x_plane * belay_window_inputs(window),
              .lanes = sums->lanes};
  for (belay_window_row row = belay_window_row_at(window, 0); row.plane == 0;
       belay_window_row_next(window, &row), y += width) {
    for (int64_t column = 0; column < width; column += VF32_LANES) {
      const int64_t count = belay_min(width - column, VF32_LANES);
      p.y = vf32_load_as(ACL_FLOAT, y, column, count);
      p.used = vi32_first(count);
      window_fold(window, &row, column, correlate_tap, &p, stride);
      correlation_count(sums);
    }
  }
}

static void correlate(const belay_conv_job *job, int64_t x_plane, int64_t y_plane,
                      correlation *sums) {
  WINDOW_WITH_STRIDE(job->conv.window.axes[BELAY_WIDTH].stride, correlate_at_stride, job, x_plane,
                     y_plane, sums);
}

static belay_status make_w(const belay_conv_job *job) { return correlation_run(job, correlate); }

static double cost(const belay_conv_job *job) {
  enum { TAPS_MAX = 1024 };
  const belay_conv *conv = &job->conv;
  const bool pays = conv->outputs <= 2 && conv->inputs <= 4;
  return pays && belay_window_taps(&conv->window) <= TAPS_MAX ? 0 : INFINITY;
}

const belay_conv_method BELAY_ISA_NAME(belay_conv_direct) = {
    .cost = cost, .make_y = make_y, .make_w = make_w};
