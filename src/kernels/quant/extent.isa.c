#include "kernels/quant/extent.h"

#include <math.h>

#include "kernels/vector/vector.h"

// A short tail is filled up with its first element.
BELAY_INLINE vf32 load_tail(const float *x, int64_t count) {
  const vf32 part = vf32_load_partial(x, count);
  return vf32_select(vi32_first(count), part, vf32_splat(part[0]));
}

typedef struct extremes {
  vf32 low, high;
  vi32 has_nan;
} extremes;

BELAY_INLINE void take(extremes *found, vf32 x, bool of_magnitudes) {
  found->has_nan |= x != x;  // NOLINT(misc-redundant-expression)
  found->high = vf32_max(of_magnitudes ? vf32_abs(x) : x, found->high);
  found->low = vf32_min(x, found->low);
}

BELAY_INLINE extremes scan(int64_t count, const float *x, bool of_magnitudes) {
  extremes found = {vf32_splat(INFINITY), vf32_splat(-INFINITY), {0}};
  for (; count >= VF32_LANES; count -= VF32_LANES, x += VF32_LANES)
    take(&found, vf32_load(x), of_magnitudes);
  if (count > 0) take(&found, load_tail(x, count), of_magnitudes);
  return found;
}

static float magnitude(int64_t count, const float *x) {
  const extremes found = scan(count, x, true);
  return vi32_any(found.has_nan) ? NAN : vf32_largest(found.high);
}

static void range(int64_t count, const float *x, float *out_low, float *out_high) {
  const extremes found = scan(count, x, false);
  *out_low = vi32_any(found.has_nan) ? NAN : -vf32_largest(-found.low);
  *out_high = vi32_any(found.has_nan) ? NAN : vf32_largest(found.high);
}

const belay_extent_loops BELAY_ISA_NAME(belay_extents) = {magnitude, range};
