// Moves blocks between a caller's matrices and the float32 buffers that the products work on.
#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"

// A matrix that is filled passes through a buffer of this size, which stays in the first cache.
enum { STAGE_ROWS = 16, STAGE_COLUMNS = 512 };

// Element (r, c) is at data[c / GEMM_COLUMNS * panel_stride + r * row_stride + c % GEMM_COLUMNS].
typedef struct layout {
  float *data;
  int64_t row_stride;
  int64_t panel_stride;
} layout;

BELAY_INLINE float *layout_at(layout to, int64_t row, int64_t column) {
  return to.data + (uint64_t)column / GEMM_COLUMNS * to.panel_stride + row * to.row_stride +
         (uint64_t)column % GEMM_COLUMNS;
}

// A source is dense lines, `stride_bytes` apart, of one of the three float types or of this one: a
// line is then two lines of bfloat16, half a stride apart, whose elements are paired.
#define TWO_LINES ACL_UINT32

BELAY_INLINE vf32 load_line(aclDataType dtype, const char *line, int64_t stride_bytes,
                            int64_t index, int64_t count) {
  return dtype == TWO_LINES ? vf32_load_pairs(line, line + stride_bytes / 2, index, count)
                            : vf32_load_as(dtype, line, index, count);
}

BELAY_INLINE void prefetch_line(aclDataType dtype, const char *line, int64_t stride_bytes,
                                int64_t offset_bytes) {
  belay_prefetch(line, offset_bytes);
  if (dtype == TWO_LINES) belay_prefetch(line, offset_bytes + stride_bytes / 2);
}

// Each row is dense. The rows of a block are too short for the hardware to see a stream in them,
// so later ones are prefetched.
BELAY_INLINE void copy_rows(aclDataType dtype, const char *from, int64_t stride_bytes, int64_t rows,
                            int64_t columns, layout to) {
  enum { ROWS_AHEAD = 4 };
  const int64_t size = gemm_type_size(dtype);
  for (int64_t r = 0; r < rows; ++r) {
    const char *row = from + r * stride_bytes;
    float *panel = to.data + r * to.row_stride;
    int64_t c = 0;
    for (; c + GEMM_COLUMNS <= columns; c += GEMM_COLUMNS, panel += to.panel_stride) {
      for (int64_t line = 0; line < GEMM_COLUMNS * size; line += BELAY_LINE_BYTES)
        prefetch_line(dtype, row, stride_bytes, ROWS_AHEAD * stride_bytes + c * size + line);
      GEMM_UNROLLED(int64_t v = 0; v < GEMM_COLUMNS; v += VF32_LANES) {
        vf32_store(panel + v, load_line(dtype, row, stride_bytes, c + v, VF32_LANES));
      }
    }
    for (; c < columns; c += VF32_LANES, panel += VF32_LANES) {
      const int64_t count = belay_min(VF32_LANES, columns - c);
      vf32_store_as(ACL_FLOAT, panel, 0, count, load_line(dtype, row, stride_bytes, c, count));
    }
  }
}

BELAY_INLINE void transpose_square(aclDataType dtype, const char *from, int64_t stride_bytes,
                                   float *to, int64_t to_stride) {
  vf32 square[VF32_LANES];
  GEMM_UNROLLED(int64_t i = 0; i < VF32_LANES; ++i) {
    square[i] = load_line(dtype, from + i * stride_bytes, stride_bytes, 0, VF32_LANES);
  }
  vf32_transpose(square);
  GEMM_UNROLLED(int64_t i = 0; i < VF32_LANES; ++i) vf32_store(to + i * to_stride, square[i]);
}

static void transpose_edge(aclDataType dtype, const char *from, int64_t stride_bytes, int64_t rows,
                           int64_t columns, float *to, int64_t to_stride) {
  vf32 square[VF32_LANES];
  for (int64_t i = 0; i < VF32_LANES; ++i) {
    square[i] = i < columns ? load_line(dtype, from + i * stride_bytes, stride_bytes, 0, rows)
                            : vf32_zero();
  }
  vf32_transpose(square);
  for (int64_t i = 0; i < rows; ++i)
    vf32_store_as(ACL_FLOAT, to, i * to_stride, columns, square[i]);
}

// Each column is dense.
BELAY_INLINE void copy_columns(aclDataType dtype, const char *from, int64_t stride_bytes,
                               int64_t rows, int64_t columns, layout to) {
  const int64_t size = gemm_type_size(dtype);
  for (int64_t c = 0; c < columns; c += VF32_LANES) {
    const int64_t width = belay_min(VF32_LANES, columns - c);
    for (int64_t r = 0; r < rows; r += VF32_LANES) {
      const char *corner = from + c * stride_bytes + r * size;
      if (r * size % BELAY_LINE_BYTES == 0) {
        for (int64_t i = VF32_LANES; i < 2 * VF32_LANES; ++i)
          prefetch_line(dtype, corner, stride_bytes, i * stride_bytes);
      }
      if (width == VF32_LANES && r + VF32_LANES <= rows) {
        transpose_square(dtype, corner, stride_bytes, layout_at(to, r, c), to.row_stride);
      } else {
        transpose_edge(dtype, corner, stride_bytes, belay_min(VF32_LANES, rows - r), width,
                       layout_at(to, r, c), to.row_stride);
      }
    }
  }
}

// The lines are the rows, or else the columns.
static void copy_lines(aclDataType dtype, const char *from, int64_t stride_bytes, bool are_rows,
                       int64_t rows, int64_t columns, layout to) {
  const bool paired = VECTOR_MAY_DOT_PAIRS && dtype == TWO_LINES;
  if (paired && are_rows)
    copy_rows(TWO_LINES, from, stride_bytes, rows, columns, to);
  else if (paired)
    copy_columns(TWO_LINES, from, stride_bytes, rows, columns, to);
  else if (are_rows)
    GEMM_FOR_TYPE(dtype, copy_rows, from, stride_bytes, rows, columns, to);
  else
    GEMM_FOR_TYPE(dtype, copy_columns, from, stride_bytes, rows, columns, to);
}

static void copy_strided(const belay_matrix *x, const belay_submatrix *block, layout to) {
  const belay_convert_fn convert = belay_converter(ACL_FLOAT, x->dtype);
  const int64_t run = to.panel_stride == GEMM_COLUMNS ? block->columns : GEMM_COLUMNS;
  for (int64_t r = 0; r < block->rows; ++r) {
    for (int64_t c = 0; c < block->columns; c += run) {
      convert(belay_min(run, block->columns - c), layout_at(to, r, c), 1,
              belay_matrix_at(x, block->row + r, block->column + c), x->column_stride);
    }
  }
}

static void pack_strided(const belay_matrix *x, const belay_submatrix *block, layout to) {
  const bool by_rows = x->column_stride == 1;
  if (by_rows || (x->row_stride == 1 && block->rows > 1)) {
    copy_lines(x->dtype, belay_matrix_at(x, block->row, block->column),
               (by_rows ? x->row_stride : x->column_stride) * gemm_type_size(x->dtype), by_rows,
               block->rows, block->columns, to);
  } else {
    copy_strided(x, block, to);
  }
}

// Pairs each two rows if `down`, and otherwise each two columns.
static void pack_pairs(const belay_matrix *x, const belay_submatrix *block, bool down, layout to) {
  const int64_t depth = down ? block->rows : block->columns;
  const int64_t width = down ? block->columns : block->rows;
  const int64_t depth_step = 2 * (down ? x->row_stride : x->column_stride);  // in bytes
  const int64_t width_step = 2 * (down ? x->column_stride : x->row_stride);
  const char *from = belay_matrix_at(x, block->row, block->column);
  const int64_t whole = depth_step == 2 || width_step == 2 ? depth / 2 : 0;
  const int64_t rows = down ? whole : width;
  const int64_t columns = down ? width : whole;
  if (whole && depth_step == 2)  // each pair already lies as a float would
    copy_lines(ACL_FLOAT, from, width_step, !down, rows, columns, to);
  else if (whole)
    copy_lines(TWO_LINES, from, 2 * depth_step, down, rows, columns, to);
  for (int64_t p = 2 * whole; p < depth; p += 2) {
    for (int64_t i = 0; i < width; ++i) {
      const char *first = from + p * depth_step + i * width_step;
      uint16_t pair[2] = {0};
      memcpy(&pair[0], first, sizeof pair[0]);
      if (p + 1 < depth) memcpy(&pair[1], first + depth_step, sizeof pair[1]);
      memcpy(down ? layout_at(to, p / 2, i) : layout_at(to, i, p / 2), pair, sizeof pair);
    }
  }
}

// Each column is in runs, and the block is whole squares. The next run is prefetched.
BELAY_INLINE void copy_column_runs(aclDataType dtype, const char *from, belay_tile_runs runs,
                                   int64_t rows, int64_t columns, layout to) {
  const int64_t size = gemm_type_size(dtype);
  const int64_t stride_bytes = runs.width * size;
  for (int64_t r = 0; r < rows; r += VF32_LANES) {
    const char *corner = from + belay_tile_runs_offset(runs, r) * size;
    for (int64_t c = 0; c < columns; c += VF32_LANES, corner += VF32_LANES * stride_bytes) {
      for (int64_t line = 0; r % runs.width == 0 && line < VF32_LANES * stride_bytes;
           line += BELAY_LINE_BYTES)
        belay_prefetch(corner, runs.stride * size + line);
      transpose_square(dtype, corner, stride_bytes, layout_at(to, r, c), to.row_stride);
    }
  }
}

// The same for rows in runs. Each vector of a run goes down a whole panel.
BELAY_INLINE void copy_row_runs(aclDataType dtype, const char *from, belay_tile_runs runs,
                                int64_t rows, int64_t columns, layout to) {
  const int64_t size = gemm_type_size(dtype);
  for (int64_t c = 0; c < columns; c += VF32_LANES) {
    const char *line = from + belay_tile_runs_offset(runs, c) * size;
    float *place = layout_at(to, 0, c);
    for (int64_t r = 0; r < rows; ++r, line += runs.width * size, place += to.row_stride) {
      belay_prefetch(line, runs.stride * size);
      vf32_store(place, vf32_load_as(dtype, line, 0, VF32_LANES));
    }
  }
}

typedef enum pairing { UNPAIRED, PAIRED_DOWN, PAIRED_ACROSS } pairing;

// Within a run, a tiled matrix is a strided one. Paired blocks start at even places.
static void pack_runs(const belay_matrix *x, const belay_submatrix *block, pairing pairs,
                      layout to) {
  const bool across = x->column_stride == 1;
  const int64_t first = across ? block->column : block->row;
  const int64_t length = across ? block->columns : block->rows;
  const int halvings = pairs == (across ? PAIRED_ACROSS : PAIRED_DOWN);
  for (int64_t done = 0, count; done < length; done += count) {
    const int64_t place = done >> halvings;
    count = belay_tile_runs_dense(x->runs, first + done, length - done);
    if (across) count = belay_min(count, (GEMM_COLUMNS - place % GEMM_COLUMNS) << halvings);
    belay_submatrix part = *block;
    *(across ? &part.column : &part.row) += done;
    *(across ? &part.columns : &part.rows) = count;
    layout corner = to;
    corner.data = across ? layout_at(to, 0, place) : layout_at(to, place, 0);
    if (pairs)
      pack_pairs(x, &part, pairs == PAIRED_DOWN, corner);
    else
      pack_strided(x, &part, corner);
  }
}

static void pack_memory(const belay_matrix *x, const belay_submatrix *block, layout to) {
  if (!x->runs.width) {
    pack_strided(x, block, to);
  } else if (x->row_stride == 1 && block->row % x->runs.width == 0 &&
             (x->runs.width | block->rows | block->columns) % VF32_LANES == 0) {
    GEMM_FOR_TYPE(x->dtype, copy_column_runs, belay_matrix_at(x, block->row, block->column),
                  x->runs, block->rows, block->columns, to);
  } else if (x->column_stride == 1 && block->column % x->runs.width == 0 &&
             (x->runs.width | block->columns) % VF32_LANES == 0) {
    GEMM_FOR_TYPE(x->dtype, copy_row_runs, belay_matrix_at(x, block->row, block->column), x->runs,
                  block->rows, block->columns, to);
  } else {
    pack_runs(x, block, UNPAIRED, to);
  }
}

static void pack_paired(const belay_matrix *x, const belay_submatrix *block, bool down, layout to) {
  if (x->runs.width)
    pack_runs(x, block, down ? PAIRED_DOWN : PAIRED_ACROSS, to);
  else
    pack_pairs(x, block, down, to);
}

static void pack_filled(const belay_matrix *x, const belay_submatrix *block, layout to) {
  _Alignas(BELAY_LINE_BYTES) float stage[STAGE_ROWS * STAGE_COLUMNS];
  const belay_submatrix whole = x->fills_transpose ? gemm_block_transposed(block) : *block;
  for (int64_t c = 0; c < whole.columns; c += STAGE_COLUMNS) {
    const int64_t columns = belay_min(STAGE_COLUMNS, whole.columns - c);
    const int64_t stride = belay_round_up(columns, VF32_LANES);
    for (int64_t r = 0; r < whole.rows; r += STAGE_ROWS) {
      const int64_t rows = belay_min(STAGE_ROWS, whole.rows - r);
      x->fill(x->context, &(belay_submatrix){whole.row + r, rows, whole.column + c, columns}, stage,
              stride);
      belay_matrix staged = {.data = stage, ACL_FLOAT, stride, 1};
      belay_submatrix part = {0, rows, 0, columns};
      layout corner = to;
      corner.data = x->fills_transpose ? layout_at(to, c, r) : layout_at(to, r, c);
      if (x->fills_transpose) {
        staged = belay_matrix_transposed(staged);
        part = gemm_block_transposed(&part);
      }
      pack_memory(&staged, &part, corner);
    }
  }
}

static void pack_rows(const belay_matrix *x, const belay_submatrix *block, float *to,
                      int64_t to_stride) {
  if (block->rows == 0 || block->columns == 0) return;
  const layout rows = {to, to_stride, GEMM_COLUMNS};
  if (!x->fill) {
    const bool one_run = !x->runs.width && x->column_stride == 1 &&
                         x->row_stride == block->columns && to_stride == block->columns;
    const belay_submatrix run = {block->row, 1, block->column, block->rows * block->columns};
    pack_memory(x, one_run ? &run : block, rows);
  } else if (x->fills_transpose) {
    pack_filled(x, block, rows);
  } else {
    x->fill(x->context, block, to, to_stride);
  }
}

// Zeroes the last panel if the columns do not fill it.
static layout padded_panels(float *to, int64_t rows, int64_t columns) {
  const layout panels = {to, GEMM_COLUMNS, rows * GEMM_COLUMNS};
  if (columns % GEMM_COLUMNS) {
    memset(to + columns / GEMM_COLUMNS * panels.panel_stride, 0,
           sizeof(float) * (size_t)panels.panel_stride);
  }
  return panels;
}

static void pack_panels(const belay_matrix *x, const belay_submatrix *block, float *to) {
  if (block->rows == 0 || block->columns == 0) return;
  (x->fill ? pack_filled : pack_memory)(x, block, padded_panels(to, block->rows, block->columns));
}

static void pack_paired_rows(const belay_matrix *x, const belay_submatrix *block, float *to,
                             int64_t to_stride) {
  if (block->rows == 0 || block->columns == 0) return;
  pack_paired(x, block, false, (layout){to, to_stride, GEMM_COLUMNS});
}

static void pack_paired_panels(const belay_matrix *x, const belay_submatrix *block, float *to) {
  if (block->rows == 0 || block->columns == 0) return;
  pack_paired(x, block, true, padded_panels(to, belay_ceil_div(block->rows, 2), block->columns));
}

// Applies alpha and any addend to a dense row of sums. `to` may be that row.
BELAY_INLINE void scale_row(aclDataType dtype, const belay_gemm *gemm, int64_t columns, void *to,
                            const float *sums, const void *addend, aclDataType addend_dtype) {
  const vf32 alpha = vf32_splat(gemm->alpha);
  const vf32 beta = vf32_splat(gemm->beta);
  for (int64_t c = 0; c < columns; c += VF32_LANES) {
    const int64_t count = belay_min(VF32_LANES, columns - c);
    vf32 x = alpha * vf32_load_as(ACL_FLOAT, sums, c, count);
    if (addend) x = vf32_fma(beta, vf32_load_as(addend_dtype, addend, c, count), x);
    vf32_store_as(dtype, to, c, count, x);
  }
}

// One row of at most STAGE_COLUMNS, in place.
static void scale_and_add(const belay_gemm *gemm, const belay_submatrix *row, float *sums) {
  float addend[STAGE_COLUMNS];
  const bool adds = gemm_has_addend(gemm);
  if (adds) pack_rows(&gemm->addend, row, addend, 0);
  scale_row(ACL_FLOAT, gemm, row->columns, sums, sums, adds ? addend : NULL, ACL_FLOAT);
}

// The usual case, in one pass: C and any addend have dense rows.
BELAY_INLINE void finish_dense(aclDataType dtype, const belay_gemm *gemm,
                               const belay_submatrix *block, const float *sums, int64_t stride) {
  const bool adds = gemm_has_addend(gemm);
  for (int64_t r = block->row; r < block->row + block->rows; ++r, sums += stride) {
    scale_row(dtype, gemm, block->columns, belay_matrix_at(&gemm->c, r, block->column), sums,
              adds ? belay_matrix_at(&gemm->addend, r, block->column) : NULL, gemm->addend.dtype);
  }
}

static void finish_rows(const belay_gemm *gemm, const belay_submatrix *block, float *sums,
                        int64_t stride) {
  const bool scales = gemm->alpha != 1 || gemm_has_addend(gemm);
  if (!scales && sums == belay_matrix_at(&gemm->c, block->row, block->column)) return;
  if (gemm->c.column_stride == 1 && (!gemm_has_addend(gemm) || gemm->addend.column_stride == 1)) {
    GEMM_FOR_TYPE(gemm->c.dtype, finish_dense, gemm, block, sums, stride);
    return;
  }
  const belay_convert_fn convert = belay_converter(gemm->c.dtype, ACL_FLOAT);
  for (int64_t r = 0; r < block->rows; ++r) {
    float *row = sums + r * stride;
    for (int64_t c = 0; scales && c < block->columns; c += STAGE_COLUMNS) {
      const int64_t count = belay_min(STAGE_COLUMNS, block->columns - c);
      scale_and_add(gemm, &(belay_submatrix){block->row + r, 1, block->column + c, count}, row + c);
    }
    void *to = belay_matrix_at(&gemm->c, block->row + r, block->column);
    if (to != row) convert(block->columns, to, gemm->c.column_stride, row, 1);
  }
}

// If C has dense columns, the sums are transposed a piece at a time.
static void finish(const belay_gemm *gemm, const belay_submatrix *block, float *sums,
                   int64_t stride) {
  enum { SIDE = 64, FEW = 4 };
  if (gemm->c.row_stride != 1 || gemm->c.column_stride == 1 || block->rows <= FEW) {
    finish_rows(gemm, block, sums, stride);
    return;
  }
  _Alignas(BELAY_LINE_BYTES) float stage[SIDE * SIDE];
  belay_gemm transposed = *gemm;
  transposed.c = belay_matrix_transposed(gemm->c);
  transposed.addend = belay_matrix_transposed(gemm->addend);
  for (int64_t c = 0; c < block->columns; c += SIDE) {
    for (int64_t r = 0; r < block->rows; r += SIDE) {
      const belay_submatrix piece = {block->column + c, belay_min(SIDE, block->columns - c),
                                     block->row + r, belay_min(SIDE, block->rows - r)};
      copy_lines(ACL_FLOAT, (const char *)(sums + r * stride + c), 4 * stride, false, piece.rows,
                 piece.columns, (layout){stage, SIDE, GEMM_COLUMNS});
      finish_rows(&transposed, &piece, stage, SIDE);
    }
  }
}

const gemm_packing BELAY_ISA_NAME(belay_gemm_packing) = {
    .rows = pack_rows,
    .panels = pack_panels,
    .paired_rows = VECTOR_MAY_DOT_PAIRS ? pack_paired_rows : NULL,
    .paired_panels = VECTOR_MAY_DOT_PAIRS ? pack_paired_panels : NULL,
    .finish = finish,
};
