// Comparisons, tests and logic. Each gives 1 or 0 in the type of its operands: map it in that type,
// and cast the result if it is to be bool.
#include "kernels/map/formula.h"

// clang-format off
BELAY_TRUTH_FORMULA(eq, 2, (T a, T b), NUMBER(return m_number(a == b);))
BELAY_TRUTH_FORMULA(ne, 2, (T a, T b), NUMBER(return m_number(a != b);))
BELAY_TRUTH_FORMULA(lt, 2, (T a, T b), ORDERED(return m_number(a < b);))
BELAY_TRUTH_FORMULA(le, 2, (T a, T b), ORDERED(return m_number(a <= b);))
BELAY_TRUTH_FORMULA(gt, 2, (T a, T b), ORDERED(return m_number(a > b);))
BELAY_TRUTH_FORMULA(ge, 2, (T a, T b), ORDERED(return m_number(a >= b);))
BELAY_FORMULA(is_nan, 1, (T x), NUMBER(return m_number(m_isnan(x));))
BELAY_FORMULA(is_finite, 1, (T x), NUMBER(return m_number(x - x == 0);))
BELAY_FORMULA(is_inf, 1, (T x), ORDERED(return m_number((x == x) & (x - x != 0));))
BELAY_FORMULA(is_pos_inf, 1, (T x), ORDERED(return m_number((x > 0) & (x - x != 0));))
BELAY_FORMULA(is_neg_inf, 1, (T x), ORDERED(return m_number((x < 0) & (x - x != 0));))
BELAY_FORMULA(sign_bit, 1, (T x),
  REAL(return m_number(m_copysign(K(1), x) < 0);) INTEGER(return m_number(x < 0);))
BELAY_FORMULA(is_close, 5, (T a, T b, T relative, T absolute, T equal_nan),
  INEXACT(const M is_near = m_abs(a - b) <= m_abs(absolute) + m_abs(relative * b);
          return m_number((a == b) | (is_near & (F(is_finite)(a - b) != 0)) |
                          ((equal_nan != 0) & m_isnan(a) & m_isnan(b)));))

BELAY_TRUTH_FORMULA(logical_not, 1, (T x), NUMBER(return m_number(x == 0);))
BELAY_TRUTH_FORMULA(logical_and, 2, (T a, T b), NUMBER(return m_number((a != 0) & (b != 0));))
BELAY_TRUTH_FORMULA(logical_or, 2, (T a, T b), NUMBER(return m_number((a != 0) | (b != 0));))
BELAY_TRUTH_FORMULA(logical_xor, 2, (T a, T b), NUMBER(return m_number((a != 0) ^ (b != 0));))
// clang-format on
