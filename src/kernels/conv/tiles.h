// What the convolutions that are built on the register tile share, for *.isa.c files.
#ifndef BELAY_KERNELS_CONV_TILES_H_
#define BELAY_KERNELS_CONV_TILES_H_

#include "kernels/conv/conv_f32.h"
#include "kernels/matmul/tile.h"
#include "kernels/prefetch.h"

// Calls function(operands, rows, vectors), with both sizes as constants.
#define TILE_WITH_SIZE(function, operands, rows, vectors)                                         \
  ((vectors) == GEMM_VECTORS             ? TILE_WITH_ROWS(function, operands, rows, GEMM_VECTORS) \
   : (vectors) == 1 || GEMM_VECTORS == 2 ? TILE_WITH_ROWS(function, operands, rows, 1)            \
   : (vectors) == 2                      ? TILE_WITH_ROWS(function, operands, rows, 2)            \
                    : TILE_WITH_ROWS(function, operands, rows, GEMM_VECTORS - 1))
#define TILE_WITH_ROWS(function, operands, rows, vectors) \
  ((rows) == 6   ? function(operands, 6, vectors)         \
   : (rows) == 5 ? function(operands, 5, vectors)         \
   : (rows) == 4 ? function(operands, 4, vectors)         \
   : (rows) == 3 ? function(operands, 3, vectors)         \
   : (rows) == 2 ? function(operands, 2, vectors)         \
                 : function(operands, 1, vectors))
_Static_assert(GEMM_ROWS == 6 && GEMM_VECTORS <= 4, "TILE_WITH_SIZE lists the sizes");

// Where part `number` starts, of `parts` that share `total` as evenly as they can.
static inline int64_t share_start(int64_t total, int64_t parts, int64_t number) {
  return total / parts * number + belay_min(number, total % parts);
}

// The next part of `left`, when it goes into as few parts of at most `most` as it can, and none of
// them is needlessly small. A narrow tile waits for its own sums.
static inline int64_t next_share(int64_t left, int64_t most) {
  return left >= most * most ? most : belay_ceil_div(left, belay_ceil_div(left, most));
}

// The time of a tile's multiply-add, where that of the widest is 1.
static inline double tile_slowness(int64_t vectors) {
  return vectors >= 3 ? 1 : vectors == 1 ? 2 : GEMM_VECTORS == 2 ? 1 : 1.3;
}

// Rows that will be needed soon. They are too many and too short for the hardware to see streams
// in them, and asking for all at once would stall the arithmetic.
typedef struct upcoming {
  const void *base;
  int64_t rows, stride_bytes, length_bytes;
  int64_t row_bytes, done_bytes;  // how far it has come
} upcoming;

static inline upcoming upcoming_rows(const float *base, int64_t offset, int64_t rows,
                                     int64_t stride, int64_t length) {
  const int64_t size = sizeof(float);
  if (stride <= length && rows > 0)
    return (upcoming){base, 1, 0, ((rows - 1) * stride + length) * size, offset * size, 0};
  return (upcoming){base, rows, stride * size, length * size, offset * size, 0};
}

// Asks for about `lines` more lines, and says whether that was all.
BELAY_INLINE bool upcoming_fetch(upcoming *next, int64_t lines) {
  upcoming u = *next;
  for (; lines > 0 && u.rows > 0; --lines) {
    belay_prefetch_far(u.base, u.row_bytes + belay_min(u.done_bytes, u.length_bytes - 1));
    if (u.done_bytes < u.length_bytes) {
      u.done_bytes += BELAY_LINE_BYTES;
    } else {
      u.done_bytes = 0;
      u.row_bytes += u.stride_bytes;
      --u.rows;
    }
  }
  *next = u;
  return u.rows <= 0;
}

#endif  // BELAY_KERNELS_CONV_TILES_H_
