// What the cube's instructions and Matmul share. Dense matrices are row-major.
#ifndef BELAY_ASCENDC_MATRICES_H_
#define BELAY_ASCENDC_MATRICES_H_

#include "ascendc/core.h"
#include "kernels/matmul/gemm.h"

enum { CORE_FRACTAL_ROWS = 16, CORE_FRACTAL_BYTES = CORE_FRACTAL_ROWS * CORE_BLOCK };

// Both sizes are those of the matrix as it is stored.
void belay_core_matrix_touch(belay_core *core, const belay_core_matrix *matrix, const char *name,
                             int64_t rows, int64_t columns, bool is_write);
void belay_core_matrix_read(const belay_core_matrix *matrix, int64_t rows, int64_t columns,
                            char *out_dense);

// `sums` are float, or int32 if the matrix is.
void belay_core_matrix_write(belay_core *core, const belay_core_matrix *matrix, int64_t rows,
                             int64_t columns, const char *sums, belay_core_atomic atomic);

// Runs `gemm`, whose A and B may also be int8 with the others int32.
void belay_core_gemm(belay_core *core, const belay_gemm *gemm);

// Memory from the thread's scratch, for which the core faults if there is none. The core must not
// pause, or fault, before it is popped.
char *belay_core_scratch(belay_core *core, int64_t size_bytes);

#endif  // BELAY_ASCENDC_MATRICES_H_
