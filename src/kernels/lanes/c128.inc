// The lane of one double complex. Functions with a real result give it with no imaginary part.
#include <complex.h>
#include <math.h>

typedef double complex E;
#include "kernels/lanes/scalar.inc"
#include "kernels/lanes/words_scalar.inc"

#define LANE_NAME(name) BELAY_ISA_NAME(name##_c128)
#define REAL LANE_DROP
#define INTEGER LANE_DROP
#define COMPLEX LANE_KEEP

static inline T m_complex(double real, double imaginary) {
  return __builtin_complex(real, imaginary);
}
static inline T m_fma(T a, T b, T c) { return a * b + c; }
static inline M m_isnan(T x) { return isnan(creal(x)) || isnan(cimag(x)); }
static inline T m_sigmoid(T x) { return 1 / (1 + cexp(-x)); }

// The C library has no complex expm1 or log1p. These keep their accuracy near zero.
static inline T m_expm1(T x) {
  const double half_sine = sin(cimag(x) / 2);
  return m_complex(expm1(creal(x)) * cos(cimag(x)) - 2 * half_sine * half_sine,
                   exp(creal(x)) * sin(cimag(x)));
}
static inline T m_log1p(T x) {
  const double a = creal(x);
  const double b = cimag(x);
  if (!(fabs(a) < 0.5 && fabs(b) < 0.5)) return clog(1 + x);
  return m_complex(log1p(a * (2 + a) + b * b) / 2, atan2(b, 1 + a));
}

// cpow(0, 0) is NaN.
static inline T m_pow(T base, T exponent) { return exponent == 0 ? 1 : cpow(base, exponent); }

#define m_real creal
#define m_imag cimag
#define m_conj conj
#define m_abs cabs
#define m_arg carg
#define m_exp2(x) cexp((x)*M_LN2)
#define m_log2(x) (clog(x) * M_LOG2E)
#define m_log10(x) (clog(x) * M_LOG10E)
#define m_sqrt csqrt
#define m_exp cexp
#define m_log clog
#define m_sin csin
#define m_cos ccos
#define m_tan ctan
#define m_asin casin
#define m_acos cacos
#define m_atan catan
#define m_sinh csinh
#define m_cosh ccosh
#define m_tanh ctanh
#define m_asinh casinh
#define m_acosh cacosh
#define m_atanh catanh
