// The lane of a vector of E, which is defined, as are LANE_NAME, REAL and INTEGER. It has C's
// operators and few words, so it serves only the rows that are marked for it.
#include "kernels/lanes/lane.h"
#include "kernels/vector/vector.h"

typedef E T __attribute__((vector_size(sizeof(vf32))));

#define LANE_WIDTH ((int64_t)(sizeof(T) / sizeof(E)))
#define COMPLEX LANE_DROP

BELAY_INLINE T m_fma(T a, T b, T c) { return a * b + c; }

#if defined(LANE_IS_BOOL) || defined(LANE_IS_INTEGER)
BELAY_INLINE T m_number(T mask) { return mask & 1; }
#endif

#if !defined(LANE_IS_BOOL) && !defined(LANE_IS_INTEGER)
BELAY_INLINE T m_fused(T a, T b, T c) {
#pragma GCC unroll 8
  for (int i = 0; i < LANE_WIDTH; ++i) c[i] = __builtin_fma(a[i], b[i], c[i]);
  return c;
}
#endif

#ifdef LANE_IS_INTEGER
BELAY_INLINE T m_select(T mask, T a, T b) { return (a & mask) | (b & ~mask); }
BELAY_INLINE T m_max(T a, T b) { return m_select(a > b, a, b); }
BELAY_INLINE T m_min(T a, T b) { return m_select(a < b, a, b); }
BELAY_INLINE T m_abs(T x) { return m_max(x, -x); }
BELAY_INLINE T m_isnan(T x) { return (T){0}; }

// As in words_integer.inc. No vector unit divides integers, but a quotient of two int32 that is
// rounded to a double never reaches the next integer.
BELAY_INLINE T m_quotient(T a, T b) {
  typedef double wide __attribute__((vector_size(LANE_WIDTH * sizeof(double))));
  const T would_trap = (b == 0) | (b == -1);
  const T divisor = m_select(would_trap, (T){0} + 1, b);
  const T whole =
      sizeof(E) == 8
          ? a / divisor
          : __builtin_convertvector(
                __builtin_convertvector(a, wide) / __builtin_convertvector(divisor, wide), T);
  return m_select(would_trap, a * b, whole);
}
BELAY_INLINE T m_fmod(T a, T b) { return (a - m_quotient(a, b) * b) & (b != 0); }

#define LAST_BIT ((E)(8 * sizeof(E) - 1))
BELAY_INLINE T shifts_all_out(T count) { return (count & ~LAST_BIT) != 0; }
BELAY_INLINE T m_shift_left(T x, T count) {
  return x << (count & LAST_BIT) & ~shifts_all_out(count);
}
BELAY_INLINE T m_shift_right(T x, T count) {
  return x >> ((count | shifts_all_out(count)) & LAST_BIT);
}
#endif

#ifdef LANE_IS_BOOL
// Any byte but 0 is true.
BELAY_INLINE T normalised(T x) { return m_number(x != 0); }
#else
BELAY_INLINE T normalised(T x) { return x; }
#endif

BELAY_INLINE T lane_load(const void *from, int64_t count) {
  T x = (T)(count == LANE_WIDTH ? vf32_load(from) : vf32_zero());
  if (count < LANE_WIDTH) memcpy(&x, from, (size_t)(count & (LANE_WIDTH - 1)) * sizeof(E));
  return normalised(x);
}
// Subtracting zero keeps the sign of a zero; adding would not.
BELAY_INLINE T lane_repeat(const void *from) { return lane_load(from, 1)[0] - (T){0}; }
BELAY_INLINE void lane_store(void *to, int64_t count, T x) {
  if (count == LANE_WIDTH)
    vf32_store(to, (vf32)x);
  else
    memcpy(to, &x, (size_t)(count & (LANE_WIDTH - 1)) * sizeof(E));
}
