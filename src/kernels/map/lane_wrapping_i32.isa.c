// Formulas on vectors of int32, held unsigned so that they wrap.
#include <stdint.h>

typedef uint32_t element;

#define LANE_NAME(name) BELAY_ISA_NAME(name##_wrapping_i32)
#include "kernels/map/lane_wrapping.inc"
