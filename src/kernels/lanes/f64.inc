// The lane of one double.
#include <math.h>

typedef double E;
#include "kernels/lanes/scalar.inc"
#include "kernels/lanes/words_real.inc"

#define LANE_NAME(name) BELAY_ISA_NAME(name##_f64)
#define REAL LANE_KEEP
#define INTEGER LANE_DROP
#define COMPLEX LANE_DROP

static inline T m_fma(T a, T b, T c) { return a * b + c; }
