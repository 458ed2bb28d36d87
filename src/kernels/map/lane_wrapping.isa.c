// Formulas on vectors of int32, held unsigned so that they wrap.
#include "kernels/map/narrow.h"
#include "kernels/vector/vector.h"

typedef uint32_t element;
typedef vu32 T;

BELAY_INLINE T normalised(T x) { return x; }
BELAY_INLINE T m_fma(T a, T b, T c) { return a * b + c; }

#undef BELAY_WRAPPING_FORMULA
#define BELAY_WRAPPING_FORMULA NARROW_ROW
#define NARROW_FORMULAS "kernels/map/wrapping_formulas.h"
#define LANE_NAME(name) BELAY_ISA_NAME(name##_wrapping)
#include "kernels/map/lane_narrow.inc"

const belay_narrow_lane BELAY_ISA_NAME(belay_lane_wrapping) = {find};
