// How the CPU runs a chain: a list of inner loops, over one cache-sized block at a time.
//
// A block is some rows of the second-last dimension by some columns of the last. Values between
// loops live in registers, which are dense buffers of one block each.
#ifndef BELAY_KERNELS_MAP_SCHEDULE_H_
#define BELAY_KERNELS_MAP_SCHEDULE_H_

#include "kernels/convert.h"
#include "kernels/map/map.h"

// All registers together. They lie on the stack, and leave half of L1 to the operands.
#define BELAY_MAP_REGISTER_BYTES 16384

// The largest block, for steps that need no register as large as one.
#define BELAY_MAP_BLOCK_ELEMENTS 16384

// An operand, or a register.
typedef struct belay_map_place {
  int32_t base;  // the operand's index, or the operand count for a register
  int32_t offset_bytes;
} belay_map_place;

// The strides of a block in a place, in elements. A dense one has no gaps between its rows.
typedef struct belay_map_strides {
  int64_t row;
  int64_t column;
  int32_t size_bytes;
  bool dense;
} belay_map_strides;

// One inner loop over a block: a formula, or else a conversion, which also gathers and scatters.
typedef struct belay_map_step {
  belay_formula_loop *loop;  // null for a conversion
  belay_convert_fn convert;
  bool single;  // its result is one value for the whole block
  int arity;
  uint32_t uniform;  // a bit for each input of the loop that is one value, and its flags
  belay_map_place to;
  belay_map_place from[BELAY_FORMULA_MAX_ARITY];
  belay_map_strides to_strides;  // of a conversion
  belay_map_strides from_strides;
  bool transposes;
  bool keeps_type;
} belay_map_step;

// The rows of a block.
typedef enum belay_map_tiling {
  BELAY_MAP_ONE_ROW,
  BELAY_MAP_SHORT_ROWS,  // several whole ones
  BELAY_MAP_TRANSPOSED,  // a tile, since an input runs down the rows
} belay_map_tiling;

// How a block reaches the output. A large output is streamed: written past the caches.
typedef enum belay_map_route {
  BELAY_MAP_DIRECT,
  BELAY_MAP_STREAMED_COPY,       // straight from dense rows
  BELAY_MAP_STREAMED_CHAIN,      // from a strip, which the steps write in place of the output
  BELAY_MAP_STREAMED_TRANSPOSE,  // from a buffer, so that both sides see long runs
} belay_map_route;

// Short strips alternate reads and writes quickly enough for the two to overlap.
#define BELAY_MAP_STRIP_BYTES 1024

typedef struct belay_map_schedule {
  belay_chain chain;
  const belay_map_step *steps;  // null after belay_map_describe, and the rest is then zero
  int step_count;
  int operand_count;
  belay_map_tiling tiling;
  belay_map_route route;

  int64_t rows;  // of the last two dimensions
  int64_t columns;
  int64_t block_rows;
  int64_t block_columns;
  int64_t strip_columns;  // that a streamed chain does at a time

  // The blocks form a grid: the outer dimensions, then blocks down and across.
  int64_t block_count;
  int64_t grain;
  int grid_rank;
  const int64_t *grid_dims;
  const int64_t *grid_strides;  // in bytes: grid_rank for each operand
} belay_map_schedule;

static inline int64_t belay_map_row_stride(const belay_view *arranged) {
  return arranged->strides[arranged->rank - 2];
}

static inline int64_t belay_map_column_stride(const belay_view *arranged) {
  return arranged->strides[arranged->rank - 1];
}

static inline int64_t belay_map_output_size_bytes(const belay_map_schedule *schedule) {
  return schedule->steps[schedule->step_count - 1].to_strides.size_bytes;
}

// Completes a schedule that has only its chain. `views` have been arranged.
belay_status belay_map_complete(belay_map_schedule *schedule, const belay_view *views,
                                belay_arena *arena);

// The part of that which sets the steps, once the tiling is known. Gives the most elements that a
// block may have, for its registers to fit.
belay_status belay_map_choose_steps(belay_map_schedule *schedule, const belay_view *views,
                                    belay_arena *arena, int64_t *out_block_elements);

// ---- Spans, for running several chains together. Elements are numbered in the row-major order of
// the arranged `views`, whose data pointers are not used.

// A bit for each operand that has its elements end to end in that order. 0 for a chain that cannot
// run in spans.
uint32_t belay_map_dense_operands(const belay_map_schedule *schedule, const belay_view *views);

// Does the elements [begin, end), on this thread and through the caches. `data` has the address of
// element `begin` for each of the `dense` operands, and of element 0 for the others.
void belay_map_run_span(const belay_map_schedule *schedule, const belay_view *views, uint32_t dense,
                        char *const *data, int64_t begin, int64_t end);

#endif  // BELAY_KERNELS_MAP_SCHEDULE_H_
