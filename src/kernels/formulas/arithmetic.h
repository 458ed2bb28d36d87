// Arithmetic, and the other formulas that every family composes with.
#include "kernels/map/formula.h"

// clang-format off
BELAY_WRAPPING_FORMULA(add, 2, (T a, T b), NUMBER(return a + b;))
BELAY_WRAPPING_FORMULA(sub, 2, (T a, T b), NUMBER(return a - b;))
BELAY_WRAPPING_FORMULA(mul, 2, (T a, T b), NUMBER(return a * b;))
BELAY_WRAPPING_FORMULA(div, 2, (T a, T b), INEXACT(return a / b;))
BELAY_WRAPPING_FORMULA(neg, 1, (T x), NUMBER(return -x;))
BELAY_ORDER_FORMULA(abs, 1, (T x), NUMBER(return m_abs(x);))
BELAY_WRAPPING_FORMULA(square, 1, (T x), NUMBER(return x * x;))
BELAY_WRAPPING_FORMULA(cube, 1, (T x), NUMBER(return x * x * x;))
BELAY_FORMULA(inverse_square, 1, (T x), INEXACT(return 1 / (x * x);))
BELAY_FORMULA(reciprocal, 1, (T x), INEXACT(return 1 / x;))
BELAY_WRAPPING_FORMULA(add_scaled, 3, (T a, T b, T alpha), NUMBER(return m_fma(b, alpha, a);))
BELAY_WRAPPING_FORMULA(sub_scaled, 3, (T a, T b, T alpha), NUMBER(return m_fma(b, -alpha, a);))
BELAY_FORMULA(addcmul, 4, (T a, T b, T c, T value), NUMBER(return a + value * b * c;))
BELAY_FORMULA(addcdiv, 4, (T a, T b, T c, T value), INEXACT(return a + value * b / c;))
BELAY_FORMULA(masked_scale, 3, (T x, T mask, T scale), NUMBER(return x * mask * scale;))
BELAY_ORDER_FORMULA(where, 3, (T condition, T a, T b),
  NUMBER(return m_select(condition != 0, a, b);))

// It steps from the nearer end, so that weights 0 and 1 give the ends exactly.
BELAY_FORMULA(lerp, 3, (T start, T end, T weight),
  INEXACT(const M is_early = m_abs(weight) < m_abs(K(0.5));
          return m_fma(m_select(is_early, weight, weight - 1), end - start,
                       m_select(is_early, start, end));))

// NaN gives 0 on the real lanes.
BELAY_FORMULA(sign, 1, (T x),
  ORDERED(return m_number(x > 0) - m_number(x < 0);)
  COMPLEX(return m_select(x == 0, x, x / m_abs(x));))

// A NaN on either side gives NaN.
BELAY_ORDER_FORMULA(maximum, 2, (T a, T b),
  ORDERED(return m_select(m_isnan(a), a, m_max(a, b));))
BELAY_ORDER_FORMULA(minimum, 2, (T a, T b),
  ORDERED(return m_select(m_isnan(a), a, m_min(a, b));))
BELAY_ORDER_FORMULA(clamp, 3, (T x, T low, T high),
  ORDERED(return F(minimum)(F(maximum)(x, low), high);))

BELAY_FORMULA(floor, 1, (T x), REAL(return m_floor(x);) INTEGER(return x;))
BELAY_FORMULA(ceil, 1, (T x), REAL(return m_ceil(x);) INTEGER(return x;))
BELAY_FORMULA(trunc, 1, (T x), REAL(return m_trunc(x);) INTEGER(return x;))
// Halves go to the even neighbour.
BELAY_FORMULA(round, 1, (T x), REAL(return m_rint(x);) INTEGER(return x;))

BELAY_FORMULA(sqrt, 1, (T x), INEXACT(return m_sqrt(x);))
BELAY_FORMULA(rsqrt, 1, (T x), INEXACT(return 1 / m_sqrt(x);))
BELAY_FORMULA(exp, 1, (T x), INEXACT(return m_exp(x);))
BELAY_FORMULA(expm1, 1, (T x), INEXACT(return m_expm1(x);))
BELAY_FORMULA(log, 1, (T x), INEXACT(return m_log(x);))
BELAY_FORMULA(log1p, 1, (T x), INEXACT(return m_log1p(x);))
BELAY_FORMULA(pow, 2, (T base, T exponent), NUMBER(return m_pow(base, exponent);))
BELAY_FORMULA(tanh, 1, (T x), INEXACT(return m_tanh(x);))
BELAY_FORMULA(sigmoid, 1, (T x), INEXACT(return m_sigmoid(x);))
// clang-format on
