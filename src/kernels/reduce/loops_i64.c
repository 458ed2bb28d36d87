// Reductions on int64_t. Sums and products wrap.
#include "base/arith.h"
#include "kernels/reduce/loops.h"

typedef int64_t E, T;
#include "kernels/map/lane_scalar.inc"

#define identity belay_reduction_integer_identity

static inline T step(belay_reduction reduction, T partial, T x) {
  if (reduction == BELAY_REDUCE_MAX) return belay_max(partial, x);
  if (reduction == BELAY_REDUCE_MIN) return belay_min(partial, x);
  if (reduction == BELAY_REDUCE_PRODUCT) return (T)((uint64_t)partial * (uint64_t)x);
  return (T)((uint64_t)partial + (uint64_t)x);
}

static inline bool matches(T x, E wanted) { return x == wanted; }

#include "kernels/reduce/loops.inc"

DEFINE_TABLE(belay_reduce_i64, INTEGER_REDUCTIONS);
