// Solving triangular systems by substitution.
#ifndef BELAY_KERNELS_LINALG_TRIANGULAR_H_
#define BELAY_KERNELS_LINALG_TRIANGULAR_H_

#include "belay/kernel.h"

typedef struct belay_triangular_params {
  bool upper;
  bool unit_diagonal;
} belay_triangular_params;

// Input: the square matrices A, of which one triangle is read. Output: B, replaced by the X for
// which A X = B. Both are float64, or complex128, and have the same leading dimensions.
extern const belay_kernel belay_kernel_triangular_solve;

#endif  // BELAY_KERNELS_LINALG_TRIANGULAR_H_
