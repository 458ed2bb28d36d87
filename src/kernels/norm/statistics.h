// The mean and the variance of a row, from its sums. GPU kernels include this too.
#ifndef BELAY_KERNELS_NORM_STATISTICS_H_
#define BELAY_KERNELS_NORM_STATISTICS_H_

typedef struct belay_statistics {
  double mean;
  double variance;
} belay_statistics;

// The sums are of the distances from `center` and of their squares. `share` is 1 / length.
static inline belay_statistics belay_statistics_about(float center, double distances,
                                                      double squares, double share) {
  const double drift = distances * share;
  const double variance = squares * share - drift * drift;
  const belay_statistics found = {center + drift, variance < 0 ? 0 : variance};
  return found;
}

#endif  // BELAY_KERNELS_NORM_STATISTICS_H_
