// Steps of the norms and of softmax, for the cases that have no kernel of their own.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(norm_rstd, 2, (T variance, T epsilon), REAL(return 1 / m_sqrt(variance + epsilon);))
BELAY_FORMULA(norm_apply, 4, (T x, T mean, T scale, T offset),
  REAL(return m_fma(x - mean, scale, offset);))
BELAY_FORMULA(norm_gradient, 6, (T dy, T x, T mean, T scale, T slope, T offset),
  REAL(return m_fma(dy, scale, F(norm_apply)(x, mean, slope, offset));))
BELAY_FORMULA(norm_slope, 3, (T sum, T rstd, T count),
  REAL(return -(sum * rstd * rstd * rstd / count);))
BELAY_FORMULA(norm_offset, 3, (T sum, T rstd, T count), REAL(return -(sum * rstd / count);))
BELAY_FORMULA(norm_running, 3, (T old, T found, T momentum),
  REAL(return momentum * found + (1 - momentum) * old;))
// The squares that a shard adds to the pooled variance. An empty one has no statistics.
BELAY_FORMULA(norm_pooled, 4, (T distance, T rstd, T epsilon, T count),
  REAL(const T squares = (1 / (rstd * rstd) - epsilon + distance * distance) * count;
       return m_select(count > 0, squares, K(0));))
// clang-format on
