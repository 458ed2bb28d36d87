#include "kernels/doubles.h"

#include <math.h>

#include "kernels/vector/vector.h"

enum { LANES = VF32_LANES / 2, WAYS = 16 };  // the partial results of a sum
typedef double vf64 __attribute__((vector_size(8 * LANES), aligned(1), may_alias));
typedef int64_t vi64 __attribute__((vector_size(8 * LANES)));
typedef float narrow __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef float loose_float __attribute__((aligned(1), may_alias));
typedef double loose_double __attribute__((aligned(1), may_alias));

BELAY_INLINE void add_row(bool is_float, int64_t count, double *totals, const void *row,
                          double weight) {
  const loose_float *floats = row;
  const loose_double *doubles = row;
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + LANES <= count; i += LANES) {
    vf64 x;
#if defined(VECTOR_AVX512)
    if (is_float) x = _mm512_cvtps_pd(_mm256_loadu_ps((const void *)(floats + i)));
#elif defined(VECTOR_AVX2)
    if (is_float) x = _mm256_cvtps_pd(_mm_loadu_ps((const void *)(floats + i)));
#else
    if (is_float) x = __builtin_convertvector(*(const narrow *)(floats + i), vf64);
#endif
    else
      x = *(const vf64 *)(doubles + i);
    *(vf64 *)(totals + i) += weight * x;
  }
  for (; i < count; ++i) totals[i] += weight * (is_float ? floats[i] : doubles[i]);
}

static void add_floats(int64_t count, double *totals, const void *row, double weight) {
  add_row(true, count, totals, row, weight);
}

static void add_doubles(int64_t count, double *totals, const void *row, double weight) {
  add_row(false, count, totals, row, weight);
}

static double sum_gaps(int64_t count, const double *x, const double *y, bool squares) {
  vf64 sums[WAYS / LANES] = {0};
  int64_t i = 0;
  for (; i + WAYS <= count; i += WAYS) {
#pragma GCC unroll 8
    for (int64_t k = 0; k < WAYS / LANES; ++k) {
      const vf64 gap = *(const vf64 *)(x + i + k * LANES) - *(const vf64 *)(y + i + k * LANES);
      if (squares)
        sums[k] += gap * gap;
      else
        sums[k] += (vf64)((vi64)gap & INT64_MAX);
    }
  }
  double ways[WAYS];
  memcpy(ways, sums, sizeof ways);
#pragma GCC unroll 4
  for (int half = WAYS / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int k = 0; k < half; ++k) ways[k] += ways[k + half];
  }
  double total = ways[0];
  for (; i < count; ++i) total += squares ? (x[i] - y[i]) * (x[i] - y[i]) : fabs(x[i] - y[i]);
  return total;
}

// A tensor that memory can hold has fewer than 2^53 elements, so the positions are exact.
static void ramp(int64_t count, double start, double step, int64_t first, double *out_values) {
  static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  vf64 positions = *(const vf64 *)numbers + (double)first;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES, positions += (double)LANES)
    *(vf64 *)(out_values + i) = start + step * positions;
  for (; i < count; ++i) out_values[i] = start + step * (double)(first + i);
}

const belay_doubles_table BELAY_ISA_NAME(belay_doubles) = {add_floats, add_doubles, sum_gaps, ramp};
