// What threads do together: shuffles, votes, reductions, barriers and traps.
#include "ptx/decoder.h"

// Appends an op that waits for the lanes which the last argument names.
static sim_operand emit_collective(sim_decoder *d, sim_handler run, int bytes,
                                   const sim_operand in[3], uint32_t mode) {
  sim_require_one(d, "sync");
  const sim_operand members = sim_source(d, d->argument_count - 1, SIM_B32);
  const sim_operand result = sim_compute(d, run, bytes, in[0], in[1], in[2]);
  sim_op *op = sim_last_op(d);
  op->control = SIM_COLLECTIVE;
  op->members = members;
  op->mode = mode;
  return result;
}

// Assigns the last op's result, and the predicate that follows it in `d|p`.
static void assign_with_predicate(sim_decoder *d, sim_operand value) {
  const int count = sim_argument_at(d, 0)->kind == SIM_IS_LIST ? 2 : 1;
  if (count == 2) {
    const sim_operand predicate = sim_last_op(d)->dst[1] = sim_new_register(d, 0, true);
    sim_assign_to(d, sim_item(d, 0, 1, 2), SIM_PRED, predicate);
  }
  sim_assign_to(d, sim_item(d, 0, 0, count), SIM_B32, value);
}

enum { UP, DOWN, BUTTERFLY, INDEX };

// A lane outside the member mask gives junk.
static void shuffle(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint32_t *values = sim_row(warp, op->src[0]), *b = sim_row(warp, op->src[1]);
  const uint32_t *c = sim_row(warp, op->src[2]), *members = sim_row(warp, op->members);
  const uint32_t mode = op->mode;
  int32_t from[SIM_LANES];
  uint32_t results[SIM_LANES], in_range = 0;
  SIM_INDEPENDENT SIM_EACH_LANE(lane) {
    const int32_t step = b[lane] & 31, segment = c[lane] >> 8 & 31;
    const int32_t limit = (lane & segment) | (c[lane] & 31 & ~segment);
    const int32_t source = mode == UP          ? lane - step
                           : mode == DOWN      ? lane + step
                           : mode == BUTTERFLY ? lane ^ step
                                               : (lane & segment) | (step & ~segment);
    const bool valid = mode == UP ? source >= limit : source <= limit;
    from[lane] = valid ? source : lane;
    in_range |= -(uint32_t)valid & sim_lane_bits[lane];
  }
  SIM_EACH_LANE(lane)
    results[lane] = values[from[lane]] | (((members[lane] & mask) >> from[lane] & 1) - 1);
  sim_write(warp, op->dst[0], results, sizeof *results, mask);
  sim_write_predicate(warp, op->dst[1], in_range, mask);
}

static void decode_shfl(sim_decoder *d) {
  sim_operand in[3];
  for (int i = 0; i < 3; ++i) in[i] = sim_source(d, 1 + i, SIM_B32);
  assign_with_predicate(d,
                        emit_collective(d, shuffle, 4, in, sim_require_one(d, "up down bfly idx")));
}

static uint32_t peers_of(const sim_warp *warp, const sim_op *op, uint32_t mask, int lane) {
  return sim_lane(warp, op->members, 4, lane) & mask;
}

enum { ALL, ANY, UNIFORM, BALLOT };

static void vote(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint32_t votes = sim_predicate(warp, op->src[0]);
  uint32_t bits = 0;
  SIM_EACH_ACTIVE(lane, mask) {
    const uint32_t peers = peers_of(warp, op, mask, lane), ayes = votes & peers;
    if (op->mode == BALLOT) sim_set_lane(warp, op->dst[0], 4, lane, ayes);
    const bool carried = op->mode == ANY ? ayes : ayes == peers || (op->mode == UNIFORM && !ayes);
    bits |= (uint32_t)carried << lane;
  }
  if (op->mode != BALLOT) sim_write_predicate(warp, op->dst[0], bits, mask);
}

static void decode_vote(sim_decoder *d) {
  const int mode = sim_require_one(d, "all any uni ballot");
  const sim_type type = mode == BALLOT ? SIM_B32 : SIM_PRED;
  const sim_operand in[3] = {sim_source(d, 1, SIM_PRED)};
  sim_assign(d, type, emit_collective(d, vote, type.bytes, in, mode));
}

static void match(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const uint64_t *values = sim_row(warp, op->src[0]);
  uint32_t results[SIM_LANES], unanimous = 0;
  SIM_EACH_ACTIVE(lane, mask) {
    const uint32_t peers = peers_of(warp, op, mask, lane);
    uint32_t same = 0;
    SIM_EACH_LANE(other) same |= (uint32_t)(values[other] == values[lane]) << other;
    same &= peers;
    unanimous |= (uint32_t)(same == peers) << lane;
    results[lane] = op->mode == ANY || same == peers ? same : 0;
  }
  sim_write(warp, op->dst[0], results, sizeof *results, mask);
  sim_write_predicate(warp, op->dst[1], unanimous, mask);
}

static void decode_match(sim_decoder *d) {
  const sim_operand in[3] = {sim_extend(d, sim_source(d, 1, d->types[0]), d->types[0], 8)};
  assign_with_predicate(d, emit_collective(d, match, 4, in, sim_require_one(d, "all any")));
}

// The values are extended to 64 bits, so that signed and unsigned ones compare alike.
static void reduce(sim_warp *warp, const sim_op *op, uint32_t mask) {
  const int64_t *values = sim_row(warp, op->src[0]);
  for (uint32_t left = mask; left;) {
    const int first = __builtin_ctz(left);
    const uint32_t peers = peers_of(warp, op, mask, first);
    int64_t total = values[first];
    SIM_EACH_ACTIVE(lane, peers & ~(1U << first)) {
      const int64_t value = values[lane];
      const int64_t results[] = {total + value, belay_min(total, value), belay_max(total, value),
                                 total & value, total | value,           total ^ value};
      total = results[op->mode];
    }
    SIM_EACH_ACTIVE(lane, peers) sim_set_lane(warp, op->dst[0], 4, lane, total);
    left &= ~peers;
  }
}

static void decode_redux(sim_decoder *d) {
  if (sim_is_float(d->types[0])) sim_unknown(d);
  const sim_operand in[3] = {sim_extend(d, sim_source(d, 1, d->types[0]), d->types[0], 8)};
  sim_assign(d, SIM_B32,
             emit_collective(d, reduce, 4, in, sim_require_one(d, "add min max and or xor")));
}

SIM_MAP(active_lanes, uint32_t, uint32_t, mask)
static void decode_activemask(sim_decoder *d) {
  sim_assign(d, SIM_B32, sim_unary(d, active_lanes, 4, 0));
}

SIM_MAP_ACTIVE(count_votes, uint32_t, uint32_t, warp->barrier_votes)
static void any_vote(sim_warp *warp, const sim_op *op, uint32_t mask) {
  sim_write_predicate(warp, op->dst[0], (warp->barrier_votes != 0) != op->mode ? mask : 0, mask);
}

static void decode_barrier(sim_decoder *d) {
  enum { SYNC, ARRIVE, REDUCE };
  enum { POPC, AND, OR };
  if (sim_take(d, "warp")) {
    sim_require_one(d, "sync");
    const sim_operand members = sim_source(d, 0, SIM_B32);
    sim_op *op = sim_emit(d, NULL);
    op->control = SIM_WARP_SYNC;
    op->members = members;
    return;
  }
  sim_take(d, "cta");
  sim_take(d, "aligned");
  const int form = sim_require_one(d, "sync arrive red"), reduces = form == REDUCE;
  const int how = reduces ? sim_require_one(d, "popc and or") : -1;
  sim_operand in[3] = {sim_source(d, reduces, SIM_B32), sim_constant_of(d, 0, 4)};
  if (d->argument_count > 1 + 2 * reduces) in[1] = sim_source(d, 1 + reduces, SIM_B32);
  if (reduces) in[2] = sim_source(d, d->argument_count - 1, SIM_PRED);
  if (how == AND) in[2] = sim_not(d, in[2]);  // all agree if none objects
  sim_op *op = sim_emit(d, NULL);
  op->control = SIM_BARRIER;
  op->mode = form == ARRIVE;
  memcpy(op->src, in, sizeof in);
  d->kernel->has_barrier = true;
  if (!reduces) return;
  const sim_type type = how == POPC ? SIM_B32 : SIM_PRED;
  const sim_operand result = sim_unary(d, how == POPC ? count_votes : any_vote, type.bytes, 0);
  sim_last_op(d)->mode = how == AND;
  sim_assign(d, type, result);
}

static void trap(sim_warp *warp, const sim_op *op, uint32_t mask) {
  sim_fault(warp, op, __builtin_ctz(mask), op->mode ? CUDA_ERROR_ASSERT : CUDA_ERROR_LAUNCH_FAILED,
            op->mode ? "an assertion failed" : "the kernel trapped");
}

static void decode_trap(sim_decoder *d) { sim_emit(d, trap)->mode = sim_take(d, "assert"); }

// It may sleep for no time at all.
static void decode_nanosleep(sim_decoder *d) { sim_source(d, 0, SIM_B32); }

bool sim_decode_collective(sim_decoder *d) {
  static const sim_instruction table[] = {
      {"shfl", decode_shfl},          {"vote", decode_vote},
      {"match", decode_match},        {"redux", decode_redux},
      {"bar", decode_barrier},        {"barrier", decode_barrier},
      {"trap", decode_trap},          {"activemask", decode_activemask},
      {"nanosleep", decode_nanosleep}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
