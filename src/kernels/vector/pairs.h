// Vectors whose lanes each hold a pair of bfloat16, and their dot product.
//
// vf32_dot_pairs(a, b, c) adds to each lane of c the product of the high halves of a and b, and
// then that of the low halves. Each step rounds once, to nearest even. Whatever the floating-point
// mode, a denormal operand counts as zero and a denormal result becomes zero.
#ifndef BELAY_KERNELS_VECTOR_PAIRS_H_
#define BELAY_KERNELS_VECTOR_PAIRS_H_

#include <math.h>

#include "kernels/vector/vector.h"

// Whether belay_isa_has_bf16_dot can be true for this instruction set.
#if defined(BELAY_TARGET_AVX512)
#define VECTOR_MAY_DOT_PAIRS true
#else
#define VECTOR_MAY_DOT_PAIRS false
#endif

// Pairs `count` elements from element `index` on of one array with those of another.
BELAY_INLINE vf32 vf32_load_pairs(const void *lows, const void *highs, int64_t index,
                                  int64_t count) {
  return (vf32)((vu32)vf32_load_as(ACL_BF16, lows, index, count) >> 16 |
                (vu32)vf32_load_as(ACL_BF16, highs, index, count));
}

// As integers, since arithmetic on a pair that looks like a NaN would change it.
BELAY_INLINE vf32 vf32_splat_pair(const void *pair) {
  uint32_t bits;
  memcpy(&bits, pair, sizeof bits);
  return (vf32)((vu32){0} + bits);
}

#if defined(VECTOR_AVX512)

// Only where belay_isa_has_bf16_dot. The intrinsic would need a compiler option, under which the
// compiler might use the extension in code that must run without it.
BELAY_INLINE vf32 vf32_dot_pairs(vf32 a, vf32 b, vf32 c) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
}

#else

static inline float pairs_flush(float x) { return fabsf(x) < 0x1p-126F ? copysignf(0, x) : x; }

static inline vf32 vf32_dot_pairs(vf32 a, vf32 b, vf32 c) {
  for (int shift = 0; shift <= 16; shift += 16) {
    const vf32 x = (vf32)((vu32)a << shift & 0xffff0000);
    const vf32 y = (vf32)((vu32)b << shift & 0xffff0000);
    for (int i = 0; i < VF32_LANES; ++i)
      c[i] = pairs_flush(fmaf(pairs_flush(x[i]), pairs_flush(y[i]), pairs_flush(c[i])));
  }
  return c;
}

#endif

#endif  // BELAY_KERNELS_VECTOR_PAIRS_H_
