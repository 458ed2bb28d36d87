// Random values, with much of the weight on those that break code.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_DRAW_H_
#define BELAY_TESTS_FUZZ_OPERATORS_DRAW_H_

#include <float.h>
#include <math.h>

#include "belay/dtype.h"
#include "support/test.h"

typedef uint64_t fuzz_dice;

// From 0 to below `count`, which is positive.
static inline int64_t fuzz_below(fuzz_dice *dice, int64_t count) {
  return (int64_t)(test_random_next(dice) % (uint64_t)count);
}

static inline bool fuzz_one_in(fuzz_dice *dice, int64_t odds) {
  return fuzz_below(dice, odds) == 0;
}

#define FUZZ_ANY_OF(dice, array) ((array)[fuzz_below((dice), BELAY_COUNT_OF(array))])

// Beside a power of two at which some type, limit or product ends.
static inline int64_t fuzz_extreme_integer(fuzz_dice *dice) {
  static const int powers[] = {7,  8,  15, 16, 20, 24, 28, 30, 31, 31, 31, 32,
                               32, 40, 48, 53, 55, 56, 61, 62, 63, 63, 63, 63};
  const uint64_t power = UINT64_C(1) << FUZZ_ANY_OF(dice, powers);
  const uint64_t value = power + (uint64_t)fuzz_below(dice, 3) - 1;
  return (int64_t)(fuzz_one_in(dice, 4) ? -value : value);
}

static inline int64_t fuzz_integer(fuzz_dice *dice) {
  if (fuzz_one_in(dice, 4)) return fuzz_extreme_integer(dice);
  if (fuzz_one_in(dice, 8)) return fuzz_below(dice, 80) - 30;
  return fuzz_one_in(dice, 2) ? fuzz_below(dice, 11) - 4 : fuzz_below(dice, 3);
}

static inline double fuzz_extreme_real(fuzz_dice *dice) {
  static const double values[] = {0,       DBL_TRUE_MIN, FLT_TRUE_MIN, FLT_MIN,     1e-30,
                                  0x1p-31, 1e-9,         1 - 0x1p-53,  1 + 0x1p-52, 65520,
                                  0x1p31,  0x1p63,       0x1p64,       1e30,        FLT_MAX,
                                  DBL_MAX, INFINITY,     INFINITY,     NAN,         NAN};
  const double value = FUZZ_ANY_OF(dice, values);
  return fuzz_one_in(dice, 3) ? -value : value;
}

static inline double fuzz_real(fuzz_dice *dice) {
  if (fuzz_one_in(dice, 3)) return fuzz_extreme_real(dice);
  return fuzz_one_in(dice, 2) ? (double)fuzz_integer(dice) : (double)fuzz_below(dice, 17) / 8;
}

// Mostly tiny; else around a vector, a tile or a block; or empty, or more than any memory.
static inline int64_t fuzz_size(fuzz_dice *dice) {
  static const int64_t edges[] = {8, 8, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128, 256, 1024, 4096};
  const int64_t kind = fuzz_below(dice, 16);
  if (kind < 2) return 0;
  if (kind < 4) {
    const int64_t size = fuzz_extreme_integer(dice);
    return size > 0 && size <= INT64_C(1) << 56 ? size : INT32_MAX;
  }
  if (kind < 8) {
    const int64_t edge = FUZZ_ANY_OF(dice, edges);
    return edge + fuzz_below(dice, 3) - 1;
  }
  return 1 + fuzz_below(dice, kind < 12 ? 7 : 3);
}

// One of `allowed`, where 0 stands for every type that has a size.
static inline aclDataType fuzz_dtype(fuzz_dice *dice, belay_dtype_set allowed) {
  if (allowed == UINT64_MAX) allowed = 0;
  if (allowed == 0 && !fuzz_one_in(dice, 4)) allowed = BELAY_CONVERTIBLE;
  for (;;) {
    const aclDataType dtype = (aclDataType)fuzz_below(dice, 64);
    if (allowed ? belay_dtype_in(dtype, allowed) : belay_dtype_bits(dtype) > 0) return dtype;
  }
}

#endif  // BELAY_TESTS_FUZZ_OPERATORS_DRAW_H_
