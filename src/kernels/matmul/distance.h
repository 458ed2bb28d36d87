// Distances between rows, by any p-norm. All operands are float64, and the params are p, a double.
// Each difference is taken as it is, so near points lose no precision.
#ifndef BELAY_KERNELS_MATMUL_DISTANCE_H_
#define BELAY_KERNELS_MATMUL_DISTANCE_H_

#include "belay/kernel.h"

// Inputs: x [..., m, k] and y [..., n, k]. Output: [..., m, n].
extern const belay_kernel belay_kernel_cross_distance;

// Inputs: x, y and the gradient of that output. Output: the gradient of x.
extern const belay_kernel belay_kernel_cross_distance_backward;

// Input: x [m, k]. Output: the distance of each row from each later one.
extern const belay_kernel belay_kernel_pair_distance;

#endif  // BELAY_KERNELS_MATMUL_DISTANCE_H_
