// Vector loops over dense doubles, for the kernels that work in float64 whatever they are given.
// Their bits are the same on every instruction set.
#ifndef BELAY_KERNELS_DOUBLES_H_
#define BELAY_KERNELS_DOUBLES_H_

#include <stdbool.h>
#include <stdint.h>

#include "base/arith.h"
#include "base/isa.h"
#include "belay/dtype.h"

// Dense rows of any float type, which need not be aligned.
typedef struct belay_weighted_rows {
  aclDataType dtype;
  int64_t count;
  const void *starts[8];
  double weights[8];
} belay_weighted_rows;

typedef struct belay_doubles_table {
  // totals[i] += weight * row[i], for each row in turn.
  void (*add_rows)(int64_t width, double *totals, const belay_weighted_rows *rows);

  // The sum of `lines` runs of `count` floats, which start `pitch` floats apart.
  double (*sum_floats)(int64_t count, const float *x, int64_t lines, int64_t pitch);

  // The sum of the magnitudes of x[i] - y[i], or of their squares.
  double (*sum_gaps)(int64_t count, const double *x, const double *y, bool squares);

  // Where x[i] - y[i] is not zero, adds it to totals[i], or only its sign, times `weight`.
  void (*add_gaps)(int64_t count, double *totals, const double *x, const double *y, double weight,
                   bool signs);

  // out_values[i] = start + step * (first + i).
  void (*ramp)(int64_t count, double start, double step, int64_t first, double *out_values);
} belay_doubles_table;

BELAY_ISA_DECLARE(belay_doubles_table, belay_doubles);

// Adds the rows that are held to the totals, and forgets them.
static inline void belay_weighted_rows_flush(belay_weighted_rows *rows, int64_t width,
                                             double *totals) {
  if (rows->count) BELAY_ISA_SELECT(belay_doubles)->add_rows(width, totals, rows);
  rows->count = 0;
}

// Holds one more, so that the totals are loaded and stored once for several.
static inline void belay_weighted_rows_add(belay_weighted_rows *rows, int64_t width, double *totals,
                                           const void *row, double weight) {
  rows->starts[rows->count] = row;
  rows->weights[rows->count] = weight;
  if (++rows->count == BELAY_COUNT_OF(rows->starts)) belay_weighted_rows_flush(rows, width, totals);
}

#endif  // BELAY_KERNELS_DOUBLES_H_
