// Floating-point arithmetic. 16-bit types are computed as f32 and rounded again, which gives the
// same bits as rounding once. Approximate instructions are as exact as the host's libm.
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "base/float_mode.h"
#include "belay/half.h"
#include "ptx/decoder.h"

// An f32 instruction gives one NaN only, whatever came in.
static inline uint32_t canonical(float value) {
  return value != value ? 0x7fffffffU : belay_f32_bits(value);
}

#define EACH_WIDTH(name, of_float, of_double)             \
  SIM_MAP(name##32, uint32_t, float, canonical(of_float)) \
  SIM_MAP(name##64, double, double, of_double)
#define OPERATOR(name, expression) EACH_WIDTH(name, expression, expression)

OPERATOR(add, a + b)
OPERATOR(sub, a - b)
OPERATOR(mul, (a * b))
OPERATOR(div, a / b)
OPERATOR(rcp, 1 / a)
OPERATOR(neg, -a)
EACH_WIDTH(abs, fabsf(a), fabs(a))
EACH_WIDTH(fma, fmaf(a, b, c), fma(a, b, c))
EACH_WIDTH(sqrt, sqrtf(a), sqrt(a))
EACH_WIDTH(rsqrt, (float)(1 / sqrt((double)a)), 1 / sqrt(a))
// A NaN is passed over, and -0 is below +0.
EACH_WIDTH(min, ((a < b) | (b != b) | ((a == b) & (copysignf(1, a) < 0))) ? a : b,
           ((a < b) | (b != b) | ((a == b) & (copysign(1, a) < 0))) ? a : b)
EACH_WIDTH(max, ((a > b) | (b != b) | ((a == b) & (copysignf(1, a) > 0))) ? a : b,
           ((a > b) | (b != b) | ((a == b) & (copysign(1, a) > 0))) ? a : b)
SIM_MAP(keep_nan, uint32_t, float, canonical(((b != b) | (c != c)) ? NAN : a))
SIM_MAP(copysign32, float, float, copysignf(b, a))
SIM_MAP(copysign64, double, double, copysign(b, a))
SIM_MAP_ACTIVE(ex2, uint32_t, float, canonical(exp2f(a)))
SIM_MAP_ACTIVE(lg2, uint32_t, float, canonical(log2f(a)))
SIM_MAP_ACTIVE(sine, uint32_t, float, canonical(sinf(a)))
SIM_MAP_ACTIVE(cosine, uint32_t, float, canonical(cosf(a)))
SIM_MAP_ACTIVE(hyperbolic_tangent, uint32_t, float, canonical(tanhf(a)))
// It multiplies by the reciprocal, which is flushed to zero for a huge divisor.
SIM_MAP(div_approx, uint32_t, float, canonical(fabsf(b) > 0x1p126F ? a * copysignf(0, b) : a / b))
// The f64 forms with .approx.ftz see and give only the upper word.
SIM_MAP(upper_word, uint64_t, uint64_t, a >> 32 << 32)

// The product is exact. If the sum is not, its error decides the rounding to odd.
static float fma_to_odd(double a, double b, double c) {
  const double product = a * b, sum = product + c, part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  const bool nudge = isfinite(sum) && error != 0 && (double)(float)sum == sum;
  return belay_f64_to_f32_odd(nudge ? nextafter(sum, error * INFINITY) : sum);
}
SIM_MAP_ACTIVE(fma_half, float, float, fma_to_odd(a, b, c))

SIM_MAP(flush16, uint32_t, uint32_t,
        a &((a & 0x7c00 ? 0xffffU : 0x8000U) | (a & 0x7c000000 ? 0xffff0000U : 0x80000000U)))
SIM_MAP(flush_bf16, uint32_t, uint32_t,
        a &((a & 0x7f80 ? 0xffffU : 0x8000U) | (a & 0x7f800000 ? 0xffff0000U : 0x80000000U)))
SIM_MAP(flush32, uint32_t, uint32_t, a & 0x7f800000 ? a : a & 0x80000000)
SIM_MAP(flush64, double, double, fabs(a) < DBL_MIN ? copysign(0, a) : a)
SIM_MAP(saturate32, float, float, a > 1 ? 1 : a > 0 ? a : 0)
SIM_MAP(saturate64, double, double, a > 1 ? 1 : a > 0 ? a : 0)
SIM_MAP(relu, float, float, a <= 0 ? 0 : a)

sim_operand sim_flush(sim_decoder *d, sim_operand value, sim_type type) {
  const sim_handler run = type.kind == 'h'   ? flush16
                          : type.kind == 'B' ? flush_bf16
                          : type.bytes == 8  ? flush64
                                             : flush32;
  return sim_unary(d, run, sim_lane_bytes(type), value);
}

sim_operand sim_saturate(sim_decoder *d, sim_operand value, int bytes) {
  return sim_unary(d, bytes == 8 ? saturate64 : saturate32, bytes, value);
}

sim_operand sim_relu(sim_decoder *d, sim_operand value) { return sim_unary(d, relu, 4, value); }

static void set_rounding(int direction) {
#if defined(__x86_64__)
  belay_float_mode_set(0x1f80U | direction << 3);  // without the x87's, which is slow and unused
#else
  fesetround(direction);
#endif
}

// No compiler can move arithmetic out of a call through a pointer.
static void run_rounded(sim_warp *warp, const sim_op *op, uint32_t mask) {
  set_rounding(op->immediate);
  op->inner(warp, op, mask);
  set_rounding(FE_TONEAREST);
}

void sim_round_last_op(sim_decoder *d, int rounding) {
  static const int directions[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (rounding <= SIM_NEAREST) return;
  sim_op *op = sim_last_op(d);
  op->inner = op->run;
  op->run = run_rounded;
  op->immediate = directions[rounding];
}

typedef struct operation {
  const char *name;
  int sources;
  sim_handler of_float, of_double;
} operation;

static const operation operations[] = {{"add", 2, add32, add64},
                                       {"sub", 2, sub32, sub64},
                                       {"mul", 2, mul32, mul64},
                                       {"fma", 3, fma32, fma64},
                                       {"mad", 3, fma32, fma64},
                                       {"div", 2, div32, div64},
                                       {"rcp", 1, rcp32, rcp64},
                                       {"sqrt", 1, sqrt32, sqrt64},
                                       {"rsqrt", 1, rsqrt32, rsqrt64},
                                       {"neg", 1, neg32, neg64},
                                       {"abs", 1, abs32, abs64},
                                       {"min", 2, min32, min64},
                                       {"max", 2, max32, max64},
                                       {"copysign", 2, copysign32, copysign64},
                                       {"ex2", 1, ex2, NULL},
                                       {"lg2", 1, lg2, NULL},
                                       {"sin", 1, sine, NULL},
                                       {"cos", 1, cosine, NULL},
                                       {"tanh", 1, hyperbolic_tangent, NULL}};

static void decode_operation(sim_decoder *d, const operation *what) {
  const sim_type type = d->types[0];
  const int bytes = sim_lane_bytes(type), rounding = sim_take_one(d, SIM_ROUNDINGS);
  const bool half = sim_is_half(type), approximate = sim_take_one(d, "approx full") == 0;
  const bool flush = sim_take(d, "ftz"), saturate = sim_take(d, "sat");
  const bool rectify = half && sim_take(d, "relu"), nan_wins = bytes == 4 && sim_take(d, "NaN");
  const bool coarse = approximate && flush && bytes == 8;
  sim_handler run = bytes == 8 ? what->of_double : what->of_float;
  if (run == div32 && approximate) run = div_approx;
  if (run == fma32 && half) run = fma_half;
  if (half && rounding > SIM_NEAREST) sim_unknown(d);

  sim_operand sources[3] = {0}, results[2] = {0};
  for (int i = 0; i < what->sources; ++i) {
    sources[i] = sim_source(d, 1 + i, type);
    if (flush) sources[i] = sim_flush(d, sources[i], type);
    if (coarse) sources[i] = sim_unary(d, upper_word, 8, sources[i]);
  }
  for (int part = 0; part <= type.paired; ++part) {
    sim_operand in[3] = {0};
    for (int i = 0; i < what->sources; ++i)
      in[i] = half ? sim_widen_half(d, sources[i], type, part) : sources[i];
    sim_operand value = sim_compute(d, run, bytes, in[0], in[1], in[2]);
    sim_round_last_op(d, rounding);
    if (nan_wins) value = sim_compute(d, keep_nan, 4, value, in[0], in[1]);
    if (saturate) value = sim_saturate(d, value, bytes);
    if (rectify) value = sim_relu(d, value);
    results[part] = half ? sim_narrow_half(d, value, type, SIM_NEAREST) : value;
  }
  sim_operand result = type.paired ? sim_pack_halves(d, results[0], results[1]) : results[0];
  if (coarse) result = sim_unary(d, upper_word, 8, result);
  sim_assign(d, type, flush ? sim_flush(d, result, type) : result);
}

bool sim_decode_float(sim_decoder *d) {
  if (!sim_is_float(d->types[0]) || d->type_count != 1) return false;
  for (size_t i = 0; i < SIM_COUNT(operations); ++i) {
    if (strcmp(operations[i].name, d->name) != 0) continue;
    decode_operation(d, &operations[i]);
    return true;
  }
  return false;
}
