#include <math.h>
#include <string.h>

#include "kernels/vision/regions.h"

// The channels of one image that share their offsets.
typedef struct group {
  const belay_axis *rows, *columns;
  int64_t channels, plane, points;
  int64_t part_stride;  // between the shifts along x, those along y, and the weights
  int64_t first_channel, first_offset;
} group;

static group group_of(const belay_call *call, int64_t index) {
  const belay_window *window = call->params;
  const belay_view *offsets = &call->inputs[1];
  const int64_t groups = offsets->dims[2];
  const int64_t channels = call->inputs[0].dims[1] / groups;
  const int64_t points = offsets->dims[3] * belay_window_outputs(window);
  return (group){&window->axes[BELAY_HEIGHT],
                 &window->axes[BELAY_WIDTH],
                 channels,
                 belay_window_inputs(window),
                 points,
                 groups * points,
                 index * channels,
                 (index / groups * 3 * groups + index % groups) * points};
}

// One tap of one output. A neighbour outside the image has the pixel -1.
typedef struct sample {
  int64_t offset, pixels[4];
  float down, across, weight;
} sample;

static float position(const belay_axis *axis, int64_t place, float shift) {
  const int64_t output = place / axis->kernel, tap = place % axis->kernel;
  return (float)(output * axis->stride - axis->pad + tap * axis->dilation) + shift;
}

// `point` is its place in a plane of the result.
static sample sample_at(const group *g, const float *offsets, int64_t point) {
  const belay_axis *rows = g->rows, *columns = g->columns;
  const int64_t row = point / (columns->output * columns->kernel);
  const int64_t column = point % (columns->output * columns->kernel);
  const int64_t tap = row % rows->kernel * columns->kernel + column % columns->kernel;
  sample s = {.offset = g->first_offset +
                        (tap * rows->output + row / rows->kernel) * columns->output +
                        column / columns->kernel,
              .pixels = {-1, -1, -1, -1}};
  const float x = position(columns, column, offsets[s.offset]);
  const float y = position(rows, row, offsets[s.offset + g->part_stride]);
  s.weight = offsets[s.offset + 2 * g->part_stride];
  if (!(x >= -1 && x < (float)columns->input && y >= -1 && y < (float)rows->input)) return s;
  s.down = y - floorf(y);
  s.across = x - floorf(x);
  for (int i = 0; i < 4; ++i) {
    const int64_t r = (int64_t)floorf(y) + i / 2, c = (int64_t)floorf(x) + i % 2;
    if (r >= 0 && r < rows->input && c >= 0 && c < columns->input)
      s.pixels[i] = r * columns->input + c;
  }
  return s;
}

static float share_of(const sample *s, int neighbour) {
  return (neighbour / 2 ? s->down : 1 - s->down) * (neighbour % 2 ? s->across : 1 - s->across);
}

// Gives the interpolated value too.
static float read_neighbours(const sample *s, const float *image, float out_values[4]) {
  float sum = 0;
  for (int i = 0; i < 4; ++i) {
    out_values[i] = s->pixels[i] < 0 ? 0 : image[s->pixels[i]];
    sum += share_of(s, i) * out_values[i];
  }
  return sum;
}

static belay_status forward(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const float *x = call->inputs[0].data;
  float *y = call->outputs[0].data;
  const int64_t points = group_of(call, 0).points;
  for (int64_t i = begin; i < end; ++i) {
    const group g = group_of(call, i / points);
    const sample s = sample_at(&g, call->inputs[1].data, i % points);
    float values[4];
    for (int64_t c = g.first_channel; c < g.first_channel + g.channels; ++c)
      y[c * points + i % points] = s.weight * read_neighbours(&s, x + c * g.plane, values);
  }
  return BELAY_OK;
}

static belay_status backward(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const float *x = call->inputs[0].data, *dy = call->inputs[2].data;
  float *dx = call->outputs[0].data, *doffsets = call->outputs[1].data;
  for (int64_t index = begin; index < end; ++index) {
    const group g = group_of(call, index);
    memset(dx + g.first_channel * g.plane, 0, (size_t)(g.channels * g.plane) * sizeof *dx);
    for (int64_t point = 0; point < g.points; ++point) {
      const sample s = sample_at(&g, call->inputs[1].data, point);
      double sums[3] = {0};
      for (int64_t c = g.first_channel; c < g.first_channel + g.channels; ++c) {
        const float grad = dy[c * g.points + point], scaled = grad * s.weight;
        float v[4];
        sums[2] += grad * read_neighbours(&s, x + c * g.plane, v);
        sums[0] += scaled * ((v[1] - v[0]) * (1 - s.down) + (v[3] - v[2]) * s.down);
        sums[1] += scaled * ((v[2] - v[0]) * (1 - s.across) + (v[3] - v[1]) * s.across);
        for (int i = 0; i < 4; ++i)
          if (s.pixels[i] >= 0) dx[c * g.plane + s.pixels[i]] += scaled * share_of(&s, i);
      }
      for (int i = 0; i < 3; ++i) doffsets[s.offset + i * g.part_stride] = (float)sums[i];
    }
  }
  return BELAY_OK;
}

static int64_t group_count(const belay_call *call) {
  return call->inputs[1].dims[0] * call->inputs[1].dims[2];
}

static belay_status run_forward(const belay_call *call) {
  const group g = group_of(call, 0);
  return belay_parallel_for(group_count(call) * g.points, belay_grain(8 * g.channels), forward,
                            (void *)call);
}

static belay_status run_backward(const belay_call *call) {
  return belay_parallel_for(group_count(call), 1, backward, (void *)call);
}

const belay_kernel belay_kernel_deform = {.name = "deform", .run = run_forward};
const belay_kernel belay_kernel_deform_backward = {.name = "deform_backward", .run = run_backward};
