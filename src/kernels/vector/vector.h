// The vector layer, for *.isa.c files: one type, vf32, of VF32_LANES floats.
//
// Arithmetic and comparisons use C's operators, also with a scalar on one side. A comparison gives
// a vi32 mask of all ones or zeros. No load or store needs alignment, and a partial one touches
// only its `count` elements (0 <= count <= VF32_LANES) and loads zeros after them.
//
// Each instruction set supplies:
//   VF32_LANES, VF32_REGISTERS
//   vf32_splat, vf32_load_partial, vf32_store_partial
//   vf32_load_f16, vf32_store_f16, vi32_load_u16, vi32_store_u16, vi32_load_i8, vi32_load_u8
//   vf32_fma(a, b, c)       a * b + c, rounded once where the hardware can
//   vf32_max, vf32_min      as `a > b ? a : b`, so a NaN on either side gives b
//   vf32_select(mask, a, b), vi32_any(mask)
//   vf32_sqrt, vf32_floor, vf32_ceil, vf32_trunc, vf32_rint
//   vf32_sum, vf32_largest  over the lanes, in a fixed order
//   vf32_permute(x, index)  lane i is x[index[i]], for indices below VF32_LANES
//   vf32_lookup4(table, index)  lane i is table[index[i]], for a table of four floats
//   vf32_transpose(rows)    of VF32_LANES vectors, in place
#ifndef BELAY_KERNELS_VECTOR_VECTOR_H_
#define BELAY_KERNELS_VECTOR_VECTOR_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/isa.h"
#include "belay/dtype.h"

#define BELAY_INLINE static inline __attribute__((always_inline))

#if defined(BELAY_TARGET_AVX512)
#define VF32_LANES 16
#elif defined(BELAY_TARGET_AVX2)
#define VF32_LANES 8
#else
#define VF32_LANES 4
#endif

typedef float vf32 __attribute__((vector_size(4 * VF32_LANES)));
typedef int32_t vi32 __attribute__((vector_size(4 * VF32_LANES)));
typedef uint32_t vu32 __attribute__((vector_size(4 * VF32_LANES)));
typedef float vf32_unaligned __attribute__((vector_size(4 * VF32_LANES), aligned(1), may_alias));

BELAY_INLINE vf32 vf32_load(const void *from) { return *(const vf32_unaligned *)from; }
BELAY_INLINE void vf32_store(void *to, vf32 x) { *(vf32_unaligned *)to = x; }

// VECTOR_AVX512, VECTOR_AVX2 and VECTOR_NEON say that a kernel may use those intrinsics.
#if defined(BELAY_TARGET_AVX512) && !defined(BELAY_EMULATE_AVX512)
#define VECTOR_AVX512 1
#include "kernels/vector/avx512.h"
#elif defined(BELAY_TARGET_AVX2)
#define VECTOR_AVX2 1
#include "kernels/vector/avx2.h"
#elif defined(BELAY_TARGET_NEON)
#define VECTOR_NEON 1
#include "kernels/vector/neon.h"
#else
#include "kernels/vector/portable.h"
#endif

BELAY_INLINE vf32 vf32_zero(void) { return (vf32){0}; }
BELAY_INLINE vf32 vf32_abs(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
BELAY_INLINE vf32 vf32_from_i32(vi32 x) { return __builtin_convertvector(x, vf32); }

// The mask of the first `count` lanes.
BELAY_INLINE vi32 vi32_first(int64_t count) {
  static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vi32)vf32_load(numbers) < (int32_t)count;
}

BELAY_INLINE vf32 vf32_load_bf16(const void *from) {
#if defined(VECTOR_NEON)
  return (vf32)vshll_n_u16((uint16x4_t)neon_load_8_bytes(from), 16);
#else
  return (vf32)((vu32)vi32_load_u16(from) << 16);
#endif
}

BELAY_INLINE void vf32_store_bf16(void *to, vf32 x) {
  const vu32 bits = (vu32)x;
  const vu32 rounded = bits + 0x7fff + ((bits >> 16) & 1);
  const vi32 is_nan = (vi32)vf32_abs(x) > 0x7f800000;
  vi32_store_u16(to,
                 (vi32)((vu32)vf32_select(is_nan, (vf32)(bits | 0x400000), (vf32)rounded) >> 16));
}

// Loads `count` elements from element `index` on, of an array of float32, float16 or bfloat16.
// With a constant type and count, this is one instruction or two.
BELAY_INLINE vf32 vf32_load_as(aclDataType dtype, const void *array, int64_t index, int64_t count) {
  if (dtype == ACL_FLOAT) {
    const char *from = (const char *)array + 4 * index;
    return count == VF32_LANES ? vf32_load(from) : vf32_load_partial(from, count);
  }
  const void *from = (const char *)array + 2 * index;
  if (count == VF32_LANES) return dtype == ACL_FLOAT16 ? vf32_load_f16(from) : vf32_load_bf16(from);
  uint16_t padded[VF32_LANES] = {0};
  memcpy(padded, from, 2 * (size_t)(count & (VF32_LANES - 1)));
  return dtype == ACL_FLOAT16 ? vf32_load_f16(padded) : vf32_load_bf16(padded);
}

BELAY_INLINE void vf32_store_as(aclDataType dtype, void *array, int64_t index, int64_t count,
                                vf32 x) {
  if (dtype == ACL_FLOAT) {
    char *to = (char *)array + 4 * index;
    if (count == VF32_LANES)
      vf32_store(to, x);
    else
      vf32_store_partial(to, count, x);
    return;
  }
  uint16_t padded[VF32_LANES];
  void *to = (char *)array + 2 * index;
  void *whole = count == VF32_LANES ? to : padded;
  if (dtype == ACL_FLOAT16)
    vf32_store_f16(whole, x);
  else
    vf32_store_bf16(whole, x);
  if (count != VF32_LANES) memcpy(to, padded, 2 * (size_t)(count & (VF32_LANES - 1)));
}

// ln 2 in two parts, the first short enough that its product with an exponent is exact.
#define VF32_LN2_HIGH 0x1.62e4p-1F
#define VF32_LN2_LOW 0x1.7f7d1cp-20F

// Writes x as r + n ln 2, with |r| <= ln(2) / 2, and returns r. For |x| below 2^21.
BELAY_INLINE vf32 vf32_exp_reduce(vf32 x, vi32 *out_n) {
  // Adding this leaves the nearest integer in the low bits.
  const vf32 shifter = vf32_splat(0x1.8p23F);
  const vf32 shifted = vf32_fma(x, vf32_splat(0x1.715476p0F), shifter);
  const vf32 n = shifted - shifter;
  *out_n = (vi32)((vu32)shifted - (vu32)shifter);
  return vf32_fma(n, vf32_splat(-VF32_LN2_LOW), vf32_fma(n, vf32_splat(-VF32_LN2_HIGH), x));
}

// (e^r - 1 - r) / r^2 for such an r, where the next term of e^r is below 2^-27.
BELAY_INLINE vf32 vf32_exp_series(vf32 r) {
  vf32 m = vf32_fma(r, vf32_splat(1.0F / 5040), vf32_splat(1.0F / 720));
  m = vf32_fma(m, r, vf32_splat(1.0F / 120));
  m = vf32_fma(m, r, vf32_splat(1.0F / 24));
  m = vf32_fma(m, r, vf32_splat(1.0F / 6));
  return vf32_fma(m, r, vf32_splat(0.5F));
}

// Writes e^x as m * 2^n, with m near 1, and returns m. For |x| below 2^21.
BELAY_INLINE vf32 vf32_exp_parts(vf32 x, vi32 *out_n) {
  const vf32 r = vf32_exp_reduce(x, out_n);
  return vf32_fma(vf32_fma(vf32_exp_series(r), r, vf32_splat(1.0F)), r, vf32_splat(1.0F));
}

BELAY_INLINE vf32 vf32_power_of_two(vi32 n) { return (vf32)(((vu32)n + 127) << 23); }

// e^x within 2 ulp for every x. Scaling in two steps lets it underflow gradually and overflow.
BELAY_INLINE vf32 vf32_exp(vf32 x) {
  vi32 n;
  const vf32 m = vf32_exp_parts(vf32_min(vf32_splat(89), vf32_max(vf32_splat(-104), x)), &n);
#if defined(VECTOR_AVX512)
  return _mm512_scalef_ps(m, vf32_from_i32(n));
#else
  return m * vf32_power_of_two(n >> 1) * vf32_power_of_two(n - (n >> 1));
#endif
}

// The same for x <= 0 or NaN, as in softmax, but faster: results below 2^-125 become zero.
BELAY_INLINE vf32 vf32_exp_nonpositive(vf32 x) {
  vi32 n;
  const vf32 lowest = vf32_splat(-86.6F);
  const vf32 m = vf32_exp_parts(vf32_max(lowest, x), &n);
  return (vf32)((vi32)(m * vf32_power_of_two(n)) & ~(x < lowest));
}

#endif  // BELAY_KERNELS_VECTOR_VECTOR_H_
