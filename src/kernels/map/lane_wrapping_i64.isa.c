// Formulas on vectors of int64, held unsigned so that they wrap.
#include <stdint.h>

typedef uint64_t element;

#define LANE_NAME(name) BELAY_ISA_NAME(name##_wrapping_i64)
#include "kernels/map/lane_wrapping.inc"
