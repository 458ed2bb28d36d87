// Transcendental functions on vf32: from SLEEF, with its stated bound in tenths of an ulp, or in
// portable C from the C library.
#ifndef BELAY_KERNELS_VECTOR_MATH_H_
#define BELAY_KERNELS_VECTOR_MATH_H_

#include <math.h>

#include "kernels/vector/vector.h"

#if defined(VECTOR_AVX512)
#include <sleef.h>
#define VF32_SLEEF(name, bound) Sleef_##name##f16_##bound##avx512f
#elif defined(VECTOR_AVX2)
#include <sleef.h>
#define VF32_SLEEF(name, bound) Sleef_##name##f8_##bound##avx2
#endif

#if defined(VF32_SLEEF)
#define VF32_UNARY(name, bound) \
  static inline vf32 vf32_##name(vf32 x) { return VF32_SLEEF(name, bound)(x); }
#define VF32_BINARY(name, bound) \
  static inline vf32 vf32_##name(vf32 x, vf32 y) { return VF32_SLEEF(name, bound)(x, y); }
#else
#define VF32_UNARY(name, bound) \
  static inline vf32 vf32_##name(vf32 x) { return portable_each(name##f, x); }
#define VF32_BINARY(name, bound)                                     \
  static inline vf32 vf32_##name(vf32 x, vf32 y) {                   \
    for (int i = 0; i < VF32_LANES; ++i) x[i] = name##f(x[i], y[i]); \
    return x;                                                        \
  }
#endif

VF32_UNARY(exp2, u10)
VF32_UNARY(expm1, u10)
VF32_UNARY(log, u10)
VF32_UNARY(log2, u10)
VF32_UNARY(log10, u10)
VF32_UNARY(log1p, u10)
VF32_UNARY(sin, u10)
VF32_UNARY(cos, u10)
VF32_UNARY(tan, u10)
VF32_UNARY(asin, u10)
VF32_UNARY(acos, u10)
VF32_UNARY(atan, u10)
VF32_UNARY(sinh, u10)
VF32_UNARY(cosh, u10)
VF32_UNARY(tanh, u10)
VF32_UNARY(asinh, u10)
VF32_UNARY(acosh, u10)
VF32_UNARY(atanh, u10)
VF32_UNARY(erf, u10)
VF32_UNARY(erfc, u15)
VF32_BINARY(pow, u10)
VF32_BINARY(atan2, u10)
VF32_BINARY(hypot, u05)
VF32_BINARY(fmod, )

BELAY_INLINE vf32 vf32_copysign(vf32 magnitude, vf32 sign) {
  return (vf32)((vi32)vf32_abs(magnitude) | ((vi32)sign & INT32_MIN));
}

BELAY_INLINE vf32 vf32_sigmoid(vf32 x) { return 1 / (1 + vf32_exp(-x)); }

#endif  // BELAY_KERNELS_VECTOR_MATH_H_
