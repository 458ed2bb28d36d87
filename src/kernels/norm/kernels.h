// Softmax and normalization along the last dimension, in float32.
//
// Operands may have any strides. All have the shape of the first input, except statistics, whose
// last dimension is 1. Those marked ? may be absent.
#ifndef BELAY_KERNELS_NORM_KERNELS_H_
#define BELAY_KERNELS_NORM_KERNELS_H_

#include "belay/kernel.h"

// x -> y
extern const belay_kernel belay_kernel_softmax;
extern const belay_kernel belay_kernel_log_softmax;

// dy, y -> dx
extern const belay_kernel belay_kernel_softmax_backward;
extern const belay_kernel belay_kernel_log_softmax_backward;

typedef struct belay_normalize_params {
  double epsilon;
  int64_t centered;  // 0 takes the mean to be zero, as RMS norm does
} belay_normalize_params;

// x, gamma?, beta?, residual? -> y?, mean?, rstd?, sum?
// With a residual, what is normalized is sum = x + residual, as rounded to its type.
extern const belay_kernel belay_kernel_normalize;

// x -> mean, what rounding to float32 left out of it, variance
extern const belay_kernel belay_kernel_moments;

// The rows whose terms go into one partial sum of dgamma and dbeta.
#define BELAY_NORMALIZE_GROUP 32

// dy, x, gamma?, mean?, rstd -> dx?, partial sums?
// An absent mean is zero and not a function of x. The partial sums are dense float32 of the shape
// [groups of rows, 2, length]: those of dgamma, then those of dbeta.
extern const belay_kernel belay_kernel_normalize_backward;

// dy, x, mean -> the sum of dy, the sum of dy * (x - mean)
extern const belay_kernel belay_kernel_gradient_sums;

#endif  // BELAY_KERNELS_NORM_KERNELS_H_
