// Vectors whose lanes each hold a pair of bfloat16, and their dot product.
//
// vf32_dot_pairs(a, b, c) adds to each lane of c the product of the high halves of a and b, and
// then that of the low halves. Each step rounds once, to nearest even. Whatever the floating-point
// mode, a denormal operand counts as zero and a denormal result becomes zero.
#ifndef BELAY_KERNELS_VECTOR_PAIRS_H_
#define BELAY_KERNELS_VECTOR_PAIRS_H_

#include <math.h>

#include "kernels/vector/integers.h"

// Whether belay_isa_has_bf16_dot can be true for this instruction set.
#if defined(BELAY_TARGET_AVX512)
#define VECTOR_MAY_DOT_PAIRS true
#else
#define VECTOR_MAY_DOT_PAIRS false
#endif

// Pairs the lanes of two vectors that were widened from bfloat16.
BELAY_INLINE vf32 vf32_pair(vf32 lows, vf32 highs) {
  return (vf32)((vu32)lows >> 16 | (vu32)highs);
}

// Pairs `count` elements from element `index` on of one array with those of another.
BELAY_INLINE vf32 vf32_load_pairs(const void *lows, const void *highs, int64_t index,
                                  int64_t count) {
  return vf32_pair(vf32_load_as(ACL_BF16, lows, index, count),
                   vf32_load_as(ACL_BF16, highs, index, count));
}

// As integers, since arithmetic on a pair that looks like a NaN would change it.
BELAY_INLINE vf32 vf32_splat_pair(const void *pair) {
  uint32_t bits;
  memcpy(&bits, pair, sizeof bits);
  return (vf32)((vu32){0} + bits);
}

// vf32_dot_pairs with denormals kept. The two agree on every bit where pairs_stay_normal.
BELAY_INLINE vf32 vf32_fma_pairs(vf32 a, vf32 b, vf32 c) {
  c = vf32_fma((vf32)((vu32)a & 0xffff0000), (vf32)((vu32)b & 0xffff0000), c);
  return vf32_fma((vf32)((vu32)a << 16), (vf32)((vu32)b << 16), c);
}

// Keeps track of the smallest magnitudes that are not zero, starting from all ones. Doubling drops
// the sign, and taking one away makes a zero the largest.
BELAY_INLINE vu16 pairs_lowest(vu16 lowest, vf32 pairs) {
  const vu16 x = ((vu16)pairs << 1) - 1;
#if defined(VECTOR_AVX512)
  return (vu16)_mm512_min_epu16((__m512i)lowest, (__m512i)x);
#else
  return lowest ^ ((lowest ^ x) & (vu16)(x < lowest));
#endif
}

// Whether one of those has an exponent field below `exponent`, which is from 0 to 256.
BELAY_INLINE bool pairs_reach_below(vu16 lowest, int32_t exponent) {
  return exponent > 0 && vi32_any((vi32)(lowest < (uint16_t)((exponent << 8) - 1)) != 0);
}

// The least exponent field among those of `count` pairs that are not zero, and `least`.
static inline int32_t pairs_least_exponent(const void *pairs, int64_t count, int32_t least) {
  vu16 lowest = ~(vu16){0};
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + VF32_LANES <= count; i += VF32_LANES)
    lowest = pairs_lowest(lowest, vf32_load_as(ACL_FLOAT, pairs, i, VF32_LANES));
  if (i < count) lowest = pairs_lowest(lowest, vf32_load_as(ACL_FLOAT, pairs, i, count - i));
  if (!pairs_reach_below(lowest, least)) return least;
  for (int lane = 0; lane < 2 * VF32_LANES; ++lane)
    if ((lowest[lane] + 1) >> 8 < least) least = (lowest[lane] + 1) >> 8;
  return least;
}

// The least exponent that one operand may have if the other's is `exponent`, so that neither has a
// denormal and they can make none. Every product, and so every sum, is a multiple of the product of
// their last places, which are 2^(exponent - 134).
static inline int32_t pairs_least_partner(int32_t exponent) {
  const int32_t least = 2 * 134 - 126 - exponent;
  return exponent == 0 ? 256 : least < 1 ? 1 : least;
}

static inline bool pairs_stay_normal(int32_t a_exponent, int32_t b_exponent) {
  return b_exponent >= pairs_least_partner(a_exponent);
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
