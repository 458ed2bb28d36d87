// The rows of BELAY_WRAPPING_FORMULA on vectors of int32, held unsigned so that they wrap.
#include <stdint.h>

typedef uint32_t E;
#define LANE_NAME(name) BELAY_ISA_NAME(name##_i32)
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#include "kernels/lanes/vector.inc"

#define BELAY_FORMULAS "kernels/map/wrapping_formulas.h"
#define BELAY_ROWS WRAPPING_ROWS
#include "kernels/map/loops.inc"
