// Arithmetic.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(add, 2, (T a, T b), NUMBER(return a + b;))
BELAY_FORMULA(sub, 2, (T a, T b), NUMBER(return a - b;))
BELAY_FORMULA(mul, 2, (T a, T b), NUMBER(return a * b;))
BELAY_FORMULA(div, 2, (T a, T b), INEXACT(return a / b;))
BELAY_FORMULA(neg, 1, (T x), NUMBER(return -x;))
BELAY_FORMULA(sqrt, 1, (T x), INEXACT(return m_sqrt(x);))
BELAY_FORMULA(exp, 1, (T x), INEXACT(return m_exp(x);))
BELAY_FORMULA(log, 1, (T x), INEXACT(return m_log(x);))
BELAY_FORMULA(add_scaled, 3, (T a, T b, T alpha), NUMBER(return m_fma(b, alpha, a);))
BELAY_FORMULA(where, 3, (T condition, T a, T b), NUMBER(return m_select(condition != 0, a, b);))
// clang-format on
