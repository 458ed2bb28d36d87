// The equal bins of a histogram. GPU kernels include this too.
#ifndef BELAY_KERNELS_SORT_BINS_H_
#define BELAY_KERNELS_SORT_BINS_H_

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static inline bool belay_bins_exist(double low, double high) {
  return isfinite(low) && isfinite(high);
}

// -1 for a value outside the range. A float is placed in its own precision, so that one on the edge
// of a bin goes where PyTorch puts it.
static inline int64_t belay_bin_of(double value, bool is_float, double low, double high,
                                   int64_t bins) {
  if (low == high) {
    low -= 1;
    high += 1;
  }
  double place;
  if (is_float) {
    if (!(value >= (float)low && value <= (float)high)) return -1;
    place = ((float)value - (float)low) * (float)bins / ((float)high - (float)low);
    if (!isfinite(place)) place = (value - low) / (high - low) * (double)bins;
  } else {
    if (!(value >= low && value <= high)) return -1;
    place = (value - low) * (double)bins / (high - low);
  }
  return place < (double)bins ? (int64_t)(place > 0 ? place : 0) : bins - 1;
}

#endif  // BELAY_KERNELS_SORT_BINS_H_
