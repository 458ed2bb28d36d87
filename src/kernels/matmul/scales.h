// Scales in the 64-bit form that an NPU's matrix unit takes: the top 19 bits of a float32 in the
// low half, and bit 46 set.
#ifndef BELAY_KERNELS_MATMUL_SCALES_H_
#define BELAY_KERNELS_MATMUL_SCALES_H_

#include "belay/kernel.h"

// From float32 to words, and back, with as many outputs as inputs.
extern const belay_kernel belay_encode_scales_kernel;
extern const belay_kernel belay_decode_scales_kernel;

#endif  // BELAY_KERNELS_MATMUL_SCALES_H_
