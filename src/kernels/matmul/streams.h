// The order in which a matrix-vector product reads dense columns from memory.
//
// Several columns are multiplied together, to share the loads of the vector. Were they neighbours,
// their reads would interleave within a page and defeat the hardware's prefetcher. So each comes
// from its own part of the block, and the parts are read as that many plain streams.
#ifndef BELAY_KERNELS_MATMUL_STREAMS_H_
#define BELAY_KERNELS_MATMUL_STREAMS_H_

#include "base/arith.h"

#define GEMM_STREAMS 4

// Stream j is at `column + j * spacing`. For the last few columns the spacing is zero, and all
// streams give the same sum.
typedef struct gemm_streams {
  int64_t column, spacing;
} gemm_streams;

static inline gemm_streams gemm_streams_start(int64_t columns) {
  return (gemm_streams){0, columns / GEMM_STREAMS};
}

// A step may not pass the end of a part.
static inline void gemm_streams_advance(gemm_streams *s, int64_t step) {
  s->column += step;
  if (s->column == s->spacing) *s = (gemm_streams){s->spacing * GEMM_STREAMS, 0};
}

// How far ahead to prefetch, in lines of which `length_bytes` are read every `stride_bytes`.
static inline int64_t gemm_bytes_ahead(int64_t length_bytes, int64_t stride_bytes) {
  enum { DISTANCE = 1024 };
  if (stride_bytes == length_bytes || length_bytes >= 2 * DISTANCE) return DISTANCE;
  return belay_ceil_div(DISTANCE, length_bytes) * stride_bytes;
}

#endif  // BELAY_KERNELS_MATMUL_STREAMS_H_
