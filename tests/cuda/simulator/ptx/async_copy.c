// cp.async. A copy may land at any time up to its wait, so the destination holds junk from its
// start, and gets the bytes only at the wait.
#include <inttypes.h>

#include "ptx/decoder.h"

// src: the destination, the source, how many bytes to read, and the source's offset.
static void start_copy(sim_warp *warp, const sim_op *op, uint32_t mask) {
  sim_pending_copy *copy = SIM_APPEND(warp->copies);
  char **targets = copy->targets, **sources = copy->sources;
  const uint32_t size_bytes = op->element_bytes, *read_bytes = sim_row(warp, op->src[2]);
  const int64_t offset = sim_lane(warp, op->src[3], 8, 0);
  sim_resolve(warp, op, mask, SIM_SHARED, op->src[0], op->immediate, size_bytes, SIM_WRITE,
              targets);
  copy->mask = mask;
  copy->size_bytes = size_bytes;
  memcpy(copy->groups, warp->committed, sizeof copy->groups);
  uint32_t whole = 0;
  SIM_EACH_ACTIVE(lane, mask) whole |= (uint32_t)(read_bytes[lane] == size_bytes) << lane;
  if (whole)
    sim_resolve(warp, op, whole, SIM_GLOBAL, op->src[1], offset, size_bytes, SIM_READ, sources);

  SIM_EACH_ACTIVE(lane, mask) {
    if (!read_bytes[lane]) sources[lane] = (char *)warp->block->sink;
    if (read_bytes[lane] > size_bytes)
      sim_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "a copy of %u bytes reads %u",
                size_bytes, read_bytes[lane]);
    if (read_bytes[lane] && read_bytes[lane] < size_bytes) {
      const uint64_t address = sim_lane(warp, op->src[1], 8, lane) + offset;
      if (address % size_bytes)
        sim_fault(warp, op, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
                  "misaligned copy of %u bytes from %#" PRIx64, size_bytes, address);
      char *partial[SIM_LANES];
      sim_resolve(warp, op, 1U << lane, SIM_GLOBAL, op->src[1], offset, read_bytes[lane], SIM_READ,
                  partial);
      sources[lane] = partial[lane];
    }
    memset(targets[lane], SIM_JUNK, size_bytes);
    copy->read_bytes[lane] = read_bytes[lane];
  }
}

static void commit(sim_warp *warp, const sim_op *op, uint32_t mask) {
  (void)op;
  SIM_EACH_LANE(lane) warp->committed[lane] += mask >> lane & 1;
}

// Lands all but the latest `mode` groups.
static void wait_for_groups(sim_warp *warp, const sim_op *op, uint32_t mask) {
  size_t kept = 0;
  for (size_t i = 0; i < warp->copies.count; ++i) {
    sim_pending_copy *copy = &warp->copies.items[i];
    uint32_t due = 0;
    SIM_EACH_ACTIVE(lane, mask & copy->mask) {
      if (warp->committed[lane] - copy->groups[lane] <= op->mode) continue;
      due |= 1U << lane;
      memset(copy->targets[lane], 0, copy->size_bytes);
      memcpy(copy->targets[lane], copy->sources[lane], copy->read_bytes[lane]);
    }
    if (due && warp->block->races)
      sim_races_check(warp, op, due, copy->targets, copy->size_bytes, true);
    copy->mask &= ~due;
    if (copy->mask) warp->copies.items[kept++] = *copy;
  }
  warp->copies.count = kept;
}

SIM_MAP_ACTIVE(size_unless, uint32_t, uint32_t, sim_predicate(warp, op->src[3]) >> lane & 1 ? 0 : a)

static void decode_copy(sim_decoder *d, bool bypasses_l1) {
  sim_require_one(d, "shared shared::cta");
  sim_require_one(d, "global");
  sim_take(d, "L2::64B L2::128B L2::256B");
  const uint64_t size_bytes = sim_argument_at(d, 2)->number.bits;
  if (size_bytes != 16 && (bypasses_l1 || (size_bytes != 4 && size_bytes != 8)))
    sim_reject(d->parser, "%s cannot copy %" PRIu64 " bytes", d->opcode, size_bytes);
  sim_operand read_bytes = sim_constant_of(d, size_bytes, 4);
  if (d->argument_count > 3) {
    const sim_argument *last = sim_argument_at(d, 3);
    if (last->kind == SIM_IS_REGISTER && !sim_register_bytes(d, last->operand)) {
      const sim_operand ignore = sim_value(d, last, SIM_PRED);
      read_bytes = sim_unary(d, size_unless, 4, read_bytes);
      sim_last_op(d)->src[3] = ignore;
    } else {
      read_bytes = sim_value(d, last, SIM_B32);
    }
  }
  const sim_address source = sim_address_at(d, 1, SIM_GLOBAL);
  sim_op *op = sim_emit_access(d, start_copy, sim_address_at(d, 0, SIM_SHARED));
  op->src[1] = source.base;
  op->src[2] = read_bytes;
  op->src[3] = sim_constant_of(d, source.offset, 8);
  op->element_bytes = size_bytes;
}

static void decode_cp(sim_decoder *d) {
  enum { CA, CG, COMMIT_GROUP, WAIT_GROUP, WAIT_ALL };
  sim_require_one(d, "async");
  const int form = sim_require_one(d, "ca cg commit_group wait_group wait_all");
  if (form <= CG) decode_copy(d, form == CG);
  if (form == COMMIT_GROUP || form == WAIT_ALL) sim_emit(d, commit);
  if (form == WAIT_ALL) sim_emit(d, wait_for_groups);
  if (form == WAIT_GROUP) sim_emit(d, wait_for_groups)->mode = sim_argument_at(d, 0)->number.bits;
}

bool sim_decode_async_copy(sim_decoder *d) {
  static const sim_instruction table[] = {{"cp", decode_cp}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
