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

// Point `i` of those that cut the line from `from` to `to` into `parts`. It rounds as PyTorch
// does, which shows when the point is truncated to an integer.
BELAY_FORMULA(subdivide, 4, (T i, T from, T to, T parts),
  REAL(return m_select(i == 0, from, m_fused((to - from) / parts, i, from));)
  COMPLEX(return m_select(i == 0, from, from + (to - from) / parts * i);))
// clang-format on
