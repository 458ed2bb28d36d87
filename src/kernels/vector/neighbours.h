// Vectors whose lanes go in twos.
//
//   vf32_splat_two(from)     the two floats at `from`, over and over. It changes no bit
//   vf32_zip(a, b, out)      a[0], b[0], a[1], b[1] and so on, in two vectors
//   vf32_add_twos(a, b)      a[0] + a[1], a[2] + a[3] and so on, and then the same of b
#ifndef BELAY_KERNELS_VECTOR_NEIGHBOURS_H_
#define BELAY_KERNELS_VECTOR_NEIGHBOURS_H_

#include "kernels/vector/vector.h"

BELAY_INLINE vf32 vf32_splat_two(const void *from) {
  typedef uint64_t vu64 __attribute__((vector_size(sizeof(vf32))));
  uint64_t bits;
  memcpy(&bits, from, sizeof bits);
  return (vf32)((vu64){0} + bits);
}

#if defined(VECTOR_AVX512)

BELAY_INLINE void vf32_zip(vf32 a, vf32 b, vf32 out[2]) {
  const vi32 first = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  out[0] = _mm512_permutex2var_ps(a, (__m512i)first, b);
  out[1] = _mm512_permutex2var_ps(a, (__m512i)(first + 8), b);
}

BELAY_INLINE vf32 vf32_add_twos(vf32 a, vf32 b) {
  const vi32 even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  return _mm512_permutex2var_ps(a, (__m512i)even, b) +
         _mm512_permutex2var_ps(a, (__m512i)(even + 1), b);
}

#elif defined(VECTOR_AVX2)

BELAY_INLINE void vf32_zip(vf32 a, vf32 b, vf32 out[2]) {
  const vf32 low = _mm256_unpacklo_ps(a, b), high = _mm256_unpackhi_ps(a, b);
  out[0] = _mm256_permute2f128_ps(low, high, 0x20);
  out[1] = _mm256_permute2f128_ps(low, high, 0x31);
}

BELAY_INLINE vf32 vf32_add_twos(vf32 a, vf32 b) {
  const vf32 sums = _mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd);
  return (vf32)_mm256_permute4x64_pd((__m256d)sums, 0xd8);
}

#elif defined(VECTOR_NEON)

BELAY_INLINE void vf32_zip(vf32 a, vf32 b, vf32 out[2]) {
  out[0] = vzip1q_f32(a, b);
  out[1] = vzip2q_f32(a, b);
}

BELAY_INLINE vf32 vf32_add_twos(vf32 a, vf32 b) { return vpaddq_f32(a, b); }

#else

static inline void vf32_zip(vf32 a, vf32 b, vf32 out[2]) {
  for (int i = 0; i < 2 * VF32_LANES; ++i)
    out[i / VF32_LANES][i % VF32_LANES] = (i % 2 ? b : a)[i / 2];
}

static inline vf32 vf32_add_twos(vf32 a, vf32 b) {
  vf32 sums;
  for (int i = 0; i < VF32_LANES; i += 2) {
    sums[i / 2] = a[i] + a[i + 1];
    sums[(VF32_LANES + i) / 2] = b[i] + b[i + 1];
  }
  return sums;
}

#endif

#endif  // BELAY_KERNELS_VECTOR_NEIGHBOURS_H_
