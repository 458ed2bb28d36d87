// The product of a few rows and a large matrix, which would not repay packing the matrix. B is
// read once, where it lies, along whichever of its dimensions is dense.
#include "kernels/matmul/thin.h"
#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/quantized.h"
#include "kernels/matmul/tile.h"

enum {
  FEW_ROWS = 6,            // up to which memory alone is the limit
  STAGE_COLUMNS = 4,       // of B, that are expanded at a time
  MAX_QUANTIZED_ROWS = 4,  // past this, expanding the weights once is faster
};

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);
static const belay_quantized_kernels *const quantized = &BELAY_ISA_NAME(belay_gemm_quantized);
static const thin_column_kernel *const by_columns = &BELAY_ISA_NAME(belay_gemm_thin_columns);
static const thin_row_kernel *const by_rows = &BELAY_ISA_NAME(belay_gemm_thin_rows);
static const thin_tile_kernels *const tiles = &BELAY_ISA_NAME(belay_gemm_thin_tiles);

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
    by_columns->multiply(b->dtype, &t);
    return;
  }
  if (multiply_quantized(b, block, &t, stage)) return;
  const belay_matrix columns = belay_matrix_transposed(*b);
  float *sums = t.sums;
  t.b = (const char *)stage;
  t.b_stride = t.x_stride;
  for (int64_t j = 0; j < block->columns; j += STAGE_COLUMNS) {
    t.columns = belay_min(STAGE_COLUMNS, block->columns - j);
    t.sums = sums + j;
    packing->rows(&columns,
                  &(belay_submatrix){block->column + j, t.columns, block->row, block->rows}, stage,
                  t.b_stride);
    by_columns->multiply(ACL_FLOAT, &t);
  }
}

static void multiply_by_rows(gemm_step step, const belay_matrix *b, const belay_submatrix *block,
                             thin_product t, float *stage) {
  memset(t.sums, 0, sizeof(float) * (size_t)(t.rows * t.sums_stride));
  if (is_strided(b) && b->column_stride == 1) {
    t.b = belay_matrix_at(b, block->row, block->column);
    t.b_stride = b->row_stride;
    by_rows->multiply(step, b->dtype, &t);
    return;
  }
  float *x = t.x;
  t.b = (const char *)stage;
  t.b_stride = t.sums_stride;
  for (int64_t p = 0; p < block->rows; p += THIN_LAYER_STEPS) {
    t.depth = belay_min(THIN_LAYER_STEPS, block->rows - p);
    t.x = x + p;
    packing->rows(b, &(belay_submatrix){block->row + p, t.depth, block->column, block->columns},
                  stage, t.b_stride);
    by_rows->multiply(GEMM_FLOAT, ACL_FLOAT, &t);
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
    multiply_by_rows(gemm->step, b, slice, *t, stage);
}

// Whole columns make the longest streams. Dense rows are summed in one chain, whose error grows
// with it.
static int64_t slice_depth(const belay_gemm *gemm) {
  if (gemm->step == GEMM_FLOAT && gemm_thin_sums_as_packed(gemm)) return gemm_slice_steps(gemm->k);
  int64_t most = 2048;
  if (gemm_reads_columns(&gemm->b, gemm->n)) {
    if (is_strided(&gemm->b)) most = 4096;
    if (gemm->m <= 2) most = BELAY_QUANTIZED_MAX_DEPTH;
  } else if (!gemm->b.runs.width) {
    most = 768;
  }
  return gemm_equal_part(gemm->k, most, 128);
}

// Once arithmetic is the limit, a strip of x has to be able to stay in the first cache.
static int64_t part_depth(const belay_gemm *gemm, int64_t depth) {
  return gemm->m > FEW_ROWS && is_strided(&gemm->b) ? gemm_equal_part(depth, 1024, 128) : depth;
}

// Against a single column, copying x would take as long as the product.
static bool reads_x_in_place(const belay_gemm *gemm, const belay_submatrix *of_a) {
  const belay_matrix *a = &gemm->a, *b = &gemm->b;
  return gemm->n == 1 && gemm->m == 1 && a->dtype == ACL_FLOAT && is_strided(a) &&
         a->column_stride == 1 && is_strided(b) && b->row_stride == 1 &&
         of_a->columns % VF32_LANES == 0 && (uintptr_t)a->data % sizeof(float) == 0;
}

static void pack_x(const belay_gemm *gemm, const belay_submatrix *of_a, const thin_product *t) {
  const int64_t steps = gemm_steps_in(gemm->step, of_a->columns);
  for (int64_t i = 0; i < t->rows; ++i)
    vf32_store(t->x + i * t->x_stride + steps / VF32_LANES * VF32_LANES, vf32_zero());
  (gemm->step == GEMM_PAIR ? packing->paired_rows : packing->rows)(&gemm->a, of_a, t->x,
                                                                   t->x_stride);
}

static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  (void)board;
  const int64_t depth = slice_depth(gemm);
  // A line more than is needed keeps the rows out of each other's cache sets.
  const int64_t x_stride = belay_round_up(gemm_steps_in(gemm->step, depth), 128) + 16;
  const int64_t width = belay_round_up(block->columns, 32) + 16;
  const int64_t floats = block->rows * (x_stride + 3 * width) +
                         belay_max(STAGE_COLUMNS * x_stride, THIN_LAYER_STEPS * width) +
                         THIN_PARTIAL_SUMS * VF32_LANES;
  float *x = belay_scratch_push(sizeof(float) * (size_t)floats);
  if (!x) return BELAY_OUT_OF_MEMORY;
  float *totals = x + block->rows * x_stride;
  float *later = totals + block->rows * width;
  float *stage = later + block->rows * width;

  thin_product t = {block->rows, 0, block->columns, x, x_stride, .sums_stride = width};
  for (int64_t p = 0; p < gemm->k; p += depth) {
    t.depth = belay_min(depth, gemm->k - p);
    t.part_depth = part_depth(gemm, t.depth);
    t.sums = p ? later : totals;
    const belay_submatrix of_a = {block->row, block->rows, p, t.depth};
    t.x = reads_x_in_place(gemm, &of_a) ? (float *)belay_matrix_at(&gemm->a, 0, p) : x;
    if (t.x == x) pack_x(gemm, &of_a, &t);
    multiply_slice(gemm, &(belay_submatrix){p, t.depth, block->column, block->columns}, &t, stage);
    for (int64_t i = 0; p && i < block->rows * width; i += VF32_LANES)
      vf32_store(totals + i, vf32_load(totals + i) + vf32_load(later + i));
  }
  packing->finish(gemm, block, totals, width);
  belay_scratch_pop(x);
  return BELAY_OK;
}

// Many rows need wide blocks to repay packing x, and dense rows need them to be long streams. But
// the second cache has to hold the sums, and beside them a bundle of dense columns.
static gemm_blocking blocking(const belay_gemm *gemm) {
  enum { MAX_SUMS = VF32_LANES * 2048, MAX_ROW_COLUMNS = 4096, SHARED_ROWS = 16 };
  gemm_blocking limits = gemm_thin_blocking(gemm);
  const bool reads_columns = gemm_reads_columns(&gemm->b, gemm->n);
  if (!is_strided(&gemm->b) || (reads_columns && gemm->m <= FEW_ROWS)) return limits;
  const int64_t columns =
      reads_columns ? MAX_SUMS / gemm->m : belay_min(4 * MAX_SUMS / gemm->m, MAX_ROW_COLUMNS);
  limits.max_columns = limits.joined_columns = belay_round_up(columns, limits.column_multiple);
  // With many threads, the columns alone may be too few to share.
  if (!reads_columns && gemm->m >= 2 * SHARED_ROWS) limits.row_multiple = SHARED_ROWS;
  return limits;
}

const gemm_method BELAY_ISA_NAME(belay_gemm_thin) = {.blocking = blocking, .run = run};
