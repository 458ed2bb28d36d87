// Formulas on the bits of integers.
#include "kernels/map/formula.h"

// clang-format off
BELAY_WRAPPING_FORMULA(bitwise_not, 1, (T x), INTEGER(return ~x;))
BELAY_WRAPPING_FORMULA(bitwise_and, 2, (T a, T b), INTEGER(return a & b;))
BELAY_WRAPPING_FORMULA(bitwise_or, 2, (T a, T b), INTEGER(return a | b;))
BELAY_WRAPPING_FORMULA(bitwise_xor, 2, (T a, T b), INTEGER(return a ^ b;))
BELAY_ORDER_FORMULA(shift_left, 2, (T x, T count), INTEGER(return m_shift_left(x, count);))
BELAY_ORDER_FORMULA(shift_right, 2, (T x, T count), INTEGER(return m_shift_right(x, count);))
// clang-format on
