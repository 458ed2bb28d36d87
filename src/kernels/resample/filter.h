// Resampling filters: which inputs make each output along one axis, and with what weights.
//
// Coordinates are rounded as PyTorch rounds them, to float32 unless the data is float64. On a large
// image that decides which input is nearest, and moves the weights by far more than an ulp.
#ifndef BELAY_KERNELS_RESAMPLE_FILTER_H_
#define BELAY_KERNELS_RESAMPLE_FILTER_H_

#include <stdbool.h>
#include <stdint.h>

#include "belay/dtype.h"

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
  aclDataType precision;  // of the coordinates
  bool align_corners;
  int64_t inputs, outputs;
  double step;  // inputs for each output
} belay_resampling;

// `scale` is outputs for each input, if it is positive; otherwise the sizes decide. Both must be at
// least 1.
belay_resampling belay_resampling_make(belay_filter filter, aclDataType dtype, bool align_corners,
                                       int64_t inputs, int64_t outputs, double scale);

bool belay_resampling_is_identity(const belay_resampling *axis);

// The most taps that an output has.
int64_t belay_resampling_width(const belay_resampling *axis);

// The input that a nearest filter takes for `output`.
int64_t belay_resampling_nearest(const belay_resampling *axis, int64_t output);

// Gives the number of taps of `output`, which are consecutive inputs from `*out_first` on.
// `out_weights` must have room for the width.
int64_t belay_resampling_taps(const belay_resampling *axis, int64_t output, int64_t *out_first,
                              double *out_weights);

// Keys's cubic kernel at `distance`, and its slope. `a` is its slope at 1.
#define BELAY_CUBIC_SHARP (-0.75)
double belay_cubic(double a, double distance);
double belay_cubic_slope(double a, double distance);

#endif  // BELAY_KERNELS_RESAMPLE_FILTER_H_
