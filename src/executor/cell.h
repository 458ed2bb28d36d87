// A shape cell carries a data-dependent shape from a queued task to the caller's descriptor. Both
// hold a reference, so either may end first.
#ifndef BELAY_EXECUTOR_CELL_H_
#define BELAY_EXECUTOR_CELL_H_

#include "base/ref.h"
#include "belay/kernel.h"
#include "belay/tensor.h"

typedef struct belay_cell_words {
  atomic_int_least64_t rank;  // negative until a task has filled `dims`
  int64_t dims[BELAY_MAX_RANK];
} belay_cell_words;

typedef struct belay_shape_cell {
  belay_ref ref;
  belay_cell_words words;
} belay_shape_cell;

// Gives `tensor` a new cell, and the caller a reference to it.
belay_status belay_cell_attach(belay_tensor *tensor, belay_shape_cell **out_cell);

// Reads an int64 rank and dimensions, and writes the words of a cell. Its params are the int64
// number of elements that the output has room for.
extern const belay_kernel belay_kernel_report_shape;

#endif  // BELAY_EXECUTOR_CELL_H_
