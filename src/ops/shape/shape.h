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

// `x`, viewed as a vector of one element if its rank is 0.
const belay_tensor *belay_at_least_1d(belay_executor *ex, const belay_tensor *x);

// `x` reshaped to a vector.
const belay_tensor *belay_flatten(belay_executor *ex, const belay_tensor *x);

// For writing an output argument in pieces: a view of `out` with `shape`, which must be its own
// apart from dimensions of size 1. `out` must have the type of `model`, unless that is null.
const belay_tensor *belay_output_view(belay_executor *ex, const belay_tensor *out,
                                      const belay_tensor *model, const belay_shape *shape);

// belay_assign for an operator that only moves the elements of `model`, whose type `out` must have.
belay_status belay_assign_moved(belay_executor *ex, const belay_tensor *out,
                                const belay_tensor *model, const belay_tensor *result);

#endif  // BELAY_OPS_SHAPE_SHAPE_H_
