// Transcendental functions on vf32, right for every argument. Those that are hot in models are
// inline. The others come from SLEEF, with its stated bound in tenths of an ulp, or in portable C
// from the C library.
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
#elif defined(VECTOR_NEON)
#include <sleef.h>
#define VF32_SLEEF(name, bound) Sleef_##name##f4_##bound##advsimd
#endif

// SLEEF's bounds hold only where the condition `outside` does not. Such lanes are rare, and go to
// the C library one by one.
#if defined(VF32_SLEEF)
#define VF32_FUNCTION(name, bound, parameters, arguments, lane_arguments, outside) \
  static inline vf32 vf32_##name parameters {                                      \
    vf32 result = VF32_SLEEF(name, bound) arguments;                               \
    const vi32 redo = (outside);                                                   \
    if (__builtin_expect(vi32_any(redo), 0))                                       \
      for (int i = 0; i < VF32_LANES; ++i)                                         \
        if (redo[i]) result[i] = name##f lane_arguments;                           \
    return result;                                                                 \
  }
#else
#define VF32_FUNCTION(name, bound, parameters, arguments, lane_arguments, outside) \
  static inline vf32 vf32_##name parameters {                                      \
    for (int i = 0; i < VF32_LANES; ++i) x[i] = name##f lane_arguments;            \
    return x;                                                                      \
  }
#endif

#define VF32_NOWHERE ((vi32){0})
#define VF32_UNARY(name, bound, outside) VF32_FUNCTION(name, bound, (vf32 x), (x), (x[i]), outside)
#define VF32_BINARY(name, bound, outside) \
  VF32_FUNCTION(name, bound, (vf32 x, vf32 y), (x, y), (x[i], y[i]), outside)

// If one lane is 125 or more, SLEEF reduces all of them another way, which can change a last bit.
// Small lanes are kept out of that, so that no result depends on its neighbours.
#if defined(VF32_SLEEF)
#define VF32_PERIODIC(name)                                                                  \
  static inline vf32 vf32_##name(vf32 x) {                                                   \
    const vi32 is_small = vf32_abs(x) < 125.0F;                                              \
    const vf32 result = VF32_SLEEF(name, u10)(x);                                            \
    if (!vi32_any(~is_small) || !vi32_any(is_small)) return result;                          \
    return vf32_select(is_small, VF32_SLEEF(name, u10)(vf32_select(is_small, x, (vf32){0})), \
                       result);                                                              \
  }
#else
#define VF32_PERIODIC(name) VF32_UNARY(name, u10, VF32_NOWHERE)
#endif

VF32_UNARY(exp2, u10, VF32_NOWHERE)
VF32_UNARY(expm1, u10, VF32_NOWHERE)
VF32_UNARY(log2, u10, VF32_NOWHERE)
VF32_UNARY(log10, u10, VF32_NOWHERE)
VF32_PERIODIC(sin)
VF32_PERIODIC(cos)
VF32_PERIODIC(tan)
VF32_UNARY(asin, u10, VF32_NOWHERE)
VF32_UNARY(acos, u10, VF32_NOWHERE)
VF32_UNARY(atan, u10, VF32_NOWHERE)
VF32_UNARY(atanh, u10, VF32_NOWHERE)
VF32_UNARY(erfc, u15, VF32_NOWHERE)
VF32_UNARY(log1p, u10, x > 1e38F)
VF32_UNARY(sinh, u10, vf32_abs(x) > 88.5F)
VF32_UNARY(cosh, u10, vf32_abs(x) > 88.5F)
VF32_UNARY(asinh, u10, vf32_abs(x) > 1.8e19F)
VF32_UNARY(acosh, u10, vf32_abs(x) > 1.8e19F)
VF32_BINARY(pow, u10, VF32_NOWHERE)
VF32_BINARY(atan2, u10, VF32_NOWHERE)
VF32_BINARY(hypot, u05, VF32_NOWHERE)
VF32_BINARY(fmod, , vf32_abs(x) > vf32_min(vf32_abs(y), vf32_splat(1)) * 1e30F)

BELAY_INLINE vf32 vf32_copysign(vf32 magnitude, vf32 sign) {
  return (vf32)((vi32)vf32_abs(magnitude) | ((vi32)sign & INT32_MIN));
}

// `coefficients` start with that of the highest power.
BELAY_INLINE vf32 vf32_polynomial(vf32 x, const float *coefficients, int count) {
  vf32 sum = vf32_splat(coefficients[0]);
#pragma GCC unroll 16
  for (int i = 1; i < count; ++i) sum = vf32_fma(sum, x, vf32_splat(coefficients[i]));
  return sum;
}

#if defined(VF32_SLEEF)
// Within 1 ulp. For x = 2^n (1 + f) with 1 + f from sqrt(1/2) to sqrt(2), the polynomial is a
// minimax fit of (log(1 + f) - f) / f^2.
BELAY_INLINE vf32 vf32_log(vf32 x) {
  static const float fit[] = {-0.0763449967F, 0.127615824F,  -0.13160184F,
                              0.142017573F,   -0.166233569F, 0.200012267F,
                              -0.250008196F,  0.333333313F,  -0.5F};
  const vi32 exponent = (vi32)((vu32)x - 0x3f3504f3) >> 23;
  const vf32 f = (vf32)((vu32)x - ((vu32)exponent << 23)) - 1;
  const vf32 n = vf32_from_i32(exponent);
  const vf32 whole = n * VF32_LN2_HIGH;
  const vf32 head = whole + f;
  const vf32 lost = vf32_fma(n, vf32_splat(VF32_LN2_LOW), f - (head - whole));
  const vf32 y = head + vf32_fma(vf32_polynomial(f, fit, BELAY_COUNT_OF(fit)), f * f, lost);
  const vi32 unusual = ~((x >= 0x1p-126F) & (x < INFINITY));
  return vi32_any(unusual) ? vf32_select(unusual, VF32_SLEEF(log, u10)(x), y) : y;
}
#else
VF32_UNARY(log, u10, VF32_NOWHERE)
#endif

// Within 3 ulp, except that results below 2^-126 may become zero.
BELAY_INLINE vf32 vf32_sigmoid(vf32 x) { return 1 / (1 + vf32_exp(-x)); }

// Within 3 ulp. It is t / (t + 2) for t = e^2|x| - 1, which is formed without cancellation.
BELAY_INLINE vf32 vf32_tanh(vf32 x) {
  const vf32 a = vf32_min(vf32_splat(10), vf32_abs(x));
  vi32 n;
  const vf32 r = vf32_exp_reduce(a + a, &n);
  const vf32 scale = vf32_power_of_two(n);
  const vf32 t = vf32_fma(vf32_fma(r * r, vf32_exp_series(r), r), scale, scale - 1);
  return vf32_copysign(t / (t + 2), x);
}

// erfc(a) for a >= 0 or NaN, within 2^-23 but not in proportion, and zero from 4 on. The polynomial
// is a minimax fit of log(erfc(a)) / a.
BELAY_INLINE vf32 vf32_erfc_absolute(vf32 a) {
  static const float fit[] = {-2.50027824e-05F, 0.00026181541F, -0.000898325932F, -0.000727814157F,
                              0.019727286F,     -0.102974631F,  -0.636588216F,    -1.12838078F};
  vi32 n;
  const vf32 m = vf32_exp_parts(a * vf32_polynomial(a, fit, BELAY_COUNT_OF(fit)), &n);
  return (vf32)((vi32)(m * vf32_power_of_two(n)) & ~(a >= 4));
}

// Within 2 ulp. The polynomial is a minimax fit of erf(a) / a - 1 in a^2, for a below 1.
BELAY_INLINE vf32 vf32_erf(vf32 x) {
  static const float fit[] = {7.80681148e-05F, -0.000799783971F, 0.00518716173F, -0.0268533472F,
                              0.112835787F,    -0.37612626F,     0.128379166F};
  const vf32 a = vf32_abs(x);
  const vf32 small = vf32_fma(a, vf32_polynomial(a * a, fit, BELAY_COUNT_OF(fit)), a);
  return vf32_copysign(vf32_select(a < 1, small, 1 - vf32_erfc_absolute(a)), x);
}

// The standard normal distribution function, within 2^-23: all that GELU needs, for less than erf.
BELAY_INLINE vf32 vf32_normal_cdf(vf32 x) {
  const vf32 tail = 0.5F * vf32_erfc_absolute(vf32_abs(x) * (float)M_SQRT1_2);
  return vf32_select(x > 0, 1 - tail, tail);
}

#endif  // BELAY_KERNELS_VECTOR_MATH_H_
