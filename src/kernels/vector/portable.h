// The vector layer in portable C, for any number of lanes. Included by vector.h, which has the
// contract.
#include <math.h>

#include "belay/half.h"

#define VF32_REGISTERS (VF32_LANES == 16 ? 32 : 16)

typedef uint16_t portable_u16 __attribute__((vector_size(2 * VF32_LANES), aligned(1), may_alias));
typedef int8_t portable_i8 __attribute__((vector_size(VF32_LANES), aligned(1), may_alias));
typedef uint8_t portable_u8 __attribute__((vector_size(VF32_LANES), aligned(1), may_alias));

// Subtracting zero keeps the sign of a zero; adding would not.
BELAY_INLINE vf32 vf32_splat(float x) { return x - (vf32){0}; }

BELAY_INLINE vf32 vf32_load_partial(const void *from, int64_t count) {
  vf32 x = {0};
  for (int64_t i = 0; i < count && i < VF32_LANES; ++i)
    memcpy((char *)&x + 4 * i, (const char *)from + 4 * i, 4);
  return x;
}
BELAY_INLINE void vf32_store_partial(void *to, int64_t count, vf32 x) {
  for (int64_t i = 0; i < count && i < VF32_LANES; ++i)
    memcpy((char *)to + 4 * i, (const char *)&x + 4 * i, 4);
}

BELAY_INLINE vi32 vi32_load_u16(const void *from) {
  return __builtin_convertvector(*(const portable_u16 *)from, vi32);
}
BELAY_INLINE void vi32_store_u16(void *to, vi32 x) {
  *(portable_u16 *)to = __builtin_convertvector(x, portable_u16);
}
BELAY_INLINE vi32 vi32_load_i8(const void *from) {
  return __builtin_convertvector(*(const portable_i8 *)from, vi32);
}
BELAY_INLINE vi32 vi32_load_u8(const void *from) {
  return __builtin_convertvector(*(const portable_u8 *)from, vi32);
}

BELAY_INLINE vf32 vf32_select(vi32 mask, vf32 a, vf32 b) {
  return (vf32)((mask & (vi32)a) | (~mask & (vi32)b));
}
BELAY_INLINE vf32 vf32_max(vf32 a, vf32 b) { return vf32_select(a > b, a, b); }
BELAY_INLINE vf32 vf32_min(vf32 a, vf32 b) { return vf32_select(a < b, a, b); }

BELAY_INLINE bool vi32_any(vi32 mask) {
  int32_t any = 0;
  for (int i = 0; i < VF32_LANES; ++i) any |= mask[i];
  return any != 0;
}

BELAY_INLINE vf32 vf32_load_f16(const void *from) {
  const vi32 bits = vi32_load_u16(from);
  const vi32 magnitude = bits & 0x7fff;
  const vi32 normal = ((magnitude << 13) + (112 << 23)) | ((magnitude >= 0x7c00) & 0x7f800000);
  const vf32 subnormal = __builtin_convertvector(magnitude, vf32) * 0x1p-24F;
  const vf32 value = vf32_select(magnitude < 0x400, subnormal, (vf32)normal);
  return (vf32)((vu32)value | ((vu32)(bits & 0x8000) << 16));
}
static inline void vf32_store_f16(void *to, vf32 x) {
  uint16_t halves[VF32_LANES];
  for (int i = 0; i < VF32_LANES; ++i) halves[i] = belay_f32_to_f16(x[i]);
  memcpy(to, halves, sizeof halves);
}

BELAY_INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
#if defined(FP_FAST_FMAF)
  for (int i = 0; i < VF32_LANES; ++i) c[i] = fmaf(a[i], b[i], c[i]);
  return c;
#else
  return a * b + c;
#endif
}

BELAY_INLINE vf32 portable_each(float (*function)(float), vf32 x) {
  for (int i = 0; i < VF32_LANES; ++i) x[i] = function(x[i]);
  return x;
}
static inline vf32 vf32_sqrt(vf32 x) { return portable_each(sqrtf, x); }
static inline vf32 vf32_floor(vf32 x) { return portable_each(floorf, x); }
static inline vf32 vf32_ceil(vf32 x) { return portable_each(ceilf, x); }
static inline vf32 vf32_trunc(vf32 x) { return portable_each(truncf, x); }
static inline vf32 vf32_rint(vf32 x) { return portable_each(rintf, x); }

BELAY_INLINE float vf32_sum(vf32 x) {
  for (int width = VF32_LANES / 2; width > 0; width /= 2)
    for (int i = 0; i < width; ++i) x[i] += x[i + width];
  return x[0];
}
BELAY_INLINE float vf32_largest(vf32 x) {
  float largest = x[0];
  for (int i = 1; i < VF32_LANES; ++i) largest = largest > x[i] ? largest : x[i];
  return largest;
}

BELAY_INLINE vf32 vf32_permute(vf32 x, vi32 index) {
  vf32 result = {0};
  for (int i = 0; i < VF32_LANES; ++i) result[i] = x[index[i]];
  return result;
}
BELAY_INLINE vf32 vf32_lookup4(const float *table, vi32 index) {
  vf32 result = {0};
  for (int i = 0; i < VF32_LANES; ++i) result[i] = table[index[i]];
  return result;
}

static inline void vf32_transpose(vf32 rows[VF32_LANES]) {
  for (int i = 0; i < VF32_LANES; ++i) {
    for (int j = 0; j < i; ++j) {
      const float x = rows[i][j];
      rows[i][j] = rows[j][i];
      rows[j][i] = x;
    }
  }
}
