// How each reduction takes a value x into its partial result, on every lane and device.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(reduce_sum, 2, (T partial, T x), NUMBER(return partial + x;))
BELAY_FORMULA(reduce_squares, 2, (T partial, T x), REAL(return m_fma(x, x, partial);))
BELAY_FORMULA(reduce_magnitudes, 2, (T partial, T x), REAL(return partial + m_abs(x);))
BELAY_FORMULA(reduce_numbers, 2, (T partial, T x),
  REAL(return partial + m_select(m_isnan(x), K(0), x);))

// Multiplying an infinity by 1 + 0i would make a NaN, so the identity is skipped.
BELAY_FORMULA(reduce_product, 2, (T partial, T x),
  ORDERED(return partial * x;)
  COMPLEX(return m_select(partial == 1, x, m_select(x == 1, partial, partial * x));))

// m_max and m_min keep a NaN that is in `partial`.
BELAY_FORMULA(reduce_max, 2, (T partial, T x), ORDERED(return m_or_nan(m_max(x, partial), x);))
BELAY_FORMULA(reduce_min, 2, (T partial, T x), ORDERED(return m_or_nan(m_min(x, partial), x);))
BELAY_FORMULA(reduce_max_magnitude, 2, (T partial, T x),
  REAL(return m_or_nan(m_max(m_abs(x), partial), x);))
// clang-format on
