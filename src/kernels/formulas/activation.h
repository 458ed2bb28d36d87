// Activation functions. A backward formula takes the gradient of the result first, and then the
// input x or the result y.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(relu, 1, (T x), ORDERED(return m_max(K(0), x);))
BELAY_FORMULA(add_relu, 3, (T a, T b, T alpha), ORDERED(return F(relu)(m_fma(b, alpha, a));))
BELAY_FORMULA(threshold, 3, (T x, T limit, T value),
  ORDERED(return m_select(x <= limit, value, x);))
BELAY_FORMULA(threshold_backward, 3, (T gradient, T x, T limit),
  ORDERED(return m_select(x <= limit, K(0), gradient);))

BELAY_FORMULA(leaky_relu_backward, 3, (T gradient, T x, T slope),
  REAL(return m_select(x > 0, gradient, gradient * slope);))
BELAY_FORMULA(leaky_relu, 2, (T x, T slope), REAL(return F(leaky_relu_backward)(x, x, slope);))
BELAY_FORMULA(prelu_slope_backward, 2, (T gradient, T x),
  REAL(return m_select(x > 0, K(0), gradient * x);))

BELAY_FORMULA(elu, 4, (T x, T alpha, T scale, T input_scale),
  REAL(return m_select(x > 0, x * scale, m_expm1(x * input_scale) * (alpha * scale));))
BELAY_FORMULA(celu, 2, (T x, T alpha), REAL(return F(elu)(x, alpha, K(1), 1 / alpha);))
BELAY_FORMULA(elu_backward, 5, (T gradient, T x, T alpha, T scale, T input_scale),
  REAL(return gradient * m_select(x <= 0, input_scale * alpha * m_exp(x * input_scale), K(1)) *
              scale;))
BELAY_FORMULA(elu_result_backward, 5, (T gradient, T y, T alpha, T scale, T input_scale),
  REAL(return gradient * m_select(y <= 0, input_scale * (y + alpha * scale), scale);))

BELAY_FORMULA(hardtanh_backward, 4, (T gradient, T x, T low, T high),
  REAL(return m_select((x <= low) | (x >= high), K(0), gradient);))
BELAY_FORMULA(hardsigmoid, 1, (T x), REAL(return m_min(K(6), F(relu)(x + 3)) / 6;))
BELAY_FORMULA(hardsigmoid_backward, 2, (T gradient, T x),
  REAL(return m_select((x > -3) & (x < 3), gradient / 6, K(0));))
BELAY_FORMULA(hardswish, 1, (T x), REAL(return x * F(hardsigmoid)(x);))

// At -3 and 3, the first takes the slope from outside and the second from between them.
BELAY_FORMULA(hardswish_backward, 2, (T gradient, T x),
  REAL(return m_select(x <= -3, K(0), m_select(x < 3, gradient * (x / 3 + K(0.5)), gradient));))
BELAY_FORMULA(hardswish_closed_backward, 2, (T gradient, T x),
  REAL(return m_select(m_abs(x) == 3, gradient * (x / 3 + K(0.5)),
                       F(hardswish_backward)(gradient, x));))

BELAY_FORMULA(shrink_backward, 3, (T gradient, T x, T lambda),
  REAL(return m_select(m_abs(x) <= lambda, K(0), gradient);))
BELAY_FORMULA(hardshrink, 2, (T x, T lambda), REAL(return F(shrink_backward)(x, x, lambda);))
BELAY_FORMULA(softshrink, 2, (T x, T lambda),
  REAL(return F(shrink_backward)(x - m_copysign(lambda, x), x, lambda);))

BELAY_FORMULA(softplus, 3, (T x, T beta, T limit),
  REAL(return m_select(x * beta > limit, x, m_log1p(m_exp(x * beta)) / beta);))
BELAY_FORMULA(softplus_backward, 4, (T gradient, T x, T beta, T limit),
  REAL(return m_select(x * beta > limit, gradient, gradient * m_sigmoid(x * beta));))
BELAY_FORMULA(log_sigmoid, 1, (T x), REAL(return m_min(K(0), x) - m_log1p(m_exp(-m_abs(x)));))
BELAY_FORMULA(log_sigmoid_backward, 2, (T gradient, T x), REAL(return gradient * m_sigmoid(-x);))

BELAY_FORMULA(sigmoid_backward, 2, (T gradient, T y),
  REAL(return gradient * (1 - y) * y;) COMPLEX(return gradient * m_conj((1 - y) * y);))
BELAY_FORMULA(tanh_backward, 2, (T gradient, T y),
  REAL(return gradient * m_fma(-y, y, K(1));) COMPLEX(return gradient * m_conj(1 - y * y);))

BELAY_FORMULA(silu, 1, (T x), INEXACT(return x / (1 + m_exp(-x));))
BELAY_FORMULA(swish, 2, (T x, T beta), REAL(return x * m_sigmoid(beta * x);))
BELAY_FORMULA(silu_backward, 2, (T gradient, T x),
  REAL(const T s = m_sigmoid(x); return gradient * s * m_fma(x, 1 - s, K(1));))

// tanh(softplus(x)), from one exponential. Past 20 it is 1 even in double.
BELAY_FORMULA(mish_gate, 1, (T x),
  REAL(const T e = m_exp(m_min(K(20), x)); const T n = e * (e + 2); return n / (n + 2);))
BELAY_FORMULA(mish, 1, (T x), REAL(return x * F(mish_gate)(x);))
BELAY_FORMULA(mish_backward, 2, (T gradient, T x),
  REAL(const T t = F(mish_gate)(x); return gradient * (t + x * m_sigmoid(x) * (1 - t * t));))

BELAY_FORMULA(gelu, 1, (T x), REAL(return x * m_normal_cdf(x);))
BELAY_FORMULA(gelu_backward, 2, (T gradient, T x),
  REAL(const T density = m_exp(x * x * K(-0.5)) * K(0.3989422804014327);
       return gradient * m_fma(x, density, m_normal_cdf(x));))

// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and keeps the digits of the negative tail.
// 2u is x (c + 0.044715 c x^2), with c = sqrt(8 / pi).
BELAY_FORMULA(gelu_tanh_exponent, 1, (T x),
  REAL(return x * m_fma(x * x, K(0.07135481627260025), K(1.5957691216057308));))
BELAY_FORMULA(gelu_tanh, 1, (T x), REAL(return x / (1 + m_exp(-F(gelu_tanh_exponent)(x)));))
BELAY_FORMULA(gelu_tanh_backward, 2, (T gradient, T x),
  REAL(const T s = m_sigmoid(F(gelu_tanh_exponent)(x));
       const T slope = m_fma(x * x, K(3 * 0.07135481627260025), K(1.5957691216057308));
       return gradient * s * m_fma(x * (1 - s), slope, K(1));))

BELAY_FORMULA(fast_gelu, 1, (T x), REAL(return x / (1 + m_exp(x * K(-1.702)));))
BELAY_FORMULA(fast_gelu_backward, 2, (T gradient, T x),
  REAL(return F(silu_backward)(gradient, x * K(1.702));))

// The backward of the sigmoid from its input, as a gated unit needs it.
BELAY_FORMULA(sigmoid_input_backward, 2, (T gradient, T x),
  REAL(return F(sigmoid_backward)(gradient, m_sigmoid(x));))
// clang-format on
