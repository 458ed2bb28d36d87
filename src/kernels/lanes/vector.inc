// The lane of a vector of E, which is defined, as are LANE_NAME, REAL and INTEGER. It has C's
// operators and few words, so it serves only the rows that are marked for it.
#include "kernels/lanes/lane.h"
#include "kernels/vector/vector.h"

typedef E T __attribute__((vector_size(sizeof(vf32))));

#define LANE_WIDTH ((int64_t)(sizeof(T) / sizeof(E)))
#define COMPLEX LANE_DROP

BELAY_INLINE T m_fma(T a, T b, T c) { return a * b + c; }

#ifdef LANE_IS_BOOL
BELAY_INLINE T m_number(T mask) { return mask & 1; }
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
