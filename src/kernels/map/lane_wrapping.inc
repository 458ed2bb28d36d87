// The rows of BELAY_WRAPPING_FORMULA on vectors of `element`. The lane has defined that, and
// LANE_NAME.
#include "kernels/map/narrow.h"
#include "kernels/vector/vector.h"

typedef element T __attribute__((vector_size(sizeof(vf32))));

BELAY_INLINE T normalised(T x) { return x; }
BELAY_INLINE T m_fma(T a, T b, T c) { return a * b + c; }

#undef BELAY_WRAPPING_FORMULA
#define BELAY_WRAPPING_FORMULA NARROW_ROW
#define NARROW_FORMULAS "kernels/map/wrapping_formulas.h"
#include "kernels/map/lane_narrow.inc"

const belay_narrow_lane LANE_NAME(belay_lane) = {find};
