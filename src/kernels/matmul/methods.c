// The methods of the matrix product, in order of preference.
#include "base/features.h"
#include "kernels/matmul/blocks.h"

// With narrower ones the arithmetic takes longer, and packing is sooner repaid.
static bool has_wide_vectors(void) {
#if defined(__x86_64__)
  return belay_isa_current() == BELAY_ISA_AVX512;
#else
  return false;
#endif
}

// These give the most rows for which a thin method is faster than packing `b`, which has `n`
// columns.

// As measured on Zen 3 and 5. Packing dense columns has to transpose them, which takes many rows to
// repay; but each dot product ends in a sum across lanes, which takes depth to repay. Dense rows
// are read in place if few of their tiles are partial. Runs along the rows keep their sums in
// registers.
static int64_t few_floats(const belay_matrix *b, int64_t n, int64_t k) {
  const bool is_plain = !b->fill && !b->runs.width;
  if (gemm_reads_columns(b, n)) {
    const int64_t most = b->fill ? 16 : is_plain && b->row_stride == 1 ? 96 : 40;
    return belay_min(belay_max(k / 8, 4), most);
  }
  if (is_plain && b->column_stride == 1 && n >= 256)
    return belay_min(belay_max(k / 2, 4), has_wide_vectors() ? 64 : 16);
  return b->runs.width >= 16 ? 16 : 4;
}

static int64_t few_paired_dots(const belay_matrix *b, int64_t n, int64_t k) {
  const bool fits = gemm_reads_columns(b, n) && b->row_stride == 1 && !b->runs.width && k % 2 == 0;
  return fits ? few_floats(b, n, k / 2) : 0;
}

// Widening needs no search for denormals, and is as fast as pairs while memory is the limit.
static int64_t few_widened(const belay_matrix *b, int64_t n, int64_t k) {
  const int64_t tiled = gemm_reads_columns(b, n) ? 8 : 4;
  return belay_min(few_floats(b, n, k), b->runs.width ? tiled : few_paired_dots(b, n, k) ? 6 : 12);
}

static int64_t few_bytes(const belay_matrix *b, int64_t n, int64_t k) {
  (void)n;
  return b->row_stride == 1 && !b->runs.width ? belay_min(belay_max(k / 128, 2), 16) : 0;
}

typedef struct choice {
  aclDataType dtype;  // of both A and B; float32 stands for any that widen to it
  belay_features needs;
  gemm_step step;                                                     // the tile's
  int64_t (*most_rows)(const belay_matrix *b, int64_t n, int64_t k);  // null for any number
  const gemm_method *methods[BELAY_ISA_COUNT];
} choice;

#define METHOD(name) \
  { BELAY_ISA_EACH(&belay_gemm_##name) }

static const choice choices[] = {
    {ACL_INT8, BELAY_HAS_BYTE_DOT, GEMM_QUAD, few_bytes, METHOD(thin_integers)},
    {ACL_INT8, BELAY_HAS_BYTE_DOT, GEMM_QUAD, NULL, METHOD(packed)},
    {ACL_INT8, 0, GEMM_WORDS, few_bytes, METHOD(thin_integers)},
    {ACL_INT8, 0, GEMM_WORDS, NULL, METHOD(packed)},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_FLOAT, few_widened, METHOD(thin)},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_PAIR, few_paired_dots, METHOD(thin)},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_PAIR, NULL, METHOD(packed)},
    {ACL_FLOAT, 0, GEMM_FLOAT, few_floats, METHOD(thin)},
    {ACL_FLOAT, 0, GEMM_FLOAT, NULL, METHOD(packed)},
};

static aclDataType type_of(const belay_gemm *gemm) {
  if (gemm->a.fill || gemm->b.fill || gemm->a.dtype != gemm->b.dtype) return ACL_FLOAT;
  return gemm->a.dtype == ACL_BF16 && !gemm->in_pairs ? ACL_FLOAT : gemm->a.dtype;
}

// Sets `out_transposes` if the transposed product suits the method better. Scaling rounds by
// columns first, so integers are never transposed.
static bool fits(const choice *c, const belay_gemm *gemm, bool *out_transposes) {
  enum { FEW_COLUMNS = 12 };  // more fill most of a tile, and A is packed with no transposing
  const bool may_transpose = c->dtype != ACL_INT8;
  if (!c->most_rows) {
    *out_transposes = may_transpose && gemm->c.row_stride == 1 && gemm->c.column_stride != 1;
    return true;
  }
  const belay_matrix a = belay_matrix_transposed(gemm->a);
  const bool few_rows = gemm->m <= c->most_rows(&gemm->b, gemm->n, gemm->k);
  const bool few_columns =
      may_transpose && gemm->n <= belay_min(c->most_rows(&a, gemm->m, gemm->k), FEW_COLUMNS);
  *out_transposes = few_columns && (!few_rows || gemm->n < gemm->m);
  return gemm->k > 0 && (few_rows || few_columns);
}

const gemm_method *belay_gemm_choose(belay_gemm *gemm, belay_gemm_batch *batch) {
  const aclDataType dtype = type_of(gemm);
  const belay_features lacking = ~belay_features_current();
  const choice *c = choices;
  bool transposes = false;
  while ((c->dtype != dtype && c->dtype != ACL_FLOAT) || c->needs & lacking ||
         !fits(c, gemm, &transposes))
    ++c;
  gemm->step = c->step;
  if (transposes) belay_gemm_transpose(gemm, batch);
  return c->methods[belay_isa_current()];
}
