// Functions on vf32 that are worked out in doubles, and rounded once: within 0.6 ulp. That is both
// closer and faster than SLEEF, which gets its extra digits from pairs of floats. Each polynomial
// is a minimax fit, and starts with the highest power.
#ifndef BELAY_KERNELS_VECTOR_WIDE_MATH_H_
#define BELAY_KERNELS_VECTOR_WIDE_MATH_H_

#include <float.h>

#include "kernels/vector/doubles.h"
#include "kernels/vector/math.h"

#if defined(VF32_SLEEF)

// Adding this leaves the nearest integer in the low bits.
#define VF64_SHIFTER 0x1.8p52

BELAY_INLINE vf32 vf32_by_halves(vf64 (*function)(vf64), vf32 x) {
  return vf32_from_halves(function(vf64_from_half(x, 0)), function(vf64_from_half(x, 1)));
}

// `usual`, but for the rare lanes that SLEEF is asked for.
#define VF32_UNLESS(rare, usual, name, arguments)                                                  \
  (__builtin_expect(vi32_any(rare), 0) ? vf32_select(rare, VF32_SLEEF(name, u10) arguments, usual) \
                                       : (usual))

BELAY_INLINE vf64 vf64_polynomial(vf64 x, const double *coefficients, int count) {
  vf64 sum = vf64_splat(coefficients[0]);
#pragma GCC unroll 16
  for (int i = 1; i < count; ++i) sum = vf64_fma(sum, x, vf64_splat(coefficients[i]));
  return sum;
}

// ---- Exponentials

// 2^x - less, for |x| below 1000 and `less` 0 or 1. The fit is of (2^r - 1) / r.
BELAY_INLINE vf64 vf64_exp2_less(vf64 x, double less) {
  static const double fit[] = {1.525271784009485e-05, 0.00015461331144683843, 0.0013333669464282924,
                               0.009618057033910572,  0.05550410727580456,    0.24022650920066035,
                               0.6931471805815708};
  const vf64 shifted = x + (VF64_SHIFTER + 1023), r = x - (shifted - (VF64_SHIFTER + 1023));
  const vf64 scale = (vf64)((vu64)shifted << 52);
  return vf64_fma(scale * r, vf64_polynomial(r, fit, BELAY_COUNT_OF(fit)), scale - less);
}

BELAY_INLINE vf64 vf64_expm1(vf64 x) { return vf64_exp2_less(x * M_LOG2E, 1); }

BELAY_INLINE vf64 vf64_sinh(vf64 x) {
  const vf64 t = vf64_expm1(x);
  return 0.5 * (t + t / (t + 1));
}

BELAY_INLINE vf64 vf64_cosh(vf64 x) {
  const vf64 e = vf64_exp2_less(x * M_LOG2E, 0);
  return 0.5 * e + 0.5 / e;
}

// The fit is of erfc(a) e^(a^2) / t, in t = 3 / (3 + a), for a up to 10.1.
BELAY_INLINE vf64 vf64_erfc(vf64 x) {
  static const double fit[] = {0.05562932276788058, -0.29166505304195334, 0.5345801205376318,
                               -0.4396337442125681, 0.40221900388447435,  -0.0012270261092364246,
                               0.19190670231866547, 0.17147394837315863,  0.18868072978423098,
                               0.1880359937062325};
  const vf64 t = 3 / (3 + vf64_abs(x));
  const vf64 tail =
      vf64_exp2_less(x * x * -M_LOG2E, 0) * t * vf64_polynomial(t, fit, BELAY_COUNT_OF(fit));
  return vf64_select(x < 0, 2 - tail, tail);
}

// A NaN stays.
BELAY_INLINE vf32 vf32_within(float limit, vf32 x) {
  return vf32_min(vf32_splat(limit), vf32_max(vf32_splat(-limit), x));
}

BELAY_INLINE vf32 vf32_expm1(vf32 x) {
  return vf32_copysign(vf32_by_halves(vf64_expm1, vf32_within(90, x)), x);
}

BELAY_INLINE vf32 vf32_sinh(vf32 x) {
  return vf32_copysign(vf32_by_halves(vf64_sinh, vf32_min(vf32_splat(90), vf32_abs(x))), x);
}

BELAY_INLINE vf32 vf32_cosh(vf32 x) { return vf32_by_halves(vf64_cosh, vf32_within(90, x)); }
BELAY_INLINE vf32 vf32_erfc(vf32 x) { return vf32_by_halves(vf64_erfc, vf32_within(10.1F, x)); }

// ---- Logarithms and powers

// Of one half of what vf32_log_reduce gives. The fit is of log2((1 + s) / (1 - s)) / s, in s^2.
BELAY_INLINE vf64 vf64_log2_of_half(vf32 f, vf32 n, int half) {
  static const double fit[] = {0.3407324647601811, 0.41167262785743697, 0.5770835855828724,
                               0.9617966733477612, 2.885390081790053};
  const vf64 wide = vf64_from_half(f, half), s = wide / (wide + 2);
  return vf64_fma(s, vf64_polynomial(s * s, fit, BELAY_COUNT_OF(fit)), vf64_from_half(n, half));
}

BELAY_INLINE vf32 vf32_scaled_log2(double factor, vf32 x) {
  vf32 n;
  const vf32 f = vf32_log_reduce(x, &n);
  return vf32_from_halves(factor * vf64_log2_of_half(f, n, 0), factor * vf64_log2_of_half(f, n, 1));
}

BELAY_INLINE vf32 vf32_log2(vf32 x) {
  const vf32 y = vf32_scaled_log2(1, x);
  return VF32_UNLESS(vf32_is_unusual(x), y, log2, (x));
}

BELAY_INLINE vf32 vf32_log10(vf32 x) {
  const vf32 y = vf32_scaled_log2(M_LN2 / M_LN10, x);
  return VF32_UNLESS(vf32_is_unusual(x), y, log10, (x));
}

BELAY_INLINE vf64 vf64_pow_of_half(vf32 f, vf32 n, vf32 y, int half) {
  const vf64 exponent = vf64_from_half(y, half) * vf64_log2_of_half(f, n, half);
  const vf64 limit = (vf64)(((vi64)exponent & INT64_MIN) | (vi64)vf64_splat(200));
  return vf64_exp2_less(vf64_select(vf64_abs(exponent) < 200, exponent, limit), 0);
}

BELAY_INLINE vf32 vf32_pow(vf32 x, vf32 y) {
  vf32 n;
  const vf32 f = vf32_log_reduce(vf32_abs(x), &n);
  const vi32 is_zero = x == 0, is_whole = vf32_floor(y) == y;
  const vi32 is_odd = is_whole & (vf32_floor(0.5F * y) != 0.5F * y);
  // So low an exponent makes the power of zero 0 or infinite, for all but the least of `y`.
  n = vf32_select(is_zero, vf32_splat(-FLT_MAX), n);
  const vf32 size = vf32_from_halves(vf64_pow_of_half(f, n, y, 0), vf64_pow_of_half(f, n, y, 1));
  const vf32 power = vf32_copysign(size, (vf32)((vi32)x & is_odd));
  const vi32 rare = (vf32_is_unusual(vf32_abs(x)) & ~(is_zero & (vf32_abs(y) > 0x1p-64F))) |
                    ~(vf32_abs(y) <= FLT_MAX) | ((x < 0) & ~is_whole);
  return VF32_UNLESS(rare, power, pow, (x, y));
}

// ---- Waves

// sin(x + pi turns), for |x| below 2^30. The fit is of sin(pi r) / r, in r^2.
BELAY_INLINE vf64 vf64_wave(vf64 x, double turns) {
  static const double fit[] = {0.07755892969306663, -0.5982415204039861, 2.550069654619419,
                               -5.1677096829416, 3.1415926369265144};
  // 1 / pi. With both parts positive, a zero keeps its sign.
  const vf64 high = vf64_splat(0x1.45f306dc9c882p-2), low = vf64_splat(0x1.4a7f09d5f47d5p-55);
  const vf64 shifted = vf64_fma(x, high, vf64_splat(turns)) + VF64_SHIFTER;
  const vf64 r = vf64_fma(x, low, vf64_fma(x, high, turns - (shifted - VF64_SHIFTER)));
  const vf64 wave = r * vf64_polynomial(r * r, fit, BELAY_COUNT_OF(fit));
  return (vf64)((vu64)wave ^ (vu64)shifted << 63);
}

BELAY_INLINE vf64 vf64_sin(vf64 x) { return vf64_wave(x, -0.0); }
BELAY_INLINE vf64 vf64_cos(vf64 x) { return vf64_wave(x, 0.5); }

BELAY_INLINE vf32 vf32_sin(vf32 x) {
  const vf32 y = vf32_by_halves(vf64_sin, x);
  return VF32_UNLESS(vf32_abs(x) >= 0x1p30F, y, sin, (x));
}

BELAY_INLINE vf32 vf32_cos(vf32 x) {
  const vf32 y = vf32_by_halves(vf64_cos, x);
  return VF32_UNLESS(vf32_abs(x) >= 0x1p30F, y, cos, (x));
}

BELAY_INLINE vf64 vf64_tan(vf64 x) { return vf64_sin(x) / vf64_cos(x); }

BELAY_INLINE vf32 vf32_tan(vf32 x) {
  const vf32 y = vf32_by_halves(vf64_tan, x);
  return VF32_UNLESS(vf32_abs(x) >= 0x1p30F, y, tan, (x));
}

#else
VF32_UNARY(expm1, , VF32_NOWHERE)
VF32_UNARY(sinh, , VF32_NOWHERE)
VF32_UNARY(cosh, , VF32_NOWHERE)
VF32_UNARY(erfc, , VF32_NOWHERE)
VF32_UNARY(log2, , VF32_NOWHERE)
VF32_UNARY(log10, , VF32_NOWHERE)
VF32_BINARY(pow, , VF32_NOWHERE)
VF32_UNARY(sin, , VF32_NOWHERE)
VF32_UNARY(cos, , VF32_NOWHERE)
VF32_UNARY(tan, , VF32_NOWHERE)
#endif

#endif  // BELAY_KERNELS_VECTOR_WIDE_MATH_H_
