// Formulas on vectors of double, for the rows that need only C's operators.
#include <stdint.h>

typedef double element;

#define NARROW_IS_REAL
#define LANE_NAME(name) BELAY_ISA_NAME(name##_wrapping_f64)
#include "kernels/map/lane_wrapping.inc"
