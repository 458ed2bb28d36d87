// Reductions, for composing. Each follows the rules of belay/compose.h.
//
// `dims` has one bit for each dimension to reduce. Bits past the rank are ignored, and 0 reduces
// nothing. `x` may have any strides and type: it is converted as it is read, accumulated in
// belay_dtype_compute(dtype), and rounded once to `dtype`, so no cast is needed on either side.
// Results are dense. The order of a sum follows from the shape and `dims` alone.
#ifndef BELAY_OPS_REDUCE_REDUCE_H_
#define BELAY_OPS_REDUCE_REDUCE_H_

#include "belay/compose.h"

#define BELAY_DIM(dim) (UINT32_C(1) << (dim))
#define BELAY_ALL_DIMS UINT32_MAX

// The shape of a reduction's result, and how many elements go into each of its elements.
belay_shape belay_reduced_shape(const belay_tensor *x, uint32_t dims, bool keepdim);
int64_t belay_reduced_count(const belay_tensor *x, uint32_t dims);

const belay_tensor *belay_reduce_sum(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim, aclDataType dtype);
const belay_tensor *belay_reduce_prod(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                      bool keepdim, aclDataType dtype);

// `dtype` is a float or complex type. The mean of nothing is NaN.
const belay_tensor *belay_reduce_mean(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                      bool keepdim, aclDataType dtype);

// The vector norm of any order `p`, including 0 and the infinities. `dtype` is a float type.
const belay_tensor *belay_reduce_norm(belay_executor *ex, const belay_tensor *x, double p,
                                      uint32_t dims, bool keepdim, aclDataType dtype);
const belay_tensor *belay_reduce_logsumexp(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                           bool keepdim, aclDataType dtype);

// Squared distances from the mean, summed and divided by max(count - correction, 0). `dtype` is a
// float type. `out_mean` may be null; it is left in the type in which it was accumulated.
const belay_tensor *belay_reduce_variance(belay_executor *ex, const belay_tensor *x,
                                          double correction, uint32_t dims, bool keepdim,
                                          aclDataType dtype, const belay_tensor **out_mean);

// These keep the type of `x` and propagate NaN. They refuse to reduce a dimension of size 0.
const belay_tensor *belay_reduce_max(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim);
const belay_tensor *belay_reduce_min(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim);

// These give bool.
const belay_tensor *belay_reduce_all(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim);
const belay_tensor *belay_reduce_any(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                     bool keepdim);

// The gradient of a broadcast: sums `x` down to `shape`, which must broadcast to the shape of `x`.
const belay_tensor *belay_sum_to_shape(belay_executor *ex, const belay_tensor *x,
                                       const belay_shape *shape, aclDataType dtype);

#endif  // BELAY_OPS_REDUCE_REDUCE_H_
