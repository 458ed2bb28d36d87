// Vector loops over dense doubles, for the kernels that work in float64 whatever they are given.
// Their bits are the same on every instruction set.
#ifndef BELAY_KERNELS_DOUBLES_H_
#define BELAY_KERNELS_DOUBLES_H_

#include <stdbool.h>
#include <stdint.h>

#include "base/isa.h"

typedef struct belay_doubles_table {
  // totals[i] += weight * row[i]. `row` is of floats or of doubles, and need not be aligned.
  void (*add_floats)(int64_t count, double *totals, const void *row, double weight);
  void (*add_doubles)(int64_t count, double *totals, const void *row, double weight);

  // The sum of the magnitudes of x[i] - y[i], or of their squares.
  double (*sum_gaps)(int64_t count, const double *x, const double *y, bool squares);

  // out_values[i] = start + step * (first + i).
  void (*ramp)(int64_t count, double start, double step, int64_t first, double *out_values);
} belay_doubles_table;

BELAY_ISA_DECLARE(belay_doubles_table, belay_doubles);

#endif  // BELAY_KERNELS_DOUBLES_H_
