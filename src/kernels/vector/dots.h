// Dot products of narrow integers, which are added to 32-bit lanes. Those wrap.
//
//   vu32_dot_quads(u, s, sum)  of the four bytes in each lane. Those of `s` are signed. Those of
//   `u`
//                              are too, but stored with VECTOR_QUAD_BIAS added. Only with
//                              BELAY_HAS_BYTE_DOT
//   vu32_dot_words(a, b, sum)  of the two int16 in each lane
#ifndef BELAY_KERNELS_VECTOR_DOTS_H_
#define BELAY_KERNELS_VECTOR_DOTS_H_

#include "kernels/vector/integers.h"

// Bytes 1 and 3 of each lane, or 0 and 2, as int16.
BELAY_INLINE vu32 vu32_odd_bytes(vu32 x) {
  typedef int16_t words __attribute__((vector_size(sizeof x)));
  return (vu32)((words)x >> 8);
}
BELAY_INLINE vu32 vu32_even_bytes(vu32 x) { return vu32_odd_bytes(x << 8); }

BELAY_INLINE vu32 vu32_dot_words(vu32 a, vu32 b, vu32 sum) {
#if defined(VECTOR_AVX512)
  sum += (vu32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(VECTOR_AVX2)
  sum += (vu32)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(VECTOR_NEON)
  sum += (vu32)vpaddq_s32(vmull_s16(vget_low_s16((int16x8_t)a), vget_low_s16((int16x8_t)b)),
                          vmull_high_s16((int16x8_t)a, (int16x8_t)b));
#else
  // These are widened bytes, whose products fit 16 bits.
  sum += vu32_add_halves((vu16)a * (vu16)b, 1);
#endif
  VECTOR_SETTLE(sum);
  return sum;
}

#if defined(VECTOR_NEON)
#define VECTOR_QUAD_BIAS 0U
#else
#define VECTOR_QUAD_BIAS 0x80808080U
#endif

// In assembly for the reason that vf32_dot_pairs is.
BELAY_INLINE vu32 vu32_dot_quads(vu32 u, vu32 s, vu32 sum) {
#if defined(VECTOR_AVX512)
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
#elif defined(VECTOR_AVX2)
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(u), "x"(s));
#elif defined(VECTOR_NEON)
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(u), "w"(s));
#else
  sum = vu32_dot_words(u & 0x00ff00ff, vu32_even_bytes(s), sum);
  sum = vu32_dot_words(u >> 8 & 0x00ff00ff, vu32_odd_bytes(s), sum);
#endif
  return sum;
}

BELAY_INLINE uint32_t vu32_sum(vu32 x) {
#if defined(VECTOR_AVX512) || defined(VECTOR_AVX2)
  typedef uint32_t four __attribute__((vector_size(16)));
#if defined(VECTOR_AVX512)
  const __m256i y = _mm256_add_epi32(_mm512_castsi512_si256((__m512i)x),
                                     _mm512_extracti64x4_epi64((__m512i)x, 1));
#else
  const __m256i y = (__m256i)x;
#endif
  four z = (four)_mm256_castsi256_si128(y) + (four)_mm256_extracti128_si256(y, 1);
  z += (four)_mm_unpackhi_epi64((__m128i)z, (__m128i)z);
  return z[0] + z[1];
#else
  uint32_t sum = 0;
  for (int i = 0; i < VF32_LANES; ++i) sum += x[i];
  return sum;
#endif
}

// `count` bytes, which are a vector at most, and then zeros.
BELAY_INLINE vu32 vu32_load_bytes(const void *from, int64_t count) {
  if (count == sizeof(vu32)) return (vu32)vf32_load(from);
#if defined(VECTOR_AVX512)
  return (vu32)_mm512_maskz_loadu_epi8((UINT64_C(1) << count) - 1, from);
#else
  vu32 x = {0};
  memcpy(&x, from, (size_t)count % sizeof x);
  return x;
#endif
}

// Half a vector from each of two places.
BELAY_INLINE vu32 vu32_load_halves(const void *low, const void *high) {
#if defined(VECTOR_AVX512)
  return (vu32)_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256(low)),
                                  _mm256_loadu_si256(high), 1);
#elif defined(VECTOR_AVX2)
  return (vu32)_mm256_loadu2_m128i(high, low);
#else
  vu32 x;
  memcpy(&x, low, sizeof x / 2);
  memcpy((char *)&x + sizeof x / 2, high, sizeof x / 2);
  return x;
#endif
}

#endif  // BELAY_KERNELS_VECTOR_DOTS_H_
