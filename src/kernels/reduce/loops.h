// The inner loops of reductions, over dense values of the accumulator's type.
#ifndef BELAY_KERNELS_REDUCE_LOOPS_H_
#define BELAY_KERNELS_REDUCE_LOOPS_H_

#include "base/isa.h"
#include "kernels/reduce/reduce.h"

// Rows taken at once, so that the partial results are loaded and stored that much less often.
enum { BELAY_REDUCE_ROWS = 4 };

typedef struct belay_reduce_loops {
  // Reduces `block_count` blocks of `length` values, which start `pitch` values apart.
  void (*blocks)(int64_t length, const void *values, int64_t pitch, int64_t block_count,
                 void *out_results);

  // Takes each row in turn into `width` partial results. If `fresh`, they start from nothing.
  void (*rows)(int64_t width, void *partials, const void *const *rows, int row_count, bool fresh);

  // Null for float32. Replaces each value with the running result, which is carried between calls
  // in `*state`. The first value has the position `first`, and the state is unset when that is 0.
  // For an extreme, `positions` and `*state_position` get where it last occurred.
  void (*scan)(int64_t count, void *values, int64_t *positions, int64_t first, void *state,
               int64_t *state_position);
} belay_reduce_loops;

typedef struct belay_reduce_table {
  belay_reduce_loops loops[BELAY_REDUCTION_COUNT];

  // The position of the first value that equals `*wanted` or is NaN, or else `count`.
  int64_t (*find)(int64_t count, const void *values, const void *wanted);

  // Sets positions[i] to `position` wherever values[i] equals wanted[i] or is NaN.
  void (*mark)(int64_t width, const void *values, const void *wanted, int64_t position,
               int64_t *positions);
} belay_reduce_table;

BELAY_ISA_DECLARE(belay_reduce_table, belay_reduce_f32);
extern const belay_reduce_table belay_reduce_f64, belay_reduce_i64, belay_reduce_c128;

static inline const belay_reduce_table *belay_reduce_table_for(aclDataType accumulator) {
  if (accumulator == ACL_FLOAT) return BELAY_ISA_SELECT(belay_reduce_f32);
  if (accumulator == ACL_DOUBLE) return &belay_reduce_f64;
  return accumulator == ACL_INT64 ? &belay_reduce_i64 : &belay_reduce_c128;
}

#endif  // BELAY_KERNELS_REDUCE_LOOPS_H_
