// Reductions on double.
#include "kernels/reduce/loops.h"

typedef double E, T;
#include "kernels/map/lane_scalar.inc"

#define identity belay_reduction_identity

static inline T step(belay_reduction reduction, T partial, T x) {
  switch (reduction) {
    case BELAY_REDUCE_PRODUCT: return partial * x;
    case BELAY_REDUCE_MAX: return x > partial || isnan(x) ? x : partial;
    case BELAY_REDUCE_MIN: return x < partial || isnan(x) ? x : partial;
    case BELAY_REDUCE_SUM_OF_SQUARES: return partial + x * x;
    case BELAY_REDUCE_SUM_OF_MAGNITUDES: return partial + fabs(x);
    default: return partial + x;
  }
}

static inline bool matches(T x, E wanted) { return x == wanted || isnan(x); }

#include "kernels/reduce/loops.inc"

DEFINE_TABLE(belay_reduce_f64, FLOAT_REDUCTIONS);
