#include "kernels/doubles.h"

#include <math.h>

#include "kernels/vector/doubles.h"

enum { LANES = VF64_LANES, WAYS = 16 };  // the partial results of a sum

// One half of the `count` elements from `index` on, which are a vf32's worth at most.
BELAY_INLINE vf64 load_half(aclDataType dtype, const void *array, int64_t index, int64_t count,
                            int half) {
  if (dtype != ACL_DOUBLE) return vf64_from_half(vf32_load_as(dtype, array, index, count), half);
  const int64_t own = belay_min(belay_max(count - half * LANES, 0), LANES);
  return (vf64)vf32_load_as(ACL_FLOAT, array, own ? 2 * (index + half * LANES) : 0, 2 * own);
}

// `count` columns, in `groups` of a vf32's worth.
BELAY_INLINE void add_columns(aclDataType dtype, const belay_weighted_rows *rows, int64_t first,
                              int groups, int64_t count, double *totals) {
  vf64 sums[4];
#pragma GCC unroll 4
  for (int k = 0; k < 2 * groups; ++k)
    sums[k] = load_half(ACL_DOUBLE, totals, first + k / 2 * VF32_LANES, count / groups, k % 2);
  for (int64_t r = 0; r < rows->count; ++r) {
#pragma GCC unroll 4
    for (int k = 0; k < 2 * groups; ++k)
      sums[k] += rows->weights[r] * load_half(dtype, rows->starts[r], first + k / 2 * VF32_LANES,
                                              count / groups, k % 2);
  }
#pragma GCC unroll 4
  for (int k = 0; k < 2 * groups; ++k) {
    if (count > k * LANES)
      vf32_store_as(ACL_FLOAT, totals, 2 * (first + k * LANES),
                    2 * belay_min(count - k * LANES, LANES), (vf32)sums[k]);
  }
}

BELAY_INLINE void add_rows_of(aclDataType dtype, int64_t width, double *totals,
                              const belay_weighted_rows *rows) {
  int64_t i = 0;
  for (; i + 2 * VF32_LANES <= width; i += 2 * VF32_LANES)
    add_columns(dtype, rows, i, 2, 2 * VF32_LANES, totals);
  for (; i < width; i += VF32_LANES)
    add_columns(dtype, rows, i, 1, belay_min(width - i, VF32_LANES), totals);
}

static void add_rows(int64_t width, double *totals, const belay_weighted_rows *rows) {
  switch (rows->dtype) {
    case ACL_FLOAT: add_rows_of(ACL_FLOAT, width, totals, rows); break;
    case ACL_FLOAT16: add_rows_of(ACL_FLOAT16, width, totals, rows); break;
    case ACL_BF16: add_rows_of(ACL_BF16, width, totals, rows); break;
    default: add_rows_of(ACL_DOUBLE, width, totals, rows);
  }
}

BELAY_INLINE double fold_ways(const vf64 *sums) {
  double ways[WAYS];
  memcpy(ways, sums, sizeof ways);
#pragma GCC unroll 4
  for (int half = WAYS / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int k = 0; k < half; ++k) ways[k] += ways[k + half];
  }
  return ways[0];
}

static double sum_floats(int64_t count, const float *x, int64_t lines, int64_t pitch) {
  enum { GROUPS = WAYS / VF32_LANES };
  vf64 sums[WAYS / LANES] = {0};
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t i = 0; i < count; i += WAYS) {
#pragma GCC unroll 4
      for (int g = 0; g < GROUPS; ++g) {
        const int64_t at = i + g * VF32_LANES;
        if (at >= count) break;
        const vf32 part =
            vf32_load_as(ACL_FLOAT, x, line * pitch + at, belay_min(count - at, VF32_LANES));
        sums[2 * g] += vf64_from_half(part, 0);
        sums[2 * g + 1] += vf64_from_half(part, 1);
      }
    }
  }
  return fold_ways(sums);
}

BELAY_INLINE double sum_gaps_by(bool squares, int64_t count, const double *x, const double *y) {
  vf64 sums[WAYS / LANES] = {0};
  int64_t i = 0;
  for (; i + WAYS <= count; i += WAYS) {
#pragma GCC unroll 8
    for (int64_t k = 0; k < WAYS / LANES; ++k) {
      const vf64 gap = vf64_load(x + i + k * LANES) - vf64_load(y + i + k * LANES);
      sums[k] += squares ? gap * gap : vf64_abs(gap);
    }
  }
  double total = fold_ways(sums);
  for (; i < count; ++i) total += squares ? (x[i] - y[i]) * (x[i] - y[i]) : fabs(x[i] - y[i]);
  return total;
}

static double sum_gaps(int64_t count, const double *x, const double *y, bool squares) {
  return squares ? sum_gaps_by(true, count, x, y) : sum_gaps_by(false, count, x, y);
}

BELAY_INLINE void add_some_gaps(int64_t count, double *totals, const double *x, const double *y,
                                double weight, bool signs) {
  const vf64 gap = load_half(ACL_DOUBLE, x, 0, count, 0) - load_half(ACL_DOUBLE, y, 0, count, 0);
  const vf64 term = signs ? (vf64)(((vi64)gap & INT64_MIN) | (vi64)vf64_splat(1)) : gap;
  const vf64 share = (vf64)((vi64)(weight * term) & (gap != 0));
  vf32_store_as(ACL_FLOAT, totals, 0, 2 * count,
                (vf32)(load_half(ACL_DOUBLE, totals, 0, count, 0) + share));
}

static void add_gaps(int64_t count, double *totals, const double *x, const double *y, double weight,
                     bool signs) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES)
    add_some_gaps(LANES, totals + i, x + i, y + i, weight, signs);
  if (i < count) add_some_gaps(count - i, totals + i, x + i, y + i, weight, signs);
}

// A tensor that memory can hold has fewer than 2^53 elements, so the positions are exact.
static void ramp(int64_t count, double start, double step, int64_t first, double *out_values) {
  static const double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  vf64 positions = vf64_load(numbers) + (double)first;
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES, positions += (double)LANES)
    vf64_store(out_values + i, start + step * positions);
  for (; i < count; ++i) out_values[i] = start + step * (double)(first + i);
}

const belay_doubles_table BELAY_ISA_NAME(belay_doubles) = {add_rows, sum_floats, sum_gaps, add_gaps,
                                                           ramp};
