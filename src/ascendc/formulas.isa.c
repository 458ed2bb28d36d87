// The vector instructions' formulas on floats.
#include "ascendc/lanes.h"
#include "kernels/vector/arcs.h"
#include "kernels/vector/wide_math.h"

BELAY_INLINE vi32 is_nan(vf32 a) { return a != a; }  // NOLINT(misc-redundant-expression)

// These two give a NaN if either side is one.
BELAY_INLINE vf32 larger(vf32 a, vf32 b) { return vf32_select(is_nan(a), a, vf32_max(a, b)); }
BELAY_INLINE vf32 smaller(vf32 a, vf32 b) { return vf32_select(is_nan(a), a, vf32_min(a, b)); }
BELAY_INLINE vf32 relu(vf32 a) { return larger(a, vf32_zero()); }

// X(constant, the result from the sources a and b and the destination d)
// clang-format off
#define FORMULAS(X)                                                                               \
  X(ADD, a + b) X(SUB, a - b) X(MUL, a * b) X(DIV, a / b) X(MAX, larger(a, b))                    \
  X(MIN, smaller(a, b)) X(ADD_RELU, relu(a + b)) X(SUB_RELU, relu(a - b))                         \
  X(MUL_ADD_DST, a * b + d) X(DST_MUL_ADD, a * d + b) X(LEAKY_RELU, vf32_select(a < 0, a * b, a)) \
  X(POWER, vf32_pow(a, b)) X(FMOD, vf32_fmod(a, b)) X(ABS, vf32_abs(a)) X(RELU, relu(a))          \
  X(EXP, vf32_exp(a)) X(LN, vf32_log(a)) X(SQRT, vf32_sqrt(a)) X(RSQRT, 1 / vf32_sqrt(a))         \
  X(RECIPROCAL, 1 / a) X(SIN, vf32_sin(a)) X(COS, vf32_cos(a)) X(TAN, vf32_tan(a))                \
  X(ASIN, vf32_asin(a)) X(ACOS, vf32_acos(a)) X(ATAN, vf32_atan(a)) X(TANH, vf32_tanh(a))         \
  X(SIGMOID, vf32_sigmoid(a)) X(SILU, a * vf32_sigmoid(a)) X(ERF, vf32_erf(a))                    \
  X(LOG2, vf32_log2(a)) X(LOG10, vf32_log10(a)) X(FLOOR, vf32_floor(a)) X(CEIL, vf32_ceil(a))     \
  X(RINT, vf32_rint(a)) X(TRUNC, vf32_trunc(a)) X(SIGN, vf32_from_i32((a < 0) - (a > 0)))
// clang-format on

#define LOOP(name, result)                                                                       \
  BELAY_INLINE vf32 lanes_##name(vf32 a, vf32 b, vf32 d) {                                       \
    (void)b;                                                                                     \
    (void)d;                                                                                     \
    return result;                                                                               \
  }                                                                                              \
  static void loop_##name(int64_t count, float *to, const float *a, const float *b,              \
                          float scalar) {                                                        \
    const vf32 all = vf32_splat(scalar);                                                         \
    int64_t i = 0;                                                                               \
    for (; i + VF32_LANES <= count; i += VF32_LANES)                                             \
      vf32_store(to + i,                                                                         \
                 lanes_##name(vf32_load(a + i), b ? vf32_load(b + i) : all, vf32_load(to + i))); \
    const int64_t rest = count - i;                                                              \
    if (rest > 0)                                                                                \
      vf32_store_partial(                                                                        \
          to + i, rest,                                                                          \
          lanes_##name(vf32_load_partial(a + i, rest), b ? vf32_load_partial(b + i, rest) : all, \
                       vf32_load_partial(to + i, rest)));                                        \
  }
FORMULAS(LOOP)

#define ENTRY(name, result) [BELAY_CORE_##name] = loop_##name,
const belay_real_loops BELAY_ISA_NAME(belay_core_real_loops) = {{FORMULAS(ENTRY)}};
