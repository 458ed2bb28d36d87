// Compiles the marked rows of the file NARROW_FORMULAS for vectors of `element`, and defines
// `find`.
//
// The lane has defined the row macro that it wants as NARROW_ROW, and `normalised`, which is
// applied to each vector that is loaded.
#define LANE_WIDTH ((int64_t)(sizeof(T) / sizeof(element)))
#if defined(NARROW_IS_REAL)
#define REAL LANE_KEEP
#define INTEGER LANE_DROP
#else
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#endif
#define COMPLEX LANE_DROP

BELAY_INLINE T lane_load(const void *from, int64_t count) {
  T x = (T)(count == LANE_WIDTH ? vf32_load(from) : vf32_zero());
  if (count < LANE_WIDTH) memcpy(&x, from, (size_t)(count & (LANE_WIDTH - 1)) * sizeof(element));
  return normalised(x);
}
// Subtracting zero keeps the sign of a zero; adding would not.
BELAY_INLINE T lane_repeat(const void *from) { return lane_load(from, 1)[0] - (T){0}; }
BELAY_INLINE void lane_store(void *to, int64_t count, T x) {
  if (count == LANE_WIDTH)
    vf32_store(to, (vf32)x);
  else
    memcpy(to, &x, (size_t)(count & (LANE_WIDTH - 1)) * sizeof(element));
}

#include "kernels/map/lane.inc"

#undef BELAY_FORMULA
#define BELAY_FORMULA(...)
#define NARROW_ROW LANE_FORMULA
#include NARROW_FORMULAS

static belay_formula_loop *find(const belay_formula *formula) {
#undef NARROW_ROW
#define NARROW_ROW(row, ...) \
  if (strcmp(formula->name, #row) == 0) return LANE_NAME(belay_loop_##row);
#include NARROW_FORMULAS
  return NULL;
}
