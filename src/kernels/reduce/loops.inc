// The loops of loops.h, for the lane that has been included. The including file names the
// REDUCTIONS that its lane has, from reduce.h, and the TABLE that gets them.
#include "base/arith.h"
#include "kernels/reduce/loops.h"

#undef BELAY_FORMULA
#define BELAY_FORMULA LANE_FUNCTION
#include "kernels/formulas/reduction.h"

enum { GROUPS = BELAY_REDUCE_WAYS / LANE_WIDTH };

// Partial results must stay in registers where they fit, and take little code where they do not.
#if LANE_WIDTH > 1
#define UNROLL_GROUPS _Pragma("GCC unroll 8")
#else
#define UNROLL_GROUPS
#endif

LANE_INLINE T identity(belay_reduction reduction) {
  return _Generic((E)0, int64_t
                  : K(belay_reduction_integer_identity(reduction)), default
                  : K(belay_reduction_identity(reduction)));
}

// Takes `x` into a partial result. `reduction` is a constant wherever this is inlined.
LANE_INLINE T step(belay_reduction reduction, T partial, T x) {
#define TAKE(NAME, row) \
  case BELAY_REDUCE_##NAME: return F(row)(partial, x);
  switch (reduction) {
    REDUCTIONS(TAKE)
    default: __builtin_unreachable();
  }
}

LANE_INLINE T step_pair(belay_reduction reduction, const E *x) {
  return step(reduction, lane_load(x, LANE_WIDTH), lane_load(x + BELAY_REDUCE_WAYS, LANE_WIDTH));
}

// Whether any element of `x` is an occurrence of the maximum or minimum `wanted`.
LANE_INLINE bool matches(T x, E wanted) { return lane_any((x == wanted) | m_isnan(x)); }

LANE_INLINE void reduce_block(belay_reduction reduction, int64_t count, const E *values,
                              E *out_result) {
  T partials[GROUPS];
  UNROLL_GROUPS
  for (int g = 0; g < GROUPS; ++g) partials[g] = identity(reduction);
  // An extreme is the same however it is bracketed, and pairs leave fewer steps waiting on others.
  const bool is_extreme = reduction == BELAY_REDUCE_MAX || reduction == BELAY_REDUCE_MIN;
  for (; LANE_WIDTH > 1 && is_extreme && count >= 4 * BELAY_REDUCE_WAYS;
       count -= 4 * BELAY_REDUCE_WAYS, values += 4 * BELAY_REDUCE_WAYS) {
    UNROLL_GROUPS
    for (int g = 0; g < GROUPS; ++g) {
      const E *x = values + g * LANE_WIDTH;
      const T four =
          step(reduction, step_pair(reduction, x), step_pair(reduction, x + 2 * BELAY_REDUCE_WAYS));
      partials[g] = step(reduction, partials[g], four);
    }
  }
  for (; count >= BELAY_REDUCE_WAYS; count -= BELAY_REDUCE_WAYS, values += BELAY_REDUCE_WAYS) {
#pragma GCC unroll 32
    for (int g = 0; g < GROUPS; ++g)
      partials[g] = step(reduction, partials[g], lane_load(values + g * LANE_WIDTH, LANE_WIDTH));
  }
  UNROLL_GROUPS
  for (int g = 0; g < GROUPS; ++g) {
    const int64_t rest = belay_min(count - g * LANE_WIDTH, LANE_WIDTH);
    if (rest <= 0) break;
    const T next = step(reduction, partials[g], lane_load(values + g * LANE_WIDTH, rest));
    partials[g] = lane_merge(rest, next, partials[g]);
  }

  const belay_reduction joiner = belay_reduction_joiner(reduction);
  UNROLL_GROUPS
  for (int half = GROUPS / 2; half > 0; half /= 2) {
    UNROLL_GROUPS
    for (int g = 0; g < half; ++g) partials[g] = step(joiner, partials[g], partials[g + half]);
  }
  T result = partials[0];
  UNROLL_GROUPS
  for (int half = LANE_WIDTH / 2; half > 0; half /= 2)
    result = step(joiner, result, lane_rotate(result, half));
  lane_store(out_result, 1, result);
}

LANE_INLINE void reduce_columns(belay_reduction reduction, int64_t first, int64_t count,
                                E *partials, const void *const *rows, int row_count, bool fresh) {
  T partial = fresh ? identity(reduction) : lane_load(partials + first, count);
#pragma GCC unroll 4
  for (int r = 0; r < row_count; ++r)
    partial = step(reduction, partial, lane_load((const E *)rows[r] + first, count));
  lane_store(partials + first, count, partial);
}

LANE_INLINE void reduce_rows(belay_reduction reduction, int64_t width, E *partials,
                             const void *const *rows, int row_count, bool fresh) {
  int64_t i = 0;
  if (row_count == BELAY_REDUCE_ROWS) {
    // A copy, which the stores cannot alias.
    const void *const held[BELAY_REDUCE_ROWS] = {rows[0], rows[1], rows[2], rows[3]};
    for (; i + LANE_WIDTH <= width; i += LANE_WIDTH)
      reduce_columns(reduction, i, LANE_WIDTH, partials, held, BELAY_REDUCE_ROWS, fresh);
  } else if (row_count == 2) {
    const void *const held[] = {rows[0], rows[1]};
    for (; i + LANE_WIDTH <= width; i += LANE_WIDTH)
      reduce_columns(reduction, i, LANE_WIDTH, partials, held, 2, fresh);
  } else {
    for (int r = 0; r < row_count; ++r) {
      const void *const held = rows[r];
      for (i = 0; i + LANE_WIDTH <= width; i += LANE_WIDTH)
        reduce_columns(reduction, i, LANE_WIDTH, partials, &held, 1, fresh && r == 0);
    }
  }
  if (LANE_WIDTH > 1 && i < width)
    reduce_columns(reduction, i, width - i, partials, rows, row_count, fresh);
}

static int64_t find(int64_t count, const void *values, const void *wanted) {
  const E *elements = values;
  const E target = *(const E *)wanted;
  int64_t i = 0;
  while (i + LANE_WIDTH <= count && !matches(lane_load(elements + i, LANE_WIDTH), target))
    i += LANE_WIDTH;
#if LANE_WIDTH > 1
  while (i < count && elements[i] != target && !isnan(elements[i])) ++i;
#endif
  return i;
}

static void mark(int64_t width, const void *values, const void *wanted, int64_t position,
                 int64_t *positions) {
  const E *elements = values, *targets = wanted;
  for (int64_t i = 0; i < width; i += LANE_WIDTH) {
    if (i + LANE_WIDTH <= width) {
      const T x = lane_load(elements + i, LANE_WIDTH);
      const M is_nan = m_isnan(x);
      if (!lane_any((x == lane_load(targets + i, LANE_WIDTH)) | is_nan)) continue;
    }
    for (int64_t k = i; k < belay_min(i + LANE_WIDTH, width); ++k) {
      const int64_t is_match = -(int64_t)matches(lane_repeat(elements + k), targets[k]);
      positions[k] += (position - positions[k]) & is_match;
    }
  }
}

#if LANE_WIDTH == 1
// Complex numbers have no extremes, so it does not matter that the casts drop their second parts.
#define loses(reduction, x, extreme)                                 \
  ((reduction) == BELAY_REDUCE_MAX ? (double)(x) < (double)(extreme) \
                                   : (double)(x) > (double)(extreme))

LANE_INLINE void scan(belay_reduction reduction, int64_t count, E *values, int64_t *positions,
                      int64_t first, E *state, int64_t *state_position) {
  E result = first ? *state : identity(reduction);
  int64_t position = first ? *state_position : 0;
  for (int64_t i = 0; i < count; ++i) {
    if (reduction != BELAY_REDUCE_MAX && reduction != BELAY_REDUCE_MIN) {
      result = step(reduction, result, values[i]);
    } else {
      // A new extreme is rare, and a branch keeps the next step from waiting on this one.
      if (BELAY_UNLIKELY(!loses(reduction, values[i], result))) {
        result = step(reduction, result, values[i]);
        if (matches(values[i], result)) position = first + i;
      }
      positions[i] = position;
    }
    values[i] = result;
  }
  *state = result;
  *state_position = position;
}

#define DEFINE_SCAN(name)                                                                 \
  static void scan_##name(int64_t count, void *values, int64_t *positions, int64_t first, \
                          void *state, int64_t *state_position) {                         \
    scan(BELAY_REDUCE_##name, count, values, positions, first, state, state_position);    \
  }
#define SCAN_OF(name) scan_##name
#else
#define DEFINE_SCAN(name)
#define SCAN_OF(name) NULL
#endif

#define DEFINE_LOOPS(name, row)                                                               \
  DEFINE_SCAN(name)                                                                           \
  static void blocks_##name(int64_t length, const void *values, int64_t pitch, int64_t count, \
                            void *out_results) {                                              \
    for (int64_t i = 0; i < count; ++i)                                                       \
      reduce_block(BELAY_REDUCE_##name, length, (const E *)values + i * pitch,                \
                   (E *)out_results + i);                                                     \
  }                                                                                           \
  static void rows_##name(int64_t width, void *partials, const void *const *rows, int count,  \
                          bool fresh) {                                                       \
    reduce_rows(BELAY_REDUCE_##name, width, partials, rows, count, fresh);                    \
  }
#define LIST_LOOPS(name, row) [BELAY_REDUCE_##name] = {blocks_##name, rows_##name, SCAN_OF(name)},

REDUCTIONS(DEFINE_LOOPS)

const belay_reduce_table TABLE = {{REDUCTIONS(LIST_LOOPS)}, find, mark};
