// Factorizations, by LAPACK.
//
// Each operand is a dense stack with the same leading dimensions, in float64 or complex128.
// Matrices are column-major, so an m x n one has the shape [..., n, m]. The first output comes in
// holding the matrices A, and is overwritten. The scratch is belay_factor_work_size elements of
// that type, and 8 * min(m, n) of int32.
#ifndef BELAY_KERNELS_LINALG_FACTOR_H_
#define BELAY_KERNELS_LINALG_FACTOR_H_

#include "belay/kernel.h"

// LAPACK counts in 32 bits, and the work space of an SVD is several times its matrix.
#define BELAY_FACTOR_MAX_ELEMENTS (INT64_C(1) << 28)

// The other outputs of each follow its name.
typedef enum belay_factorization {
  BELAY_FACTOR_INVERSE,  // the inverse
  BELAY_FACTOR_SLOGDET,  // the sign of the determinant, and the float64 logarithm of its magnitude
  BELAY_FACTOR_CHOLESKY_LOWER,  // none: the factor replaces its triangle of A
  BELAY_FACTOR_CHOLESKY_UPPER,
  BELAY_FACTOR_QR,   // min(m, n) reflector scales, and optionally Q. R replaces the upper triangle
  BELAY_FACTOR_SVD,  // the singular values, and optionally U and the transpose of V. Real only
  BELAY_FACTOR_SVD_FULL,  // the same, with U and V square
} belay_factorization;

// Four outputs, of which the unused are absent. The params are a belay_factorization.
extern const belay_kernel belay_kernel_factor;

// For m x n matrices whose Q or U has `vectors` columns. Loads LAPACK.
belay_status belay_factor_work_size(belay_factorization kind, aclDataType dtype, int64_t m,
                                    int64_t n, int64_t vectors, int64_t *out_count);

#endif  // BELAY_KERNELS_LINALG_FACTOR_H_
