// Kernels that move elements to places known from the shapes alone. Operands have any strides.
#ifndef BELAY_KERNELS_SHAPE_SHAPE_H_
#define BELAY_KERNELS_SHAPE_SHAPE_H_

#include "belay/kernel.h"

typedef struct belay_cat_params {
  int64_t dim;
} belay_cat_params;

// Converts its inputs, none of them empty, into consecutive slices of the output.
extern const belay_kernel belay_cat_kernel;

typedef struct belay_triangle_params {
  int64_t diagonal;  // at most the number of rows or columns away from the main one
  int64_t upper;
} belay_triangle_params;

// Copies one triangle of each matrix of the input, and zeroes the rest. It works in place.
extern const belay_kernel belay_triangle_kernel;

#endif  // BELAY_KERNELS_SHAPE_SHAPE_H_
