#include "kernels/resample/filter.h"

#include <math.h>

#include "base/arith.h"
#include "kernels/conv/reals.h"

double belay_cubic(double a, double distance) {
  const double x = fabs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

double belay_cubic_slope(double a, double distance) {
  const double x = fabs(distance);
  const double sign = distance < 0 ? -1 : 1;
  if (x < 1) return sign * (3 * (a + 2) * x - 2 * (a + 3)) * x;
  return x < 2 ? sign * ((3 * x - 10) * x + 8) * a : 0;
}

static double rounded(const belay_resampling *axis, double value) {
  return belay_reals_round(axis->precision, value);
}

belay_resampling belay_resampling_make(belay_filter filter, aclDataType dtype, bool align_corners,
                                       int64_t inputs, int64_t outputs, double scale) {
  const bool wide = dtype == ACL_DOUBLE && !belay_filter_is_nearest(filter);
  belay_resampling axis = {filter, wide ? ACL_DOUBLE : ACL_FLOAT, align_corners, inputs, outputs,
                           0};
  if (!align_corners)
    axis.step = rounded(&axis, scale > 0 ? 1 / scale : (double)inputs / (double)outputs);
  else if (outputs > 1)
    axis.step = rounded(&axis, (double)(inputs - 1) / (double)(outputs - 1));
  return axis;
}

// PyTorch copies an axis that keeps its size, whatever the scale, except for these two filters.
bool belay_resampling_is_identity(const belay_resampling *axis) {
  const bool follows_scale =
      axis->filter == BELAY_FILTER_NEAREST_EXACT || axis->filter == BELAY_FILTER_CUBIC;
  return axis->inputs == axis->outputs && (!follows_scale || axis->step == 1 || axis->inputs == 1);
}

// Half of the inputs that the filter spans.
static double support_of(const belay_resampling *axis) {
  return fmax(axis->step, 1) * (axis->filter == BELAY_FILTER_CUBIC_ANTIALIASED ? 2 : 1);
}

int64_t belay_resampling_width(const belay_resampling *axis) {
  double width = 2 * ceil(support_of(axis)) + 1;
  if (belay_filter_is_nearest(axis->filter)) width = 1;
  if (axis->filter == BELAY_FILTER_LINEAR) width = 2;
  if (axis->filter == BELAY_FILTER_CUBIC) width = 4;
  return (int64_t)fmin(width, (double)axis->inputs);
}

static int64_t index_up_to(double coordinate, int64_t last) {
  return coordinate >= (double)last ? last : coordinate > 0 ? (int64_t)coordinate : 0;
}

int64_t belay_resampling_nearest(const belay_resampling *axis, int64_t output) {
  if (belay_resampling_is_identity(axis)) return output;
  const bool exact = axis->filter == BELAY_FILTER_NEAREST_EXACT;
  if (!exact && axis->outputs == 2 * axis->inputs) return output / 2;
  return index_up_to(rounded(axis, ((double)output + (exact ? 0.5 : 0)) * axis->step),
                     axis->inputs - 1);
}

// Taps beyond an edge add their weight to the input at the edge.
static int64_t interpolating_taps(const belay_resampling *axis, int64_t output, int64_t *out_first,
                                  double *out_weights) {
  const int64_t last = axis->inputs - 1;
  const int64_t reach = axis->filter == BELAY_FILTER_CUBIC ? 2 : 1;
  const double shift = axis->align_corners ? 0 : 0.5;
  const double source = rounded(axis, axis->step * ((double)output + shift) - shift);
  const int64_t below = source < 0 ? -1 : index_up_to(source, last);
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
static int64_t antialiased_taps(const belay_resampling *axis, int64_t output, int64_t *out_first,
                                double *out_weights) {
  const double centre = rounded(axis, axis->step * ((double)output + 0.5));
  const int64_t first = index_up_to(centre - support_of(axis) + 0.5, axis->inputs);
  const int64_t end = index_up_to(centre + support_of(axis) + 0.5, axis->inputs);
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

int64_t belay_resampling_taps(const belay_resampling *axis, int64_t output, int64_t *out_first,
                              double *out_weights) {
  if (axis->filter >= BELAY_FILTER_LINEAR_ANTIALIASED)
    return antialiased_taps(axis, output, out_first, out_weights);
  if (axis->filter >= BELAY_FILTER_LINEAR)
    return interpolating_taps(axis, output, out_first, out_weights);
  *out_first = belay_resampling_nearest(axis, output);
  out_weights[0] = 1;
  return 1;
}
