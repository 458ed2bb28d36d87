// Gives registers their rows. PTX names thousands, most of which live for a few ops; those that
// live between two branch targets share rows, which keeps a warp in the first-level cache.
#include <stdlib.h>

#include "ptx/decoder.h"

enum { MAX_OPERANDS = 16, POOLS = 6 };

typedef struct lifetime {
  uint32_t block;    // of its first use, from 1
  uint32_t stretch;  // the same, of the ops that lanes run with no others running between
  uint32_t last_op, offset;
  bool escapes;
  bool waits;  // lanes may be set aside while it is live
} lifetime;

// The op's registers, sources first. Gives their count.
static int registers_of(sim_op *op, sim_operand *out_operands[MAX_OPERANDS], int *out_sources) {
  int count = 0;
  sim_operand *const fields[] = {&op->guard, &op->members, op->src, op->dst};
  const size_t lengths[] = {1, 1, SIM_COUNT(op->src), SIM_COUNT(op->dst)};
  for (size_t field = 0; field < SIM_COUNT(fields); ++field) {
    *out_sources = count;
    for (sim_operand *operand = fields[field]; operand < fields[field] + lengths[field]; ++operand)
      if (*operand && !(*operand & 1)) out_operands[count++] = operand;
  }
  return count;
}

static void find_lifetimes(sim_decoder *d, lifetime *lifetimes) {
  sim_op *ops = d->kernel->ops.items;
  const size_t op_count = d->kernel->ops.count;
  bool *is_target = sim_allocate(op_count);
  for (size_t i = 0; i < op_count; ++i)
    if (ops[i].control == SIM_BRANCH) is_target[ops[i].immediate] = true;

  uint32_t block = 1, stretch = 1;
  for (size_t i = 0; i < op_count; ++i) {
    block += is_target[i];
    stretch += is_target[i] || ops[i].control || (i && ops[i - 1].control);
    sim_operand *operands[MAX_OPERANDS];
    int sources;
    const int count = registers_of(&ops[i], operands, &sources);
    for (int j = 0; j < count; ++j) {
      const uint32_t number = *operands[j] / 2;
      lifetime *life = &lifetimes[number];
      if (!life->block) {
        life->block = block;
        life->stretch = stretch;
        life->escapes = j < sources || (ops[i].guard && !d->registers.items[number].temporary);
      }
      life->escapes |= life->block != block;
      life->waits |= life->escapes || life->stretch != stretch;
      life->last_op = i;
    }
  }
  free(is_target);
}

// Rows are shared only at one width, so that lanes written under a mask never disturb others. Rows
// in which no lane ever waits are kept apart, and need no mask.
static int pool_of(int bytes, const lifetime *life) { return bytes / 2 + life->waits; }

void sim_allocate_registers(sim_decoder *d) {
  sim_kernel *kernel = d->kernel;
  lifetime *lifetimes = sim_allocate(d->registers.count * sizeof *lifetimes);
  find_lifetimes(d, lifetimes);

  SIM_ARRAY(uint32_t) unused[POOLS] = {0};
  uint32_t end = SIM_ROW_BYTES, next_predicate = 0;
  for (size_t i = 0; i < kernel->ops.count; ++i) {
    sim_operand *operands[MAX_OPERANDS], numbers[MAX_OPERANDS];
    int sources;
    sim_op *op = &kernel->ops.items[i];
    const uint32_t result = op->dst[0] / 2;
    if (!lifetimes[result].waits && (!op->guard || d->registers.items[result].temporary))
      op->spare_lanes = SIM_ALL_LANES;
    const int count = registers_of(op, operands, &sources);
    for (int j = 0; j < count; ++j) {
      numbers[j] = *operands[j] / 2;
      lifetime *life = &lifetimes[numbers[j]];
      const int bytes = d->registers.items[numbers[j]].bytes;
      const int pool = pool_of(bytes, life);
      if (!life->offset && !life->escapes && unused[pool].count) {
        life->offset = unused[pool].items[--unused[pool].count];
      } else if (!life->offset && bytes) {
        life->offset = end;
        end += bytes * SIM_LANES;
      } else if (!life->offset) {
        if (next_predicate % 64 == 0) next_predicate = end, end += 64;
        life->offset = next_predicate;
        next_predicate += sizeof(uint32_t);
      }
      *operands[j] = life->offset;
    }
    for (int j = 0; j < count; ++j) {
      lifetime *life = &lifetimes[numbers[j]];
      if (life->escapes || life->last_op != i) continue;
      life->escapes = true;  // so that a second mention does not free it again
      const int pool = pool_of(d->registers.items[numbers[j]].bytes, life);
      *SIM_APPEND(unused[pool]) = life->offset;
    }
  }
  kernel->register_bytes = end;
  for (int pool = 0; pool < POOLS; ++pool) free(unused[pool].items);
  free(lifetimes);
}
