// Inside the matrix product. gemm.c cuts C into blocks, and a thread computes each by one of two
// methods. How C is cut, and which thread does what, changes no sum.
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

// Reads B once, where it lies. For k > 0 and a few rows.
BELAY_ISA_DECLARE(gemm_method, belay_gemm_thin);

// Whether the columns of `b`, of which there are `n`, are the better way to read it.
static inline bool gemm_reads_columns(const belay_matrix *b, int64_t n) {
  if (b->fill) return b->fills_transpose;
  if (b->runs.width) return b->row_stride == 1;
  return n == 1 || (b->row_stride == 1 && b->column_stride != 1);
}

// Cuts `size` into equal parts of at most `most`, so that none is too small to repay its set-up.
// `most` is a multiple of `multiple`.
static inline int64_t gemm_equal_part(int64_t size, int64_t most, int64_t multiple) {
  if (size <= most) return size;
  return belay_round_up(belay_ceil_div(size, belay_ceil_div(size, most)), multiple);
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
