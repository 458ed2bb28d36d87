// Steps of optimizers and of the gradient scaler.
#include "kernels/map/formula.h"

// clang-format off
// The running means of a gradient, which `sign` may negate, and of its square.
BELAY_FORMULA(adam_mean, 4, (T mean, T gradient, T beta, T sign),
  REAL(return m_fma(1 - beta, sign * gradient - mean, mean);))
BELAY_FORMULA(adam_square, 3, (T square, T gradient, T beta),
  REAL(return m_fma((1 - beta) * gradient, gradient, beta * square);))

// The factor that undoes a running mean's start from zero, after one step more than `step`.
BELAY_FORMULA(adam_correction, 2, (T beta, T step), REAL(return 1 / (1 - m_pow(beta, step + 1));))

BELAY_FORMULA(adamw_step, 8,
  (T weight, T mean, T square, T rate, T decay, T eps, T mean_correction, T root_correction),
  REAL(return weight * (1 - rate * decay) -
              rate * mean_correction * mean / m_fma(m_sqrt(square), root_correction, eps);))

BELAY_FORMULA(sgd_gradient, 4, (T gradient, T weight, T decay, T sign),
  REAL(return m_select(decay == 0, sign * gradient, m_fma(weight, decay, sign * gradient));))
BELAY_FORMULA(sgd_momentum, 4, (T buffer, T gradient, T momentum, T dampening),
  REAL(return m_fma(1 - dampening, gradient, momentum * buffer);))

// `streak` counts the steps in a row that had only finite gradients.
BELAY_FORMULA(scaler_scale, 5, (T scale, T overflowed, T grows, T growth, T backoff),
  REAL(const T grown = scale * growth;
       return m_select(overflowed != 0, scale * backoff,
                       m_select((grows != 0) & (grown - grown == 0), grown, scale));))
BELAY_FORMULA(scaler_grows, 2, (T streak, T interval),
  INTEGER(return m_number(streak + 1 == interval);))
BELAY_FORMULA(scaler_streak, 3, (T streak, T overflowed, T interval),
  INTEGER(return m_select((overflowed != 0) | (F(scaler_grows)(streak, interval) != 0), 0,
                          streak + 1);))
// clang-format on
