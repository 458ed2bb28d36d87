// Formulas of the indexing, padding and factory operators.
#include "kernels/map/formula.h"

// clang-format off
// A count of 0 leaves the sum as it is. Integers round down.
BELAY_FORMULA(scattered_mean, 2, (T sum, T count),
  INEXACT(return sum / m_select(count == 0, K(1), count);)
  INTEGER(return m_quotient(sum, m_max(count, 1)) - m_number(m_fmod(sum, count) < 0);))

// The constant is PyTorch's.
BELAY_FORMULA(limit_row_norm, 3, (T x, T norm, T limit),
  REAL(return m_select(norm > limit, x * (limit / (norm + K(1e-7))), x);))

// Where position `i` of a padded dimension comes from, with `before` elements added at its start.
BELAY_FORMULA(reflected_position, 3, (T i, T before, T last),
  INTEGER(return last - m_abs(last - m_abs(i - before));))
BELAY_FORMULA(replicated_position, 3, (T i, T before, T last),
  INTEGER(return m_min(m_max(i - before, 0), last);))

// add_scaled with a single rounding in float64 too.
BELAY_WRAPPING_FORMULA(add_scaled_fused, 3, (T a, T b, T alpha),
  REAL(return m_fused(b, alpha, a);)
  COMPLEX(return m_fma(b, alpha, a);))
// clang-format on
