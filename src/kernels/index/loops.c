#include "kernels/index/loops.h"

#include <complex.h>
#include <math.h>

#include "kernels/formulas/arithmetic.h"

// `step` sees the table's element as `a` and the plain one as `b`, and `store` writes one back.
// Elements go through memcpy because clients' pointers need not be aligned.
#define DEFINE_LOOP(name, T, step, store)                                                    \
  static inline __attribute__((always_inline)) void name##_by(                               \
      int64_t count, char *table, const int64_t *offsets, int64_t table_stride, char *plain, \
      int64_t plain_stride) {                                                                \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) {                            \
      char *const at[] = {table + offsets[i] * table_stride * (int64_t)sizeof(T),            \
                          plain + i * plain_stride * (int64_t)sizeof(T)};                    \
      T a, b;                                                                                \
      memcpy(&a, at[TABLE], sizeof a);                                                       \
      memcpy(&b, at[PLAIN], sizeof b);                                                       \
      const T result = (step);                                                               \
      memcpy(at[store], &result, sizeof result);                                             \
    }                                                                                        \
  }                                                                                          \
  static void name(int64_t count, char *table, const int64_t *offsets, int64_t table_stride, \
                   char *plain, int64_t plain_stride) {                                      \
    if (table_stride == 1 && plain_stride == 1)                                              \
      name##_by(count, table, offsets, 1, plain, 1);                                         \
    else                                                                                     \
      name##_by(count, table, offsets, table_stride, plain, plain_stride);                   \
  }

enum { TABLE, PLAIN };

typedef struct bytes16 {
  uint64_t halves[2];
} bytes16;

#define DEFINE_MOVES(size, T)             \
  DEFINE_LOOP(gather_##size, T, a, PLAIN) \
  DEFINE_LOOP(replace_##size, T, b, TABLE)

DEFINE_MOVES(1, uint8_t)
DEFINE_MOVES(2, uint16_t)
DEFINE_MOVES(4, uint32_t)
DEFINE_MOVES(8, uint64_t)
DEFINE_MOVES(16, bytes16)

#define DEFINE_ARITHMETIC(lane, T)         \
  DEFINE_LOOP(add_##lane, T, a + b, TABLE) \
  DEFINE_LOOP(multiply_##lane, T, a *b, TABLE)

DEFINE_ARITHMETIC(f32, float)
DEFINE_ARITHMETIC(f64, double)
DEFINE_ARITHMETIC(i64, uint64_t)  // unsigned, so that it wraps
DEFINE_ARITHMETIC(c128, double complex)

// A NaN on either side gives NaN.
#define DEFINE_EXTREMES(lane, T)                                       \
  DEFINE_LOOP(max_##lane, T, isnan((double)a) || a > b ? a : b, TABLE) \
  DEFINE_LOOP(min_##lane, T, isnan((double)a) || a < b ? a : b, TABLE)

DEFINE_EXTREMES(f32, float)
DEFINE_EXTREMES(f64, double)
DEFINE_EXTREMES(i64, int64_t)

static int size_class(aclDataType dtype) {
  return __builtin_ctz((unsigned)belay_dtype_size(dtype));
}

aclDataType belay_combine_dtype(belay_combine combine, aclDataType dtype) {
  if (combine == BELAY_COMBINE_REPLACE) return dtype;
  return dtype == ACL_COMPLEX64 ? ACL_COMPLEX128 : belay_dtype_compute(dtype);
}

belay_indexed_loop *belay_gather_loop(aclDataType dtype) {
  static belay_indexed_loop *const loops[] = {gather_1, gather_2, gather_4, gather_8, gather_16};
  return loops[size_class(dtype)];
}

belay_indexed_loop *belay_scatter_loop(belay_combine combine, aclDataType dtype) {
  static belay_indexed_loop *const loops[BELAY_COMBINE_COUNT][5] = {
      [BELAY_COMBINE_REPLACE] = {replace_1, replace_2, replace_4, replace_8, replace_16},
      [BELAY_COMBINE_ADD] = {add_f32, add_f64, add_i64, add_c128},
      [BELAY_COMBINE_MULTIPLY] = {multiply_f32, multiply_f64, multiply_i64, multiply_c128},
      [BELAY_COMBINE_MAX] = {max_f32, max_f64, max_i64},
      [BELAY_COMBINE_MIN] = {min_f32, min_f64, min_i64},
  };
  return loops[combine]
              [combine == BELAY_COMBINE_REPLACE ? size_class(dtype) : (int)belay_lane_of(dtype)];
}

const belay_formula *belay_combine_formula(belay_combine combine) {
  static const belay_formula *const formulas[BELAY_COMBINE_COUNT] = {
      NULL, &belay_formula_add, &belay_formula_mul, &belay_formula_maximum, &belay_formula_minimum};
  return formulas[combine];
}

belay_formula_loop *belay_combine_rows_loop(belay_combine combine, aclDataType dtype) {
  const belay_formula *formula = belay_combine_formula(combine);
  return formula ? belay_formula_loop_for(formula, belay_lane_of(dtype)) : NULL;
}
