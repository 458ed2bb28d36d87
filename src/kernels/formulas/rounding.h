// Rounded division, remainders and quantization.
#include "kernels/map/formula.h"

// clang-format off
BELAY_FORMULA(frac, 1, (T x), REAL(return x - m_trunc(x);) INTEGER(return 0;))
BELAY_FORMULA(gcd, 2, (T a, T b), INTEGER(return m_gcd(a, b);))

// fmod has the sign of a, and remainder that of b.
BELAY_ORDER_FORMULA(fmod, 2, (T a, T b), ORDERED(return m_fmod(a, b);))
BELAY_ORDER_FORMULA(remainder, 2, (T a, T b),
  ORDERED(const T rest = m_fmod(a, b);
          return m_select((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);))

// To a multiple of down / up, and halves to an even one. One of the two is 1, and the other a power
// of ten. For integers `up` is 1.
BELAY_FORMULA(round_scaled, 3, (T x, T up, T down),
  REAL(return m_rint(x * up / down) * down / up;)
  INTEGER(const T rest = F(remainder)(x, down);
          const T is_odd = m_number(F(remainder)(x, 2 * down) >= down);
          return x - rest + m_select(2 * rest + is_odd > down, down, 0);))

BELAY_ORDER_FORMULA(div_trunc, 2, (T a, T b),
  REAL(return m_trunc(a / b);) INTEGER(return m_quotient(a, b);))

// floor(a / b) would be one too large where the quotient rounds up to an integer.
BELAY_ORDER_FORMULA(div_floor, 2, (T a, T b),
  REAL(const T rest = m_fmod(a, b);
       const T whole = m_rint((a - rest) / b) - m_number((rest != 0) & ((rest < 0) ^ (b < 0)));
       return m_select(b == 0, a / b, m_copysign(whole, a / b));)
  INTEGER(const T whole = m_quotient(a, b);
          return whole - m_number((whole * b != a) & (b != 0) & ((a ^ b) < 0));))

// The level of x, before clamping. A zero point counts before rounding or after it.
BELAY_FORMULA(quantize, 4, (T x, T scale, T zero_before, T zero_after),
  REAL(return m_rint(x * (1 / scale) + zero_before) + zero_after;))
BELAY_FORMULA(dequantize, 3, (T level, T scale, T zero), REAL(return (level - zero) * scale;))
BELAY_FORMULA(is_within, 3, (T x, T low, T high),
  ORDERED(return m_number((x >= low) & (x <= high));))

// The modes of aclnnForeachRoundOffNumber: 1 nearest, 2 down, 3 up, 5 towards zero, 7 the fraction.
BELAY_FORMULA(round_by_mode, 2, (T x, T mode),
  REAL(return m_select(mode == 1, m_rint(x), m_select(mode == 2, m_floor(x),
              m_select(mode == 3, m_ceil(x), m_select(mode == 5, m_trunc(x), F(frac)(x)))));))

BELAY_FORMULA(nan_to_num, 4, (T x, T for_nan, T for_high, T for_low),
  REAL(return m_select(m_isnan(x), for_nan,
                       m_select(x - x == 0, x, m_select(x > 0, for_high, for_low)));)
  INTEGER(return x;))
// clang-format on
