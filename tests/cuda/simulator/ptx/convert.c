// cvt, and the conversions through which 16-bit floats are computed.
#include <math.h>

#if defined(__F16C__)
#include <immintrin.h>
#endif

#include "belay/half.h"
#include "ptx/decoder.h"

enum { HALF_NAN = 0x7fff, HALF_SIGN = 0x8000 };

void sim_widen_halves(const uint16_t *halves, char kind, int count, float *out_values) {
  if (kind == 'B') {
    for (int i = 0; i < count; ++i) out_values[i] = belay_bf16_to_f32(halves[i]);
    return;
  }
#if defined(__F16C__)
  for (int i = 0; i < count; i += 8)
    _mm256_storeu_ps(out_values + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
#else
  for (int i = 0; i < count; ++i) out_values[i] = belay_f16_to_f32(halves[i]);
#endif
}

static void from_f16(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint32_t *row = sim_row(warp, op->src[0]), shift = op->mode;
  uint16_t halves[SIM_LANES];
  SIM_INDEPENDENT SIM_EACH_LANE(lane) halves[lane] = row[lane] >> shift;
  sim_widen_halves(halves, 'h', SIM_LANES, sim_target(warp, op, mask));
  sim_finish(warp, op, sizeof(float), mask);
}

static void to_f16(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const float *values = sim_row(warp, op->src[0]);
  uint16_t halves[SIM_LANES];
#if defined(__F16C__)
  for (int lane = 0; lane < SIM_LANES; lane += 8)
    _mm_storeu_si128((void *)(halves + lane), _mm256_cvtps_ph(_mm256_loadu_ps(values + lane), 0));
#else
  SIM_EACH_LANE(lane) halves[lane] = belay_f32_to_f16(values[lane]);
#endif
  uint32_t results[SIM_LANES];
  SIM_EACH_LANE(lane) results[lane] = values[lane] != values[lane] ? HALF_NAN : halves[lane];
  sim_write(warp, op->dst[0], results, sizeof *results, mask);
}

SIM_MAP(from_bf16, uint32_t, uint32_t, a >> mode << 16)
SIM_MAP(to_bf16, uint32_t, float, a != a ? HALF_NAN : belay_f32_to_bf16(a))

// Steps from the nearest half to its neighbour, if that lies on the wrong side of the value.
static uint32_t redirect(uint32_t half, float nearest, float value, sim_rounding rounding) {
  const bool outward = rounding == (half & HALF_SIGN ? SIM_DOWN : SIM_UP);
  return outward ? half + (fabsf(nearest) < fabsf(value)) : half - (fabsf(nearest) > fabsf(value));
}
SIM_MAP_MIXED(redirect_half, uint32_t, uint32_t, float, float, redirect(a, b, c, mode))

sim_operand sim_widen_half(sim_decoder *d, sim_operand value, sim_type type, int half) {
  value = sim_unary(d, type.kind == 'h' ? from_f16 : from_bf16, 4, value);
  sim_last_op(d)->mode = 16 * half;
  return value;
}

sim_operand sim_narrow_half(sim_decoder *d, sim_operand value, sim_type type, int rounding) {
  sim_operand half = sim_unary(d, type.kind == 'h' ? to_f16 : to_bf16, 4, value);
  if (rounding <= SIM_NEAREST) return half;
  half = sim_compute(d, redirect_half, 4, half, sim_widen_half(d, half, type, 0), value);
  sim_last_op(d)->mode = rounding;
  return half;
}

SIM_MAP(f32_from_u32, float, uint32_t, a)
SIM_MAP(f32_from_s32, float, int32_t, a)
SIM_MAP(f32_from_u64, float, uint64_t, a)
SIM_MAP(f32_from_s64, float, int64_t, a)
SIM_MAP(f64_from_u32, double, uint32_t, a)
SIM_MAP(f64_from_s32, double, int32_t, a)
SIM_MAP(f64_from_u64, double, uint64_t, a)
SIM_MAP(f64_from_s64, double, int64_t, a)
SIM_MAP(f32_from_f64, float, double, a)
SIM_MAP(f64_from_f32, double, float, a)
SIM_MAP_ACTIVE(odd_from_u64, float, uint64_t, belay_u64_to_f32_odd(a))
SIM_MAP_ACTIVE(odd_from_s64, float, int64_t, belay_i64_to_f32_odd(a))
SIM_MAP_ACTIVE(odd_from_f64, float, double, belay_f64_to_f32_odd(a))

#define INTEGRAL(name)                        \
  SIM_MAP(name##32, float, float, name##f(a)) \
  SIM_MAP(name##64, double, double, name(a))
INTEGRAL(rint)
INTEGRAL(trunc)
INTEGRAL(floor)
INTEGRAL(ceil)

// An integer type's greatest value, from `element_bytes`, and `mode` for a signed one.
static uint64_t greatest(const sim_op *op) {
  return UINT64_MAX >> (64 - 8 * op->element_bytes + op->mode);
}

// Floats saturate. A NaN gives 0, or the top bit where either type has 64 bits.
static uint64_t to_integer(const sim_op *op, double value) {
  const uint64_t high = greatest(op), low = op->mode ? ~high : 0;
  if (value != value) return !op->count ? 0 : op->mode ? low : high / 2 + 1;
  if (value >= (double)high) return high;
  if (value <= (double)(int64_t)low) return low;
  return op->mode ? (uint64_t)(int64_t)value : (uint64_t)value;
}
SIM_MAP_ACTIVE(integer_from_f64, uint64_t, double, to_integer(op, a))
SIM_MAP(s32_from_f32, int32_t, float,
        a >= 0x1p31F ? INT32_MAX
                     : (int32_t)(a > -0x1p31F ? a
                                 : a == a     ? -0x1p31F
                                              : 0))
SIM_MAP_ACTIVE(clamp_unsigned, uint64_t, uint64_t, a > greatest(op) ? greatest(op) : a)
SIM_MAP_ACTIVE(
    clamp_signed, uint64_t, int64_t,
    a<0 ? (uint64_t)belay_max(a, mode ? (int64_t)~greatest(op) : 0) : (uint64_t)a> greatest(op)
        ? greatest(op)
        : (uint64_t)a)

static sim_operand clamp(sim_decoder *d, sim_handler run, sim_operand value, sim_type to,
                         sim_type from) {
  value = sim_unary(d, run, 8, value);
  sim_op *op = sim_last_op(d);
  op->element_bytes = to.bytes;
  op->mode = to.kind == 's';
  op->count = to.bytes == 8 || from.bytes == 8;
  return sim_extend(d, value, SIM_B64, sim_lane_bytes(to));
}

static sim_operand between_integers(sim_decoder *d, sim_operand value, sim_type to, sim_type from) {
  if (sim_take(d, "sat"))
    return clamp(d, from.kind == 's' ? clamp_signed : clamp_unsigned, sim_extend(d, value, from, 8),
                 to, from);
  value = sim_extend(d, value, from, sim_lane_bytes(to));
  return to.bytes < 4 ? sim_extend(d, value, to, 4) : value;  // the register may be wider
}

// Gives an f64 for an f64, and an f32 otherwise: for a 16-bit type, one that is rounded to odd.
static sim_operand to_float(sim_decoder *d, sim_operand value, sim_type to, sim_type from,
                            int rounding) {
  static const sim_handler from_integer[2][2][2] = {
      {{f32_from_u32, f32_from_s32}, {f32_from_u64, f32_from_s64}},
      {{f64_from_u32, f64_from_s32}, {f64_from_u64, f64_from_s64}}};
  const bool is_signed = from.kind == 's', wide = from.bytes == 8;
  sim_handler run;
  if (sim_is_float(from)) {
    if (wide == (to.bytes == 8)) return value;
    if (sim_is_half(to)) return sim_unary(d, odd_from_f64, 4, value);
    run = wide ? f32_from_f64 : f64_from_f32;
  } else if (sim_is_half(to) && from.bytes > 2) {
    return sim_unary(d, is_signed ? odd_from_s64 : odd_from_u64, 4, sim_extend(d, value, from, 8));
  } else {
    value = sim_extend(d, value, from, sim_lane_bytes(from));
    run = from_integer[to.bytes == 8][wide][is_signed];
  }
  value = sim_unary(d, run, sim_lane_bytes(to), value);
  sim_round_last_op(d, rounding);
  return value;
}

static void decode_cvt(sim_decoder *d) {
  static const sim_handler integral[][2] = {
      {rint32, rint64}, {trunc32, trunc64}, {floor32, floor64}, {ceil32, ceil64}};
  const sim_type to = d->types[0], from = d->types[1];
  if (d->type_count != 2 || from.paired) sim_unknown(d);
  if (!sim_is_float(to) && !sim_is_float(from)) {
    sim_assign(d, to, between_integers(d, sim_source(d, 1, from), to, from));
    return;
  }
  const int rounding = sim_take_one(d, SIM_ROUNDINGS), whole = sim_take_one(d, "rni rzi rmi rpi");
  const bool flush = sim_take(d, "ftz"), saturate = sim_take(d, "sat");
  const bool rectify = sim_is_half(to) && sim_take(d, "relu"), wide = from.bytes == 8;

  sim_operand results[2] = {0};
  for (int part = 0; part <= to.paired; ++part) {
    sim_operand value = sim_source(d, 1 + part, from);
    if (flush && from.kind == 'f' && !wide) value = sim_flush(d, value, from);
    if (sim_is_half(from)) value = sim_widen_half(d, value, from, 0);
    if (whole >= 0) value = sim_unary(d, integral[whole][wide], wide ? 8 : 4, value);
    if (sim_is_float(to)) {
      value = to_float(d, value, to, from, rounding);
      if (flush && to.kind == 'f' && to.bytes == 4) value = sim_flush(d, value, to);
      if (saturate) value = sim_saturate(d, value, sim_lane_bytes(to));
      if (rectify) value = sim_relu(d, value);
      if (sim_is_half(to)) value = sim_narrow_half(d, value, to, rounding);
    } else if (!wide && to.kind == 's' && to.bytes == 4) {
      value = sim_unary(d, s32_from_f32, 4, value);
    } else {
      if (!wide) value = sim_unary(d, f64_from_f32, 8, value);
      value = clamp(d, integer_from_f64, value, to, from);
    }
    results[part] = value;
  }
  // Of a pair, the first source is the upper half.
  sim_assign(d, to, to.paired ? sim_pack_halves(d, results[1], results[0]) : results[0]);
}

bool sim_decode_convert(sim_decoder *d) {
  static const sim_instruction table[] = {{"cvt", decode_cvt}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
