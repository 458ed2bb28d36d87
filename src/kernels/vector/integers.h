// Products of narrow integers, for sums that have to be exact.
//
//   vu16_dot_bytes(u, s)     each 16-bit lane is u[2i] s[2i] + u[2i + 1] s[2i + 1], over unsigned
//                            bytes u and signed bytes s. The sum must fit an int16
//   vu32_add_halves(x, by)   each 32-bit lane is `by` times the sum of its signed halves
//   vu32_transpose4(rows)    of four vectors, within each run of four lanes
//
// Results are held unsigned, so that adding them wraps.
#ifndef BELAY_KERNELS_VECTOR_INTEGERS_H_
#define BELAY_KERNELS_VECTOR_INTEGERS_H_

#include "kernels/vector/vector.h"

typedef uint16_t vu16 __attribute__((vector_size(sizeof(vf32))));

// Whether each product is one instruction, and so worth using in place of floats.
#if defined(BELAY_TARGET_AVX2) || defined(BELAY_TARGET_AVX512)
#define VECTOR_DOTS_BYTES true
#else
#define VECTOR_DOTS_BYTES false
#endif

#if defined(VECTOR_AVX2) || defined(VECTOR_AVX512)

#if defined(VECTOR_AVX512)
#define X86(name, a, b) _mm512_##name((__m512i)(a), (__m512i)(b))
#else
#define X86(name, a, b) _mm256_##name((__m256i)(a), (__m256i)(b))
#endif

BELAY_INLINE vu16 vu16_dot_bytes(vu16 u, vu16 s) { return (vu16)X86(maddubs_epi16, u, s); }

BELAY_INLINE vu32 vu32_add_halves(vu16 x, uint16_t by) {
  return (vu32)X86(madd_epi16, x, (vu16){0} + by);
}

BELAY_INLINE void vu32_transpose4(vu32 rows[4]) {
  const vu32 low01 = (vu32)X86(unpacklo_epi32, rows[0], rows[1]);
  const vu32 high01 = (vu32)X86(unpackhi_epi32, rows[0], rows[1]);
  const vu32 low23 = (vu32)X86(unpacklo_epi32, rows[2], rows[3]);
  const vu32 high23 = (vu32)X86(unpackhi_epi32, rows[2], rows[3]);
  rows[0] = (vu32)X86(unpacklo_epi64, low01, low23);
  rows[1] = (vu32)X86(unpackhi_epi64, low01, low23);
  rows[2] = (vu32)X86(unpacklo_epi64, high01, high23);
  rows[3] = (vu32)X86(unpackhi_epi64, high01, high23);
}

#undef X86

// Keeps a running sum in its order. GCC would otherwise form all the terms first, and spill them.
#define VECTOR_SETTLE(x) __asm__("" : "+v"(x))

#else

#define VECTOR_SETTLE(x) (void)0

static inline vu16 vu16_dot_bytes(vu16 u, vu16 s) {
  typedef int16_t vi16 __attribute__((vector_size(sizeof(vf32))));
  return (u & 255) * (vu16)((vi16)(s << 8) >> 8) + (u >> 8) * (vu16)((vi16)s >> 8);
}

static inline vu32 vu32_add_halves(vu16 x, uint16_t by) {
  return (vu32)(((vi32)((vu32)x << 16) >> 16) + ((vi32)x >> 16)) * by;
}

static inline void vu32_transpose4(vu32 rows[4]) {
  const vu32 old[] = {rows[0], rows[1], rows[2], rows[3]};
  for (int i = 0; i < 4; ++i)
    for (int lane = 0; lane < VF32_LANES; ++lane) rows[i][lane] = old[lane % 4][lane / 4 * 4 + i];
}

#endif

#endif  // BELAY_KERNELS_VECTOR_INTEGERS_H_
