// Vectors of doubles, of the size of a vf32 and so with half of its lanes.
#ifndef BELAY_KERNELS_VECTOR_DOUBLES_H_
#define BELAY_KERNELS_VECTOR_DOUBLES_H_

#include "kernels/vector/vector.h"

#define VF64_LANES (VF32_LANES / 2)

typedef double vf64 __attribute__((vector_size(sizeof(vf32))));
typedef int64_t vi64 __attribute__((vector_size(sizeof(vf32))));
typedef uint64_t vu64 __attribute__((vector_size(sizeof(vf32))));

BELAY_INLINE vf64 vf64_splat(double x) { return x - (vf64){0}; }
BELAY_INLINE vf64 vf64_load(const void *from) { return (vf64)vf32_load(from); }
BELAY_INLINE void vf64_store(void *to, vf64 x) { vf32_store(to, (vf32)x); }
BELAY_INLINE vf64 vf64_abs(vf64 x) { return (vf64)((vi64)x & INT64_MAX); }

BELAY_INLINE vf64 vf64_select(vi64 mask, vf64 a, vf64 b) {
  return (vf64)(((vi64)a & mask) | ((vi64)b & ~mask));
}

// The first half of the lanes for a `half` of 0, and the second for 1.
BELAY_INLINE vf64 vf64_from_half(vf32 x, int half) {
#if defined(VECTOR_AVX512)
  return _mm512_cvtps_pd(half ? _mm512_extractf32x8_ps(x, 1) : _mm512_castps512_ps256(x));
#elif defined(VECTOR_AVX2)
  return _mm256_cvtps_pd(half ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
#else
  vf64 wide = {0};
  for (int i = 0; i < VF64_LANES; ++i) wide[i] = x[half * VF64_LANES + i];
  return wide;
#endif
}

BELAY_INLINE vf32 vf32_from_halves(vf64 first, vf64 second) {
#if defined(VECTOR_AVX512)
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(first)), _mm512_cvtpd_ps(second),
                            1);
#elif defined(VECTOR_AVX2)
  return _mm256_set_m128(_mm256_cvtpd_ps(second), _mm256_cvtpd_ps(first));
#else
  vf32 x = {0};
  for (int i = 0; i < VF64_LANES; ++i) {
    x[i] = (float)first[i];
    x[VF64_LANES + i] = (float)second[i];
  }
  return x;
#endif
}

// Rounded once, so portable C does not have it.
#if defined(VECTOR_AVX512)
BELAY_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm512_fmadd_pd(a, b, c); }
#elif defined(VECTOR_AVX2)
BELAY_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return _mm256_fmadd_pd(a, b, c); }
#elif defined(VECTOR_NEON)
BELAY_INLINE vf64 vf64_fma(vf64 a, vf64 b, vf64 c) { return vfmaq_f64(c, a, b); }
#endif

#endif  // BELAY_KERNELS_VECTOR_DOUBLES_H_
