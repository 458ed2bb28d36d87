// Reductions on vectors of floats.
#include "kernels/reduce/loops.h"
#include "kernels/vector/vector.h"

typedef float E;
typedef vf32 T;

#define LANE_WIDTH VF32_LANES
#define lane_load(from, count) vf32_load_as(ACL_FLOAT, from, 0, count)
#define lane_store(to, count, x) vf32_store_as(ACL_FLOAT, to, 0, count, x)
#define lane_merge(count, a, b) vf32_select(vi32_first(count), a, b)

BELAY_INLINE T lane_rotate(T x, int by) {
  T rotated = x;
#pragma GCC unroll 16
  for (int i = 0; i < VF32_LANES; ++i) rotated[i] = x[(i + by) % VF32_LANES];
  return rotated;
}

BELAY_INLINE vi32 is_nan(T x) { return x != x; }  // NOLINT(misc-redundant-expression)

BELAY_INLINE T identity(belay_reduction reduction) {
  return vf32_splat((float)belay_reduction_identity(reduction));
}

BELAY_INLINE T step(belay_reduction reduction, T partial, T x) {
  switch (reduction) {
    case BELAY_REDUCE_PRODUCT: return partial * x;
    // The instruction keeps a NaN in `partial`, and a mask of all ones is itself a NaN.
    case BELAY_REDUCE_MAX: return (T)((vi32)vf32_max(x, partial) | is_nan(x));
    case BELAY_REDUCE_MIN: return (T)((vi32)vf32_min(x, partial) | is_nan(x));
    case BELAY_REDUCE_SUM_OF_SQUARES: return vf32_fma(x, x, partial);
    case BELAY_REDUCE_SUM_OF_MAGNITUDES: return partial + vf32_abs(x);
    default: return partial + x;
  }
}

BELAY_INLINE bool matches(T x, E wanted) { return vi32_any((x == wanted) | is_nan(x)); }

#include "kernels/reduce/loops.inc"

DEFINE_TABLE(BELAY_ISA_NAME(belay_reduce_f32), FLOAT_REDUCTIONS);
