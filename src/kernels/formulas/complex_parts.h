// Between complex numbers and their parts. Real operands of these arrive with no imaginary part.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(imaginary_part, 1, (T x), COMPLEX(return m_imag(x);))
BELAY_FORMULA(from_parts, 2, (T real, T imaginary),
  COMPLEX(return m_complex(m_real(real), m_real(imaginary));))
BELAY_FORMULA(polar, 2, (T radius, T angle),
  COMPLEX(return m_complex(m_real(radius) * m_real(m_cos(angle)),
                           m_real(radius) * m_real(m_sin(angle)));))
BELAY_FORMULA(angle, 1, (T x),
  REAL(return m_select(m_isnan(x), x, m_select(x < 0, K(3.141592653589793), K(0)));)
  COMPLEX(return m_arg(x);))
// clang-format on
