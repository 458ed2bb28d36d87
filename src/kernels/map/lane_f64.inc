// Formulas on double.
#include <math.h>

typedef double T;
#include "kernels/map/lane_scalar.inc"
#include "kernels/map/real_words.inc"

#define LANE_NAME(name) name##_f64
#define REAL LANE_KEEP
#define INTEGER LANE_DROP
#define COMPLEX LANE_DROP

static inline T m_fma(T a, T b, T c) { return a * b + c; }

#include "kernels/map/lane.inc"
