// Inside the matrix product. gemm.c cuts C into blocks, and a thread computes each by a method from
// the list in methods.c. How C is cut, and which thread does what, changes no sum.
#ifndef BELAY_KERNELS_MATMUL_BLOCKS_H_
#define BELAY_KERNELS_MATMUL_BLOCKS_H_

#include "base/arith.h"
#include "base/isa.h"
#include "kernels/matmul/board.h"
#include "kernels/matmul/gemm.h"
#include "kernels/prefetch.h"

// What a method asks of the blocks of one product.
typedef struct gemm_blocking {
  int64_t max_rows, row_multiple;
  int64_t max_columns, column_multiple;
  int64_t joined_columns;  // up to which neighbours that one thread has claimed are run as one
  int64_t min_work;        // multiplications that repay handing a block to another thread
} gemm_blocking;

typedef struct gemm_method {
  gemm_blocking (*blocking)(const belay_gemm *gemm);

  // `board` is null if no other thread could help.
  belay_status (*run)(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board);

  // Joins in a block that `run` has posted. Null for a method that posts none.
  void (*help)(gemm_post *post);
} gemm_method;

// Packs both operands for the register tile. For any product.
BELAY_ISA_DECLARE(gemm_method, belay_gemm_packed);

// Packs only B. For floats, k > 0, and an A whose rows are dense or are filled.
BELAY_ISA_DECLARE(gemm_method, belay_gemm_direct);

// Reads B once, where it lies. For k > 0 and a few rows. It takes pairs only from dense rows.
BELAY_ISA_DECLARE(gemm_method, belay_gemm_thin);

// The same for int8, if the columns of B are dense.
BELAY_ISA_DECLARE(gemm_method, belay_gemm_thin_integers);

// The first method that fits. It sets the step, and may transpose the products.
const gemm_method *belay_gemm_choose(belay_gemm *gemm, belay_gemm_batch *batch);

static inline bool gemm_is_integer(gemm_step step) { return step >= GEMM_QUAD; }

static inline int64_t gemm_step_depth(gemm_step step) {
  return step == GEMM_FLOAT ? 1 : step == GEMM_QUAD ? 4 : 2;
}

static inline int64_t gemm_steps_in(gemm_step step, int64_t depth) {
  if (step == GEMM_FLOAT) return depth;
  if (step == GEMM_PAIR) return (depth + 1) >> 1;
  return (step == GEMM_WORDS ? 2 : 1) * ((depth + 3) >> 2);
}

// Whether the columns of `b`, of which there are `n`, are the better way to read it.
static inline bool gemm_reads_columns(const belay_matrix *b, int64_t n) {
  if (b->fill) return b->fills_transpose;
  if (b->runs.width) return b->row_stride == 1;
  return n == 1 || (b->row_stride == 1 && b->column_stride != 1);
}

static inline gemm_blocking gemm_thin_blocking(const belay_gemm *gemm) {
  // Dense columns lose nothing in narrow blocks, which let the threads finish together.
  enum { BLOCK_ELEMENTS = 1 << 20, MAX_COLUMNS = 2048 };
  const bool reads_columns = gemm_reads_columns(&gemm->b, gemm->n);
  const int64_t narrow = belay_round_up(belay_max(BLOCK_ELEMENTS / gemm->k, 128), 16);
  return (gemm_blocking){
      .max_rows = gemm->m,
      .row_multiple = gemm->m,
      .max_columns = reads_columns ? belay_min(narrow, MAX_COLUMNS) : MAX_COLUMNS,
      .column_multiple = reads_columns ? 16 : 64,
      .joined_columns = MAX_COLUMNS,
      .min_work = 1 << 15,
  };
}

// Cuts `size` into equal parts of at most `most`, so that none is too small to repay its set-up.
// `most` is a multiple of `multiple`.
static inline int64_t gemm_equal_part(int64_t size, int64_t most, int64_t multiple) {
  if (size <= most) return size;
  return belay_round_up(belay_ceil_div(size, belay_ceil_div(size, most)), multiple);
}

// The packed method sums slices of this many steps, each from zero and in order.
enum { GEMM_MAX_SLICE_STEPS = 320 };

static inline int64_t gemm_slice_steps(int64_t steps) {
  return gemm_equal_part(steps, GEMM_MAX_SLICE_STEPS, 32);
}

// Whether the thin method takes the same slices, so that either of the two gives the same bits.
// From so many rows on, which of them is the faster depends on the CPU.
static inline bool gemm_thin_sums_as_packed(const belay_gemm *gemm) {
  const belay_matrix *b = &gemm->b;
  return gemm->m >= 48 && !b->fill && !b->runs.width && !gemm_reads_columns(b, gemm->n);
}

static inline bool gemm_has_addend(const belay_gemm *gemm) {
  return gemm->addend.data && gemm->beta != 0;
}

// The same elements, in the transposed matrix.
static inline belay_submatrix gemm_block_transposed(const belay_submatrix *block) {
  return (belay_submatrix){block->column, block->columns, block->row, block->rows};
}

typedef struct gemm_packing {
  void (*rows)(const belay_matrix *x, const belay_submatrix *block, float *to, int64_t to_stride);
  void (*panels)(const belay_matrix *x, const belay_submatrix *block, float *to);

  // The same for bfloat16 in memory, with two neighbours along the depth in each float's place: two
  // columns of A's rows, or two rows of B's panels. A last one that has no neighbour gets a zero.
  // Null for an instruction set that has no dot product.
  void (*paired_rows)(const belay_matrix *x, const belay_submatrix *block, float *to,
                      int64_t to_stride);
  void (*paired_panels)(const belay_matrix *x, const belay_submatrix *block, float *to);

  // Applies alpha and the addend to `sums`, in place, and stores them as `block` of C. They may be
  // that block itself.
  void (*finish)(const belay_gemm *gemm, const belay_submatrix *block, float *sums, int64_t stride);
} gemm_packing;

BELAY_ISA_DECLARE(gemm_packing, belay_gemm_packing);

// The same for int8. A row takes one float more than its steps, and sums that are scaled have
// room for whole vectors.
typedef struct gemm_integer_packing {
  void (*rows)(gemm_step step, const belay_matrix *x, const belay_submatrix *block, float *to,
               int64_t to_stride);
  void (*panels)(gemm_step step, const belay_matrix *x, const belay_submatrix *block, float *to);
  void (*finish)(const belay_gemm *gemm, const belay_submatrix *block, float *sums, int64_t stride);
} gemm_integer_packing;

BELAY_ISA_DECLARE(gemm_integer_packing, belay_gemm_integers);

// A scan of pairs for their least exponent starts here, which is above any that matters.
enum { GEMM_ANY_EXPONENT = 100 };

// Runs `function(rows, ...)` with the height of a tile, from 1 to 6, as a constant.
#define GEMM_FOR_ROWS(rows, function, ...)      \
  do {                                          \
    switch (rows) {                             \
      case 1: function(1, __VA_ARGS__); break;  \
      case 2: function(2, __VA_ARGS__); break;  \
      case 3: function(3, __VA_ARGS__); break;  \
      case 4: function(4, __VA_ARGS__); break;  \
      case 5: function(5, __VA_ARGS__); break;  \
      default: function(6, __VA_ARGS__); break; \
    }                                           \
  } while (0)

// Runs `function(dtype, ...)` with the type as a constant.
#define GEMM_FOR_TYPE(dtype, function, ...) \
  do {                                      \
    if ((dtype) == ACL_FLOAT)               \
      function(ACL_FLOAT, __VA_ARGS__);     \
    else if ((dtype) == ACL_FLOAT16)        \
      function(ACL_FLOAT16, __VA_ARGS__);   \
    else                                    \
      function(ACL_BF16, __VA_ARGS__);      \
  } while (0)

#endif  // BELAY_KERNELS_MATMUL_BLOCKS_H_
