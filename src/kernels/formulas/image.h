// Images.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(nearest_byte, 1, (T x), REAL(return m_floor(m_min(m_max(x, K(0)), K(255)) + K(0.5));))
// clang-format on
