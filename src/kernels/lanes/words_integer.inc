// The words of formula.h for one integer, on any device. T is int64_t.
#include "kernels/lanes/words_scalar.inc"

static inline T m_max(T a, T b) { return a > b ? a : b; }
static inline T m_min(T a, T b) { return a < b ? a : b; }
static inline T m_abs(T x) { return x < 0 ? -x : x; }
static inline T m_fma(T a, T b, T c) { return a * b + c; }
static inline M m_isnan(T x) { return (void)x, false; }
static inline T m_or_nan(T x, T source) { return (void)source, x; }

// C's / and %, which formulas must not use because they trap. Dividing by zero gives zero.
static inline T m_quotient(T a, T b) { return b == 0 || b == -1 ? a * b : a / b; }
static inline T m_fmod(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }

// C's << and >>, which are undefined for these counts: one that is negative or too large shifts
// every bit out.
static inline T m_shift_left(T x, T count) {
  return (uint64_t)count < 64 ? (T)((uint64_t)x << count) : 0;
}
static inline T m_shift_right(T x, T count) { return x >> ((uint64_t)count < 64 ? count : 63); }

static inline T m_gcd(T a, T b) {
  while (b != 0) {
    const T rest = m_fmod(a, b);
    a = b;
    b = rest;
  }
  return m_abs(a);
}

// A negative exponent gives the power truncated towards zero.
static inline T m_pow(T base, T exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  T power = 1;
  for (uint64_t rest = (uint64_t)exponent; rest != 0; rest >>= 1, base *= base)
    if (rest & 1) power *= base;
  return power;
}
