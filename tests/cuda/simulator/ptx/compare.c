// Comparison and selection.
#include <float.h>
#include <math.h>

#include "ptx/decoder.h"

// Every comparison is one of these four, perhaps with its sources swapped or its result inverted.
enum { LESS, AT_MOST, EQUAL, APART, RELATIONS };

// `mode` is the mask that inverts the result.
#define COMPARE(name, T, expression)                                                \
  static void name(sim_warp *warp, const sim_op *op, uint32_t mask) {               \
    const T *row_a = sim_row(warp, op->src[0]), *row_b = sim_row(warp, op->src[1]); \
    uint32_t bits = 0;                                                              \
    SIM_EACH_LANE(lane) {                                                           \
      const T a = row_a[lane], b = row_b[lane];                                     \
      bits |= -(uint32_t)(expression)&sim_lane_bits[lane];                          \
    }                                                                               \
    sim_write_predicate(warp, op->dst[0], bits ^ op->mode, mask);                   \
  }
#define RELATIONS_OF(suffix, T)                                                     \
  COMPARE(less_##suffix, T, a < b)                                                  \
  COMPARE(at_most_##suffix, T, a <= b)                                              \
  COMPARE(equal_##suffix, T, a == b)                                                \
  COMPARE(apart_##suffix, T, (a < b) | (a > b))                                     \
  static const sim_handler relations_##suffix[] = {less_##suffix, at_most_##suffix, \
                                                   equal_##suffix, apart_##suffix};
RELATIONS_OF(u32, uint32_t)
RELATIONS_OF(s32, int32_t)
RELATIONS_OF(u64, uint64_t)
RELATIONS_OF(s64, int64_t)
RELATIONS_OF(f32, float)
RELATIONS_OF(f64, double)
COMPARE(ordered_f32, float, (a == a) & (b == b))
COMPARE(ordered_f64, double, (a == a) & (b == b))

#define CONDITIONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"
static const struct {
  uint8_t relation;
  bool swap, invert;
} conditions[] = {{EQUAL, 0, 0},     {APART, 0, 0},    {LESS, 0, 0},    {AT_MOST, 0, 0},
                  {LESS, 1, 0},      {AT_MOST, 1, 0},  {LESS, 0, 0},    {AT_MOST, 0, 0},
                  {LESS, 1, 0},      {AT_MOST, 1, 0},  {APART, 0, 1},   {EQUAL, 0, 1},
                  {AT_MOST, 1, 1},   {LESS, 1, 1},     {AT_MOST, 0, 1}, {LESS, 0, 1},
                  {RELATIONS, 0, 0}, {RELATIONS, 0, 1}};

static void combine_predicates(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint32_t a = sim_predicate(warp, op->src[0]), b = sim_predicate(warp, op->src[1]);
  sim_write_predicate(warp, op->dst[0],
                      op->mode == 0   ? a & b
                      : op->mode == 1 ? a | b
                                      : a ^ b,
                      mask);
}

// What setp and set have in common.
typedef struct comparison {
  sim_type type;
  int condition, logic;
  bool flush;
} comparison;

static comparison take_comparison(sim_decoder *d, sim_type type) {
  return (comparison){type, sim_require_one(d, CONDITIONS), sim_take_one(d, "and or xor"),
                      sim_take(d, "ftz")};
}

static sim_operand compare(sim_decoder *d, comparison how, int half, bool opposite) {
  const sim_type type = how.type;
  const bool wide = type.bytes == 8, swap = conditions[how.condition].swap;
  sim_operand in[2];
  for (int i = 0; i < 2; ++i) {
    in[i] = sim_source(d, 1 + i, type);
    if (how.flush) in[i] = sim_flush(d, in[i], type);
    in[i] = sim_is_half(type) ? sim_widen_half(d, in[i], type, half)
                              : sim_extend(d, in[i], type, sim_lane_bytes(type));
  }
  const sim_handler *relations = sim_is_float(type) ? (wide ? relations_f64 : relations_f32)
                                 : type.kind == 's' ? (wide ? relations_s64 : relations_s32)
                                                    : (wide ? relations_u64 : relations_u32);
  const int relation = conditions[how.condition].relation;
  const sim_handler run = relation < RELATIONS ? relations[relation]
                          : wide               ? ordered_f64
                                               : ordered_f32;
  sim_operand result = sim_compute(d, run, 0, in[swap], in[!swap], 0);
  sim_last_op(d)->mode = conditions[how.condition].invert != opposite ? SIM_ALL_LANES : 0;
  if (how.logic < 0) return result;
  result = sim_compute(d, combine_predicates, 0, result, sim_source(d, 3, SIM_PRED), 0);
  sim_last_op(d)->mode = how.logic;
  return result;
}

static void decode_setp(sim_decoder *d) {
  const comparison how = take_comparison(d, d->types[0]);
  const int count = sim_argument_at(d, 0)->kind == SIM_IS_LIST ? 2 : 1;
  sim_operand results[2];
  for (int i = 0; i < count; ++i)
    results[i] = compare(d, how, i && how.type.paired, i && !how.type.paired);
  for (int i = count; i--;) sim_assign_to(d, sim_item(d, 0, i, count), SIM_PRED, results[i]);
}

#define SELECT(bits)                                                               \
  static void select##bits(sim_warp *warp, const sim_op *op, uint32_t mask) {      \
    uint##bits##_t results[SIM_LANES];                                             \
    sim_blend##bits(results, sim_row(warp, op->src[0]), sim_row(warp, op->src[1]), \
                    sim_predicate(warp, op->src[2]));                              \
    sim_write(warp, op->dst[0], results, sizeof *results, mask);                   \
  }
SELECT(32)
SELECT(64)

static void decode_set(sim_decoder *d) {
  const sim_type to = d->types[0];
  const comparison how = take_comparison(d, d->types[1]);
  const uint32_t truth = to.kind == 'f'   ? 0x3f800000
                         : to.kind == 'h' ? 0x3c00
                         : to.kind == 'B' ? 0x3f80
                                          : UINT32_MAX;
  sim_operand results[2] = {0};
  for (int i = 0; i <= how.type.paired; ++i)
    results[i] = sim_compute(d, select32, 4, sim_constant_of(d, truth, 4), sim_constant_of(d, 0, 4),
                             compare(d, how, i, false));
  sim_assign(d, to, how.type.paired ? sim_pack_halves(d, results[0], results[1]) : results[0]);
}

static void emit_select(sim_decoder *d, sim_operand predicate) {
  const sim_type type = d->types[0];
  const sim_operand a = sim_source(d, 1, type), b = sim_source(d, 2, type);
  const sim_handler run = type.bytes == 8 ? select64 : select32;
  sim_assign(d, type, sim_compute(d, run, sim_lane_bytes(type), a, b, predicate));
}

static void decode_selp(sim_decoder *d) { emit_select(d, sim_source(d, 3, SIM_PRED)); }

static void decode_slct(sim_decoder *d) {
  const sim_handler run = d->types[1].kind == 'f' ? at_most_f32 : at_most_s32;
  emit_select(d,
              sim_compute(d, run, 0, sim_constant_of(d, 0, 4), sim_source(d, 3, d->types[1]), 0));
}

static void classify(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const void *row = sim_row(warp, op->src[0]);
  const bool wide = op->element_bytes == 8;
  uint32_t bits = 0;
  SIM_EACH_ACTIVE(lane, mask) {
    const double value = wide ? ((const double *)row)[lane] : ((const float *)row)[lane];
    const bool subnormal = value != 0 && fabs(value) < (wide ? DBL_MIN : FLT_MIN);
    const bool answers[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !subnormal,
        subnormal};
    bits |= (uint32_t)answers[op->mode] << lane;
  }
  sim_write_predicate(warp, op->dst[0], bits, mask);
}

static void decode_testp(sim_decoder *d) {
  const sim_operand result = sim_unary(d, classify, 0, sim_source(d, 1, d->types[0]));
  sim_last_op(d)->mode = sim_require_one(d, "finite infinite number notanumber normal subnormal");
  sim_last_op(d)->element_bytes = d->types[0].bytes;
  sim_assign(d, SIM_PRED, result);
}

bool sim_decode_compare(sim_decoder *d) {
  static const sim_instruction table[] = {{"setp", decode_setp},
                                          {"set", decode_set},
                                          {"selp", decode_selp},
                                          {"slct", decode_slct},
                                          {"testp", decode_testp}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
