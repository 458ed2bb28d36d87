// Scales in the 64-bit form that an NPU's matrix unit takes: the top 19 bits of a float32 in the
// low half, and bit 46 set.
#ifndef BELAY_KERNELS_MATMUL_SCALES_H_
#define BELAY_KERNELS_MATMUL_SCALES_H_

#include "belay/kernel.h"

float belay_scale_of_word(uint64_t word);

// From float32 to words, and back, with as many outputs as inputs.
extern const belay_kernel belay_kernel_encode_scales;
extern const belay_kernel belay_kernel_decode_scales;

#endif  // BELAY_KERNELS_MATMUL_SCALES_H_
