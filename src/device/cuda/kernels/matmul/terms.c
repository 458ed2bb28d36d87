// Tensor cores for a product of a wide operand and a narrow one. The wide one is split into terms
// of the narrow type that add up to it, and the terms are stacked as the rows of one product.
//
// No operand is narrowed: float32 and weights with offsets take three terms, and other int8 and
// int4 weights two. Float16 terms leave out only what is below 2^-61 of their row's largest
// element, or 2^-46 for weights. A result is computed again from the operands themselves if it is
// not finite, or if what was left out could change its last digit.
#include "device/cuda/kernels/matmul/product.h"

enum {
  THREADS = 256,
  WARP = 32,
  PACK = 8,  // elements that a thread splits at once
  // Below these, moving the terms and their sums would cost about what the tensor cores save.
  LEAST_DEPTH = 512,
  LEAST_COLUMNS = 256,
  PANEL_STEP = 64,  // rows
};

// The kernels count the depth and the columns in 32 bits.
#define MOST_SIDE (INT64_C(1) << 24)

// A is the wide operand.
typedef struct split {
  belay_cuda_product whole;
  const belay_quantized *weights;
  int count;          // of terms
  int64_t first_row;  // of the panel
  int64_t rows;
  void *notes;  // a row_notes for each of those
} split;

static void begin(belay_cuda_builder *b, split *s, const char *name, const char *file) {
  belay_cuda_product_begin(b, name, file, &s->whole, NULL);
  belay_cuda_write(b, "#define IS_QUANTIZED %d\n", s->weights != NULL);
  if (s->weights) belay_cuda_product_scales(b, s->weights);
  belay_cuda_type(b, "w_t", s->whole.gemm.b.dtype);
  belay_cuda_constant(b, "TERMS", s->count);
  belay_cuda_constant(b, "PACK", PACK);
  belay_cuda_integer(b, "first_row", s->first_row);
  belay_cuda_integer(b, "rows", s->rows);
  belay_cuda_pointer(b, "notes", "char", s->notes);
}

static void multiply_panel(belay_cuda_builder *b, split *s) {
  const belay_gemm *gemm = &s->whole.gemm;
  const bool by_columns = gemm->c.row_stride == 1;
  belay_cuda_product stacked = {
      .gemm = {.m = s->count * s->rows, .n = gemm->n, .k = gemm->k, .b = gemm->b}};
  belay_cuda_product_relocate(b, &stacked, BELAY_GEMM_A, gemm->b.dtype, false);
  belay_cuda_product_relocate(b, &stacked, BELAY_GEMM_C, ACL_FLOAT, by_columns);
  s->notes = belay_cuda_scratch(b, s->rows * 2 * (int64_t)sizeof(float));

  const int64_t threads = belay_min(THREADS, belay_round_up(gemm->k / PACK, WARP));
  begin(b, s, "split_terms", "device/cuda/kernels/matmul/split_terms.cuh");
  belay_cuda_pointer(b, "terms", "w_t", stacked.gemm.a.data);
  belay_cuda_launch(b, (belay_cuda_grid){{s->rows}, (int32_t)threads, 0});

  belay_cuda_multiply_whole(b, &stacked);

  const belay_matrix *sums = &stacked.gemm.c;
  begin(b, s, "join_terms", "device/cuda/kernels/matmul/join_terms.cuh");
  belay_cuda_pointer(b, "sums", "const float", sums->data);
  belay_cuda_integers(b, "sum_strides", (int64_t[]){sums->row_stride, sums->column_stride}, 2);
  belay_cuda_integer(b, "by_columns", by_columns);
  belay_cuda_divider(b, "line_length", by_columns ? s->rows : gemm->n);
  belay_cuda_launch(b, belay_cuda_grid_for(s->rows * gemm->n, THREADS));
}

static bool can_split(split *s) {
  const belay_gemm *gemm = &s->whole.gemm;
  if (s->whole.batch.rank > 0 || !belay_dtype_in(gemm->b.dtype, BELAY_HALVES) ||
      gemm->k < LEAST_DEPTH || gemm->k % PACK != 0 || belay_max(gemm->k, gemm->n) > MOST_SIDE)
    return false;
  if (!s->weights) return gemm->a.dtype == ACL_FLOAT && gemm->n >= LEAST_COLUMNS;
  return s->weights->scales.dtype == gemm->b.dtype && s->weights->group_size % PACK == 0 &&
         belay_cuda_product_is_aligned(&s->whole, BELAY_GEMM_A, false, PACK);
}

bool belay_cuda_multiply_in_terms(belay_cuda_builder *b, belay_cuda_product p,
                                  const belay_quantized *weights) {
  if (weights || p.gemm.b.dtype == ACL_FLOAT) belay_gemm_transpose(&p.gemm, &p.batch);
  // Three terms hold a float's digits, and two those of an integer times a narrow scale.
  split s = {p, weights, .count = weights && !weights->offsets.data ? 2 : 3};
  if (!can_split(&s)) return false;
  if (!weights) belay_cuda_product_align_rows(b, &s.whole, PACK / 2);

  const int64_t row_bytes = s.count * (2 * p.gemm.k + 4 * p.gemm.n);
  const int64_t most_rows =
      belay_round_up(belay_ceil_div(BELAY_CUDA_PANEL_BYTES, row_bytes), PANEL_STEP);
  const int64_t mark = belay_cuda_scratch_mark(b);
  for (; s.first_row < p.gemm.m; s.first_row += most_rows) {
    s.rows = belay_min(p.gemm.m - s.first_row, most_rows);
    multiply_panel(b, &s);
    belay_cuda_scratch_rewind(b, mark);
  }
  return true;
}
