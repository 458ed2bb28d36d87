// The marked rows on vectors of int32. Compile it with -fwrapv, so that arithmetic wraps.
#include <stdint.h>

typedef int32_t E;
#define LANE_IS_INTEGER
#define LANE_NAME(name) BELAY_ISA_NAME(name##_i32)
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#include "kernels/lanes/vector.inc"

#define BELAY_FORMULAS "kernels/map/marked_formulas.h"
#define BELAY_ROWS WRAPPING_ROWS | ORDER_ROWS | TRUTH_ROWS
#include "kernels/map/loops.inc"
