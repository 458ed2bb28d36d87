// The register tile of the matrix product, fed by the packing in pack.h, for *.isa.c files that
// build fused kernels of their own. Others call belay_gemm_run.
//
//   gemm_tile tile;
//   gemm_tile_zero(&tile);
//   gemm_tile_multiply(&tile, GEMM_ROWS, GEMM_VECTORS, depth, a, depth, 1, panel, GEMM_COLUMNS);
//   gemm_tile_store(&tile, GEMM_ROWS, GEMM_VECTORS, c, c_stride);
//
// A tile stays in registers as long as every index into it is a constant: `rows` and `vectors` must
// be constants, and other loops over it use GEMM_UNROLLED.
#ifndef BELAY_KERNELS_MATMUL_TILE_H_
#define BELAY_KERNELS_MATMUL_TILE_H_

#include "kernels/matmul/pack.h"
#include "kernels/vector/dots.h"
#include "kernels/vector/pairs.h"

// Three quarters of the registers hold sums; the rest hold a row of B and an element of A.
#define GEMM_ROWS 6
#define GEMM_VECTORS (VF32_REGISTERS / 8)
#define GEMM_COLUMNS ((int64_t)GEMM_VECTORS * VF32_LANES)

#define GEMM_UNROLLED _Pragma("GCC unroll 16") for

typedef struct gemm_tile {
  vf32 sums[GEMM_ROWS][GEMM_VECTORS];
} gemm_tile;

BELAY_INLINE void gemm_tile_zero(gemm_tile *tile) {
  GEMM_UNROLLED(int i = 0; i < GEMM_ROWS; ++i) {
    GEMM_UNROLLED(int v = 0; v < GEMM_VECTORS; ++v) tile->sums[i][v] = vf32_zero();
  }
}

BELAY_INLINE void gemm_tile_store(const gemm_tile *tile, int rows, int vectors, float *to,
                                  int64_t stride) {
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      vf32_store(to + i * stride + v * VF32_LANES, tile->sums[i][v]);
    }
  }
}

// VF32_LANES steps of the product below, along dense rows of A. NEON's multiply-add takes a factor
// from any lane at no cost, so one load serves a row, and leaves two registers for B.
BELAY_INLINE void gemm_tile_multiply_by_lane(gemm_tile *tile, int rows, int vectors, const float *a,
                                             int64_t a_row_stride, const float *b,
                                             int64_t b_stride) {
  vf32 steps[GEMM_ROWS];
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) steps[i] = vf32_load(a + i * a_row_stride);
  GEMM_UNROLLED(int64_t p = 0; p < VF32_LANES; ++p) {
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      const vf32 y = vf32_load(b + p * b_stride + v * VF32_LANES);
      GEMM_UNROLLED(int i = 0; i < rows; ++i) {
        tile->sums[i][v] = vf32_fma(vf32_splat(steps[i][p]), y, tile->sums[i][v]);
      }
    }
  }
}

static inline bool gemm_in_pairs(const belay_gemm *gemm) {
  return VECTOR_MAY_DOT_PAIRS && gemm->step == GEMM_PAIR;
}

BELAY_INLINE vf32 gemm_multiply_add(gemm_step step, vf32 a, vf32 b, vf32 sum) {
  switch (step) {
    case GEMM_FLOAT: return vf32_fma(a, b, sum);
    case GEMM_PAIR: return vf32_dot_pairs(a, b, sum);
    case GEMM_TINY_PAIR: return vf32_fma_pairs(a, b, sum);
    case GEMM_QUAD: return (vf32)vu32_dot_quads((vu32)b, (vu32)a, (vu32)sum);
    default: return (vf32)vu32_dot_words((vu32)a, (vu32)b, (vu32)sum);
  }
}

// Adds a[i * a_row_stride + p * a_depth_stride] * b[p * b_stride + j] to element (i, j), for p from
// 0 to `depth` in order. A is read an element at a time, so it needs no packing, transposed or not.
// `step` is a constant. The sums of integers are integers, in the place of the floats.
BELAY_INLINE void gemm_tile_multiply_as(gemm_step step, gemm_tile *tile, int rows, int vectors,
                                        int64_t depth, const float *a, int64_t a_row_stride,
                                        int64_t a_depth_stride, const float *b, int64_t b_stride) {
#if defined(VECTOR_NEON)
  for (; step == GEMM_FLOAT && a_depth_stride == 1 && depth >= VF32_LANES;
       depth -= VF32_LANES, a += VF32_LANES, b += VF32_LANES * b_stride)
    gemm_tile_multiply_by_lane(tile, rows, vectors, a, a_row_stride, b, b_stride);
#else
#pragma GCC unroll 4
#endif
  for (int64_t p = 0; p < depth; ++p, a += a_depth_stride, b += b_stride) {
    vf32 row[GEMM_VECTORS];
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) row[v] = vf32_load(b + v * VF32_LANES);
    GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
      const float *factor = a + i * a_row_stride;
      const vf32 x = step == GEMM_FLOAT ? vf32_splat(*factor) : vf32_splat_pair(factor);
      GEMM_UNROLLED(int v = 0; v < vectors; ++v) {
        tile->sums[i][v] = gemm_multiply_add(step, x, row[v], tile->sums[i][v]);
      }
    }
  }
}

BELAY_INLINE void gemm_tile_multiply(gemm_tile *tile, int rows, int vectors, int64_t depth,
                                     const float *a, int64_t a_row_stride, int64_t a_depth_stride,
                                     const float *b, int64_t b_stride) {
  gemm_tile_multiply_as(GEMM_FLOAT, tile, rows, vectors, depth, a, a_row_stride, a_depth_stride, b,
                        b_stride);
}

#endif  // BELAY_KERNELS_MATMUL_TILE_H_
