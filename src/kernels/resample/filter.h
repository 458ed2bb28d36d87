// Resampling filters: which inputs make each output along one axis, and with what weights. GPU
// kernels include this too.
//
// Coordinates are rounded as PyTorch rounds them, to float32 unless the data is float64. On a large
// image that decides which input is nearest, and moves the weights by far more than an ulp.
#ifndef BELAY_KERNELS_RESAMPLE_FILTER_H_
#define BELAY_KERNELS_RESAMPLE_FILTER_H_

#include <math.h>

#include "base/arith.h"

typedef enum belay_filter {
  BELAY_FILTER_NEAREST,
  BELAY_FILTER_NEAREST_EXACT,  // by the pixels' centres
  BELAY_FILTER_LINEAR,
  BELAY_FILTER_CUBIC,
  // These widen when they shrink an image, so that every input counts.
  BELAY_FILTER_LINEAR_ANTIALIASED,
  BELAY_FILTER_CUBIC_ANTIALIASED,
} belay_filter;

static inline bool belay_filter_is_nearest(belay_filter filter) {
  return filter <= BELAY_FILTER_NEAREST_EXACT;
}

typedef struct belay_resampling {
  belay_filter filter;
  bool is_float64;  // the coordinates are
  bool align_corners;
  int64_t inputs, outputs;
  double step;  // inputs for each output
} belay_resampling;

#define BELAY_CUBIC_SHARP (-0.75)

// Keys's cubic kernel at `distance`. `a` is its slope at 1.
static inline double belay_cubic(double a, double distance) {
  const double x = fabs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

static inline double belay_cubic_slope(double a, double distance) {
  const double x = fabs(distance);
  const double sign = distance < 0 ? -1 : 1;
  if (x < 1) return sign * (3 * (a + 2) * x - 2 * (a + 3)) * x;
  return x < 2 ? sign * ((3 * x - 10) * x + 8) * a : 0;
}

static inline double filter_rounded(const belay_resampling *axis, double value) {
  return axis->is_float64 ? value : (float)value;
}

// `scale` is outputs for each input, if it is positive; otherwise the sizes decide. Both must be at
// least 1.
static inline belay_resampling belay_resampling_make(belay_filter filter, bool is_float64,
                                                     bool align_corners, int64_t inputs,
                                                     int64_t outputs, double scale) {
  const bool wide = is_float64 && !belay_filter_is_nearest(filter);
  belay_resampling axis = {filter, wide, align_corners, inputs, outputs, 0};
  if (!align_corners)
    axis.step = filter_rounded(&axis, scale > 0 ? 1 / scale : (double)inputs / (double)outputs);
  else if (outputs > 1)
    axis.step = filter_rounded(&axis, (double)(inputs - 1) / (double)(outputs - 1));
  return axis;
}

// PyTorch copies an axis that keeps its size, whatever the scale, except for these two filters.
static inline bool belay_resampling_is_identity(const belay_resampling *axis) {
  const bool follows_scale =
      axis->filter == BELAY_FILTER_NEAREST_EXACT || axis->filter == BELAY_FILTER_CUBIC;
  return axis->inputs == axis->outputs && (!follows_scale || axis->step == 1 || axis->inputs == 1);
}

// Half of the inputs that the filter spans.
static inline double filter_support(const belay_resampling *axis) {
  return fmax(axis->step, 1) * (axis->filter == BELAY_FILTER_CUBIC_ANTIALIASED ? 2 : 1);
}

// The most taps that an output has.
static inline int64_t belay_resampling_width(const belay_resampling *axis) {
  double width = 2 * ceil(filter_support(axis)) + 1;
  if (belay_filter_is_nearest(axis->filter)) width = 1;
  if (axis->filter == BELAY_FILTER_LINEAR) width = 2;
  if (axis->filter == BELAY_FILTER_CUBIC) width = 4;
  return (int64_t)fmin(width, (double)axis->inputs);
}

// The outputs from this one on have no taps: a scale that shrinks more than the sizes do puts them
// past the last input. Room for a wide filter at each of them would grow with the square of a size.
static inline int64_t belay_resampling_reach(const belay_resampling *axis) {
  if (axis->filter < BELAY_FILTER_LINEAR_ANTIALIASED || axis->step <= 1) return axis->outputs;
  return belay_min(axis->outputs, (int64_t)(2 * (double)axis->inputs / axis->step) + 3);
}

static inline int64_t filter_index(double coordinate, int64_t last) {
  return coordinate >= (double)last ? last : coordinate > 0 ? (int64_t)coordinate : 0;
}

// The input that a nearest filter takes for `output`.
static inline int64_t belay_resampling_nearest(const belay_resampling *axis, int64_t output) {
  if (belay_resampling_is_identity(axis)) return output;
  const bool exact = axis->filter == BELAY_FILTER_NEAREST_EXACT;
  if (!exact && axis->outputs == 2 * axis->inputs) return output / 2;
  return filter_index(filter_rounded(axis, ((double)output + (exact ? 0.5 : 0)) * axis->step),
                      axis->inputs - 1);
}

// Taps beyond an edge add their weight to the input at the edge.
static inline int64_t filter_interpolating_taps(const belay_resampling *axis, int64_t output,
                                                int64_t *out_first, double *out_weights) {
  const int64_t last = axis->inputs - 1;
  const int64_t reach = axis->filter == BELAY_FILTER_CUBIC ? 2 : 1;
  const double shift = axis->align_corners ? 0 : 0.5;
  const double source = filter_rounded(axis, axis->step * ((double)output + shift) - shift);
  const int64_t below = source < 0 ? -1 : filter_index(source, last);
  const double fraction = fmin(source - (double)below, 1);
  const int64_t first = belay_max(below + 1 - reach, 0);
  const int64_t count = belay_min(below + reach, last) - first + 1;
  for (int64_t i = 0; i < count; ++i) out_weights[i] = 0;
  for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
    const double distance = (double)tap - fraction;
    out_weights[belay_min(belay_max(below + tap, 0), last) - first] +=
        reach == 2 ? belay_cubic(BELAY_CUBIC_SHARP, distance) : 1 - fabs(distance);
  }
  *out_first = first;
  return count;
}

// Taps beyond an edge are dropped, and the rest are scaled to sum to 1.
static inline int64_t filter_antialiased_taps(const belay_resampling *axis, int64_t output,
                                              int64_t *out_first, double *out_weights) {
  const double centre = filter_rounded(axis, axis->step * ((double)output + 0.5));
  const int64_t first = filter_index(centre - filter_support(axis) + 0.5, axis->inputs);
  const int64_t end = filter_index(centre + filter_support(axis) + 0.5, axis->inputs);
  const int64_t count = belay_min(end - first, belay_resampling_width(axis));
  double total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double distance = ((double)(first + i) + 0.5 - centre) / fmax(axis->step, 1);
    out_weights[i] = axis->filter == BELAY_FILTER_CUBIC_ANTIALIASED ? belay_cubic(-0.5, distance)
                                                                    : fmax(1 - fabs(distance), 0);
    total += out_weights[i];
  }
  for (int64_t i = 0; total != 0 && i < count; ++i) out_weights[i] /= total;
  *out_first = first;
  return count;
}

// Gives the number of taps of `output`, which are consecutive inputs from `*out_first` on.
// `out_weights` must have room for the width.
static inline int64_t belay_resampling_taps(const belay_resampling *axis, int64_t output,
                                            int64_t *out_first, double *out_weights) {
  if (axis->filter >= BELAY_FILTER_LINEAR_ANTIALIASED)
    return filter_antialiased_taps(axis, output, out_first, out_weights);
  if (axis->filter >= BELAY_FILTER_LINEAR)
    return filter_interpolating_taps(axis, output, out_first, out_weights);
  *out_first = belay_resampling_nearest(axis, output);
  out_weights[0] = 1;
  return 1;
}

#endif  // BELAY_KERNELS_RESAMPLE_FILTER_H_
