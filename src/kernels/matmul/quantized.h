// Quantized weights as an operand of the matrix product.
#ifndef BELAY_KERNELS_MATMUL_QUANTIZED_H_
#define BELAY_KERNELS_MATMUL_QUANTIZED_H_

#include "base/isa.h"
#include "kernels/matmul/gemm.h"

// Element (p, j) is (q[p, j] + offsets[g, j]) * scales[g, j], where g is p / group_size.
typedef struct belay_quantized {
  const uint8_t *data;
  int bits;  // 8, or 4 with the earlier of two elements in the low half of their byte
  int64_t row_stride, column_stride;  // in elements
  belay_tile_runs runs;
  int64_t group_size;
  belay_matrix scales;
  belay_matrix offsets;  // absent if its data is null
} belay_quantized;

// The fast paths take groups that are a multiple of this.
#define BELAY_QUANTIZED_GRANULE 32

// The most that `multiply` takes.
#define BELAY_QUANTIZED_MAX_DEPTH 8192

typedef struct belay_quantized_kernels {
  belay_fill_fn fill;
} belay_quantized_kernels;

typedef struct belay_quantized_row {
  // Sets sums[j] to the product of the row `x` and column j of `block`, straight from the integers.
  // `x` has room to be padded to a multiple of 128, and 16 more; `work` is aligned, and twice
  // that size. Gives false, having written no sum, for a
  // layout that it does not take; that never depends on which columns the block has.
  bool (*multiply)(const belay_quantized *weights, const belay_submatrix *block, float *x,
                   float *work, float *sums);
} belay_quantized_row;

BELAY_ISA_DECLARE(belay_quantized_kernels, belay_gemm_quantized);
BELAY_ISA_DECLARE(belay_quantized_row, belay_gemm_quantized_row);

// A matrix that borrows `weights`.
static inline belay_matrix belay_quantized_matrix(const belay_quantized *weights) {
  return (belay_matrix){.fill = BELAY_ISA_SELECT(belay_gemm_quantized)->fill,
                        .context = weights,
                        .fills_transpose = weights->row_stride == 1};
}

#endif  // BELAY_KERNELS_MATMUL_QUANTIZED_H_
