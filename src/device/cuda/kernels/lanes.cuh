// The language of kernels/map/formula.h, in a namespace for each lane.
#pragma once

#include <math.h>

#define F(name) formula_##name

namespace f32 {
typedef float T;
#include "kernels/lanes/words_real.inc"
static inline T m_fma(T a, T b, T c) { return fmaf(a, b, c); }
}  // namespace f32

namespace f64 {
typedef double T;
#include "kernels/lanes/words_real.inc"
static inline T m_fma(T a, T b, T c) { return a * b + c; }
}  // namespace f64

namespace i64 {
typedef int64_t T;
#include "kernels/lanes/words_integer.inc"
}  // namespace i64
