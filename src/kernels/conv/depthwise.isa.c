// Convolution in which a plane of y comes from one plane of x, for the usual heights and strides.
//
// A tile is a vector of neighbouring outputs in each of several rows. It takes one column of taps
// at a time, so a mask serves all its loads, and each load serves all the rows that meet it.
#include <math.h>

#include "kernels/conv/conv_f32.h"
#include "kernels/conv/correlation.h"
#include "kernels/conv/window_lanes.h"
#include "kernels/prefetch.h"

enum { ROWS = 8, HEIGHT_MAX = 7, STRIDE_MAX = 2, SPAN_MAX = 32 };
enum { LINES_MAX = (ROWS - 1) * STRIDE_MAX + HEIGHT_MAX };
#define UNROLLED _Pragma("GCC unroll 32") for

// What a tile reads of x.
typedef struct tile {
  const float *x;  // with `offset`, where the first tap of the first output would lie
  int64_t offset, pitch;
  uint32_t lines;  // a bit for each line that is not padding
  int64_t start;   // the first tap's column
  int64_t rows, lanes;
} tile;

// Takes the products of column `k` of the taps, with `used` lanes. If `makes_y`, it adds those with
// `taps` to `rows`, and otherwise those with `rows` to `taps`.
BELAY_INLINE void multiply_column(const belay_axis *across, const tile *t, int64_t k, vi32 used,
                                  vf32 rows[ROWS], vf32 taps[HEIGHT_MAX], bool makes_y, int height,
                                  int stride) {
  const vu32 columns = window_lane_indices(t->start + k * across->dilation, stride);
  const vi32 inside = used & (columns < (uint32_t)across->input);
  int64_t offset = t->offset + k * across->dilation;
  UNROLLED(int line = 0; line < (ROWS - 1) * stride + height; ++line, offset += t->pitch) {
    if (!(t->lines >> line & 1)) continue;
    const vf32 x = window_masked(window_load_inside(t->x + offset, stride), inside);
    UNROLLED(int h = 0; h < height; ++h) {
      const int row = (line - h) / stride;
      if (line < h || (line - h) % stride || row >= ROWS) continue;
      if (makes_y)
        rows[row] = vf32_fma(x, taps[h], rows[row]);
      else if (row < t->rows)
        taps[h] = vf32_fma(x, rows[row], taps[h]);
    }
  }
}

// The elements of a line that a tile loads.
static int64_t reach_of(const belay_axis *across) {
  return VF32_LANES * across->stride + (across->kernel - 1) * across->dilation;
}

// Copies the lines of a tile whose loads would leave x, `reach` elements apart.
__attribute__((noinline)) static void copy_lines(const belay_conv_job *job, int64_t offset,
                                                 uint32_t lines, float *to) {
  const belay_axis *across = &job->conv.window.axes[BELAY_WIDTH];
  const int64_t reach = reach_of(across);
  for (; lines; lines >>= 1, offset += across->input, to += reach) {
    const belay_span span = belay_span_clip(offset, 1, reach, belay_conv_x_size(&job->conv));
    memset(to, 0, (size_t)reach * sizeof *to);
    if (span.count) memcpy(to + span.skipped, job->x + span.first, (size_t)span.count * sizeof *to);
  }
}

// What the tiles of a job share, and room for the lines of one.
typedef struct planes {
  belay_axis down, across;
  int64_t reach, x_size;
  float *copy;
} planes;

enum { COPY_SIZE = LINES_MAX * (VF32_LANES * STRIDE_MAX + SPAN_MAX) };

BELAY_INLINE planes planes_of(const belay_conv *conv, float copy[COPY_SIZE]) {
  const belay_axis *axes = conv->window.axes;
  return (planes){axes[BELAY_HEIGHT], axes[BELAY_WIDTH], reach_of(&axes[BELAY_WIDTH]),
                  belay_conv_x_size(conv), copy};
}

// The bands of a tensor follow each other in memory, but tiles cross their rows in an order in
// which the hardware sees no stream. So each tile asks for as much as it uses, further on. `band`
// is where its own starts, and `stride` how far apart the outputs are there.
BELAY_INLINE void fetch_ahead(const float *data, int64_t band, int64_t stride, const planes *p,
                              const tile *t, int64_t column) {
  enum { LEAD = 1024 };
  const int64_t spacing = stride * stride;
  const int64_t first = band + (ROWS * p->across.output + column * t->rows) * spacing + LEAD;
  const int64_t end = (first + t->rows * t->lanes * spacing) * (int64_t)sizeof *data;
  for (int64_t at = first * (int64_t)sizeof *data; at < end; at += BELAY_LINE_BYTES)
    belay_prefetch(data, at);
}

BELAY_INLINE tile tile_at(const belay_conv_job *job, const planes *p, int64_t x_plane, int64_t row,
                          int64_t column, int height, int stride) {
  tile t = {.x = job->x,
            .pitch = p->across.input,
            .start = column * stride - p->across.pad,
            .rows = belay_min(p->down.output - row, ROWS),
            .lanes = belay_min(p->across.output - column, VF32_LANES)};
  const int64_t top = row * stride - p->down.pad;
  const belay_span lines = belay_span_clip(top, 1, (t.rows - 1) * stride + height, p->down.input);
  t.lines = lines.count ? ((1U << lines.count) - 1) << lines.skipped : 0;
  t.offset = (x_plane * p->down.input + top) * t.pitch + t.start;
  fetch_ahead(job->x, t.offset - t.start, stride, p, &t, column);
  const int64_t first = t.offset + lines.skipped * t.pitch;
  if (BELAY_UNLIKELY(first < 0 || first + (lines.count - 1) * t.pitch + p->reach > p->x_size)) {
    copy_lines(job, t.offset, t.lines, p->copy);
    t.x = p->copy;
    t.offset = 0;
    t.pitch = p->reach;
  }
  return t;
}

// An item is a band of ROWS rows of a plane.
BELAY_INLINE void compute_bands(const belay_conv_job *job, int64_t begin, int64_t end, int height,
                                int stride) {
  const belay_conv *conv = &job->conv;
  float copy[COPY_SIZE];
  const planes p = planes_of(conv, copy);
  const int64_t bands = belay_ceil_div(p.down.output, ROWS);
  const int64_t channels = conv->groups * conv->outputs;
  const int64_t y_pitch = job->y_strides[BELAY_HEIGHT];
  const int64_t y_stride = job->y_strides[BELAY_WIDTH];
  int64_t plane = begin / bands;
  int64_t row = begin % bands * ROWS;
  int64_t channel = plane % channels;
  for (int64_t item = begin; item < end; ++item) {
    const float *weights = job->w + channel * height * p.across.kernel;
    const float bias = job->bias ? job->bias[channel] : 0;
    const int64_t x_plane = conv->outputs == 1 ? plane : plane / conv->outputs;
    for (int64_t column = 0; column < p.across.output; column += VF32_LANES) {
      const tile t = tile_at(job, &p, x_plane, row, column, height, stride);
      fetch_ahead(job->y, plane * job->y_plane_stride + row * y_pitch,
                  belay_min(y_stride, STRIDE_MAX), &p, &t, column);
      vf32 sums[ROWS];
      UNROLLED(int i = 0; i < ROWS; ++i) sums[i] = vf32_zero();
      for (int64_t k = 0; k < p.across.kernel; ++k) {
        vf32 taps[HEIGHT_MAX];
        UNROLLED(int h = 0; h < height; ++h) taps[h] = vf32_splat(weights[h * p.across.kernel + k]);
        multiply_column(&p.across, &t, k, ~(vi32){0}, sums, taps, true, height, stride);
      }
      float *y = job->y + plane * job->y_plane_stride + row * y_pitch + column * y_stride;
      if (y_stride == 1) {
        UNROLLED(int i = 0; i < ROWS; ++i) {
          if (i < t.rows) vf32_store_as(ACL_FLOAT, y, i * y_pitch, t.lanes, sums[i] + bias);
        }
      } else {
        vf32 spaced[ROWS];
        UNROLLED(int i = 0; i < ROWS; ++i) spaced[i] = sums[i] + bias;
        for (int64_t i = 0; i < t.rows; ++i)
          window_store(y + i * y_pitch, y_stride, t.lanes, spaced[i]);
      }
    }
    if ((row += ROWS) < p.down.output) continue;
    row = 0;
    ++plane;
    if (++channel == channels) channel = 0;
  }
}

BELAY_INLINE void correlate_planes(const belay_conv_job *job, int64_t x_plane, int64_t y_plane,
                                   correlation *sums, int height, int stride) {
  float copy[COPY_SIZE];
  const planes p = planes_of(&job->conv, copy);
  const int64_t width = p.across.output;
  for (int64_t row = 0; row < p.down.output; row += ROWS) {
    const float *y = job->y + (y_plane * p.down.output + row) * width;
    for (int64_t column = 0; column < width; column += VF32_LANES) {
      const tile t = tile_at(job, &p, x_plane, row, column, height, stride);
      fetch_ahead(y, 0, 1, &p, &t, column);
      vf32 rows[ROWS];
      UNROLLED(int i = 0; i < ROWS; ++i) {
        rows[i] =
            i < t.rows ? vf32_load_as(ACL_FLOAT, y, i * width + column, t.lanes) : vf32_zero();
      }
      for (int64_t k = 0; k < p.across.kernel; ++k) {
        vf32 taps[HEIGHT_MAX];
        UNROLLED(int h = 0; h < height; ++h) taps[h] = vf32_zero();
        multiply_column(&p.across, &t, k, vi32_first(t.lanes), rows, taps, false, height, stride);
        UNROLLED(int h = 0; h < height; ++h) sums->lanes[h * p.across.kernel + k] += taps[h];
      }
      correlation_count(sums);
    }
  }
}

// Heights and strides. The first two are for the phases of a transposed convolution.
#define SHAPES(X) X(1, 1) X(2, 1) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)

#define DEFINE_LOOPS(height, stride)                                                     \
  static belay_status bands_##height##_##stride(void *job, int64_t begin, int64_t end) { \
    compute_bands(job, begin, end, height, stride);                                      \
    return BELAY_OK;                                                                     \
  }                                                                                      \
  static void correlate_##height##_##stride(const belay_conv_job *job, int64_t x_plane,  \
                                            int64_t y_plane, correlation *sums) {        \
    correlate_planes(job, x_plane, y_plane, sums, height, stride);                       \
  }
SHAPES(DEFINE_LOOPS)

#define LIST_LOOPS(height, stride) \
  [height][(stride)-1] = {bands_##height##_##stride, correlate_##height##_##stride},
static const struct {
  belay_range_fn bands;
  correlation_fn *correlate;
} loops[HEIGHT_MAX + 1][STRIDE_MAX] = {SHAPES(LIST_LOOPS)};

static belay_status make_w(const belay_conv_job *job) {
  const belay_axis *down = &job->conv.window.axes[BELAY_HEIGHT];
  return correlation_run(job, loops[down->kernel][down->stride - 1].correlate);
}

static belay_status make_y(const belay_conv_job *job) {
  const belay_conv *conv = &job->conv;
  const belay_axis *down = &conv->window.axes[BELAY_HEIGHT];
  const int64_t count = conv->batch * conv->groups * conv->outputs;
  const int64_t vectors = belay_ceil_div(conv->window.axes[BELAY_WIDTH].output, VF32_LANES);
  return belay_parallel_for(count * belay_ceil_div(down->output, ROWS),
                            belay_grain(ROWS * vectors * belay_conv_depth(conv)),
                            loops[down->kernel][down->stride - 1].bands, (void *)job);
}

// It adds in an order of its own, so the batch has no say in whether it is chosen.
static double cost(const belay_conv_job *job) {
  enum { OUTPUTS_MAX = 4 };
  const belay_window *window = &job->conv.window;
  const belay_axis *depth = &window->axes[BELAY_DEPTH];
  const belay_axis *down = &window->axes[BELAY_HEIGHT];
  const belay_axis *across = &window->axes[BELAY_WIDTH];
  const bool fits = job->conv.inputs == 1 && job->conv.outputs <= OUTPUTS_MAX && down->output > 1 &&
                    depth->input == 1 && depth->output == 1 && depth->kernel == 1 &&
                    depth->pad == 0 && down->kernel <= HEIGHT_MAX && down->stride <= STRIDE_MAX &&
                    loops[down->kernel][down->stride - 1].bands && down->dilation == 1 &&
                    across->stride == down->stride && across->kernel > 0 &&
                    (across->kernel - 1) * across->dilation <= SPAN_MAX;
  return fits ? 0 : INFINITY;
}

const belay_conv_method BELAY_ISA_NAME(belay_conv_depthwise) = {
    .cost = cost, .make_y = make_y, .make_w = make_w};
