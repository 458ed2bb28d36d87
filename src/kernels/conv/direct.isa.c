// Convolution straight from its input, a vector of neighbouring outputs at a time.
#include "kernels/conv/conv_f32.h"
#include "kernels/conv/window_lanes.h"

typedef struct weighted_sum {
  vf32 sum;
  const float *weights;
} weighted_sum;

BELAY_INLINE void add_product(void *state, const window_tap *tap) {
  weighted_sum *total = state;
  total->sum = vf32_fma(window_masked(tap->values, tap->inside),
                        vf32_splat(total->weights[tap->number]), total->sum);
}

BELAY_INLINE void y_rows_at_stride(const belay_conv_job *job, int64_t begin, int64_t end,
                                   int64_t stride) {
  const belay_conv *conv = &job->conv;
  const belay_window window = conv->window;
  const window_source x = window_source_of(job->x, belay_conv_x_size(conv), stride);
  const int64_t width = window.axes[BELAY_WIDTH].output;
  const int64_t taps = belay_window_taps(&window);
  const int64_t y_stride = job->y_strides[BELAY_WIDTH];
  belay_window_row row = belay_window_row_at(&window, begin);
  for (int64_t i = begin; i < end; ++i, belay_window_row_next(&window, &row)) {
    const int64_t channel = row.plane % (conv->groups * conv->outputs);
    const int64_t first_input = row.plane / conv->outputs * conv->inputs;
    const float bias = job->bias ? job->bias[channel] : 0;
    float *y = job->y + row.plane * job->y_plane_stride + row.index[0] * job->y_strides[0] +
               row.index[1] * job->y_strides[1];
    for (int64_t column = 0; column < width; column += VF32_LANES) {
      weighted_sum total = {.sum = vf32_zero()};
      for (int64_t c = 0; taps && c < conv->inputs; ++c) {
        total.weights = job->w + (channel * conv->inputs + c) * taps;
        window_fold(&window, &row, column, x, (first_input + c) * belay_window_inputs(&window),
                    add_product, &total, stride);
      }
      window_store(y + column * y_stride, y_stride, belay_min(width - column, VF32_LANES),
                   total.sum + bias);
    }
  }
}

static belay_status y_rows(void *context, int64_t begin, int64_t end) {
  const belay_conv_job *job = context;
  WINDOW_WITH_STRIDE(job->conv.window.axes[BELAY_WIDTH].stride, y_rows_at_stride, job, begin, end);
  return BELAY_OK;
}

static belay_status make_y(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  belay_conv_job shared = *job;
  const int64_t planes = conv->batch * conv->groups * conv->outputs;
  const int64_t vectors = belay_ceil_div(conv->window.axes[BELAY_WIDTH].output, VF32_LANES);
  return belay_parallel_for(planes * belay_window_rows(&conv->window),
                            belay_grain(vectors * (belay_conv_depth(conv) + VF32_LANES)), y_rows,
                            &shared);
}

// One weight's sum over the pixels. It moves into a double whenever the lanes have taken
// CHAIN_MAX terms.
enum { CHAIN_MAX = 64 };

typedef struct correlation {
  vf32 lanes;
  int64_t terms;
  double total;
  window_source x;
  int64_t x_offset;
  const float *y;
} correlation;

BELAY_INLINE void correlate_at_stride(correlation *sum, const belay_window_run *run,
                                      int64_t stride) {
  vf32 lanes = sum->lanes;
  int64_t terms = sum->terms;
  for (int64_t i = 0; i < run->count; i += VF32_LANES) {
    const int64_t count = belay_min(run->count - i, VF32_LANES);
    vf32 x = window_load(sum->x, sum->x_offset + run->input + i * stride, stride);
    if (count < VF32_LANES) x = window_masked(x, vi32_first(count));
    lanes = vf32_fma(x, vf32_load_as(ACL_FLOAT, sum->y, run->output + i, count), lanes);
    if (++terms == CHAIN_MAX) {
      sum->total += vf32_sum(lanes);
      lanes = vf32_zero();
      terms = 0;
    }
  }
  sum->lanes = lanes;
  sum->terms = terms;
}

static void correlate(void *context, const belay_window_run *run) {
  WINDOW_WITH_STRIDE(run->stride, correlate_at_stride, context, run);
}

static belay_status w_elements(void *context, int64_t begin, int64_t end) {
  const belay_conv_job *job = context;
  const belay_conv *conv = &job->conv;
  const belay_window *window = &conv->window;
  const int64_t taps = belay_window_taps(window);
  for (int64_t i = begin; i < end; ++i) {
    const int64_t output = i / taps / conv->inputs;
    const int64_t input = output / conv->outputs * conv->inputs + i / taps % conv->inputs;
    correlation sum = {
        .x = window_source_of(job->x, belay_conv_x_size(conv), window->axes[BELAY_WIDTH].stride)};
    for (int64_t image = 0; image < conv->batch; ++image) {
      sum.x_offset = (image * conv->groups * conv->inputs + input) * belay_window_inputs(window);
      sum.y =
          job->y + (image * conv->groups * conv->outputs + output) * belay_window_outputs(window);
      belay_window_visit_tap(window, i % taps, correlate, &sum);
    }
    job->w[i] = (float)(sum.total + vf32_sum(sum.lanes));
  }
  return BELAY_OK;
}

static belay_status make_w(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  belay_conv_job shared = *job;
  return belay_parallel_for(conv->groups * conv->outputs * belay_conv_depth(conv),
                            belay_grain(conv->batch * belay_window_outputs(&conv->window) / 4),
                            w_elements, &shared);
}

const belay_conv_table BELAY_ISA_NAME(belay_conv_direct) = {.make_y = make_y, .make_w = make_w};
