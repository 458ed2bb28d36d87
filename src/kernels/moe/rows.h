// The kernels that move rows between tokens and experts. Indices and slots are as in slots.h.
// Rows that are summed are float32, float16 or bfloat16, and each sum is rounded once.
#ifndef BELAY_KERNELS_MOE_ROWS_H_
#define BELAY_KERNELS_MOE_ROWS_H_

#include "base/isa.h"
#include "belay/kernel.h"

// Inputs: rows of any type that are whole bytes, and an int32 vector from another kernel. Output:
// the rows that it names, with zeros for -1.
extern const belay_kernel belay_kernel_take_rows;

// An index from `lowest` to `highest` that names no row stands for zeros. Any other is a fault.
typedef struct belay_row_bounds {
  int64_t lowest, highest;
  char index_name[24];
} belay_row_bounds;

// Inputs: rows; an index [tokens, k]; optional float32 weights of that shape; and an optional
// float32 addend. Output: for each token, the weighted sum of its rows. Params: belay_row_bounds.
extern const belay_kernel belay_kernel_sum_rows;

// The transpose of that. Inputs: a row for each token; the slots in the order of the rows that they
// name; optional weights; and the int64 running count of each row's slots. Params: k, an int64.
extern const belay_kernel belay_kernel_spread_rows;

// Inputs: rows; an index [tokens, k]; and a row for each token. Output: float32 [tokens, k], the
// product of each token's row with those that it names. Params: belay_row_bounds.
extern const belay_kernel belay_kernel_dot_rows;

// Input: an index. It only checks it. Params: belay_row_bounds.
extern const belay_kernel belay_kernel_check_rows;

// Their vector loops, over `count` dense elements of `dtype`.
typedef struct belay_row_loops {
  void (*add_scaled)(int64_t count, aclDataType dtype, const void *row, float weight, float *sums);
  float (*dot)(int64_t count, aclDataType dtype, const void *row, const float *other);
} belay_row_loops;

BELAY_ISA_DECLARE(belay_row_loops, belay_expert_rows);

#endif  // BELAY_KERNELS_MOE_ROWS_H_
