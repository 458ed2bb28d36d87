// The lane of a vector of floats.
#include <math.h>

#include "kernels/lanes/lane.h"
#include "kernels/vector/arcs.h"
#include "kernels/vector/wide_math.h"

typedef float E;
typedef vf32 T;
typedef vi32 M;

#define LANE_WIDTH VF32_LANES
#define LANE_NAME(name) BELAY_ISA_NAME(name##_f32)
#define REAL LANE_KEEP
#define INTEGER LANE_DROP
#define COMPLEX LANE_DROP
#define K(constant) vf32_splat((float)(constant))

BELAY_INLINE T lane_load(const void *from, int64_t count) {
  return vf32_load_as(ACL_FLOAT, from, 0, count);
}
BELAY_INLINE T lane_repeat(const void *from) {
  float value;
  memcpy(&value, from, sizeof value);
  return vf32_splat(value);
}
BELAY_INLINE void lane_store(void *to, int64_t count, T x) {
  vf32_store_as(ACL_FLOAT, to, 0, count, x);
}

#define lane_any vi32_any
#define lane_merge(count, a, b) vf32_select(vi32_first(count), a, b)
BELAY_INLINE T lane_rotate(T x, int by) {
  T rotated = x;
#pragma GCC unroll 16
  for (int i = 0; i < VF32_LANES; ++i) rotated[i] = x[(i + by) % VF32_LANES];
  return rotated;
}

BELAY_INLINE T m_number(M mask) { return (T)(mask & (M)K(1)); }
BELAY_INLINE M m_not(M mask) { return ~mask; }
BELAY_INLINE M m_isnan(T x) { return x != x; }  // NOLINT(misc-redundant-expression)
// A mask of all ones is itself a NaN.
BELAY_INLINE T m_or_nan(T x, T source) { return (T)((M)x | m_isnan(source)); }

#define m_select vf32_select
#define m_max vf32_max
#define m_min vf32_min
#define m_fma vf32_fma
#define m_fused vf32_fma
#define m_abs vf32_abs
#define m_copysign vf32_copysign
#define m_sqrt vf32_sqrt
#define m_floor vf32_floor
#define m_ceil vf32_ceil
#define m_trunc vf32_trunc
#define m_rint vf32_rint
#define m_exp vf32_exp
#define m_exp2 vf32_exp2
#define m_expm1 vf32_expm1
#define m_log vf32_log
#define m_log2 vf32_log2
#define m_log10 vf32_log10
#define m_log1p vf32_log1p
#define m_sin vf32_sin
#define m_cos vf32_cos
#define m_tan vf32_tan
#define m_asin vf32_asin
#define m_acos vf32_acos
#define m_atan vf32_atan
#define m_sinh vf32_sinh
#define m_cosh vf32_cosh
#define m_tanh vf32_tanh
#define m_asinh vf32_asinh
#define m_acosh vf32_acosh
#define m_atanh vf32_atanh
#define m_sigmoid vf32_sigmoid
#define m_normal_cdf vf32_normal_cdf
#define m_erf vf32_erf
#define m_erfc vf32_erfc
#define m_pow vf32_pow
#define m_atan2 vf32_atan2
#define m_hypot vf32_hypot
#define m_fmod vf32_fmod
#define m_erfinv vf32_erfinv

// Portable C has no quick float16, so there the steps convert.
#if !defined(BELAY_TARGET_SCALAR)
#include "kernels/lanes/halves.inc"
#endif
