// Pointwise losses of a prediction x against a target t, and their derivatives by x.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(mse_loss, 2, (T x, T t), REAL(return (x - t) * (x - t);))
BELAY_FORMULA(mse_loss_slope, 2, (T x, T t), REAL(return 2 * (x - t);))

BELAY_FORMULA(l1_loss, 2, (T x, T t), REAL(return m_abs(x - t);))
BELAY_FORMULA(l1_loss_slope, 2, (T x, T t), REAL(return m_number(x > t) - m_number(x < t);))

BELAY_FORMULA(smooth_l1_loss, 3, (T x, T t, T beta), REAL(
  const T distance = m_abs(x - t);
  return m_select(distance < beta, K(0.5) * distance * distance / beta, distance - K(0.5) * beta);))
BELAY_FORMULA(smooth_l1_loss_slope, 3, (T x, T t, T beta), REAL(
  return m_select(m_abs(x - t) >= beta, F(l1_loss_slope)(x, t), (x - t) / beta);))

BELAY_FORMULA(soft_margin_loss, 2, (T x, T t), REAL(
  const T margin = x * t;
  return m_log1p(m_exp(-m_abs(margin))) - m_min(K(0), margin);))
BELAY_FORMULA(soft_margin_loss_slope, 2, (T x, T t), REAL(return -t * m_sigmoid(-x * t);))

// As in PyTorch, the logarithms stop at -100, and the divisor of the slope at 1e-12.
BELAY_FORMULA(binary_cross_entropy, 2, (T x, T t), REAL(
  return (t - 1) * m_max(K(-100), m_log1p(-x)) - t * m_max(K(-100), m_log(x));))
BELAY_FORMULA(binary_cross_entropy_slope, 2, (T x, T t), REAL(
  return (x - t) / m_max(K(1e-12F), (1 - x) * x);))

// `boost` weighs the positive examples.
BELAY_FORMULA(logistic_loss, 3, (T x, T t, T boost), REAL(
  return (1 - t) * x + (1 + (boost - 1) * t) * F(soft_margin_loss)(x, K(1));))
BELAY_FORMULA(logistic_loss_slope, 3, (T x, T t, T boost), REAL(
  return (1 + (boost - 1) * t) * m_sigmoid(x) - boost * t;))

// Here x is a log-probability. A target of 0 adds nothing, and has no slope of its own.
BELAY_FORMULA(kl_div, 2, (T x, T t), REAL(return m_select(t == 0, t, t * m_log(t)) - t * x;))
BELAY_FORMULA(kl_div_slope, 2, (T x, T t), REAL((void)x; return -t;))
BELAY_FORMULA(kl_div_target_slope, 2, (T x, T t), REAL(
  return m_select(t == 0, t, m_log(t) + 1 - x);))

// The same where t is a logarithm too.
BELAY_FORMULA(kl_div_log, 2, (T x, T t), REAL(return m_exp(t) * (t - x);))
BELAY_FORMULA(kl_div_log_slope, 2, (T x, T t), REAL((void)x; return -m_exp(t);))
BELAY_FORMULA(kl_div_log_target_slope, 2, (T x, T t), REAL(return m_exp(t) * (t - x + 1);))
// clang-format on
