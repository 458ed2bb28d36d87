// The rows of BELAY_TRUTH_FORMULA on vectors of bool.
#include <stdint.h>

typedef int8_t E;
#define LANE_IS_BOOL
#define LANE_NAME(name) BELAY_ISA_NAME(name##_bool)
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#include "kernels/lanes/vector.inc"

#define BELAY_FORMULAS "kernels/formulas/logic.h"
#define BELAY_ROWS TRUTH_ROWS
#include "kernels/map/loops.inc"
