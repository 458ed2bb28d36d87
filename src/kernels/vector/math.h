// Transcendental functions on vf32, right for every argument. Those that are hot in models are
// inline, here, in arcs.h or in wide_math.h. The others come from SLEEF, with its stated bound in
// tenths of an ulp, or in portable C from the C library.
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

VF32_UNARY(exp2, u10, VF32_NOWHERE)
VF32_UNARY(atanh, u10, VF32_NOWHERE)
VF32_UNARY(asinh, u10, vf32_abs(x) > 1.8e19F)
VF32_UNARY(acosh, u10, vf32_abs(x) > 1.8e19F)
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

// The same in two chains of half the length, which a loop that waits on latency runs sooner.
BELAY_INLINE vf32 vf32_split_polynomial(vf32 x, const float *coefficients, int count) {
  vf32 sums[] = {vf32_splat(coefficients[0]), vf32_splat(coefficients[1])};
#pragma GCC unroll 16
  for (int i = 2; i < count - 1; ++i)
    sums[i % 2] = vf32_fma(sums[i % 2], x * x, vf32_splat(coefficients[i]));
  const vf32 rest = vf32_fma(sums[(count - 1) % 2], x, sums[count % 2]);
  return vf32_fma(rest, x, vf32_splat(coefficients[count - 1]));
}

#if defined(VF32_SLEEF)
// Writes x as 2^n (1 + f), with 1 + f from sqrt(1/2) to sqrt(2), and returns f.
BELAY_INLINE vf32 vf32_log_reduce(vf32 x, vf32 *out_n) {
  const vi32 exponent = (vi32)((vu32)x - 0x3f3504f3) >> 23;
  *out_n = vf32_from_i32(exponent);
  return (vf32)((vu32)x - ((vu32)exponent << 23)) - 1;
}

// log(2^n (1 + f)), where `low` is n VF32_LN2_LOW plus any small term. The polynomial is a minimax
// fit of (log(1 + f) - f) / f^2.
BELAY_INLINE vf32 vf32_log_parts(vf32 f, vf32 n, vf32 low) {
  static const float fit[] = {-0.0763449967F, 0.127615824F,  -0.13160184F,
                              0.142017573F,   -0.166233569F, 0.200012267F,
                              -0.250008196F,  0.333333313F,  -0.5F};
  const vf32 whole = n * VF32_LN2_HIGH;
  const vf32 head = whole + f;
  const vf32 lost = low + (f - (head - whole));
  return head + vf32_fma(vf32_split_polynomial(f, fit, BELAY_COUNT_OF(fit)), f * f, lost);
}

// Anything but a positive normal number.
BELAY_INLINE vi32 vf32_is_unusual(vf32 x) { return (vi32)((vu32)x + 0x800000) < 0x1000000; }

// Within 1 ulp.
BELAY_INLINE vf32 vf32_log(vf32 x) {
  vf32 n;
  const vf32 f = vf32_log_reduce(x, &n), y = vf32_log_parts(f, n, n * VF32_LN2_LOW);
  const vi32 unusual = vf32_is_unusual(x);
  if (__builtin_expect(!vi32_any(unusual), 1)) return y;
  return vf32_select(unusual, VF32_SLEEF(log, u10)(x), y);
}

// Within 1 ulp. What 1 + x loses to rounding is put back, or near zero is never lost.
BELAY_INLINE vf32 vf32_log1p(vf32 x) {
  const vf32 sum = 1 + x;
  vf32 n;
  const vf32 f = vf32_log_reduce(sum, &n);
  const vf32 low = vf32_fma(n, vf32_splat(VF32_LN2_LOW), (x - (sum - 1)) / sum);
  const vi32 is_near = n == 0, unusual = vf32_is_unusual(sum);
  const vf32 y = vf32_log_parts(vf32_select(is_near, x, f), n, (vf32)((vi32)low & ~is_near));
  if (__builtin_expect(!vi32_any(unusual), 1)) return vf32_copysign(y, x);
  return vf32_select(unusual, VF32_SLEEF(log, u10)(sum), vf32_copysign(y, x));
}
#else
VF32_UNARY(log, u10, VF32_NOWHERE)
VF32_UNARY(log1p, u10, VF32_NOWHERE)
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

// erfc(a) for a >= 0 or NaN, within 2^-23 but not in proportion, and zero from 4 on. The
// polynomials are minimax fits of log2(erfc(a)) / a, and of (2^r - 1) / r for |r| <= 1/2.
BELAY_INLINE vf32 vf32_erfc_absolute(vf32 a) {
  static const float fit[] = {-4.30726432e-05F, 0.000427007064F, -0.00143086154F, -0.000867061142F,
                              0.0283302497F,    -0.148513749F,   -0.918410361F,   -1.62790895F};
  static const float power[] = {0.000153533634F,
                                0.00133988773F,
                                0.00961843692F,
                                0.0555033237F,
                                0.240226477F,
                                0.693147182F,
                                1};
  // Adding this leaves the biased exponent of the nearest power of two in the low bits.
  const vf32 shifter = vf32_splat(0x1.8p23F + 127);
  const vf32 slope = vf32_split_polynomial(a, fit, BELAY_COUNT_OF(fit));
  const vf32 shifted = vf32_fma(a, slope, shifter), r = vf32_fma(a, slope, shifter - shifted);
  const vf32 m = vf32_split_polynomial(r, power, BELAY_COUNT_OF(power));
  return (vf32)((vi32)(m * (vf32)((vu32)shifted << 23)) & ~(a >= 4));
}

// Within 2 ulp. The polynomial is a minimax fit of erf(a) / a - 1 in a^2, for a below 1.
BELAY_INLINE vf32 vf32_erf(vf32 x) {
  static const float fit[] = {7.80681148e-05F, -0.000799783971F, 0.00518716173F, -0.0268533472F,
                              0.112835787F,    -0.37612626F,     0.128379166F};
  const vf32 a = vf32_abs(x);
  const vf32 small = vf32_fma(a, vf32_polynomial(a * a, fit, BELAY_COUNT_OF(fit)), a);
  return vf32_copysign(vf32_select(a < 1, small, 1 - vf32_erfc_absolute(a)), x);
}

// Within 3 ulp. With w = -log(1 - x^2), the polynomials are minimax fits of erfinv(x) / x: in w up
// to 5, and from there in sqrt(w) - 3.
BELAY_INLINE vf32 vf32_erfinv(vf32 x) {
  static const float middle[] = {
      -8.79100348e-09F, 2.2103039e-07F,  -1.97646204e-06F, 3.9832521e-06F, 4.45651385e-05F,
      -0.000127481442F, -0.00233429647F, 0.0115486542F,    0.232013822F,   0.886226892F};
  static const float ends[] = {-0.000203987336F, 0.000107535416F, 0.00135217945F,
                               -0.00368024246F,  0.00573885255F,  -0.00762043241F,
                               0.00943895802F,   1.00167394F,     2.83297682F};
  const vf32 w = -vf32_log((1 - x) * (1 + x));
  const vf32 ratio = vf32_select(w < 5, vf32_polynomial(w, middle, BELAY_COUNT_OF(middle)),
                                 vf32_polynomial(vf32_sqrt(w) - 3, ends, BELAY_COUNT_OF(ends)));
  return x * vf32_select(w == INFINITY, w, ratio);
}

// The standard normal distribution function, within 2^-23: all that GELU needs, for less than erf.
BELAY_INLINE vf32 vf32_normal_cdf(vf32 x) {
  const vf32 tail = 0.5F * vf32_erfc_absolute(vf32_abs(x) * (float)M_SQRT1_2);
  return vf32_select(x > 0, 1 - tail, tail);
}

#endif  // BELAY_KERNELS_VECTOR_MATH_H_
