// The logarithm of the gamma function, and its derivative. The C library's lgamma writes a global.
#include "kernels/map/formula.h"

// clang-format off
// What Stirling's series adds to (z - 1/2) log z - z + log(2 pi) / 2 + 1 / (12 z), for z >= 8.
BELAY_FORMULA(stirling_tail, 1, (T z),
  REAL(const T w = 1 / (z * z);
       const T far = K(1.0 / 1188) - w * (K(691.0 / 360360) - w * K(1.0 / 156));
       return -w / z * (K(1.0 / 360) - w * (K(1.0 / 1260) - w * (K(1.0 / 1680) - w * far)));))

// For x >= 0. Below 9 it goes up to 9 + d by the recurrence, where d is the distance from the
// nearer zero, 1 or 2. Every term then vanishes with d, so the zeros cost no digits.
BELAY_FORMULA(log_gamma_positive, 1, (T x),
  REAL(const M is_small = x < K(0.5);
       const M is_first = x < K(1.5);
       const T d = m_select(is_small, x, m_select(is_first, x - 1, x - 2));
       T excess = m_select(is_first, d, K(0));
       for (int k = 2; k <= 8; ++k) excess = excess + d / K(k) * (1 + excess);
       const T rise = (K(8.5) + d) * m_log1p(d / 9) + d * K(1.1972245773362196) -
                      d / (108 * (9 + d)) + (F(stirling_tail)(9 + d) - F(stirling_tail)(K(9)));
       const T logarithm = m_log(x);
       const T near = rise - m_log1p(excess) - m_select(is_small, logarithm, K(0));
       const T far = (x - K(0.5)) * (logarithm - 1) + K(0.4189385332046727) + 1 / (12 * x) +
                     F(stirling_tail)(x);
       return m_select(x < 9, near, far);))

BELAY_FORMULA(log_gamma, 1, (T x),
  REAL(const T a = m_abs(x);
       const T y = F(log_gamma_positive)(a);
       const T sine = m_sin(K(3.141592653589793) * m_abs(a - m_rint(a)));
       const T reflected = K(1.1447298858494002) - m_log(sine) - m_log(a) - y;
       return m_select((x < 0) & (a - a == 0), m_select(sine == 0, K(1) / K(0), reflected), y);))

// The recurrence leads eight steps up, to the asymptotic series. A negative x is reflected.
BELAY_FORMULA(digamma, 1, (T x),
  REAL(const T a = m_select(x < 0, 1 - x, x);
       const T z = a + 8;
       const T w = 1 / (z * z);
       const T far = K(1.0 / 240) - w * (K(1.0 / 132) - w * (K(691.0 / 32760) - w * K(1.0 / 12)));
       T sum = K(0.5) / z + w * (K(1.0 / 12) - w * (K(1.0 / 120) - w * (K(1.0 / 252) - w * far)));
       for (int k = 7; k > 0; --k) sum = sum + 1 / (a + K(k));
       const T y = m_log(z) - sum - 1 / a;
       const T fraction = x - m_rint(x);
       const T pole = K(3.141592653589793) / m_tan(K(3.141592653589793) * fraction);
       return m_select(x < 0, m_select(fraction == 0, K(0) / K(0), y - pole), y);))
// clang-format on
