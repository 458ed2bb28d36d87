// Softmax, for composing. Each function follows the rules of belay/compose.h.
//
// `x` may have any strides and float type: it is converted as it is read, computed in
// belay_dtype_compute(dtype), and rounded once to `dtype`. `dim` may count from the end, and is
// checked. Results have the shape of `x`.
#ifndef BELAY_OPS_NORM_NORM_H_
#define BELAY_OPS_NORM_NORM_H_

#include "belay/compose.h"

const belay_tensor *belay_softmax(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                  aclDataType dtype);
const belay_tensor *belay_log_softmax(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                      aclDataType dtype);

// The gradient of the input, from the result `y` and its gradient `dy`, which have one shape.
const belay_tensor *belay_softmax_backward(belay_executor *ex, const belay_tensor *dy,
                                           const belay_tensor *y, int64_t dim, aclDataType dtype);
const belay_tensor *belay_log_softmax_backward(belay_executor *ex, const belay_tensor *dy,
                                               const belay_tensor *y, int64_t dim,
                                               aclDataType dtype);

// x * scale, and `fill` where the broadcast `mask` is true, or if `is_causal` above the diagonal.
const belay_tensor *belay_scale_and_mask(belay_executor *ex, const belay_tensor *x, double scale,
                                         const belay_tensor *mask, bool is_causal, double fill);

#endif  // BELAY_OPS_NORM_NORM_H_
