#include "kernels/matmul/pack.h"

#include "kernels/matmul/blocks.h"

void belay_pack_rows(const belay_matrix *x, const belay_submatrix *block, float *to,
                     int64_t to_stride) {
  BELAY_ISA_SELECT(belay_gemm_packing)->rows(x, block, to, to_stride);
}

void belay_pack_panels(const belay_matrix *x, const belay_submatrix *block, float *to) {
  BELAY_ISA_SELECT(belay_gemm_packing)->panels(x, block, to);
}
