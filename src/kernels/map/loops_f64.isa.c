// The rows of BELAY_WRAPPING_FORMULA on vectors of double.
#include <stdint.h>

typedef double E;
#define LANE_NAME(name) BELAY_ISA_NAME(name##_f64)
#define REAL LANE_KEEP
#define INTEGER LANE_DROP
#include "kernels/lanes/vector.inc"

#define BELAY_FORMULAS "kernels/map/marked_formulas.h"
#define BELAY_ROWS WRAPPING_ROWS
#include "kernels/map/loops.inc"
