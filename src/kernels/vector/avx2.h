// The vector layer on AVX2, FMA and F16C. Included by vector.h, which has the contract.
#include <immintrin.h>

#define VF32_REGISTERS 16

BELAY_INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }

BELAY_INLINE __m256i avx2_first(int64_t count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
BELAY_INLINE vf32 vf32_load_partial(const void *from, int64_t count) {
  return _mm256_maskload_ps(from, avx2_first(count));
}
// A masked store is microcoded on AMD cores, and slower than these branches.
BELAY_INLINE void vf32_store_partial(void *to, int64_t count, vf32 x) {
  if (count == VF32_LANES) {
    vf32_store(to, x);
    return;
  }
  char *next = to;
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    memcpy(next, &rest, 16);
    rest = _mm256_extractf128_ps(x, 1);
    next += 16;
  }
  if (count & 2) {
    memcpy(next, &rest, 8);
    rest = _mm_movehl_ps(rest, rest);
    next += 8;
  }
  if (count & 1) memcpy(next, &rest, 4);
}

BELAY_INLINE vf32 vf32_load_f16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
BELAY_INLINE void vf32_store_f16(void *to, vf32 x) {
  _mm_storeu_si128(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}
BELAY_INLINE vi32 vi32_load_u16(const void *from) {
  return (vi32)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}
BELAY_INLINE void vi32_store_u16(void *to, vi32 x) {
  _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                                        _mm256_extracti128_si256((__m256i)x, 1)));
}
BELAY_INLINE vi32 vi32_load_i8(const void *from) {
  return (vi32)_mm256_cvtepi8_epi32(_mm_loadl_epi64(from));
}
BELAY_INLINE vi32 vi32_load_u8(const void *from) {
  return (vi32)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}

BELAY_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
BELAY_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm256_max_ps(a, b); }
BELAY_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm256_min_ps(a, b); }
BELAY_INLINE vf32 vf32_select(vi32 mask, vf32 a, vf32 b) {
  return _mm256_blendv_ps(b, a, (vf32)mask);
}
BELAY_INLINE bool vi32_any(vi32 mask) { return _mm256_movemask_ps((vf32)mask) != 0; }

BELAY_INLINE vf32 vf32_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
BELAY_INLINE vf32 vf32_floor(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_FLOOR); }
BELAY_INLINE vf32 vf32_ceil(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_CEIL); }
BELAY_INLINE vf32 vf32_trunc(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TRUNC); }
BELAY_INLINE vf32 vf32_rint(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_NINT); }

BELAY_INLINE float vf32_sum(vf32 x) {
  __m128 half = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_add_ps(half, _mm_movehl_ps(half, half));
  return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}
BELAY_INLINE float vf32_largest(vf32 x) {
  __m128 half = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
  half = _mm_max_ps(half, _mm_movehl_ps(half, half));
  return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

BELAY_INLINE vf32 vf32_permute(vf32 x, vi32 index) {
  return _mm256_permutevar8x32_ps(x, (__m256i)index);
}
BELAY_INLINE vf32 vf32_lookup4(const float *table, vi32 index) {
  return _mm256_permutevar_ps(_mm256_broadcast_ps((const void *)table), (__m256i)index);
}

BELAY_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
  vf32 quads[VF32_LANES];
#pragma GCC unroll 2
  for (int i = 0; i < VF32_LANES; i += 4) {
    const vf32 low01 = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
    const vf32 high01 = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    const vf32 low23 = _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]);
    const vf32 high23 = _mm256_unpackhi_ps(rows[i + 2], rows[i + 3]);
    quads[i] = _mm256_shuffle_ps(low01, low23, 0x44);
    quads[i + 1] = _mm256_shuffle_ps(low01, low23, 0xee);
    quads[i + 2] = _mm256_shuffle_ps(high01, high23, 0x44);
    quads[i + 3] = _mm256_shuffle_ps(high01, high23, 0xee);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}
