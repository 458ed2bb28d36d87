// The conversion and transposition loops that each instruction set supplies.
#ifndef BELAY_KERNELS_CONVERT_TABLE_H_
#define BELAY_KERNELS_CONVERT_TABLE_H_

#include "base/isa.h"
#include "kernels/convert.h"

typedef struct belay_convert_table {
  // Null for a pair that has no vector loop.
  belay_convert_fn (*find)(aclDataType to, aclDataType from);

  // belay_transpose_block for 2-byte and 4-byte elements, when both sizes are multiples of `tile`.
  int64_t tile;
  void (*transpose)(int64_t rows, int64_t columns, int64_t size_bytes, void *to, int64_t to_stride,
                    const void *from, int64_t from_stride);

  void (*move_rows)(const belay_row_copy *rows);
  void (*pair_floats)(int64_t count, void *out, const void *const *inputs, uint32_t uniform);
  void (*copy_uncached)(void *to, const void *from, int64_t size_bytes);
  void (*fence_uncached)(void);
} belay_convert_table;

// The portable loop from a 4-byte type to itself.
void belay_move_words(int64_t count, void *to, int64_t to_stride, const void *from,
                      int64_t from_stride);

BELAY_ISA_DECLARE(belay_convert_table, belay_convert_loops);

#endif  // BELAY_KERNELS_CONVERT_TABLE_H_
