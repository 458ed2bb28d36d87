// The steps before and after rounding to levels.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(quant_times, 3, (T x, T factor, T offset), REAL(return x * factor + offset;))
BELAY_FORMULA(quant_over, 3, (T x, T factor, T offset), REAL(return x / factor + offset;))
// Zeros have the scale 0, and stay zeros.
BELAY_FORMULA(quant_unscale, 2, (T x, T scale), REAL(return m_select(scale == 0, x, x / scale);))
BELAY_FORMULA(quant_restore, 5, (T x, T before, T scale, T row_scale, T after),
  REAL(return (x + before) * scale * row_scale + after;))

// With an infinite limit, an alpha of 1 and no bias, this is the plain SwiGLU.
BELAY_FORMULA(clipped_swiglu, 5, (T gate, T value, T limit, T alpha, T bias),
  REAL(const T x = m_min(limit, gate);
       return x / (1 + m_exp(-(alpha * x))) * (m_max(-limit, m_min(limit, value)) + bias);))
// clang-format on
