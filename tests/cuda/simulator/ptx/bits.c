// Logic, shifts and bit fields.
#include "ptx/decoder.h"

#define LOGIC(name, expression)                                                              \
  SIM_MAP(name##32, uint32_t, uint32_t, expression)                                          \
  SIM_MAP(name##64, uint64_t, uint64_t, expression)                                          \
  static void name##_predicate(sim_warp *warp, const sim_op *op, uint32_t mask) {            \
    const uint32_t a = sim_predicate(warp, op->src[0]), b = sim_predicate(warp, op->src[1]); \
    (void)b;                                                                                 \
    sim_write_predicate(warp, op->dst[0], expression, mask);                                 \
  }
LOGIC(conjoin, (a & b))
LOGIC(disjoin, a | b)
LOGIC(differ, a ^ b)
LOGIC(invert, ~a)

static void decode_logic(sim_decoder *d) {
  static const char initials[] = "aoxn";
  static const sim_handler handlers[][3] = {{conjoin_predicate, conjoin32, conjoin64},
                                            {disjoin_predicate, disjoin32, disjoin64},
                                            {differ_predicate, differ32, differ64},
                                            {invert_predicate, invert32, invert64}};
  const sim_type type = d->types[0];
  const int bytes = sim_lane_bytes(type);
  const sim_operand a = sim_source(d, 1, type), b = *d->name == 'n' ? 0 : sim_source(d, 2, type);
  const sim_handler run = handlers[strchr(initials, *d->name) - initials][bytes / 4];
  sim_assign(d, type, sim_compute(d, run, bytes, a, b, 0));
}

// A count past the width shifts every bit out. A constant one is in `mode`, and within the width.
#define SHIFT(name, T, operator, too_far)                                       \
  SIM_MAP_MIXED(name, T, T, uint32_t, uint32_t,                                 \
                b < 8 * sizeof a ? a operator(b &(8 * sizeof a - 1)) : too_far) \
  SIM_MAP(name##_by_constant, T, T, a operator mode)
SHIFT(left32, uint32_t, <<, 0)
SHIFT(left64, uint64_t, <<, 0)
SHIFT(right_u32, uint32_t, >>, 0)
SHIFT(right_u64, uint64_t, >>, 0)
SHIFT(right_s32, int32_t, >>, a >> 31)
SHIFT(right_s64, int64_t, >>, a >> 63)

static void decode_shift(sim_decoder *d) {
#define BOTH(name) \
  { name, name##_by_constant }
  static const sim_handler handlers[3][2][2] = {{BOTH(left32), BOTH(left64)},
                                                {BOTH(right_u32), BOTH(right_u64)},
                                                {BOTH(right_s32), BOTH(right_s64)}};
  const sim_type type = d->types[0];
  const int bytes = sim_lane_bytes(type), form = d->name[2] == 'l' ? 0 : 1 + (type.kind == 's');
  const sim_argument *count = sim_argument_at(d, 2);
  const bool constant = count->kind == SIM_IS_NUMBER && count->number.bits < 8U * bytes;
  sim_operand value = sim_source(d, 1, type);
  if (form) value = sim_extend(d, value, type, bytes);
  value = sim_compute(d, handlers[form][bytes == 8][constant], bytes, value,
                      sim_value(d, count, SIM_B32), 0);
  sim_last_op(d)->mode = count->number.bits;
  sim_assign(d, type, value);
}

static inline uint32_t funnel_count(uint32_t count, bool clamp) {
  return clamp && count > 31 ? 32 : count & 31;
}
SIM_MAP(funnel_left, uint32_t, uint32_t, ((uint64_t)b << 32 | a) << funnel_count(c, mode) >> 32)
SIM_MAP(funnel_right, uint32_t, uint32_t, ((uint64_t)b << 32 | a) >> funnel_count(c, mode))

static inline uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int i = 0; i < 8; ++i)
    result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) & -(table >> i & 1);
  return result;
}
SIM_MAP(lop3, uint32_t, uint32_t, look_up(a, b, c, mode))

static inline uint32_t permute(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const uint32_t byte = (selectors & 4 ? b : a) >> 8 * (selectors & 3) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}
SIM_MAP(prmt, uint32_t, uint32_t, permute(a, b, c))

static void emit_ternary(sim_decoder *d, sim_handler run, uint32_t mode) {
  const sim_operand a = sim_source(d, 1, SIM_B32), b = sim_source(d, 2, SIM_B32);
  const sim_operand result = sim_compute(d, run, 4, a, b, sim_source(d, 3, SIM_B32));
  sim_last_op(d)->mode = mode;
  sim_assign(d, SIM_B32, result);
}

static void decode_shf(sim_decoder *d) {
  const sim_handler run = sim_require_one(d, "l r") ? funnel_right : funnel_left;
  emit_ternary(d, run, sim_require_one(d, "wrap clamp"));
}
static void decode_lop3(sim_decoder *d) {
  emit_ternary(d, lop3, sim_argument_at(d, 4)->number.bits);
}
static void decode_prmt(sim_decoder *d) { emit_ternary(d, prmt, 0); }

static uint64_t low_bits(int64_t count) {
  return count <= 0 ? 0 : count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

// The sources are the value, the position, the length and, for an insertion, the field.
static void bit_field(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const int bytes = op->element_bytes, width = 8 * bytes;
  SIM_EACH_ACTIVE(lane, mask) {
    const uint64_t value = sim_lane(warp, op->src[0], bytes, lane);
    const int position = sim_lane(warp, op->src[1], 4, lane) & 0xff;
    const int length = sim_lane(warp, op->src[2], 4, lane) & 0xff;
    const uint64_t field = low_bits(belay_min(length, width - position));
    const int shift = position & 63;
    uint64_t result = value >> shift & field;
    if (op->src[3])
      result = (value & ~(field << shift)) | (sim_lane(warp, op->src[3], bytes, lane) & field)
                                                 << shift;
    else if (op->mode && length && value >> (belay_min(position + length, width) - 1) & 1)
      result |= ~field;
    sim_set_lane(warp, op->dst[0], bytes, lane, result);
  }
}

static void decode_bit_field(sim_decoder *d) {
  const sim_type type = d->types[0];
  const int inserts = d->name[2] == 'i';
  const sim_operand field = inserts ? sim_source(d, 1, type) : 0;
  const sim_operand value = sim_source(d, 1 + inserts, type);
  const sim_operand position = sim_source(d, 2 + inserts, SIM_B32);
  const sim_operand length = sim_source(d, 3 + inserts, SIM_B32);
  const sim_operand result = sim_compute(d, bit_field, type.bytes, value, position, length);
  sim_op *op = sim_last_op(d);
  op->src[3] = field;
  op->element_bytes = type.bytes;
  op->mode = type.kind == 's';
  sim_assign(d, type, result);
}

static uint64_t reversed(uint64_t value) {
  uint64_t result = 0;
  for (int i = 0; i < 64; ++i) result |= (value >> i & 1) << (63 - i);
  return result;
}

static uint32_t highest_bit(uint64_t value) { return value ? 63 - __builtin_clzll(value) : -1; }

// These take a value extended to 64 bits, and its width in `mode`.
SIM_MAP_ACTIVE(popc, uint32_t, uint64_t, __builtin_popcountll(a))
SIM_MAP_ACTIVE(clz, uint32_t, uint64_t, mode - 1 - highest_bit(a))
SIM_MAP_ACTIVE(brev, uint64_t, uint64_t, reversed(a) >> (64 - mode))
SIM_MAP_ACTIVE(bfind, uint32_t, uint64_t, highest_bit(a))
SIM_MAP_ACTIVE(bfind_shift, uint32_t, uint64_t, a ? mode - 1 - highest_bit(a) : UINT32_MAX)
SIM_MAP(magnitude_bits, int64_t, int64_t, a < 0 ? ~a : a)

static void emit_scan(sim_decoder *d, sim_handler run) {
  const sim_type type = d->types[0];
  sim_operand value = sim_extend(d, sim_source(d, 1, type), type, 8);
  if (type.kind == 's') value = sim_unary(d, magnitude_bits, 8, value);
  value = sim_unary(d, run, run == brev ? 8 : 4, value);
  sim_last_op(d)->mode = 8 * type.bytes;
  if (run == brev)
    sim_assign(d, type, sim_extend(d, value, SIM_B64, type.bytes));
  else
    sim_assign(d, SIM_B32, value);
}

static void decode_popc(sim_decoder *d) { emit_scan(d, popc); }
static void decode_clz(sim_decoder *d) { emit_scan(d, clz); }
static void decode_brev(sim_decoder *d) { emit_scan(d, brev); }
static void decode_bfind(sim_decoder *d) {
  emit_scan(d, sim_take(d, "shiftamt") ? bfind_shift : bfind);
}

bool sim_decode_bits(sim_decoder *d) {
  static const sim_instruction table[] = {
      {"and", decode_logic},     {"or", decode_logic},      {"xor", decode_logic},
      {"not", decode_logic},     {"shl", decode_shift},     {"shr", decode_shift},
      {"shf", decode_shf},       {"lop3", decode_lop3},     {"prmt", decode_prmt},
      {"bfe", decode_bit_field}, {"bfi", decode_bit_field}, {"popc", decode_popc},
      {"clz", decode_clz},       {"brev", decode_brev},     {"bfind", decode_bfind}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
