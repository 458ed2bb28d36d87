// The vector layer on Armv8.0 Advanced SIMD. Included by vector.h, which has the contract.
#include <arm_neon.h>

#define VF32_REGISTERS 32

BELAY_INLINE vf32 vf32_splat(float x) { return vdupq_n_f32(x); }

// Bytes have no alignment and alias anything, unlike the elements of the other load intrinsics.
BELAY_INLINE uint8x8_t neon_load_8_bytes(const void *from) { return vld1_u8(from); }
BELAY_INLINE uint32_t neon_load_word(const void *from) {
  uint32_t word;
  memcpy(&word, from, sizeof word);
  return word;
}

BELAY_INLINE vf32 vf32_load_partial(const void *from, int64_t count) {
  if (count == VF32_LANES) return vf32_load(from);
  const uint32_t odd = count & 1 ? neon_load_word((const char *)from + 4 * (count - 1)) : 0;
  if (count & 2) return (vf32)vcombine_u8(neon_load_8_bytes(from), vcreate_u8(odd));
  return (vf32)(vu32){odd};
}
BELAY_INLINE void vf32_store_partial(void *to, int64_t count, vf32 x) {
  if (count == VF32_LANES) {
    vf32_store(to, x);
    return;
  }
  if (count & 2) vst1_u8(to, vget_low_u8((uint8x16_t)x));
  const float odd = count & 2 ? x[2] : x[0];
  if (count & 1) memcpy((char *)to + 4 * (count - 1), &odd, sizeof odd);
}

BELAY_INLINE vf32 vf32_load_f16(const void *from) {
  return vcvt_f32_f16((float16x4_t)neon_load_8_bytes(from));
}
BELAY_INLINE void vf32_store_f16(void *to, vf32 x) { vst1_u8(to, (uint8x8_t)vcvt_f16_f32(x)); }
BELAY_INLINE vi32 vi32_load_u16(const void *from) {
  return (vi32)vmovl_u16((uint16x4_t)neon_load_8_bytes(from));
}
BELAY_INLINE void vi32_store_u16(void *to, vi32 x) { vst1_u8(to, (uint8x8_t)vmovn_s32(x)); }
BELAY_INLINE vi32 vi32_load_i8(const void *from) {
  return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)vdup_n_u32(neon_load_word(from)))));
}
BELAY_INLINE vi32 vi32_load_u8(const void *from) {
  return (vi32)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)vdup_n_u32(neon_load_word(from)))));
}

BELAY_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
BELAY_INLINE vf32 vf32_select(vi32 mask, vf32 a, vf32 b) { return vbslq_f32((vu32)mask, a, b); }
// FMAX keeps a NaN from either side and FMAXNM from neither, so neither meets the contract.
BELAY_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(a > b, a, b); }
BELAY_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(a < b, a, b); }
BELAY_INLINE bool vi32_any(vi32 mask) {
  return vgetq_lane_u64((uint64x2_t)vpmaxq_u32((vu32)mask, (vu32)mask), 0) != 0;
}

BELAY_INLINE vf32 vf32_sqrt(vf32 x) { return vsqrtq_f32(x); }
BELAY_INLINE vf32 vf32_floor(vf32 x) { return vrndmq_f32(x); }
BELAY_INLINE vf32 vf32_ceil(vf32 x) { return vrndpq_f32(x); }
BELAY_INLINE vf32 vf32_trunc(vf32 x) { return vrndq_f32(x); }
BELAY_INLINE vf32 vf32_rint(vf32 x) { return vrndnq_f32(x); }

BELAY_INLINE float vf32_sum(vf32 x) { return vaddvq_f32(x); }
BELAY_INLINE float vf32_largest(vf32 x) { return vmaxvq_f32(x); }

// The table instruction moves bytes, so each index becomes those of its four.
BELAY_INLINE vf32 vf32_permute(vf32 x, vi32 index) {
  return (vf32)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)((vu32)index * 0x04040404 + 0x03020100));
}
BELAY_INLINE vf32 vf32_lookup4(const float *table, vi32 index) {
  return vf32_permute(vf32_load(table), index);
}

BELAY_INLINE void vf32_transpose(vf32 rows[VF32_LANES]) {
  const float64x2_t even01 = (float64x2_t)vtrn1q_f32(rows[0], rows[1]);
  const float64x2_t odd01 = (float64x2_t)vtrn2q_f32(rows[0], rows[1]);
  const float64x2_t even23 = (float64x2_t)vtrn1q_f32(rows[2], rows[3]);
  const float64x2_t odd23 = (float64x2_t)vtrn2q_f32(rows[2], rows[3]);
  rows[0] = (vf32)vzip1q_f64(even01, even23);
  rows[1] = (vf32)vzip1q_f64(odd01, odd23);
  rows[2] = (vf32)vzip2q_f64(even01, even23);
  rows[3] = (vf32)vzip2q_f64(odd01, odd23);
}
