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

#define BELAY_MAP_MAX_OPERANDS (BELAY_CHAIN_MAX_INPUTS + 1)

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

typedef struct belay_map_step {
  belay_formula_loop *loop;  // null for a conversion
  belay_convert_fn convert;
  bool single;  // its result is one value for the whole block
  int arity;
  uint32_t uniform;
  belay_map_place to;
  belay_map_place from[BELAY_FORMULA_MAX_ARITY];
  belay_map_strides to_strides;  // of a conversion
  belay_map_strides from_strides;
  bool transposes;
} belay_map_step;

// How a block reaches the output.
typedef enum belay_map_route {
  BELAY_MAP_DIRECT,
  BELAY_MAP_STREAMED_COPY,   // of dense rows, past the caches
  BELAY_MAP_STREAMED_CHAIN,  // the same through a small buffer, in place of the output
  BELAY_MAP_STAGED,          // a transposition through a buffer, so that both sides see long runs
} belay_map_route;

// Short strips alternate reads and writes quickly enough for the two to overlap.
#define BELAY_MAP_STRIP_BYTES 1024

typedef struct belay_map_schedule {
  belay_chain chain;
  const belay_map_step *steps;
  int step_count;
  int operand_count;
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

#endif  // BELAY_KERNELS_MAP_SCHEDULE_H_
