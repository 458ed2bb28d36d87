// The order in which a matrix-vector product reads dense columns from memory.
//
// Several columns are multiplied together, to share the loads of the vector. Were they neighbours,
// their reads would interleave within a page and defeat the hardware's prefetcher. So each comes
// from its own part of the block, and the parts are read as that many plain streams.
#ifndef BELAY_KERNELS_MATMUL_STREAMS_H_
#define BELAY_KERNELS_MATMUL_STREAMS_H_

#include "base/arith.h"
#include "kernels/vector/integers.h"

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

// Stores or adds each stream's sum over its lanes. They share the shuffles, and each has the same
// order.
BELAY_INLINE void gemm_streams_sum(const vf32 sums[GEMM_STREAMS], bool adds, float *to,
                                   int64_t spacing) {
  typedef float four __attribute__((vector_size(16)));
  vu32 rows[] = {(vu32)sums[0], (vu32)sums[1], (vu32)sums[2], (vu32)sums[3]};
  vu32_transpose4(rows);
  const union {
    vf32 whole;
    four parts[VF32_LANES / 4];
  } x = {((vf32)rows[0] + (vf32)rows[1]) + ((vf32)rows[2] + (vf32)rows[3])};
  four total = x.parts[0];
#pragma GCC unroll 4
  for (int i = 1; i < VF32_LANES / 4; ++i) total += x.parts[i];
  if (adds) total += (four){to[0], to[spacing], to[2 * spacing], to[3 * spacing]};
#pragma GCC unroll 4
  for (int j = 0; j < GEMM_STREAMS; ++j) to[j * spacing] = total[j];
}

// How far ahead to prefetch, in lines of which `length_bytes` are read every `stride_bytes`.
static inline int64_t gemm_bytes_ahead(int64_t length_bytes, int64_t stride_bytes) {
  enum { DISTANCE = 1024 };
  if (stride_bytes == length_bytes || length_bytes >= 2 * DISTANCE) return DISTANCE;
  return belay_ceil_div(DISTANCE, length_bytes) * stride_bytes;
}

#endif  // BELAY_KERNELS_MATMUL_STREAMS_H_
