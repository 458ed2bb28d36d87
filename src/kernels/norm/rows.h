// The driver for kernels that work along the last dimension, one row at a time.
//
// A row function sees dense floats, a block at a time, whatever the operands' types and strides.
// Dense float32 is used where it lies. Anything else passes through a buffer that remembers its
// block, so the later passes over a short row, and all uses of a broadcast one, convert nothing.
#ifndef BELAY_KERNELS_NORM_ROWS_H_
#define BELAY_KERNELS_NORM_ROWS_H_

#include <string.h>

#include "base/arith.h"
#include "belay/kernel.h"
#include "kernels/convert.h"

#define BELAY_ROW_BLOCK 8192
#define BELAY_ROW_MAX_OPERANDS 8

// The current row of one operand.
typedef struct belay_row {
  char *data;  // null if the operand is absent
  int64_t stride_elems;
  int64_t size_bytes;            // of an element
  belay_convert_fn load, store;  // null for dense float32
  float *buffer;
  const char *held;  // where the buffer's contents came from
  int64_t held_count;
  bool uncached;  // dense float32, too large for the caches, and best written past them
} belay_row;

// Describes the first row of `view`, and gives the floats of buffer that it needs.
int64_t belay_row_init(belay_row *row, const belay_view *view);

typedef struct belay_rows {
  const belay_call *call;
  int64_t length;
  int64_t number;  // of this row, in row-major order
  belay_row *inputs;
  belay_row *outputs;
} belay_rows;

typedef struct belay_row_method {
  void (*row)(const belay_rows *rows);
  int32_t output_count;  // any outputs after these are the row function's own business
  int32_t group;         // if not 0: each run of this many rows is done in order by one thread
  bool streams;          // the row function heeds `uncached` in the first output
} belay_row_method;

// Runs `method` on every row of the first input. The other operands have its shape, or that with a
// last dimension of 1.
belay_status belay_rows_run(const belay_call *call, const belay_row_method *method);

// The length of the block that starts at element `at`, a multiple of BELAY_ROW_BLOCK.
static inline int64_t belay_rows_block(const belay_rows *rows, int64_t at) {
  return belay_min(BELAY_ROW_BLOCK, rows->length - at);
}

static inline char *belay_row_address(const belay_row *row, int64_t at) {
  return row->data + at * row->stride_elems * row->size_bytes;
}

// Null if the operand is absent.
static inline const float *belay_row_read(belay_row *row, int64_t at, int64_t count) {
  if (!row->data) return NULL;
  const char *from = belay_row_address(row, at);
  if (!row->load) return (const float *)from;
  if (row->held != from || row->held_count < count) {
    row->load(count, row->buffer, 1, from, row->stride_elems);
    row->held = from;
    row->held_count = count;
  }
  return row->buffer;
}

// Where to put a block's results, which belay_row_commit then stores.
static inline float *belay_row_target(const belay_row *row, int64_t at) {
  return row->store ? row->buffer : (float *)belay_row_address(row, at);
}

static inline void belay_row_commit(belay_row *row, int64_t at, int64_t count) {
  if (!row->store) return;
  row->store(count, belay_row_address(row, at), row->stride_elems, row->buffer, 1);
  row->held = NULL;
}

// For an operand with one element per row, which may be misaligned. An absent one reads as zero.
static inline float belay_row_get(belay_row *row) {
  float value = 0;
  if (row->data) memcpy(&value, belay_row_read(row, 0, 1), sizeof value);
  return value;
}

static inline void belay_row_set(belay_row *row, float value) {
  if (!row->data) return;
  memcpy(row->store ? (void *)row->buffer : row->data, &value, sizeof value);
  belay_row_commit(row, 0, 1);
}

#endif  // BELAY_KERNELS_NORM_ROWS_H_
