// Formulas on double complex. Functions with a real result give it with no imaginary part.
#include <complex.h>
#include <math.h>

typedef double complex T;
#include "kernels/map/lane_scalar.inc"

#define LANE_NAME(name) name##_c128
#define REAL LANE_DROP
#define INTEGER LANE_DROP
#define COMPLEX LANE_KEEP

static inline T m_complex(double real, double imaginary) {
  return __builtin_complex(real, imaginary);
}
static inline T m_fma(T a, T b, T c) { return a * b + c; }
static inline M m_isnan(T x) { return isnan(creal(x)) || isnan(cimag(x)); }

#define m_real creal
#define m_imag cimag
#define m_conj conj
#define m_abs cabs
#define m_arg carg
#define m_sqrt csqrt
#define m_exp cexp
#define m_log clog
#define m_pow cpow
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

#include "kernels/map/lane.inc"
