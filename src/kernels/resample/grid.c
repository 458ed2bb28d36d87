#include "kernels/resample/grid.h"

#include <math.h>

#include "base/arith.h"
#include "kernels/conv/reals.h"
#include "kernels/resample/filter.h"

// Points whose taps are found together and then serve every channel. Taps of a cubic in a plane.
enum { BLOCK_POINTS = 32, TAPS_MAX = 16 };

// Brings `at` into the image as the padding says, and multiplies `*slope` by the derivative of
// that.
static double fold_coordinate(const belay_grid *grid, int64_t size, aclDataType dtype, double at,
                              double *slope) {
  const double last = (double)(size - 1);
  if (grid->padding == BELAY_GRID_ZEROS) return at;
  if (grid->padding == BELAY_GRID_REFLECTION && size > 1) {
    const double edge = grid->align_corners ? 0 : -0.5;
    const double span = last - 2 * edge;
    const double phase = fmod(fabs(belay_reals_round(dtype, at - edge)), 2 * span);
    if ((at < edge) != (phase >= span)) *slope = -*slope;
    at = edge + (phase >= span ? 2 * span - phase : phase);
  }
  if (at > 0 && at < last) return at;
  *slope = 0;
  return at >= last ? last : 0;
}

// The taps that lie inside the image.
typedef struct axis_taps {
  int count;
  int64_t indices[4];
  double weights[4];
  double slopes[4];  // of the weights, by the grid's coordinate
} axis_taps;

static void add_tap(axis_taps *taps, int64_t size, double index, double weight, double slope) {
  if (!(index >= 0 && index < (double)size)) return;
  taps->indices[taps->count] = (int64_t)index;
  taps->weights[taps->count] = weight;
  taps->slopes[taps->count++] = slope;
}

static void find_axis_taps(const belay_grid *grid, int64_t size, aclDataType dtype,
                           double coordinate, axis_taps *out_taps) {
  // Rounded as PyTorch's are, since a point on the edge of a pixel must fall on the same side. Its
  // kernel for images fuses the scaling with the shift, and the one for volumes does not.
  double slope = (double)(size - grid->align_corners) / 2;
  double scaled = belay_reals_round(dtype, coordinate + 1) * slope;
  if (grid->rank == 3) scaled = belay_reals_round(dtype, scaled);
  double at = belay_reals_round(dtype, scaled - (grid->align_corners ? 0 : 0.5));
  out_taps->count = 0;
  if (grid->mode == BELAY_GRID_CUBIC) {
    const double fraction = isfinite(at) ? at - floor(at) : 0;
    for (int tap = -1; tap <= 2; ++tap) {
      add_tap(out_taps, size, fold_coordinate(grid, size, dtype, floor(at) + tap, &(double){0}),
              belay_cubic(BELAY_CUBIC_SHARP, fraction - tap),
              belay_cubic_slope(BELAY_CUBIC_SHARP, fraction - tap) * slope);
    }
    return;
  }
  at = fold_coordinate(grid, size, dtype, at, &slope);
  if (grid->mode == BELAY_GRID_NEAREST) {
    add_tap(out_taps, size, nearbyint(at), 1, 0);
  } else {
    const double below = floor(at);
    add_tap(out_taps, size, below, below + 1 - at, -slope);
    add_tap(out_taps, size, below + 1, at - below, slope);
  }
}

// A weighted sum over a plane of the image.
typedef struct point_taps {
  int count;
  int32_t positions[TAPS_MAX];
  double weights[TAPS_MAX];
} point_taps;

// The taps of point number `point` of the whole grid. If `derived` is one of its coordinates rather
// than -1, they give the sample's derivative by that.
static void find_taps(const belay_call *call, int64_t point, int derived, point_taps *out_taps) {
  const belay_grid *grid = call->params;
  const belay_view *points = &call->inputs[0];
  out_taps->count = 1;
  out_taps->positions[0] = 0;
  out_taps->weights[0] = 1;
  for (int a = grid->rank - 1; a >= 0; --a) {
    axis_taps axis;
    find_axis_taps(grid, grid->sizes[a], points->dtype,
                   belay_reals_get(points, point * grid->rank + a), &axis);
    const double *factors = a == derived ? axis.slopes : axis.weights;
    // Backwards, so that each old tap is read before its place is taken.
    for (int i = out_taps->count - 1; i >= 0; --i) {
      for (int k = axis.count - 1; k >= 0; --k) {
        out_taps->positions[i * axis.count + k] =
            (int32_t)(out_taps->positions[i] * grid->sizes[a] + axis.indices[k]);
        out_taps->weights[i * axis.count + k] = out_taps->weights[i] * factors[k];
      }
    }
    out_taps->count *= axis.count;
  }
}

// Planes that are sampled together, so that their sums do not wait on each other.
enum { ABREAST = 8 };

// Of the `count` planes from `plane` on, where that is ABREAST at most. The rest repeat the last.
static inline __attribute__((always_inline)) void sample_as(aclDataType dtype, const void *data,
                                                            int64_t size, int64_t plane,
                                                            int64_t count, const point_taps *taps,
                                                            double out_sums[ABREAST]) {
  const belay_view x = {.data = (void *)data, .dtype = dtype};
  double sums[ABREAST] = {0};
  for (int k = 0; k < taps->count; ++k) {
#pragma GCC unroll 8
    for (int64_t p = 0; p < ABREAST; ++p) {
      const int64_t start = (plane + belay_min(p, count - 1)) * size;
      sums[p] += taps->weights[k] * belay_reals_get(&x, start + taps->positions[k]);
    }
  }
  memcpy(out_sums, sums, sizeof sums);
}

static int64_t plane_size(const belay_grid *grid) {
  return belay_dims_product(grid->sizes, grid->rank);
}

// Consecutive points of one image.
typedef struct block {
  int64_t image, first, count;
  point_taps taps[BLOCK_POINTS];
} block;

// Takes as many as it can of points [begin, end) of the whole grid.
static void block_init(block *b, const belay_call *call, int64_t begin, int64_t end, int derived) {
  const belay_grid *grid = call->params;
  b->image = begin / grid->points;
  b->first = begin % grid->points;
  b->count = belay_min(belay_min(end - begin, grid->points - b->first), BLOCK_POINTS);
  for (int64_t i = 0; i < b->count; ++i) find_taps(call, begin + i, derived, &b->taps[i]);
}

// A block's points in neighbouring channels.
typedef struct samples {
  int64_t channels;
  int64_t offset;  // of the first, in y or its gradient
  double values[BLOCK_POINTS][ABREAST];
} samples;

// Takes as many channels as it can, from `channel` on.
static void sample_block(const belay_call *call, const block *b, int64_t channel, samples *out) {
  const belay_grid *grid = call->params;
  const belay_view *x = &call->inputs[1];
  const int64_t size = plane_size(grid), plane = b->image * grid->channels + channel;
  const int64_t count = belay_min(grid->channels - channel, ABREAST);
  out->channels = count;
  out->offset = plane * grid->points + b->first;
  if (x->dtype == ACL_FLOAT) {
    for (int64_t i = 0; i < b->count; ++i)
      sample_as(ACL_FLOAT, x->data, size, plane, count, &b->taps[i], out->values[i]);
  } else {
    for (int64_t i = 0; i < b->count; ++i)
      sample_as(ACL_DOUBLE, x->data, size, plane, count, &b->taps[i], out->values[i]);
  }
}

static belay_status sample_points(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_grid *grid = call->params;
  const belay_view y = call->outputs[0];
  samples s;
  for (block b; begin < end; begin += b.count) {
    block_init(&b, call, begin, end, -1);
    for (int64_t c = 0; c < grid->channels; c += ABREAST) {
      sample_block(call, &b, c, &s);
      for (int64_t p = 0; p < s.channels; ++p)
        for (int64_t i = 0; i < b.count; ++i)
          belay_reals_set(&y, s.offset + p * grid->points + i, s.values[i][p]);
    }
  }
  return BELAY_OK;
}

static belay_status differentiate_points(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_grid *grid = call->params;
  const belay_view dy = call->inputs[2];
  samples slopes;
  for (block b = {.count = 0}; begin < end; begin += b.count) {
    for (int a = 0; a < grid->rank; ++a) {
      double sums[BLOCK_POINTS] = {0};
      block_init(&b, call, begin, end, a);
      for (int64_t c = 0; c < grid->channels; c += ABREAST) {
        sample_block(call, &b, c, &slopes);
        for (int64_t p = 0; p < slopes.channels; ++p)
          for (int64_t i = 0; i < b.count; ++i)
            sums[i] +=
                slopes.values[i][p] * belay_reals_get(&dy, slopes.offset + p * grid->points + i);
      }
      for (int64_t i = 0; i < b.count; ++i)
        belay_reals_set(&call->outputs[0], (begin + i) * grid->rank + a, sums[i]);
    }
  }
  return BELAY_OK;
}

// Any point may touch any element, so a whole plane belongs to one thread.
static belay_status spread_planes(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_grid *grid = call->params;
  const belay_view dy = call->inputs[1], dx = call->outputs[0];
  const int64_t size = plane_size(grid);
  belay_planes_clear(&dx, size, begin, end);
  const int64_t last_point = belay_ceil_div(end, grid->channels) * grid->points;
  block b;
  for (int64_t point = begin / grid->channels * grid->points; point < last_point;
       point += b.count) {
    block_init(&b, call, point, last_point, -1);
    const int64_t stop = belay_min(end, (b.image + 1) * grid->channels);
    for (int64_t p = belay_max(begin, b.image * grid->channels); p < stop; ++p) {
      for (int64_t i = 0; i < b.count; ++i) {
        const point_taps *taps = &b.taps[i];
        const double grad = belay_reals_get(&dy, p * grid->points + b.first + i);
        for (int k = 0; k < taps->count; ++k)
          belay_reals_add(&dx, p * size + taps->positions[k], taps->weights[k] * grad);
      }
    }
  }
  return BELAY_OK;
}

static belay_status for_each_point(const belay_call *call, belay_range_fn body) {
  const belay_grid *grid = call->params;
  const int64_t grain = belay_round_up(belay_grain(grid->channels + TAPS_MAX), BLOCK_POINTS);
  return belay_parallel_for(grid->batch * grid->points, grain, body, (void *)call);
}

static belay_status run_sample(const belay_call *call) {
  return for_each_point(call, sample_points);
}

static belay_status run_point_gradient(const belay_call *call) {
  return for_each_point(call, differentiate_points);
}

static belay_status run_spread(const belay_call *call) {
  // Each range finds the taps anew, so it should have several channels to use them on.
  enum { CHANNELS_MIN = 16 };
  const belay_grid *grid = call->params;
  const int64_t grain =
      belay_max(belay_grain(grid->points), belay_min(grid->channels, CHANNELS_MIN));
  return belay_parallel_for(grid->batch * grid->channels, grain, spread_planes, (void *)call);
}

const belay_kernel belay_kernel_grid_sample = {.name = "grid_sample", .run = run_sample};
const belay_kernel belay_kernel_grid_spread = {.name = "grid_spread", .run = run_spread};
const belay_kernel belay_kernel_grid_point_gradient = {.name = "grid_point_gradient",
                                                       .run = run_point_gradient};
