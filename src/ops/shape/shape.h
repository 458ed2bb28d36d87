// Joining, padding and making tensors, for any operator's plan to compose with. The rules are those
// of belay/compose.h, and the meanings are PyTorch's. A `dim` may count from the end.
#ifndef BELAY_OPS_SHAPE_SHAPE_H_
#define BELAY_OPS_SHAPE_SHAPE_H_

#include "belay/compose.h"

// 0, 1, ..., count - 1.
const belay_tensor *belay_arange(belay_executor *ex, aclDataType dtype, int64_t count);

// A new temporary with `value`, a rank-0 tensor such as belay_integer(ex, 0), in every element.
const belay_tensor *belay_full(belay_executor *ex, aclDataType dtype, const belay_shape *shape,
                               const belay_tensor *value);

// `tensors` end to end along `dim`, in their promoted type.
const belay_tensor *belay_cat(belay_executor *ex, belay_tensors tensors, int64_t dim);

// `x` bordered with `value`, a rank-0 tensor. `pads` holds (before, after) pairs, starting from the
// last dimension; a negative entry cuts.
const belay_tensor *belay_constant_pad(belay_executor *ex, const belay_tensor *x, belay_ints pads,
                                       const belay_tensor *value);

// The matrices of `x` with zeros below (upper) or above the given diagonal.
const belay_tensor *belay_triangle(belay_executor *ex, const belay_tensor *x, bool upper,
                                   int64_t diagonal);

// A view of the main diagonals of the matrices of `x`, whose rank is one less.
const belay_tensor *belay_diagonal(belay_executor *ex, const belay_tensor *x);

#endif  // BELAY_OPS_SHAPE_SHAPE_H_
