// What lets the loops of the float32 lane read and write float16 and bfloat16 themselves.
//
// Each takes two vectors' worth of elements at a time. An elementwise loop does not care which lane
// an element is in, so bfloat16 is split into the even ones and the odd, with no shuffle.
#define LANE_HAS_HALVES

// Adds what rounds the high half to nearest even, or quiets a NaN.
BELAY_INLINE vu32 rounded_in_high_half(T x) {
#if defined(VECTOR_AVX512)
  const __m512i bits = (__m512i)x, down = _mm512_add_epi32(bits, _mm512_set1_epi32(0x7fff));
  const __mmask16 is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
  return (vu32)_mm512_mask_or_epi32(_mm512_mask_add_epi32(down, is_odd, down, _mm512_set1_epi32(1)),
                                    _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), bits,
                                    _mm512_set1_epi32(0x400000));
#else
  const vu32 bits = (vu32)x;
  return (vu32)m_select(m_isnan(x), (T)(bits | 0x400000), (T)(bits + 0x7fff + (bits >> 16 & 1)));
#endif
}

// One of the two parts of the elements at `from`.
BELAY_INLINE T lane_load_halves(aclDataType dtype, const char *from, int part) {
  if (dtype == ACL_FLOAT16) return vf32_load_f16(from + part * sizeof(T) / 2);
  const vu32 pairs = (vu32)vf32_load(from);
  return (T)(part ? pairs & 0xffff0000 : pairs << 16);
}

BELAY_INLINE void lane_store_halves(aclDataType dtype, char *to, T first, T second) {
  if (dtype == ACL_FLOAT16) {
    vf32_store_f16(to, first);
    vf32_store_f16(to + sizeof(T) / 2, second);
  } else {
    const vu32 low = rounded_in_high_half(first) >> 16;
    vf32_store(to, (T)(low | (rounded_in_high_half(second) & 0xffff0000)));
  }
}
