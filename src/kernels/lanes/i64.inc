// The lane of one int64_t. Compile it with -fwrapv, so that arithmetic wraps.
#include <stdint.h>

typedef int64_t E;
#include "kernels/lanes/scalar.inc"
#include "kernels/lanes/words_integer.inc"

#define LANE_NAME(name) BELAY_ISA_NAME(name##_i64)
#define REAL LANE_DROP
#define INTEGER LANE_KEEP
#define COMPLEX LANE_DROP
