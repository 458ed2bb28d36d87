// Packing: copies of a block of a matrix as float32, in the layouts that the register tile reads.
// These take any type and strides, run on the caller alone, and use the best instruction set.
#ifndef BELAY_KERNELS_MATMUL_PACK_H_
#define BELAY_KERNELS_MATMUL_PACK_H_

#include "kernels/matmul/gemm.h"

// Row-major: element (r, c) of the block goes to to[r * to_stride + c]. Nothing else is written.
void belay_pack_rows(const belay_matrix *x, const belay_submatrix *block, float *to,
                     int64_t to_stride);

// Panels of W = GEMM_COLUMNS columns, each row-major, one after another: element (r, c) goes to
// to[(c / W * rows + r) * W + c % W]. The last panel is padded with zeros.
void belay_pack_panels(const belay_matrix *x, const belay_submatrix *block, float *to);

#endif  // BELAY_KERNELS_MATMUL_PACK_H_
