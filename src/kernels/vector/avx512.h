// The vector layer on AVX-512 F, BW, DQ and VL. Included by vector.h, which has the contract.
#include <immintrin.h>

#define VF32_REGISTERS 32

BELAY_INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }

BELAY_INLINE __mmask16 avx512_first(int64_t count) { return (__mmask16)((1U << count) - 1); }
BELAY_INLINE vf32 vf32_load_partial(const void *from, int64_t count) {
  return _mm512_maskz_loadu_ps(avx512_first(count), from);
}
BELAY_INLINE void vf32_store_partial(void *to, int64_t count, vf32 x) {
  _mm512_mask_storeu_ps(to, avx512_first(count), x);
}

BELAY_INLINE vf32 vf32_load_f16(const void *from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}
BELAY_INLINE void vf32_store_f16(void *to, vf32 x) {
  _mm256_storeu_si256(to, _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
}
BELAY_INLINE vi32 vi32_load_u16(const void *from) {
  return (vi32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}
BELAY_INLINE void vi32_store_u16(void *to, vi32 x) {
  _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)x));
}
BELAY_INLINE vi32 vi32_load_i8(const void *from) {
  return (vi32)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}
BELAY_INLINE vi32 vi32_load_u8(const void *from) {
  return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

BELAY_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
BELAY_INLINE vf32 vf32_max(vf32 a, vf32 b) { return _mm512_max_ps(a, b); }
BELAY_INLINE vf32 vf32_min(vf32 a, vf32 b) { return _mm512_min_ps(a, b); }
// Written so, and not as a blend, the compiler joins it to the comparison that made the mask.
BELAY_INLINE vf32 vf32_select(vi32 mask, vf32 a, vf32 b) {
  return (vf32)(((vi32)a & mask) | ((vi32)b & ~mask));
}
BELAY_INLINE bool vi32_any(vi32 mask) { return _mm512_movepi32_mask((__m512i)mask) != 0; }

BELAY_INLINE vf32 vf32_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
BELAY_INLINE vf32 vf32_floor(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_FLOOR); }
BELAY_INLINE vf32 vf32_ceil(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_CEIL); }
BELAY_INLINE vf32 vf32_trunc(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TRUNC); }
BELAY_INLINE vf32 vf32_rint(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_NINT); }

BELAY_INLINE float vf32_sum(vf32 x) { return _mm512_reduce_add_ps(x); }
BELAY_INLINE float vf32_largest(vf32 x) { return _mm512_reduce_max_ps(x); }

BELAY_INLINE vf32 vf32_permute(vf32 x, vi32 index) {
  return _mm512_permutexvar_ps((__m512i)index, x);
}
BELAY_INLINE vf32 vf32_lookup4(const float *table, vi32 index) {
  return _mm512_permutevar_ps(_mm512_broadcast_f32x4(_mm_loadu_ps(table)), (__m512i)index);
}

// Squares of four are transposed within their 128 bits, and then trade places. On Zen 5 that takes
// two thirds of the time of four rounds of two-source permutes.
BELAY_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
  vf32 quads[VF32_LANES];
#pragma GCC unroll 4
  for (int i = 0; i < VF32_LANES; i += 4) {
    const vf32 low[] = {_mm512_unpacklo_ps(rows[i], rows[i + 1]),
                        _mm512_unpacklo_ps(rows[i + 2], rows[i + 3])};
    const vf32 high[] = {_mm512_unpackhi_ps(rows[i], rows[i + 1]),
                         _mm512_unpackhi_ps(rows[i + 2], rows[i + 3])};
    quads[i] = _mm512_shuffle_ps(low[0], low[1], 0x44);
    quads[i + 1] = _mm512_shuffle_ps(low[0], low[1], 0xee);
    quads[i + 2] = _mm512_shuffle_ps(high[0], high[1], 0x44);
    quads[i + 3] = _mm512_shuffle_ps(high[0], high[1], 0xee);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) {
    const vf32 even[] = {_mm512_shuffle_f32x4(quads[i], quads[i + 4], 0x88),
                         _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0x88)};
    const vf32 odd[] = {_mm512_shuffle_f32x4(quads[i], quads[i + 4], 0xdd),
                        _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0xdd)};
    rows[i] = _mm512_shuffle_f32x4(even[0], even[1], 0x88);
    rows[i + 4] = _mm512_shuffle_f32x4(odd[0], odd[1], 0x88);
    rows[i + 8] = _mm512_shuffle_f32x4(even[0], even[1], 0xdd);
    rows[i + 12] = _mm512_shuffle_f32x4(odd[0], odd[1], 0xdd);
  }
}
