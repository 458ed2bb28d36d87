// Trigonometric, hyperbolic, logarithmic and special functions.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(sin, 1, (T x), INEXACT(return m_sin(x);))
BELAY_FORMULA(cos, 1, (T x), INEXACT(return m_cos(x);))
BELAY_FORMULA(tan, 1, (T x), INEXACT(return m_tan(x);))
BELAY_FORMULA(asin, 1, (T x), INEXACT(return m_asin(x);))
BELAY_FORMULA(acos, 1, (T x), INEXACT(return m_acos(x);))
BELAY_FORMULA(atan, 1, (T x), INEXACT(return m_atan(x);))
BELAY_FORMULA(atan2, 2, (T y, T x), REAL(return m_atan2(y, x);))
BELAY_FORMULA(sinh, 1, (T x), INEXACT(return m_sinh(x);))
BELAY_FORMULA(cosh, 1, (T x), INEXACT(return m_cosh(x);))
BELAY_FORMULA(asinh, 1, (T x), INEXACT(return m_asinh(x);))
BELAY_FORMULA(acosh, 1, (T x), INEXACT(return m_acosh(x);))
BELAY_FORMULA(atanh, 1, (T x), INEXACT(return m_atanh(x);))
BELAY_FORMULA(sinc, 1, (T x),
  INEXACT(const T y = x * K(3.141592653589793); return m_select(x == 0, K(1), m_sin(y) / y);))

BELAY_FORMULA(exp2, 1, (T x), INEXACT(return m_exp2(x);))
BELAY_FORMULA(log2, 1, (T x), INEXACT(return m_log2(x);))
BELAY_FORMULA(log10, 1, (T x), INEXACT(return m_log10(x);))
BELAY_FORMULA(xlogy, 2, (T x, T y),
  REAL(return m_select((x == 0) & m_not(m_isnan(y)), K(0), x * m_log(y));))

// Equal operands have a gap of zero even when they are infinite.
BELAY_FORMULA(log_add_exp, 2, (T a, T b),
  REAL(return m_max(a, b) + m_log1p(m_exp(m_select(a == b, K(0), -m_abs(a - b))));)
  COMPLEX(const M leads = m_real(a) > m_real(b);
          const T gap = m_select(a == b, K(0), m_select(leads, b - a, a - b));
          return m_select(leads, a, b) + m_log1p(m_exp(gap));))
BELAY_FORMULA(log_add_exp2, 2, (T a, T b),
  REAL(const T ratio = m_exp2(m_select(a == b, K(0), -m_abs(a - b)));
       return m_max(a, b) + m_log1p(ratio) * K(1.4426950408889634);))

// x is clamped to [eps, 1 - eps], unless eps is negative.
BELAY_FORMULA(logit, 2, (T x, T eps),
  REAL(const T p = m_select(eps < 0, x, m_select(x < eps, eps, m_min(1 - eps, x)));
       return m_log(p / (1 - p));))
BELAY_FORMULA(logit_backward, 3, (T x, T gradient, T eps),
  REAL(const T low = m_max(eps, K(0));
       return m_select((x < low) | (x > 1 - low), m_select(eps < 0, K(0) / K(0), K(0)),
                       gradient / (x * (1 - x)));))

BELAY_FORMULA(erf, 1, (T x), REAL(return m_erf(x);))
BELAY_FORMULA(erfc, 1, (T x), REAL(return m_erfc(x);))

// One step of Halley's method towards erf(y) = a, for a >= 0. Near 1, only erfc has the digits.
BELAY_FORMULA(erfinv_step, 2, (T y, T a),
  REAL(const T excess = m_select(a < K(0.5), m_erf(y) - a, (1 - a) - m_erfc(y));
       return y - excess / (K(1.1283791670955126) * m_exp(-y * y) + y * excess);))

// A lane may have a function for it.
#ifdef m_erfinv
BELAY_FORMULA(erfinv, 1, (T x), REAL(return m_erfinv(x);))
#else
// Winitzki's closed form has between two and three digits, and each step triples them.
BELAY_FORMULA(erfinv, 1, (T x),
  REAL(const T a = m_abs(x);
       const T w = -m_log((1 - a) * (1 + a));
       const T t = K(4.330746750799873) - w / 2;
       const T guess = m_sqrt(m_abs(m_sqrt(t * t + w / K(0.147)) - t));
       const T y = F(erfinv_step)(F(erfinv_step)(F(erfinv_step)(guess, a), a), a);
       return m_copysign(m_select(a == 1, w, y), x);))
#endif
// clang-format on
