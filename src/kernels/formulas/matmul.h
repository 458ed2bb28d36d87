// Formulas for matrix products and distances.
#include "kernels/map/formula.h"

// clang-format off
// As in BLAS, a beta of zero ignores the addend, even if that is NaN.
BELAY_FORMULA(scale_and_add, 4, (T product, T alpha, T addend, T beta),
  NUMBER(return m_select(beta == 0, alpha * product, m_fma(beta, addend, alpha * product));))

BELAY_FORMULA(difference_of_products, 4, (T a, T b, T c, T d), NUMBER(return a * b - c * d;))
// clang-format on
