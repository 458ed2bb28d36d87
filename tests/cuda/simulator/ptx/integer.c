// Integer arithmetic. 16-bit sources are extended, and then computed as 32-bit.
#include "ptx/decoder.h"

__extension__ typedef unsigned __int128 uint128;
__extension__ typedef __int128 int128;

// A handler for each of u32, s32, u64 and s64. U is the unsigned type of the same width.
#define EACH_TYPE(MAP, name, expression)                    \
  MAP(name##_u32, uint32_t, uint32_t, expression(uint32_t)) \
  MAP(name##_s32, uint32_t, int32_t, expression(uint32_t))  \
  MAP(name##_u64, uint64_t, uint64_t, expression(uint64_t)) \
  MAP(name##_s64, uint64_t, int64_t, expression(uint64_t))
#define TYPED(name) \
  { name##_u32, name##_s32, name##_u64, name##_s64 }
#define EACH_WIDTH(name, expression)                \
  SIM_MAP(name##32, uint32_t, uint32_t, expression) \
  SIM_MAP(name##64, uint64_t, uint64_t, expression)
#define SIGNLESS(name) \
  { name##32, name##32, name##64, name##64 }

EACH_WIDTH(add, a + b)
EACH_WIDTH(sub, a - b)
EACH_WIDTH(neg, -a)
EACH_WIDTH(mul, (a * b))
EACH_WIDTH(mad, (a * b + c))
SIM_MAP(abs32, uint32_t, uint32_t, a >> 31 ? -a : a)
SIM_MAP(abs64, uint64_t, uint64_t, a >> 63 ? -a : a)

#define MINIMUM(U) (a < b ? a : b)
#define MAXIMUM(U) (a > b ? a : b)
#define DISTANCE(U) ((U)c + (a < b ? (U)b - (U)a : (U)a - (U)b))
// Division by zero does not trap, and gives junk.
#define OVERFLOWS(U) (b < 1 && (U)b == (U)-1)
#define QUOTIENT(U) (b == 0 ? (U)-1 : OVERFLOWS(U) ? -(U)a : (U)(a / b))
#define REMAINDER(U) (b == 0 ? (U)-1 : OVERFLOWS(U) ? 0 : (U)(a % b))
EACH_TYPE(SIM_MAP, min, MINIMUM)
EACH_TYPE(SIM_MAP, max, MAXIMUM)
EACH_TYPE(SIM_MAP_ACTIVE, sad, DISTANCE)
EACH_TYPE(SIM_MAP_ACTIVE, div, QUOTIENT)
EACH_TYPE(SIM_MAP_ACTIVE, rem, REMAINDER)

SIM_MAP(high_u32, uint32_t, uint32_t, (uint64_t)a *b >> 32)
SIM_MAP(high_s32, uint32_t, int32_t, (int64_t)a *b >> 32)
SIM_MAP(high_u64, uint64_t, uint64_t, (uint128)a *b >> 64)
SIM_MAP(high_s64, uint64_t, int64_t, (int128)a *b >> 64)
SIM_MAP(high16, uint32_t, uint32_t, a *b >> 16)
SIM_MAP(wide_u32, uint64_t, uint32_t, (uint64_t)a *b)
SIM_MAP(wide_s32, uint64_t, int32_t, (int64_t)a *b)
SIM_MAP(mul24_u32, uint32_t, uint32_t, (a & 0xffffff) * (b & 0xffffff))
SIM_MAP(mul24_s32, uint32_t, uint32_t, (int64_t)((int32_t)(a << 8) >> 8) * ((int32_t)(b << 8) >> 8))

static int32_t clamp32(int64_t value) { return belay_max(INT32_MIN, belay_min(value, INT32_MAX)); }
SIM_MAP(add_saturating, int32_t, int32_t, clamp32((int64_t)a + b))
SIM_MAP(sub_saturating, int32_t, int32_t, clamp32((int64_t)a - b))

// The sources are a, b and the carry. `mode` subtracts, and the carry is then a borrow.
static void add_with_carry(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const int bytes = op->element_bytes;
  SIM_EACH_ACTIVE(lane, mask) {
    const uint128 a = sim_lane(warp, op->src[0], bytes, lane);
    const uint128 b =
        (uint128)sim_lane(warp, op->src[1], bytes, lane) + sim_lane(warp, op->src[2], 4, lane);
    const uint128 result = op->mode ? a - b : a + b;
    sim_set_lane(warp, op->dst[0], bytes, lane, (uint64_t)result);
    sim_set_lane(warp, op->dst[1], 4, lane, (uint64_t)(result >> 8 * bytes) & 1);
  }
}

static int variant(sim_type type) { return 2 * (type.bytes == 8) + (type.kind == 's'); }

static sim_operand source(sim_decoder *d, int index, sim_type type) {
  return sim_extend(d, sim_source(d, index, type), type, sim_lane_bytes(type));
}

// The sum of add, sub, mad and their forms with a carry, whose names end in c.
static sim_operand sum(sim_decoder *d, int bytes, sim_operand a, sim_operand b) {
  const bool subtract = d->name[0] == 's';
  const bool carry_in = d->name[3] == 'c', carry_out = sim_take(d, "cc");
  if (carry_in || carry_out) {
    const sim_operand carry = carry_in ? d->carry : sim_constant_of(d, 0, 4);
    const sim_operand result = sim_compute(d, add_with_carry, bytes, a, b, carry);
    sim_op *op = sim_last_op(d);
    op->dst[1] = carry_out ? d->carry : 0;
    op->element_bytes = bytes;
    op->mode = subtract;
    return result;
  }
  if (bytes == 4 && sim_take(d, "sat"))
    return sim_compute(d, subtract ? sub_saturating : add_saturating, 4, a, b, 0);
  static const sim_handler plain[2][2] = {{add32, add64}, {sub32, sub64}};
  return sim_compute(d, plain[subtract][bytes == 8], bytes, a, b, 0);
}

static void decode_sum(sim_decoder *d) {
  const sim_type type = d->types[0];
  const sim_operand a = sim_source(d, 1, type), b = sim_source(d, 2, type);
  sim_assign(d, type, sum(d, sim_lane_bytes(type), a, b));
}

static void decode_product(sim_decoder *d) {
  enum { LOW, HIGH, WIDE };
  static const sim_handler parts[3][4] = {SIGNLESS(mul), TYPED(high), {wide_u32, wide_s32}};
  const sim_type type = d->types[0];
  const int part = sim_require_one(d, "lo hi wide");
  const sim_type result = SIM_TYPE(type.kind, part == WIDE ? 2 * type.bytes : type.bytes);
  const int bytes = sim_lane_bytes(result);
  const sim_operand a = source(d, 1, type), b = source(d, 2, type);
  const sim_operand c = d->name[1] == 'a' ? sim_source(d, 3, result) : 0;
  if (part == LOW && !strcmp(d->name, "mad") && d->modifier_count == 1) {
    sim_assign(d, result, sim_compute(d, bytes == 8 ? mad64 : mad32, bytes, a, b, c));
    return;
  }
  sim_handler run = parts[part][variant(type)];
  if (type.bytes == 2) run = part == HIGH ? high16 : mul32;
  if (d->name[3] == '2') run = part != LOW ? NULL : type.kind == 's' ? mul24_s32 : mul24_u32;
  const sim_operand product = sim_compute(d, run, bytes, a, b, 0);
  sim_assign(d, result, c ? sum(d, bytes, product, c) : product);
}

static inline int32_t byte_of(uint32_t word, int index, bool is_signed) {
  const int32_t sign = is_signed ? 0x80 : 0;
  return (int32_t)((word >> 8 * index & 0xff) ^ sign) - sign;
}

// Bits 0 and 1 of `mode` say that a and b are signed, and bit 2 takes the high bytes of b.
static inline uint32_t dot_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t mode) {
  for (int i = 0; i < 4; ++i) c += byte_of(a, i, mode & 1) * byte_of(b, i, mode & 2);
  return c;
}

static inline uint32_t dot_shorts(uint32_t a, uint32_t b, uint32_t c, uint32_t mode) {
  for (int i = 0; i < 2; ++i, a >>= 16)
    c += (mode & 1 ? (int16_t)a : (uint16_t)a) * byte_of(b, i + (mode & 4 ? 2 : 0), mode & 2);
  return c;
}
SIM_MAP(dp4a, uint32_t, uint32_t, dot_bytes(a, b, c, mode))
SIM_MAP_ACTIVE(dp2a, uint32_t, uint32_t, dot_shorts(a, b, c, mode))

static void decode_dot(sim_decoder *d) {
  const bool shorts = d->name[2] == '2';
  const sim_operand a = sim_source(d, 1, SIM_B32), b = sim_source(d, 2, SIM_B32);
  const sim_operand dot = sim_compute(d, shorts ? dp2a : dp4a, 4, a, b, sim_source(d, 3, SIM_B32));
  sim_last_op(d)->mode = (d->types[0].kind == 's') | (d->types[1].kind == 's') << 1 |
                         (shorts && sim_require_one(d, "lo hi")) << 2;
  sim_assign(d, SIM_B32, dot);
}

bool sim_decode_integer(sim_decoder *d) {
  static const sim_instruction table[] = {
      {"add", decode_sum},      {"sub", decode_sum},       {"addc", decode_sum},
      {"subc", decode_sum},     {"mul", decode_product},   {"mad", decode_product},
      {"madc", decode_product}, {"mul24", decode_product}, {"mad24", decode_product},
      {"dp4a", decode_dot},     {"dp2a", decode_dot}};
  static const struct {
    const char *name;
    int sources;
    sim_handler run[4];
  } simple[] = {{"neg", 1, SIGNLESS(neg)}, {"abs", 1, SIGNLESS(abs)}, {"min", 2, TYPED(min)},
                {"max", 2, TYPED(max)},    {"div", 2, TYPED(div)},    {"rem", 2, TYPED(rem)},
                {"sad", 3, TYPED(sad)}};
  const sim_type type = d->types[0];
  if (type.kind != 'u' && type.kind != 's') return false;
  for (size_t i = 0; i < SIM_COUNT(simple); ++i) {
    if (strcmp(simple[i].name, d->name) != 0) continue;
    sim_operand in[3] = {0};
    for (int j = 0; j < simple[i].sources; ++j) in[j] = source(d, 1 + j, type);
    const sim_handler run = simple[i].run[variant(type)];
    sim_assign(d, type, sim_compute(d, run, sim_lane_bytes(type), in[0], in[1], in[2]));
    return true;
  }
  return sim_decode_from(d, table, SIM_COUNT(table));
}
