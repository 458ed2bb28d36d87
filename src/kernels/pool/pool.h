// Pooling kernels. Operands are dense stacks of planes.
//
// Positions in a plane are int32 or int64, or else int8, which holds the bytes of int32 values.
#ifndef BELAY_KERNELS_POOL_POOL_H_
#define BELAY_KERNELS_POOL_POOL_H_

#include "base/isa.h"
#include "belay/kernel.h"
#include "kernels/conv/window.h"

typedef struct belay_pool {
  belay_window window;
  int64_t divisor;  // of an average; 0 for the number of taps
  bool counts_padding;
} belay_pool;

// With a belay_pool. The forward kernels take float32, float64 and int64, the other no integers.
extern const belay_kernel belay_kernel_average_pool;           // x -> y
extern const belay_kernel belay_kernel_average_pool_backward;  // dy -> dx
// x -> y, and optionally 32-bit positions. The first maximum wins, or the last NaN. A window that
// holds only padding gives the lowest value, at position -1.
extern const belay_kernel belay_kernel_max_pool;

typedef struct belay_unpool {
  int64_t plane_size;  // of the output
  bool sums;           // adds float32 or float64 and skips position -1, rather than store any type
} belay_unpool;

// With a belay_unpool: values, positions -> planes that are zero elsewhere.
extern const belay_kernel belay_kernel_unpool;

// What one axis contributes to the divisor of an average with `taps` inside the input.
static inline int64_t belay_pool_extent(const belay_pool *pool, int a, int64_t output,
                                        belay_span taps) {
  const belay_axis *axis = &pool->window.axes[a];
  if (!pool->counts_padding) return taps.count;
  return belay_min(axis->kernel, axis->pad + axis->input + axis->pad_after - output * axis->stride);
}

static inline int64_t belay_pool_divisor(const belay_pool *pool, const belay_window_row *row,
                                         int64_t column, belay_span taps) {
  if (pool->divisor) return pool->divisor;
  return belay_pool_extent(pool, BELAY_DEPTH, row->index[0], row->taps[0]) *
         belay_pool_extent(pool, BELAY_HEIGHT, row->index[1], row->taps[1]) *
         belay_pool_extent(pool, BELAY_WIDTH, column, taps);
}

// Computes the row of outputs that starts at element `offset` of the call's outputs.
typedef void belay_pool_row_fn(const belay_call *call, const belay_window_row *row, int64_t offset);

// For float32, and windows of a fixed size.
typedef struct belay_pool_table {
  belay_pool_row_fn *average;
  belay_pool_row_fn *max;
} belay_pool_table;

BELAY_ISA_DECLARE(belay_pool_table, belay_pool_rows);

#endif  // BELAY_KERNELS_POOL_POOL_H_
