// The kernels of reductions and scans.
//
// A reduction numbers the elements of each result in row-major order and cuts them into blocks of
// BELAY_REDUCE_BLOCK. Within a block, element i goes to partial result i % BELAY_REDUCE_WAYS, and
// those are folded in halves. The results of the blocks are reduced in the same way by another
// task. So no chain of additions is longer than 32, and a result's bits depend on its own elements
// alone: not on the strides, the threads, or which other results are computed beside it.
#ifndef BELAY_KERNELS_REDUCE_REDUCE_H_
#define BELAY_KERNELS_REDUCE_REDUCE_H_

#include <math.h>

#include "belay/kernel.h"

enum { BELAY_REDUCE_WAYS = 32, BELAY_REDUCE_BLOCK = 1024 };

typedef enum belay_reduction {
  BELAY_REDUCE_SUM,
  BELAY_REDUCE_PRODUCT,
  // The rest are not for complex numbers, and the last four are for floats alone.
  BELAY_REDUCE_MAX,
  BELAY_REDUCE_MIN,
  BELAY_REDUCE_MAX_OF_MAGNITUDES,
  BELAY_REDUCE_SUM_OF_SQUARES,
  BELAY_REDUCE_SUM_OF_MAGNITUDES,
  BELAY_REDUCE_SUM_OF_NUMBERS,  // leaves out NaN
  BELAY_REDUCTION_COUNT
} belay_reduction;

// Each reduction and its row in kernels/formulas/reduction.h, by the accumulators that have it.
#define BELAY_COMPLEX_REDUCTIONS(X) X(SUM, reduce_sum) X(PRODUCT, reduce_product)
#define BELAY_INTEGER_REDUCTIONS(X) \
  BELAY_COMPLEX_REDUCTIONS(X) X(MAX, reduce_max) X(MIN, reduce_min)
#define BELAY_FLOAT_REDUCTIONS(X)            \
  BELAY_INTEGER_REDUCTIONS(X)                \
  X(MAX_OF_MAGNITUDES, reduce_max_magnitude) \
  X(SUM_OF_SQUARES, reduce_squares)          \
  X(SUM_OF_MAGNITUDES, reduce_magnitudes) X(SUM_OF_NUMBERS, reduce_numbers)

// The reduction that joins partial results of `reduction`.
static inline belay_reduction belay_reduction_joiner(belay_reduction reduction) {
  if (reduction == BELAY_REDUCE_MAX_OF_MAGNITUDES) return BELAY_REDUCE_MAX;
  return reduction >= BELAY_REDUCE_SUM_OF_SQUARES ? BELAY_REDUCE_SUM : reduction;
}

// The result of reducing no floats.
static inline double belay_reduction_identity(belay_reduction reduction) {
  if (reduction == BELAY_REDUCE_MAX) return -INFINITY;
  if (reduction == BELAY_REDUCE_MIN) return INFINITY;
  return reduction == BELAY_REDUCE_PRODUCT;
}

static inline int64_t belay_reduction_integer_identity(belay_reduction reduction) {
  if (reduction == BELAY_REDUCE_MAX) return INT64_MIN;
  return reduction == BELAY_REDUCE_MIN ? INT64_MAX : reduction == BELAY_REDUCE_PRODUCT;
}

typedef struct belay_reduce_params {
  belay_reduction reduction;
  aclDataType accumulator;  // float32, float64, int64 or complex128
  uint32_t dims;            // one bit for each reduced dimension
} belay_reduce_params;

// Input: a tensor that is not empty. Output: [results, blocks], in any shape. Any types.
extern const belay_kernel belay_kernel_reduce;
// The same with a dense input, for layouts that are better transposed first.
extern const belay_kernel belay_kernel_reduce_dense;

// Inputs: that tensor, and for each result a value that is among its elements.
// Output: the int64 position of the first element that equals the value or is NaN.
extern const belay_kernel belay_kernel_locate;

// Running results along the last dimension, for the first four reductions; `dims` is unused, and
// the accumulator is not float32. Input: a tensor. Outputs: the results, and for a maximum or a
// minimum the int64 position of its last occurrence.
extern const belay_kernel belay_kernel_scan;

#endif  // BELAY_KERNELS_REDUCE_REDUCE_H_
