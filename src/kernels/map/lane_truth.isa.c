// Formulas on vectors of bool.
#include "kernels/map/narrow.h"
#include "kernels/vector/vector.h"

typedef int8_t element;
typedef element T __attribute__((vector_size(sizeof(vf32))));

BELAY_INLINE T m_number(T mask) { return mask & 1; }
BELAY_INLINE T normalised(T x) { return m_number(x != 0); }

#undef BELAY_TRUTH_FORMULA
#define BELAY_TRUTH_FORMULA NARROW_ROW
#define NARROW_FORMULAS "kernels/formulas/logic.h"
#define LANE_NAME(name) BELAY_ISA_NAME(name##_truth)
#include "kernels/map/lane_narrow.inc"

const belay_narrow_lane BELAY_ISA_NAME(belay_lane_truth) = {find};
