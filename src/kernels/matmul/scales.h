// Scales in the 64-bit form that an NPU's matrix unit takes: the top 19 bits of a float32 in the
// low half, an offset of 9 bits from bit 37 on, and bit 46 set.
#ifndef BELAY_KERNELS_MATMUL_SCALES_H_
#define BELAY_KERNELS_MATMUL_SCALES_H_

#include "belay/kernel.h"

float belay_scale_of_word(uint64_t word);

// Inputs: scales and optional offsets, in float32. Output: as many words. Its param is a bool:
// whether to round the scales to the nearest even, and not toward zero.
extern const belay_kernel belay_kernel_encode_scales;

// Input: words. Output: their scales in float32, or their offsets if the param, a bool, is set.
extern const belay_kernel belay_kernel_decode_scales;

#endif  // BELAY_KERNELS_MATMUL_SCALES_H_
