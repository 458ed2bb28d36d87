// libdevice's functions, which use most of the instruction set, against the host's libm.
#include <math.h>
#include <stdio.h>

#include "harness.h"

enum { POINTS = 500 };

// The name, the range of the arguments, and the error that CUDA allows itself, in ulps, for float
// and for double.
// clang-format off
#define FUNCTIONS(ONE, TWO)                                                                      \
  ONE(exp, -110, 90, 2, 1) ONE(exp2, -150, 130, 2, 1) ONE(expm1, -5, 5, 1, 1)                    \
  ONE(log, -1, 1e6, 1, 1) ONE(log2, 0, 4, 1, 1) ONE(log10, 0, 1e3, 2, 1) ONE(log1p, -1, 9, 1, 1) \
  ONE(sin, -1e30, 1e30, 2, 2) ONE(cos, -20, 20, 2, 2) ONE(tan, -1e12, 1e12, 4, 2)                \
  ONE(asin, -1, 1, 2, 2) ONE(acos, -1, 1, 2, 2) ONE(atan, -30, 30, 2, 2)                         \
  ONE(sinh, -20, 20, 3, 2) ONE(cosh, -20, 20, 2, 1) ONE(tanh, -9, 9, 2, 1)                       \
  ONE(asinh, -99, 99, 3, 3) ONE(acosh, 0, 99, 4, 3) ONE(atanh, -1, 1, 3, 2)                      \
  ONE(erf, -4, 4, 2, 2) ONE(erfc, -4, 9, 4, 5) ONE(lgamma, 3, 900, 6, 4)                         \
  ONE(tgamma, -9, 30, 5, 10) ONE(sqrt, -1, 1e9, 0, 0) ONE(cbrt, -1e9, 1e9, 1, 1)                 \
  ONE(round, -9, 9, 0, 0) ONE(rint, -9, 9, 0, 0) ONE(floor, -9, 9, 0, 0) ONE(ceil, -9, 9, 0, 0)  \
  ONE(trunc, -9, 9, 0, 0) ONE(logb, -1e9, 1e9, 0, 0)                                             \
  TWO(pow, -2, 12, 4, 2) TWO(fmod, -1e9, 1e9, 0, 0) TWO(remainder, -1e4, 1e4, 0, 0)              \
  TWO(atan2, -9, 9, 3, 2) TWO(hypot, -1e9, 1e9, 3, 2) TWO(fmax, -9, 9, 0, 0)                     \
  TWO(fmin, -9, 9, 0, 0) TWO(copysign, -9, 9, 0, 0)

#define KERNEL_OF(name, T, arguments)                                            \
  "KERNEL " #name "_" #T "(" #T " *out, const " #T " *x, const " #T " *y) {"     \
  "  int i = blockIdx.x * blockDim.x + threadIdx.x; out[i] = " #name arguments "; }\n"
// clang-format on
#define SOURCE_ONE(name, ...) KERNEL_OF(name, float, "(x[i])") KERNEL_OF(name, double, "(x[i])")
#define SOURCE_TWO(name, ...) \
  KERNEL_OF(name, float, "(x[i], y[i])") KERNEL_OF(name, double, "(x[i], y[i])")
#define ROW_ONE(name, ...) {#name, name##l, NULL, __VA_ARGS__},
#define ROW_TWO(name, ...) {#name, NULL, name##l, __VA_ARGS__},

typedef struct function {
  const char *name;
  long double (*of_one)(long double);
  long double (*of_two)(long double, long double);
  double low, high, float_ulps, double_ulps;
} function;

typedef union values {
  float narrow[POINTS];
  double wide[POINTS];
} values;

static double value_at(const values *from, bool wide, int i) {
  return wide ? from->wide[i] : from->narrow[i];
}

static void check_function(CUmodule module, const function *f, bool wide) {
  static const double specials[] = {0, 1, -1, 0.5, 1e-40, INFINITY, -INFINITY, NAN};
  values in[2], out;
  for (size_t i = 0; i < POINTS; ++i)
    for (size_t j = 0; j < 2; ++j) {
      const size_t n = COUNT(specials);
      const double x = i < n * n ? specials[j ? i / n : i % n] : test_random_real(f->low, f->high);
      if (wide)
        in[j].wide[i] = x;
      else
        in[j].narrow[i] = (float)x;
    }
  CUdeviceptr x = harness_upload(in, sizeof *in), y = harness_upload(in + 1, sizeof *in);
  CUdeviceptr result = harness_upload(NULL, sizeof out);
  char name[32];
  snprintf(name, sizeof name, "%s_%s", f->name, wide ? "double" : "float");
  assert_cuda(harness_run(module, name, POINTS / 100, 100, ARGUMENTS(&result, &x, &y)));
  assert_cuda(cuMemcpyDtoH(&out, result, sizeof out));

  for (int i = 0; i < POINTS; ++i) {
    const double a = value_at(in, wide, i), b = value_at(in + 1, wide, i);
    long double exact = f->of_one ? f->of_one(a) : f->of_two(a, b);
    if (f->of_one == sqrtl) exact = sqrt(a);  // exact only if rounded once
    const double expected = wide ? (double)exact : (float)exact, found = value_at(&out, wide, i);
    const double ulp = wide ? nextafter(fabs(expected), INFINITY) - fabs(expected)
                            : nextafterf(fabs(expected), INFINITY) - fabs(expected);
    if (found == expected || (isnan(found) && isnan(expected))) continue;
    if (!(fabs(found - expected) <= ulp * (wide ? f->double_ulps : f->float_ulps)))
      fail_msg("%s(%a, %a) is %a, not %a", name, a, b, found, expected);
  }
}

static void libdevice_agrees_with_libm(void **state) {
  (void)state;
  static const function functions[] = {FUNCTIONS(ROW_ONE, ROW_TWO)};
  CUmodule module = harness_compile(FUNCTIONS(SOURCE_ONE, SOURCE_TWO), "-lineinfo");
  for (size_t i = 0; i < 2 * COUNT(functions); ++i)
    check_function(module, &functions[i / 2], i % 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {CUDA_TEST(libdevice_agrees_with_libm)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
