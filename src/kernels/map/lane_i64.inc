// Formulas on int64_t. The build compiles this with -fwrapv, so arithmetic wraps.
#include <stdint.h>

typedef int64_t T;
#include "kernels/map/integer_words.inc"
#include "kernels/map/lane_scalar.inc"

#define LANE_NAME(name) name##_i64
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#define COMPLEX LANE_DROP

#include "kernels/map/lane.inc"
