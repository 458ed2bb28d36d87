// Reductions on double complex.
#include "kernels/reduce/loops.h"

typedef double _Complex E, T;
#include "kernels/map/lane_scalar.inc"

#define identity belay_reduction_identity

static inline T step(belay_reduction reduction, T partial, T x) {
  if (reduction == BELAY_REDUCE_SUM) return partial + x;
  // Multiplying an infinity by 1 + 0i would make a NaN, so the identity is skipped.
  if (partial == 1) return x;
  return x == 1 ? partial : partial * x;
}

static inline bool matches(T x, E wanted) { return x == wanted; }

#include "kernels/reduce/loops.inc"

DEFINE_TABLE(belay_reduce_c128, COMPLEX_REDUCTIONS);
