// The error of the vector functions in ulp, over floats of every sign and exponent.
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/formulas/activation.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/rounding.h"
#include "kernels/formulas/transcendental.h"
#include "support/tensors.h"

enum { COUNT = 1 << 15 };

static float x[COUNT], y[COUNT], results[COUNT];

// The edges of SLEEF's domains and of our own ranges, then any bits, then the range that models
// use.
static void fill(float *values) {
  static const float edges[] = {0,       1,        4,       10,       88.4F,       88.6F,
                                89.4F,   89.5F,    1e19F,   2e19F,    2e38F,       1e-40F,
                                FLT_MAX, INFINITY, FLT_MIN, NAN,      0.5F,        2,
                                3,       10.05F,   0x1p30F, 16777215, (float)M_PI, (float)M_PI_2};
  for (size_t i = 0; i < COUNT; ++i) {
    const uint32_t bits = (uint32_t)test_random();
    if (i < 2 * BELAY_COUNT_OF(edges))
      values[i] = i % 2 ? -edges[i / 2] : edges[i / 2];
    else if (i < COUNT / 2)
      memcpy(&values[i], &bits, sizeof bits);
    else
      values[i] = (float)(test_random_real(-1, 1) * (i % 2 ? 1.5 : 12));
  }
}

static double ulps(float result, double exact) {
  const float rounded = (float)exact;
  if (isnan(exact) || isnan(result)) return isnan(exact) && isnan(result) ? 0 : INFINITY;
  if (isinf(rounded) || exact == 0)
    return result == rounded && !signbit(result) == !signbit(rounded) ? 0 : INFINITY;
  return fabs(result - exact) / ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
}

static void apply(const belay_formula *formula) {
  belay_formula_loop_for(formula, BELAY_LANE_F32)(COUNT, results, (const void *const[]){x, y}, 0);
}

static double sigmoid(double v) { return 1 / (1 + exp(-v)); }

// By bisection, and near the ends from the side that has the digits.
static double erfinv(double v) {
  const double a = fabs(v);
  if (!(a < 1)) return a == 1 ? v * INFINITY : NAN;
  double low = a / 2, high = 5 * a;
  for (int i = 0; i < 36; ++i) {
    const double middle = (low + high) / 2;
    *((a < 0.5 ? erf(middle) < a : erfc(middle) > 1 - a) ? &low : &high) = middle;
  }
  return copysign(low, v);
}

static void unary_functions_keep_their_bounds(void **state) {
  (void)state;
  static const struct {
    const belay_formula *formula;
    double (*exact)(double);
    double bound;
  } cases[] = {
      {&belay_formula_tanh, tanh, 3},       {&belay_formula_erf, erf, 2},
      {&belay_formula_sigmoid, sigmoid, 3}, {&belay_formula_exp, exp, 2},
      {&belay_formula_exp2, exp2, 1},       {&belay_formula_expm1, expm1, 1},
      {&belay_formula_log, log, 1},         {&belay_formula_log1p, log1p, 1},
      {&belay_formula_sin, sin, 1},         {&belay_formula_cos, cos, 1},
      {&belay_formula_sinh, sinh, 2},       {&belay_formula_cosh, cosh, 2},
      {&belay_formula_log2, log2, 1},       {&belay_formula_log10, log10, 2},
      {&belay_formula_erfc, erfc, 3},       {&belay_formula_asinh, asinh, 2},
      {&belay_formula_acosh, acosh, 2},     {&belay_formula_atanh, atanh, 2},
      {&belay_formula_erfinv, erfinv, 3},   {&belay_formula_tan, tan, 1},
      {&belay_formula_asin, asin, 1},       {&belay_formula_acos, acos, 1},
      {&belay_formula_atan, atan, 1},
  };
  fill(x);
  for (int i = 1; i < 200; ++i) x[COUNT - i] = 1 - (float)(i * i * i) * 0x1p-24F;
  for (size_t k = 0; k < BELAY_COUNT_OF(cases); ++k) {
    apply(cases[k].formula);
    for (int i = 0; i < COUNT; ++i) {
      const double exact = cases[k].exact(x[i]);
      if (cases[k].exact == sigmoid && exact < FLT_MIN && results[i] == 0) continue;
      if (ulps(results[i], exact) > cases[k].bound)
        fail_msg("%s(%a) is %a, not %a", cases[k].formula->name, x[i], results[i], exact);
    }
  }
}

static void gelu_keeps_its_bound(void **state) {
  (void)state;
  fill(x);
  apply(&belay_formula_gelu);
  for (int i = 0; i < COUNT; ++i) {
    const double exact = x[i] * erfc(-x[i] / sqrt(2)) / 2;
    const double bound = x[i] < -6 ? 1e-8 : 3 * 0x1p-24 * fmax(fabs((double)x[i]), FLT_MIN);
    if (ulps(results[i], exact) > 1 && !(fabs(results[i] - exact) <= bound))
      fail_msg("gelu(%a) is %a, not %a", x[i], results[i], exact);
  }
}

static void fmod_is_exact_for_every_ratio(void **state) {
  (void)state;
  fill(x);
  fill(y);
  apply(&belay_formula_fmod);
  for (int i = 0; i < COUNT; ++i)
    if (ulps(results[i], fmod((double)x[i], (double)y[i])) > 0)
      fail_msg("fmod(%a, %a) is %a", x[i], y[i], results[i]);
}

// Every pair of the edges, and then whole exponents, which a negative base allows.
static void powers_keep_their_bound(void **state) {
  (void)state;
  enum { EDGES = 48 };
  fill(x);
  fill(y);
  for (int i = 0; i < EDGES * EDGES; ++i) {
    x[EDGES + i] = x[i / EDGES];
    y[EDGES + i] = y[i % EDGES];
  }
  for (int i = COUNT / 4; i < COUNT; i += 3) y[i] = rintf(y[COUNT - 1 - i % 999]);
  apply(&belay_formula_pow);
  for (int i = 0; i < COUNT; ++i) {
    const double exact = pow((double)x[i], (double)y[i]);
    if (ulps(results[i], exact) > 1)
      fail_msg("pow(%a, %a) is %a, not %a", x[i], y[i], results[i], exact);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {
      cmocka_unit_test(unary_functions_keep_their_bounds),
      cmocka_unit_test(powers_keep_their_bound),
      cmocka_unit_test(gelu_keeps_its_bound),
      cmocka_unit_test(fmod_is_exact_for_every_ratio),
  };
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, NULL, NULL);
}
