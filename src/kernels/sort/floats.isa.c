#include "kernels/sort/floats.h"

#include "base/arith.h"
#include "kernels/vector/vector.h"

static int64_t skip_losers(aclDataType dtype, const void *line, int64_t begin, int64_t end,
                           int64_t rival, bool is_descending) {
  const float sign = is_descending ? -1 : 1, bar = sign * vf32_load_as(dtype, line, rival, 1)[0];
  while (begin + VF32_LANES <= end &&
         !vi32_any(~(sign * vf32_load_as(dtype, line, begin, VF32_LANES) >= bar)))
    begin += VF32_LANES;
  return begin;
}

BELAY_INLINE vf32 gather(aclDataType dtype, const char *line, vi32 places) {
  const size_t size = dtype == ACL_FLOAT ? 4 : 2;
  vu32 bits = {0};
#pragma GCC unroll 16
  for (int lane = 0; lane < VF32_LANES; ++lane) {
    uint32_t word = 0;
    memcpy(&word, line + (size_t)places[lane] * size, size);
    bits[lane] = word;
  }
  if (dtype != ACL_FLOAT16) return (vf32)(bits << (32 - 8 * size));
  uint16_t halves[VF32_LANES];
  vi32_store_u16(halves, (vi32)bits);
  return vf32_load_f16(halves);
}

// A step waits for its loads, so several vectors take their steps side by side.
BELAY_INLINE void search_as(aclDataType dtype, const char *line, int64_t length, const void *values,
                            int64_t count, bool is_right, int64_t *out_places) {
  enum { VECTORS = 4 };
  for (int64_t first = 0; first < count; first += VECTORS * VF32_LANES) {
    const int64_t own = belay_min(count - first, VECTORS * VF32_LANES);
    vf32 wanted[VECTORS];
    vi32 low[VECTORS] = {0}, high[VECTORS];
    for (int64_t v = 0, at = 0; at < own; ++v, at += VF32_LANES) {
      wanted[v] = vf32_load_as(dtype, values, first + at, belay_min(own - at, VF32_LANES));
      high[v] = low[v] + (int32_t)length;
    }
    for (int64_t most = length; most > 0; most /= 2) {
      for (int64_t v = 0; v * VF32_LANES < own; ++v) {
        // A search that has ended looks at the first element, and stays where it is.
        const vi32 middle = (low[v] + high[v]) >> 1, goes_on = low[v] < high[v];
        const vf32 x = gather(dtype, line, middle & goes_on);
        const vf32 a = is_right ? wanted[v] : x, b = is_right ? x : wanted[v];
        const vi32 a_is_first = ~(a >= b) & (a == a);  // NOLINT(misc-redundant-expression)
        const vi32 is_before = goes_on & (is_right ? ~a_is_first : a_is_first);
        low[v] += (middle + 1 - low[v]) & is_before;
        high[v] = middle + ((high[v] - middle) & is_before);
      }
    }
    int32_t places[VECTORS * VF32_LANES];
    memcpy(places, low, sizeof places);
    for (int64_t i = 0; i < own; ++i) out_places[first + i] = places[i];
  }
}

static void search(aclDataType dtype, const void *line, int64_t length, const void *values,
                   int64_t count, bool is_right, int64_t *out_places) {
  if (dtype == ACL_FLOAT)
    search_as(ACL_FLOAT, line, length, values, count, is_right, out_places);
  else if (dtype == ACL_BF16)
    search_as(ACL_BF16, line, length, values, count, is_right, out_places);
  else
    search_as(ACL_FLOAT16, line, length, values, count, is_right, out_places);
}

const belay_sort_float_loops BELAY_ISA_NAME(belay_sort_floats) = {skip_losers, search};
