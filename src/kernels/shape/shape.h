// Kernels that move elements to places known from the shapes alone. Operands have any strides.
#ifndef BELAY_KERNELS_SHAPE_SHAPE_H_
#define BELAY_KERNELS_SHAPE_SHAPE_H_

#include "belay/kernel.h"
#include "kernels/walk.h"

typedef struct belay_cat_params {
  int64_t dim;
  int64_t stacks;  // the inputs lack `dim`, which is then 0
} belay_cat_params;

// The slice of the output that `input` fills, from index `*start` of `dim`, which is moved past it.
static inline belay_view belay_cat_next_slice(const belay_cat_params *params, const belay_view *out,
                                              const belay_view *input, int64_t *start) {
  belay_view slice = *input;
  slice.data = belay_view_at(out, *start * out->strides[params->dim]);
  slice.dtype = out->dtype;
  slice.strides = out->strides + params->stacks;
  *start += params->stacks ? 1 : input->dims[params->dim];
  return slice;
}

// Converts its inputs, none of them empty, into consecutive slices of the output.
extern const belay_kernel belay_kernel_cat;

typedef struct belay_triangle_params {
  int64_t diagonal;  // at most the number of rows or columns away from the main one
  int64_t upper;
} belay_triangle_params;

// Copies one triangle of each matrix of the input, and zeroes the rest. It works in place.
extern const belay_kernel belay_kernel_triangle;

#endif  // BELAY_KERNELS_SHAPE_SHAPE_H_
