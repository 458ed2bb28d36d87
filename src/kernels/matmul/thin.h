// Inside the thin product: a few rows times a block of a large matrix.
#ifndef BELAY_KERNELS_MATMUL_THIN_H_
#define BELAY_KERNELS_MATMUL_THIN_H_

#include "kernels/matmul/quantized.h"
#include "kernels/vector/dots.h"

// sums (rows x columns) from x (rows x depth) and B (depth x columns).
typedef struct thin_product {
  int64_t rows, depth, columns;
  float *x;
  int64_t x_stride;
  const char *b;
  int64_t b_stride;  // between its dense lines, in elements
  float *sums;       // each row has room for whole vectors
  int64_t sums_stride;
  int64_t part_depth;  // over dense columns, each such part is summed from zero; whole lines or all
} thin_product;

// For these two, each row of x is padded with zeros to whole vectors.

// Sets the sums, from dense columns.
typedef struct thin_column_kernel {
  void (*multiply)(aclDataType dtype, const thin_product *t);
} thin_column_kernel;

BELAY_ISA_DECLARE(thin_column_kernel, belay_gemm_thin_columns);

// Adds to the sums, from dense rows. It also takes pairs.
typedef struct thin_row_kernel {
  void (*multiply)(gemm_step step, aclDataType dtype, const thin_product *t);
} thin_row_kernel;

BELAY_ISA_DECLARE(thin_row_kernel, belay_gemm_thin_rows);

// It is fastest for a multiple of this many rows.
enum { THIN_LAYER_STEPS = VF32_REGISTERS == 32 ? 8 : 6 };

// The elements in `size_bytes`, which are a vector of them at most, and then zeros.
BELAY_INLINE vf32 thin_load(aclDataType dtype, const char *from, int64_t size_bytes) {
  if (size_bytes == VF32_LANES * gemm_type_size(dtype))
    return vf32_load_as(dtype, from, 0, VF32_LANES);
  const vu32 bytes = vu32_load_bytes(from, size_bytes);
  return vf32_load_as(dtype, &bytes, 0, VF32_LANES);
}

enum { THIN_PARTIAL_SUMS = 2048 };

// These set the sums from `block` of a tiled matrix, in place of the product's own B. They give
// false, having written nothing, for a layout that they do not take; that never depends on which
// columns the block has. A block's first column is a multiple of 16. `work` is aligned, and has
// room for THIN_PARTIAL_SUMS vectors, and then for one row more than the sums have.
typedef struct thin_tile_kernels {
  bool (*multiply)(const belay_matrix *b, const belay_submatrix *block, const thin_product *t,
                   float *work);
  bool (*multiply_quantized)(const belay_quantized *weights, const belay_submatrix *block,
                             const thin_product *t, float *work);
} thin_tile_kernels;

BELAY_ISA_DECLARE(thin_tile_kernels, belay_gemm_thin_tiles);

#endif  // BELAY_KERNELS_MATMUL_THIN_H_
