// The product of a few rows of int8 and a large matrix whose columns are dense. Each sum is a dot
// product, and B is read once, where it lies.
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/streams.h"
#include "kernels/matmul/tile.h"

enum { BYTES = sizeof(vu32), DOT_ROWS = VF32_REGISTERS / 8 };

static const gemm_integer_packing *const packing = &BELAY_ISA_NAME(belay_gemm_integers);

typedef struct dots {
  int64_t rows, depth, columns;
  const float *x;  // packed
  int64_t x_stride;
  const char *b;
  int64_t b_stride;
  float *sums;
  int64_t sums_stride;
} dots;

BELAY_INLINE void dot_step(gemm_step step, int rows, const dots *t, const float *x, const char *b,
                           int64_t spacing_bytes, int64_t count,
                           vu32 sums[DOT_ROWS][GEMM_STREAMS]) {
  const int64_t lanes = (count + 3) >> 2;
  const int64_t quads = (t->depth + 3) >> 2;
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const vu32 column = vu32_load_bytes(b + j * spacing_bytes, count);
    GEMM_UNROLLED(int i = 0; i < rows; ++i) {
      const vu32 first = (vu32)vf32_load_as(ACL_FLOAT, x, i * t->x_stride, lanes);
      if (step == GEMM_QUAD) {
        sums[i][j] = vu32_dot_quads(column ^ VECTOR_QUAD_BIAS, first, sums[i][j]);
        continue;
      }
      const vu32 second = (vu32)vf32_load_as(ACL_FLOAT, x, i * t->x_stride + quads, lanes);
      sums[i][j] = vu32_dot_words(vu32_even_bytes(column), first, sums[i][j]);
      sums[i][j] = vu32_dot_words(vu32_odd_bytes(column), second, sums[i][j]);
    }
  }
}

BELAY_INLINE void dot_tile(gemm_step step, int rows, const dots *t, int64_t row, gemm_streams s,
                           int64_t ahead_bytes) {
  const int64_t spacing_bytes = s.spacing * t->b_stride;
  const float *x = t->x + row * t->x_stride;
  const char *b = t->b + s.column * t->b_stride;
  vu32 sums[DOT_ROWS][GEMM_STREAMS] = {0};
  int64_t p = 0;
  for (; p + BYTES <= t->depth; p += BYTES) {
    GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
      belay_prefetch(b, p + j * spacing_bytes + ahead_bytes);
    }
    dot_step(step, rows, t, x + (p >> 2), b + p, spacing_bytes, BYTES, sums);
  }
  if (p < t->depth) dot_step(step, rows, t, x + (p >> 2), b + p, spacing_bytes, t->depth - p, sums);
  GEMM_UNROLLED(int i = 0; i < rows; ++i) {
    uint32_t start = 0;
    if (step == GEMM_QUAD) memcpy(&start, x + i * t->x_stride + ((t->depth + 3) >> 2), 4);
    float *to = t->sums + (row + i) * t->sums_stride + s.column;
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
      memcpy(to + j * s.spacing, &(uint32_t){start + vu32_sum(sums[i][j])}, 4);
    }
  }
}

BELAY_INLINE void dot_columns(gemm_step step, dots t) {
  const int64_t ahead = gemm_bytes_ahead(t.depth, t.b_stride);
  for (gemm_streams s = gemm_streams_start(t.columns); s.column < t.columns;
       gemm_streams_advance(&s, 1)) {
    int64_t i = 0;
    for (; i + DOT_ROWS <= t.rows; i += DOT_ROWS) dot_tile(step, DOT_ROWS, &t, i, s, ahead);
    for (; i < t.rows; ++i) dot_tile(step, 1, &t, i, s, ahead);
  }
}

static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  (void)board;
  // A line more than is needed keeps the rows out of each other's cache sets.
  const int64_t x_stride = belay_round_up(gemm_steps_in(gemm->step, gemm->k), 16) + 16;
  const int64_t width = belay_round_up(block->columns, 16);
  float *x = belay_scratch_push(sizeof(float) * (size_t)(block->rows * (x_stride + width)));
  if (!x) return BELAY_OUT_OF_MEMORY;
  packing->rows(gemm->step, &gemm->a, &(belay_submatrix){block->row, block->rows, 0, gemm->k}, x,
                x_stride);
  const dots t = {.rows = block->rows,
                  .depth = gemm->k,
                  .columns = block->columns,
                  .x = x,
                  .x_stride = x_stride,
                  .b = belay_matrix_at(&gemm->b, 0, block->column),
                  .b_stride = gemm->b.column_stride,
                  .sums = x + block->rows * x_stride,
                  .sums_stride = width};
  if (gemm->step == GEMM_QUAD)
    dot_columns(GEMM_QUAD, t);
  else
    dot_columns(GEMM_WORDS, t);
  packing->finish(gemm, block, t.sums, width);
  belay_scratch_pop(x);
  return BELAY_OK;
}

const gemm_method BELAY_ISA_NAME(belay_gemm_thin_integers) = {.blocking = gemm_thin_blocking,
                                                              .run = run};
