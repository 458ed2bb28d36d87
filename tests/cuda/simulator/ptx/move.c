// mov, the special registers, and conversions of addresses.
#include "ptx/decoder.h"

enum {
  TID = 0,
  NTID = 3,
  CTAID = 6,
  NCTAID = 9,
  LANEID = 12,
  WARPID,
  MASK_EQ,
  MASK_LT,
  MASK_LE,
  MASK_GT,
  MASK_GE,
  DYNAMIC_SHARED,
  CLOCK,
  CLOCK64,
  GLOBALTIMER
};
static const char *const special_names[] = {
    "%tid.x",       "%tid.y",       "%tid.z",       "%ntid.x",      "%ntid.y",
    "%ntid.z",      "%ctaid.x",     "%ctaid.y",     "%ctaid.z",     "%nctaid.x",
    "%nctaid.y",    "%nctaid.z",    "%laneid",      "%warpid",      "%lanemask_eq",
    "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge", "%dynamic_smem_size",
    "%clock",       "%clock64",     "%globaltimer"};

static uint32_t lane_special(uint32_t special, uint32_t lane) {
  const uint32_t bit = 1U << lane, below = bit - 1;
  switch (special) {
    case MASK_EQ: return bit;
    case MASK_LT: return below;
    case MASK_LE: return below | bit;
    case MASK_GT: return ~(below | bit);
    case MASK_GE: return ~below;
    default: return lane;
  }
}

static uint32_t warp_special(const sim_warp *warp, uint32_t special) {
  const sim_launch *launch = warp->block->launch;
  if (special < CTAID) return launch->block[special - NTID];
  if (special < NCTAID) return warp->block->index[special - CTAID];
  if (special < LANEID) return launch->grid[special - NCTAID];
  if (special == WARPID) return warp->first_thread / SIM_LANES;
  return special == CLOCK ? sim_now_ns() : launch->dynamic_shared_bytes;
}

SIM_MAP(read_lane_special, uint32_t, uint32_t, lane_special(mode, lane))

static void read_thread_index(sim_warp *warp, const sim_op *op, uint32_t mask) {
  sim_write(warp, op->dst[0], warp->block->thread_index[op->mode] + warp->first_thread, 4, mask);
}

static void read_warp_special(sim_warp *warp, const sim_op *op, uint32_t mask) {
  uint32_t values[SIM_LANES];
  const uint32_t value = warp_special(warp, op->mode);
  SIM_EACH_LANE(lane) values[lane] = value;
  sim_write(warp, op->dst[0], values, sizeof value, mask);
}

static void read_timer(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint64_t now = sim_now_ns();
  SIM_EACH_ACTIVE(lane, mask) sim_set_lane(warp, op->dst[0], sizeof now, lane, now);
}

int sim_find_special(const char *name) {
  for (size_t i = 0; i < SIM_COUNT(special_names); ++i)
    if (!strcmp(name, special_names[i])) return i;
  return -1;
}

sim_operand sim_read_special(sim_decoder *d, int special) {
  if (special >= CLOCK64) return sim_unary(d, read_timer, 8, 0);
  const bool per_lane = special == LANEID || (special >= MASK_EQ && special <= MASK_GE);
  const sim_handler run = special < NTID ? read_thread_index
                          : per_lane     ? read_lane_special
                                         : read_warp_special;
  const sim_operand value = sim_unary(d, run, 4, 0);
  sim_last_op(d)->mode = special;
  return value;
}

SIM_MAP(pack8, uint32_t, uint32_t, (a & 0xff) | b << 8)
SIM_MAP(pack16, uint32_t, uint32_t, (a & 0xffff) | b << 16)
SIM_MAP(pack32, uint64_t, uint32_t, a | (uint64_t)b << 32)
SIM_MAP(part_of32, uint32_t, uint32_t, a >> mode)
SIM_MAP(part_of64, uint32_t, uint64_t, a >> mode)

sim_operand sim_pack_halves(sim_decoder *d, sim_operand low, sim_operand high) {
  return sim_compute(d, pack16, 4, low, high, 0);
}

static sim_operand pack(sim_decoder *d, const sim_argument *items, int count, int bytes) {
  if (count == 1) return sim_value(d, items, SIM_TYPE('b', bytes));
  const sim_operand low = pack(d, items, count / 2, bytes / 2);
  const sim_operand high = pack(d, items + count / 2, count / 2, bytes / 2);
  return sim_compute(d,
                     bytes == 8   ? pack32
                     : bytes == 4 ? pack16
                                  : pack8,
                     bytes == 8 ? 8 : 4, low, high, 0);
}

static void decode_mov(sim_decoder *d) {
  const sim_type type = d->types[0];
  const sim_argument *to = sim_argument_at(d, 0), *from = sim_argument_at(d, 1);
  if (to->count == 3 || from->count == 3 || to->count + from->count > belay_min(type.bytes, 4))
    sim_unknown(d);
  if (from->kind == SIM_IS_LIST) {
    sim_assign(d, type, pack(d, from->items, from->count, type.bytes));
    return;
  }
  const sim_operand value = sim_value(d, from, type);
  if (to->kind != SIM_IS_LIST) {
    sim_assign(d, type, value);
    return;
  }
  const sim_type part = SIM_TYPE('b', type.bytes / to->count);
  for (int i = 0; i < to->count; ++i) {
    const sim_operand bits = sim_unary(d, type.bytes == 8 ? part_of64 : part_of32, 4, value);
    sim_last_op(d)->mode = 8 * part.bytes * i;
    sim_assign_to(d, &to->items[i], part, bits);
  }
}

SIM_MAP(change_window, uint64_t, uint64_t, a + b)

static void decode_cvta(sim_decoder *d) {
  const bool to_space = sim_take(d, "to");
  const int64_t tag = (int64_t)sim_take_space(d) << SIM_WINDOW_SHIFT;
  if (d->types[0].bytes != 8) sim_unknown(d);
  sim_operand address = sim_source(d, 1, SIM_B64);
  if (tag)
    address =
        sim_compute(d, change_window, 8, address, sim_constant_of(d, to_space ? -tag : tag, 8), 0);
  sim_assign(d, SIM_B64, address);
}

static void in_window(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint64_t *addresses = sim_row(warp, op->src[0]);
  uint32_t bits = 0;
  SIM_EACH_LANE(lane) bits |= (uint32_t)(addresses[lane] >> SIM_WINDOW_SHIFT == op->space) << lane;
  sim_write_predicate(warp, op->dst[0], bits, mask);
}

static void decode_isspacep(sim_decoder *d) {
  const sim_operand result = sim_unary(d, in_window, 0, sim_source(d, 1, SIM_B64));
  sim_last_op(d)->space = sim_take_space(d);
  sim_assign(d, SIM_PRED, result);
}

bool sim_decode_move(sim_decoder *d) {
  static const sim_instruction table[] = {
      {"mov", decode_mov}, {"cvta", decode_cvta}, {"isspacep", decode_isspacep}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
