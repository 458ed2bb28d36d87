// Distributions, from draws u and v that are uniform on [0, 1).
#include "kernels/map/formula.h"

// clang-format off
// `highest` keeps rounding from reaching the open end of the interval.
BELAY_FORMULA(draw_uniform, 4, (T u, T low, T width, T highest),
  REAL(return m_min(m_fma(u, width, low), highest);))

// The transform of Box and Muller.
BELAY_FORMULA(draw_normal, 4, (T u, T v, T mean, T deviation),
  REAL(const T radius = m_sqrt(-2 * m_log(1 - u));
       return m_fma(radius * m_cos(v * K(6.283185307179586)), deviation, mean);))

// Never zero, since samplers divide by it. The floor is below every other draw.
BELAY_FORMULA(draw_exponential, 2, (T u, T rate),
  REAL(return m_max(-m_log(1 - u), K(0x1p-54)) / rate;))
// clang-format on
