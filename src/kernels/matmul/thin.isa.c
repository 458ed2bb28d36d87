// The product of a few rows and a large matrix, whose speed is that of reading the matrix. B is
// read once, where it lies, along whichever of its dimensions is dense.
#include "kernels/matmul/thin.h"
#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/quantized.h"
#include "kernels/matmul/streams.h"
#include "kernels/matmul/tile.h"

enum {
  DOT_ROWS = 3,
  SPREAD_ROWS = 4,
  STAGE_LINES = 4,         // of B, rows or columns, that are expanded at a time
  MAX_QUANTIZED_ROWS = 4,  // past this, expanding the weights once is faster
  LINES_AHEAD = 8,
};

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);
static const belay_quantized_kernels *const quantized = &BELAY_ISA_NAME(belay_gemm_quantized);
static const thin_tile_kernels *const tiles = &BELAY_ISA_NAME(belay_gemm_thin_tiles);

// ---- Dense columns: each sum is a dot product.

BELAY_INLINE void dot_step(aclDataType dtype, int rows, const float *x, int64_t x_stride,
                           const char *b, int64_t spacing_bytes, int64_t count,
                           vf32 sums[DOT_ROWS][GEMM_STREAMS]) {
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const vf32 column = vf32_load_as(dtype, b + j * spacing_bytes, 0, count);
    GEMM_UNROLLED(int i = 0; i < rows; ++i) {
      sums[i][j] = vf32_fma(vf32_load_as(ACL_FLOAT, x, i * x_stride, count), column, sums[i][j]);
    }
  }
}

// Of `column`, and those that follow it at intervals of `spacing`.
BELAY_INLINE void dot_tile(aclDataType dtype, int rows, const thin_product *t, int64_t row,
                           int64_t column, int64_t spacing, int64_t ahead_bytes) {
  const int64_t size = gemm_type_size(dtype);
  const int64_t line = BELAY_LINE_BYTES / size;
  const int64_t spacing_bytes = spacing * t->b_stride * size;
  const float *x = t->x + row * t->x_stride;
  const char *b = t->b + column * t->b_stride * size;
  vf32 sums[DOT_ROWS][GEMM_STREAMS] = {0};
  int64_t left = t->depth;
  for (; left >= line; left -= line, x += line, b += BELAY_LINE_BYTES) {
    GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
      belay_prefetch(b, j * spacing_bytes + ahead_bytes);
    }
    GEMM_UNROLLED(int64_t v = 0; v < line; v += VF32_LANES) {
      dot_step(dtype, rows, x + v, t->x_stride, b + v * size, spacing_bytes, VF32_LANES, sums);
    }
  }
  for (; left >= VF32_LANES; left -= VF32_LANES, x += VF32_LANES, b += VF32_LANES * size)
    dot_step(dtype, rows, x, t->x_stride, b, spacing_bytes, VF32_LANES, sums);
  if (left) dot_step(dtype, rows, x, t->x_stride, b, spacing_bytes, left, sums);
  GEMM_UNROLLED(int i = 0; i < rows; ++i) {
    float *to = t->sums + (row + i) * t->sums_stride + column;
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) to[j * spacing] = vf32_sum(sums[i][j]);
  }
}

BELAY_INLINE void dot_columns(aclDataType dtype, const thin_product *t) {
  const int64_t size = gemm_type_size(dtype);
  const int64_t ahead = gemm_bytes_ahead(t->depth * size, t->b_stride * size);
  for (gemm_streams s = gemm_streams_start(t->columns); s.column < t->columns;
       gemm_streams_advance(&s, 1)) {
    int64_t i = 0;
    for (; i + DOT_ROWS <= t->rows; i += DOT_ROWS)
      dot_tile(dtype, DOT_ROWS, t, i, s.column, s.spacing, ahead);
    if (t->rows - i == 2) dot_tile(dtype, 2, t, i, s.column, s.spacing, ahead);
    if (t->rows - i == 1) dot_tile(dtype, 1, t, i, s.column, s.spacing, ahead);
  }
}

// ---- Dense rows: multiples of them are added to the sums.

BELAY_INLINE void spread_vector(aclDataType dtype, int lines, const thin_product *t, int64_t p,
                                int64_t column, int64_t count) {
  vf32 b[SPREAD_ROWS];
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
  for (; p + SPREAD_ROWS <= t->depth; p += SPREAD_ROWS) spread_lines(dtype, SPREAD_ROWS, t, p);
  for (; p < t->depth; ++p) spread_lines(dtype, 1, t, p);
}

// ---- The driver

// These take a copy, which no store can alias, so its members stay in registers.
__attribute__((noinline)) static void dot(aclDataType dtype, thin_product t) {
  GEMM_FOR_TYPE(dtype, dot_columns, &t);
}
__attribute__((noinline)) static void spread(aclDataType dtype, thin_product t) {
  GEMM_FOR_TYPE(dtype, spread_rows, &t);
}

static bool is_strided(const belay_matrix *b) { return !b->fill && !b->runs.width; }

static bool multiply_quantized(const belay_matrix *b, const belay_submatrix *block,
                               const thin_product *t, float *stage) {
  if (b->fill != quantized->fill || t->rows > MAX_QUANTIZED_ROWS) return false;
  for (int64_t i = 0; i < t->rows; ++i) {
    if (!BELAY_ISA_NAME(belay_gemm_quantized_row)
             .multiply(b->context, block, t->x + i * t->x_stride, stage,
                       t->sums + i * t->sums_stride)) {
      return false;
    }
  }
  return true;
}

static void multiply_by_columns(const belay_matrix *b, const belay_submatrix *block, thin_product t,
                                float *stage) {
  if (is_strided(b) && b->row_stride == 1) {
    t.b = belay_matrix_at(b, block->row, block->column);
    t.b_stride = b->column_stride;
    dot(b->dtype, t);
    return;
  }
  if (multiply_quantized(b, block, &t, stage)) return;
  const belay_matrix columns = belay_matrix_transposed(*b);
  float *sums = t.sums;
  t.b = (const char *)stage;
  t.b_stride = t.x_stride;
  for (int64_t j = 0; j < block->columns; j += STAGE_LINES) {
    t.columns = belay_min(STAGE_LINES, block->columns - j);
    t.sums = sums + j;
    packing->rows(&columns,
                  &(belay_submatrix){block->column + j, t.columns, block->row, block->rows}, stage,
                  t.b_stride);
    dot(ACL_FLOAT, t);
  }
}

static void multiply_by_rows(const belay_matrix *b, const belay_submatrix *block, thin_product t,
                             float *stage) {
  memset(t.sums, 0, sizeof(float) * (size_t)(t.rows * t.sums_stride));
  if (is_strided(b) && b->column_stride == 1) {
    t.b = belay_matrix_at(b, block->row, block->column);
    t.b_stride = b->row_stride;
    spread(b->dtype, t);
    return;
  }
  float *x = t.x;
  t.b = (const char *)stage;
  t.b_stride = t.sums_stride;
  for (int64_t p = 0; p < block->rows; p += STAGE_LINES) {
    t.depth = belay_min(STAGE_LINES, block->rows - p);
    t.x = x + p;
    packing->rows(b, &(belay_submatrix){block->row + p, t.depth, block->column, block->columns},
                  stage, t.b_stride);
    spread(ACL_FLOAT, t);
  }
}

static void multiply_slice(const belay_gemm *gemm, const belay_submatrix *slice,
                           const thin_product *t, float *stage) {
  const belay_matrix *b = &gemm->b;
  if (b->fill == quantized->fill ? tiles->multiply_quantized(b->context, slice, t, stage)
                                 : tiles->multiply(b, slice, t, stage))
    return;
  if (gemm_reads_columns(b, gemm->n))
    multiply_by_columns(b, slice, *t, stage);
  else
    multiply_by_rows(b, slice, *t, stage);
}

// Whole columns make the longest streams, but the rows of x have to stay in the cache.
static int64_t slice_depth(const belay_gemm *gemm) {
  const bool streams = gemm->m <= 2 && gemm_reads_columns(&gemm->b, gemm->n);
  return gemm_equal_part(gemm->k, streams ? BELAY_QUANTIZED_MAX_DEPTH : 2048, 128);
}

static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  (void)board;
  const int64_t depth = slice_depth(gemm);
  // A line more than is needed keeps the rows out of each other's cache sets.
  const int64_t x_stride = belay_round_up(depth, 128) + 16;
  const int64_t width = belay_round_up(block->columns, 16);
  const int64_t floats = block->rows * (x_stride + 3 * width) +
                         STAGE_LINES * belay_max(x_stride, width) + THIN_PARTIAL_SUMS * VF32_LANES;
  float *x = belay_scratch_push(sizeof(float) * (size_t)floats);
  if (!x) return BELAY_OUT_OF_MEMORY;
  float *totals = x + block->rows * x_stride;
  float *later = totals + block->rows * width;
  float *stage = later + block->rows * width;

  thin_product t = {block->rows, 0, block->columns, x, x_stride, .sums_stride = width};
  for (int64_t p = 0; p < gemm->k; p += depth) {
    t.depth = belay_min(depth, gemm->k - p);
    t.sums = p ? later : totals;
    packing->rows(&gemm->a, &(belay_submatrix){block->row, block->rows, p, t.depth}, x, x_stride);
    multiply_slice(gemm, &(belay_submatrix){p, t.depth, block->column, block->columns}, &t, stage);
    for (int64_t i = 0; p && i < block->rows * width; i += VF32_LANES)
      vf32_store(totals + i, vf32_load(totals + i) + vf32_load(later + i));
  }
  packing->finish(gemm, block, totals, width);
  belay_scratch_pop(x);
  return BELAY_OK;
}

const gemm_method BELAY_ISA_NAME(belay_gemm_thin) = {.blocking = gemm_thin_blocking, .run = run};
