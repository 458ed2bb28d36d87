// A few rows times dense rows. The register tile reads a few of those at a time where they lie, and
// crosses their whole width. Meanwhile the next few are prefetched at an even pace, in the order
// of their memory.
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/thin.h"
#include "kernels/matmul/tile.h"

enum { SPREAD_LINES = 4, LINES_AHEAD = 8 };

// Each step of a tile prefetches as many lines as it reads, but moves on only by its share.
typedef struct lookahead {
  uintptr_t row;
  int64_t done_bytes, run_bytes, pace_bytes;
} lookahead;

// A few rows of B, and the columns of x that meet them.
typedef struct layer {
  int64_t rows, depth, columns, strips;
  const float *x;
  int64_t x_stride;
  const char *b;
  int64_t stride_bytes;
  float *sums;
  int64_t sums_stride;
  lookahead ahead;
} layer;

BELAY_INLINE int64_t lines_of(aclDataType dtype) {
  return belay_ceil_div(GEMM_COLUMNS * gemm_type_size(dtype), BELAY_LINE_BYTES);
}

BELAY_INLINE void look_further(aclDataType dtype, int64_t stride_bytes, lookahead *ahead) {
  GEMM_UNROLLED(int64_t i = 0; i < lines_of(dtype); ++i) {
    belay_prefetch_far((const void *)ahead->row, ahead->done_bytes + i * BELAY_LINE_BYTES);
  }
  ahead->done_bytes += ahead->pace_bytes;
  if (ahead->done_bytes < ahead->run_bytes) return;
  ahead->done_bytes = 0;
  ahead->row += (uintptr_t)stride_bytes;
}

// Each of its vectors has `count` columns.
BELAY_INLINE void multiply_tile(int rows, aclDataType dtype, int vectors, int64_t count, layer *s,
                                int64_t row, int64_t column) {
  const int64_t size = gemm_type_size(dtype);
  const float *x = s->x + row * s->x_stride;
  const char *b = s->b + column * size;
  gemm_tile tile;
  gemm_tile_zero(&tile);
  for (const float *end = x + s->depth; x < end; ++x, b += s->stride_bytes) {
    if (vectors > 1) look_further(dtype, s->stride_bytes, &s->ahead);
    vf32 line[GEMM_VECTORS];
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      line[v] = thin_load(dtype, b + v * VF32_LANES * size, count * size);
      VECTOR_SETTLE(line[v]);
    }
    gemm_tile_multiply(&tile, rows, vectors, 1, x, s->x_stride, 1, (const float *)line, 0);
  }
  float *sums = s->sums + row * s->sums_stride + column;
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      tile.sums[i][v] += vf32_load(sums + i * s->sums_stride + v * VF32_LANES);
    }
  }
  gemm_tile_store(&tile, rows, vectors, sums, s->sums_stride);
}

BELAY_INLINE void multiply_layer(aclDataType dtype, layer *s) {
  const int64_t height = s->rows / s->strips, taller = s->rows % s->strips;
  for (int64_t column = 0, count; column < s->columns; column += count) {
    const int64_t left = s->columns - column;
    count = left >= GEMM_COLUMNS ? GEMM_COLUMNS : belay_min(left, VF32_LANES);
    for (int64_t strip = 0, row = 0; strip < s->strips; ++strip) {
      const int64_t rows = height + (strip < taller);
      if (count == GEMM_COLUMNS)
        GEMM_FOR_ROWS(rows, multiply_tile, dtype, GEMM_VECTORS, VF32_LANES, s, row, column);
      else
        GEMM_FOR_ROWS(rows, multiply_tile, dtype, 1, count, s, row, column);
      row += rows;
    }
  }
}

// These take a copy, which no store can alias.
__attribute__((noinline)) static void layer_f32(layer s) { multiply_layer(ACL_FLOAT, &s); }
__attribute__((noinline)) static void layer_f16(layer s) { multiply_layer(ACL_FLOAT16, &s); }
__attribute__((noinline)) static void layer_bf16(layer s) { multiply_layer(ACL_BF16, &s); }

// ---- One or two rows
//
// Multiples of B's rows are added straight to the sums. Each of those has a load instruction of its
// own: one that steps from row to row misleads the CPU's prefetcher, and costs a third of the
// speed.

BELAY_INLINE void spread_vector(aclDataType dtype, int lines, const thin_product *t, int64_t p,
                                int64_t column, int64_t count) {
  vf32 b[SPREAD_LINES];
  GEMM_UNROLLED(int64_t q = 0; q < lines; ++q) {
    const int64_t index = (p + q) * t->b_stride + column;
    belay_prefetch(t->b, (index + LINES_AHEAD * t->b_stride) * gemm_type_size(dtype));
    b[q] = vf32_load_as(dtype, t->b, index, count);
  }
  for (int64_t i = 0; i < t->rows; ++i) {
    const float *x = t->x + i * t->x_stride + p;
    float *to = t->sums + i * t->sums_stride + column;
    vf32 sum = vf32_splat(x[0]) * b[0];
    GEMM_UNROLLED(int q = 1; q < lines; ++q) sum = vf32_fma(vf32_splat(x[q]), b[q], sum);
    vf32_store(to, vf32_load(to) + sum);
  }
}

BELAY_INLINE void spread_lines(aclDataType dtype, int lines, const thin_product *t, int64_t p) {
  int64_t j = 0;
  for (; j + VF32_LANES <= t->columns; j += VF32_LANES)
    spread_vector(dtype, lines, t, p, j, VF32_LANES);
  if (j < t->columns) spread_vector(dtype, lines, t, p, j, t->columns - j);
}

BELAY_INLINE void spread_rows(aclDataType dtype, const thin_product *t) {
  int64_t p = 0;
  for (; p + SPREAD_LINES <= t->depth; p += SPREAD_LINES) spread_lines(dtype, SPREAD_LINES, t, p);
  for (; p < t->depth; ++p) spread_lines(dtype, 1, t, p);
}

__attribute__((noinline)) static void spread(aclDataType dtype, thin_product t) {
  GEMM_FOR_TYPE(dtype, spread_rows, &t);
}

// ---- The driver

static void multiply(gemm_step step, aclDataType dtype, const thin_product *t) {
  (void)step;
  if (t->rows <= 2) {
    spread(dtype, *t);
    return;
  }
  const int64_t size = gemm_type_size(dtype);
  layer s = {.rows = t->rows,
             .columns = t->columns,
             .strips = belay_ceil_div(t->rows, GEMM_ROWS),
             .x_stride = t->x_stride,
             .stride_bytes = t->b_stride * size,
             .sums = t->sums,
             .sums_stride = t->sums_stride};
  const int64_t depth = thin_layer_depth(t->rows);
  const int64_t tiles = belay_max(t->columns / GEMM_COLUMNS, 1) * s.strips;
  s.ahead.run_bytes = t->columns * size;
  if (((uintptr_t)t->b | (uintptr_t)s.stride_bytes) % BELAY_LINE_BYTES)
    s.ahead.run_bytes += BELAY_LINE_BYTES;
  s.ahead.pace_bytes = belay_ceil_div(s.ahead.run_bytes, tiles);
  for (int64_t p = 0; p < t->depth; p += depth) {
    s.depth = belay_min(depth, t->depth - p);
    s.x = t->x + p;
    s.b = t->b + p * s.stride_bytes;
    s.ahead.row = (uintptr_t)s.b + (uintptr_t)(s.depth * s.stride_bytes);
    (dtype == ACL_FLOAT ? layer_f32 : dtype == ACL_BF16 ? layer_bf16 : layer_f16)(s);
  }
}

const thin_dense_kernel BELAY_ISA_NAME(belay_gemm_thin_rows) = {multiply};
