// The methods of the matrix product, in order of preference.
#include "base/features.h"
#include "kernels/matmul/blocks.h"

// These give the most rows for which a thin method is the fastest, for a `b` that has `n`
// columns.

// As measured on Zen 3 and 5. Each dot product with a dense column ends in a sum across lanes,
// which takes depth to repay. Dense rows and runs along the rows need no such sum.
static int64_t few_floats(const belay_matrix *b, int64_t n, int64_t k) {
  const bool is_plain = !b->fill && !b->runs.width;
  if (gemm_reads_columns(b, n))
    return belay_min(belay_max(k / 8, 4), b->fill ? 16 : is_plain && b->row_stride == 1 ? 27 : 40);
  if (is_plain && b->column_stride == 1 && n >= 32)
    return belay_min(belay_max(belay_min(k, n) / 2, 8), 128);
  return b->runs.width >= 16 ? 16 : 4;
}

static int64_t few_pairs(const belay_matrix *b, int64_t n, int64_t k) {
  const bool fits = !gemm_reads_columns(b, n) && b->column_stride == 1 && !b->runs.width;
  return fits ? few_floats(b, n, k / 2) : 0;
}

// Widening needs no search for denormals, and is as fast as pairs while memory is the limit.
static int64_t few_widened(const belay_matrix *b, int64_t n, int64_t k) {
  const int64_t tiled = gemm_reads_columns(b, n) ? 8 : 4;
  return belay_min(few_floats(b, n, k), b->runs.width ? tiled : 12);
}

static int64_t few_bytes(const belay_matrix *b, int64_t n, int64_t k) {
  (void)n;
  return b->row_stride == 1 && !b->runs.width ? belay_min(belay_max(k / 128, 2), 16) : 0;
}

typedef struct choice choice;

// Sets `out_transposes` if the transposed product suits the method better.
typedef bool fits_fn(const choice *c, const belay_gemm *gemm, bool *out_transposes);

struct choice {
  aclDataType dtype;  // of both A and B; float32 stands for any that widen to it
  belay_features needs;
  gemm_step step;  // the tile's
  fits_fn *fits;
  const gemm_method *methods[BELAY_ISA_COUNT];
  int64_t (*most_rows)(const belay_matrix *b, int64_t n, int64_t k);  // for a thin method
};

// Scaling rounds by columns first, so integers are never transposed.
static bool always(const choice *c, const belay_gemm *gemm, bool *out_transposes) {
  *out_transposes = c->dtype != ACL_INT8 && gemm->c.row_stride == 1 && gemm->c.column_stride != 1;
  return true;
}

static bool is_thin(const choice *c, const belay_gemm *gemm, bool *out_transposes) {
  enum { FEW_COLUMNS = 12 };  // more fill most of a tile, and A is packed with no transposing
  const belay_matrix a = belay_matrix_transposed(gemm->a);
  const bool few_rows = gemm->m <= c->most_rows(&gemm->b, gemm->n, gemm->k);
  const bool few_columns =
      c->dtype != ACL_INT8 && gemm->n <= belay_min(c->most_rows(&a, gemm->m, gemm->k), FEW_COLUMNS);
  *out_transposes = few_columns && (!few_rows || gemm->n < gemm->m);
  return gemm->k > 0 && (few_rows || few_columns);
}

// The thin method loads and stores its sums for each few steps, which Ice Lake pays more for than
// Zen does: packing is a quarter faster there at 64 rows.
static bool repays_packing(const choice *c, const belay_gemm *gemm, bool *out_transposes) {
  return gemm_thin_sums_as_packed(gemm) && is_thin(c, gemm, out_transposes) && !*out_transposes;
}

static bool has_dense_rows(belay_matrix x) {
  return x.fill ? !x.fills_transpose : x.column_stride == 1 && !x.runs.width;
}

// The larger operand is the one to leave unpacked.
static bool streams_rows(const choice *c, const belay_gemm *gemm, bool *out_transposes) {
  enum { MIN_DEPTH = 160 };  // that repays the sums across lanes
  (void)c;
  const bool streams_a = has_dense_rows(gemm->a);
  *out_transposes =
      has_dense_rows(belay_matrix_transposed(gemm->b)) && (!streams_a || gemm->n > gemm->m);
  return gemm->k >= MIN_DEPTH && (streams_a || *out_transposes);
}

#define METHOD(name) \
  { BELAY_ISA_EACH(&belay_gemm_##name) }

static const choice choices[] = {
    {ACL_INT8, BELAY_HAS_BYTE_DOT, GEMM_QUAD, is_thin, METHOD(thin_integers), few_bytes},
    {ACL_INT8, BELAY_HAS_BYTE_DOT, GEMM_QUAD, always, METHOD(packed), NULL},
    {ACL_INT8, 0, GEMM_WORDS, is_thin, METHOD(thin_integers), few_bytes},
    {ACL_INT8, 0, GEMM_WORDS, always, METHOD(packed), NULL},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_FLOAT, is_thin, METHOD(thin), few_widened},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_PAIR, is_thin, METHOD(thin), few_pairs},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_PAIR, streams_rows, METHOD(direct), NULL},
    {ACL_BF16, BELAY_HAS_BF16_DOT, GEMM_PAIR, always, METHOD(packed), NULL},
    {ACL_FLOAT, BELAY_IS_INTEL, GEMM_FLOAT, repays_packing, METHOD(packed), few_floats},
    {ACL_FLOAT, 0, GEMM_FLOAT, is_thin, METHOD(thin), few_floats},
    {ACL_FLOAT, 0, GEMM_FLOAT, streams_rows, METHOD(direct), NULL},
    {ACL_FLOAT, 0, GEMM_FLOAT, always, METHOD(packed), NULL},
};

static aclDataType type_of(const belay_gemm *gemm) {
  if (gemm->a.fill || gemm->b.fill || gemm->a.dtype != gemm->b.dtype) return ACL_FLOAT;
  return gemm->a.dtype == ACL_BF16 && !gemm->in_pairs ? ACL_FLOAT : gemm->a.dtype;
}

const gemm_method *belay_gemm_choose(belay_gemm *gemm, belay_gemm_batch *batch) {
  const aclDataType dtype = type_of(gemm);
  const belay_features lacking = ~belay_features_current();
  const choice *c = choices;
  bool transposes = false;
  while ((c->dtype != dtype && c->dtype != ACL_FLOAT) || c->needs & lacking ||
         !c->fits(c, gemm, &transposes))
    ++c;
  gemm->step = c->step;
  if (transposes) belay_gemm_transpose(gemm, batch);
  return c->methods[belay_isa_current()];
}
