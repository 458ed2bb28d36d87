// Packs int8 matrices for the register tile, and scales their sums.
//
// A step is four neighbours along the depth. For GEMM_WORDS, the even bytes of all steps come
// first, and then the odd ones. For GEMM_QUAD, B is biased, and each row of A is followed by the
// sum that cancels that. A is padded with zeros, so B's padding may be anything.
#include "kernels/convert.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"

enum { BYTES = sizeof(vu32), STAGE_COLUMNS = 512 };

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

// A vector at most, from an element along its row.
static vu32 gather_bytes(const belay_matrix *x, int64_t row, int64_t column, int64_t count) {
  int8_t bytes[BYTES] = {0};
  for (int64_t i = 0, length; i < count; i += length) {
    length = x->column_stride == 1 ? belay_tile_runs_dense(x->runs, column + i, count - i) : 1;
    const int8_t *from = belay_matrix_at(x, row, column + i);
    if (length == 1)
      bytes[i] = *from;
    else
      memcpy(bytes + i, from, (size_t)length);
  }
  return (vu32)vf32_load(bytes);
}

// Stores `count` bytes from column `c` on, and gives `excess` with theirs.
BELAY_INLINE vu32 put_row(gemm_step step, vu32 bytes, int64_t c, int64_t count, int64_t quads,
                          float *to, vu32 excess) {
  const int64_t lanes = (count + 3) >> 2;
  if (step == GEMM_QUAD) {
    vf32_store_as(ACL_FLOAT, to, c >> 2, lanes, (vf32)bytes);
    return excess + vu32_dot_quads((vu32){0} + VECTOR_QUAD_BIAS, bytes, (vu32){0});
  }
  vf32_store_as(ACL_FLOAT, to, c >> 2, lanes, (vf32)vu32_even_bytes(bytes));
  vf32_store_as(ACL_FLOAT, to, quads + (c >> 2), lanes, (vf32)vu32_odd_bytes(bytes));
  return excess;
}

static void pack_rows(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                      float *to, int64_t to_stride) {
  enum { ROWS_AHEAD = 4 };
  const int64_t columns = block->columns, stride = x->row_stride;
  const int64_t quads = (columns + 3) >> 2;
  const bool is_dense = x->column_stride == 1;
  const char *row = belay_matrix_at(x, block->row, block->column);
  for (int64_t r = 0; r < block->rows; ++r, row += stride, to += to_stride) {
    vu32 excess = {0};
    int64_t c = 0;
    for (; is_dense && c + BYTES <= columns; c += BYTES) {
      belay_prefetch(row, c + ROWS_AHEAD * stride);
      excess = put_row(step, (vu32)vf32_load(row + c), c, BYTES, quads, to, excess);
    }
    for (; c < columns; c += BYTES) {
      const int64_t count = belay_min(BYTES, columns - c);
      const vu32 bytes = is_dense ? vu32_load_bytes(row + c, count)
                                  : gather_bytes(x, block->row + r, block->column + c, count);
      excess = put_row(step, bytes, c, count, quads, to, excess);
    }
    if (step == GEMM_QUAD) memcpy(to + quads, &(uint32_t){-vu32_sum(excess)}, sizeof(uint32_t));
  }
}

// ---- Panels of B

typedef struct panels {
  float *data;
  int64_t quads;  // in the depth
} panels;

BELAY_INLINE void put(gemm_step step, panels to, int64_t quad, int64_t column, vu32 x) {
  const int64_t steps = step == GEMM_QUAD ? to.quads : 2 * to.quads;
  float *at = to.data + ((uint64_t)column / GEMM_COLUMNS * steps + quad) * GEMM_COLUMNS +
              (uint64_t)column % GEMM_COLUMNS;
  vf32_store(at, (vf32)(step == GEMM_QUAD ? x ^ VECTOR_QUAD_BIAS : vu32_even_bytes(x)));
  if (step != GEMM_QUAD) vf32_store(at + to.quads * GEMM_COLUMNS, (vf32)vu32_odd_bytes(x));
}

BELAY_INLINE vu32 interleave(const char *from, int64_t stride) {
  return (vu32)vi32_load_u8(from) | (vu32)vi32_load_u8(from + stride) << 8 |
         (vu32)vi32_load_u8(from + 2 * stride) << 16 | (vu32)vi32_load_u8(from + 3 * stride) << 24;
}

// A square of steps and columns, from any layout.
static void pack_square(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                        int64_t quad, int64_t column, panels to) {
  const belay_matrix columns = belay_matrix_transposed(*x);
  const int64_t count = belay_min(BYTES, block->rows - 4 * quad);
  vf32 lines[VF32_LANES] = {0};
  for (int64_t j = 0; j < belay_min(VF32_LANES, block->columns - column); ++j)
    lines[j] =
        (vf32)gather_bytes(&columns, block->column + column + j, block->row + 4 * quad, count);
  vf32_transpose(lines);
  for (int64_t q = 0; 4 * q < count; ++q) put(step, to, quad + q, column, (vu32)lines[q]);
}

// These three pack the first `quads` steps of the first `columns` columns, which are whole vectors.
// They prefetch what a thin product reads next.

BELAY_INLINE void from_rows(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                            int64_t quads, int64_t columns, panels to) {
  enum { ROWS_AHEAD = 16, FEW_ROWS = 64 };
  const int64_t stride = x->row_stride;
  const int64_t ahead = block->rows <= FEW_ROWS ? block->columns : ROWS_AHEAD * stride;
  const char *from = belay_matrix_at(x, block->row, block->column);
  for (int64_t q = 0; q < quads; ++q, from += 4 * stride) {
    for (int64_t c = 0; c < columns; c += VF32_LANES) {
      for (int64_t i = 0; c % BELAY_LINE_BYTES == 0 && i < 4; ++i)
        belay_prefetch_far(from, i * stride + c + ahead);
      put(step, to, q, c, interleave(from + c, stride));
    }
  }
}

// Each run of columns lies whole, down the depth.
BELAY_INLINE void from_runs(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                            int64_t quads, int64_t columns, panels to) {
  enum { AHEAD = 4096 };
  const int64_t width = x->runs.width;
  for (int64_t c = 0, count; c < columns; c += count) {
    count = belay_tile_runs_dense(x->runs, block->column + c, columns - c);
    const char *from = belay_matrix_at(x, block->row, block->column + c);
    for (int64_t q = 0; q < quads; ++q, from += 4 * width) {
      belay_prefetch(from, AHEAD);
      belay_prefetch(from, AHEAD + BELAY_LINE_BYTES);
      for (int64_t j = 0; j < count; j += VF32_LANES)
        put(step, to, q, c + j, interleave(from + j, width));
    }
  }
}

// Half a vector of the depth is always dense.
BELAY_INLINE void from_columns(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                               int64_t quads, int64_t columns, panels to) {
  const int64_t stride = x->column_stride;
  const int64_t ahead = (x->runs.width ? 4 : 1) * VF32_LANES * stride;
  for (int64_t c = 0; c < columns; c += VF32_LANES) {
    for (int64_t q = 0; q < quads; q += VF32_LANES) {
      const char *low = belay_matrix_at(x, block->row + 4 * q, block->column + c);
      const char *high = belay_matrix_at(x, block->row + 4 * q + BYTES / 2, block->column + c);
      vf32 lines[VF32_LANES];
      GEMM_UNROLLED(int64_t j = 0; j < VF32_LANES; ++j) {
        belay_prefetch_far(j % 2 ? high : low, j * stride + ahead);
        lines[j] = (vf32)vu32_load_halves(low + j * stride, high + j * stride);
      }
      vf32_transpose(lines);
      GEMM_UNROLLED(int64_t i = 0; i < VF32_LANES; ++i) put(step, to, q + i, c, (vu32)lines[i]);
    }
  }
}

static bool has_pieces_of(const belay_matrix *x, int64_t start, int64_t length) {
  return !x->runs.width || (x->runs.width >= length && start % length == 0);
}

BELAY_INLINE void pack_panels_as(gemm_step step, const belay_matrix *x,
                                 const belay_submatrix *block, panels to) {
  const int64_t columns = block->columns / VF32_LANES * VF32_LANES;
  int64_t quads = 0;
  if (x->column_stride == 1 && has_pieces_of(x, block->column, VF32_LANES)) {
    quads = block->rows / 4;
    if (x->runs.width)
      from_runs(step, x, block, quads, columns, to);
    else
      from_rows(step, x, block, quads, columns, to);
  } else if (x->row_stride == 1 && has_pieces_of(x, block->row, BYTES / 2)) {
    quads = block->rows / BYTES * VF32_LANES;
    from_columns(step, x, block, quads, columns, to);
  }
  for (int64_t c = quads < to.quads ? 0 : columns; c < belay_round_up(block->columns, GEMM_COLUMNS);
       c += VF32_LANES) {
    for (int64_t q = c < columns ? quads : 0; q < to.quads; q += VF32_LANES)
      pack_square(step, x, block, q, c, to);
  }
}

static void pack_panels(gemm_step step, const belay_matrix *x, const belay_submatrix *block,
                        float *to) {
  const belay_matrix copy = *x;  // which no store can alias
  const panels place = {to, belay_ceil_div(block->rows, 4)};
  if (step == GEMM_QUAD)
    pack_panels_as(GEMM_QUAD, &copy, block, place);
  else
    pack_panels_as(GEMM_WORDS, &copy, block, place);
}

// ---- Sums

static void add_integers(const belay_matrix *addend, int64_t row, int64_t column, int64_t count,
                         float *sums) {
  int32_t dense[STAGE_COLUMNS];
  const void *from = belay_matrix_at(addend, row, column);
  if (addend->column_stride != 1) {
    belay_converter(ACL_INT32, ACL_INT32)(count, dense, 1, from, addend->column_stride);
    from = dense;
  }
  for (int64_t j = 0; j < count; j += VF32_LANES) {
    const int64_t lanes = belay_min(VF32_LANES, count - j);
    const vu32 term = (vu32)vf32_load_as(ACL_FLOAT, from, j, lanes);
    vf32_store_as(ACL_FLOAT, sums, j, lanes,
                  (vf32)((vu32)vf32_load_as(ACL_FLOAT, sums, j, lanes) + term));
  }
}

// At most STAGE_COLUMNS columns of integers become floats, in place.
static void scale(const belay_gemm *gemm, const belay_submatrix *block, float *sums,
                  int64_t stride) {
  float scales[STAGE_COLUMNS];
  vf32_store(scales + (block->columns - 1) / VF32_LANES * VF32_LANES, vf32_zero());
  packing->rows(&gemm->column_scales, &(belay_submatrix){0, 1, block->column, block->columns},
                scales, 0);
  for (int64_t r = 0; r < block->rows; ++r, sums += stride) {
    const belay_matrix *rows = &gemm->row_scales;
    const float factor = rows->data ? *(const float *)belay_matrix_at(rows, block->row + r, 0) : 1;
    for (int64_t j = 0; j < block->columns; j += VF32_LANES)
      vf32_store(sums + j,
                 vf32_from_i32((vi32)vf32_load(sums + j)) * vf32_load(scales + j) * factor);
  }
}

static void finish(const belay_gemm *gemm, const belay_submatrix *block, float *sums,
                   int64_t stride) {
  const bool adds_first = gemm_has_addend(gemm) && gemm->addend.dtype == ACL_INT32;
  for (int64_t c = 0; c < block->columns; c += STAGE_COLUMNS) {
    const belay_submatrix part = {block->row, block->rows, block->column + c,
                                  belay_min(STAGE_COLUMNS, block->columns - c)};
    for (int64_t r = 0; adds_first && r < part.rows; ++r)
      add_integers(&gemm->addend, part.row + r, part.column, part.columns, sums + r * stride + c);
    if (gemm->c.dtype != ACL_INT32) scale(gemm, &part, sums + c, stride);
  }
  if (gemm->c.dtype == ACL_INT32) {
    const belay_convert_fn copy = belay_converter(ACL_INT32, ACL_INT32);
    for (int64_t r = 0; r < block->rows; ++r, sums += stride) {
      void *to = belay_matrix_at(&gemm->c, block->row + r, block->column);
      if (to != sums) copy(block->columns, to, gemm->c.column_stride, sums, 1);
    }
    return;
  }
  belay_gemm rest = *gemm;
  if (adds_first) rest.beta = 0;
  packing->finish(&rest, block, sums, stride);
}

const gemm_integer_packing BELAY_ISA_NAME(belay_gemm_integers) = {pack_rows, pack_panels, finish};
