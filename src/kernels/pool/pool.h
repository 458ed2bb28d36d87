// Pooling kernels. Operands are dense stacks of planes.
//
// Positions in a plane are int32 or int64, or else int8, which holds the bytes of int32 values.
#ifndef BELAY_KERNELS_POOL_POOL_H_
#define BELAY_KERNELS_POOL_POOL_H_

#include "base/isa.h"
#include "belay/kernel.h"
#include "kernels/pool/divisor.h"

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

// The status and message for an element of the positions: its number, its value and the plane's
// size.
belay_status belay_unpool_refused(const int64_t fault[4]);

// Computes the row of outputs that starts at element `offset` of the call's outputs.
typedef void belay_pool_row_fn(const belay_call *call, const belay_window_row *row, int64_t offset);

// For float32.
typedef struct belay_pool_table {
  belay_pool_row_fn *average, *max;  // for windows of a fixed size
  belay_pool_row_fn *wide_max;       // for any whose columns are neighbours
  belay_pool_row_fn *spread;         // adds the gradient of a row of averages to the output
} belay_pool_table;

BELAY_ISA_DECLARE(belay_pool_table, belay_pool_rows);

#endif  // BELAY_KERNELS_POOL_POOL_H_
