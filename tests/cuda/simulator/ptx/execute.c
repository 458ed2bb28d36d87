// Schedules blocks, warps and diverged lanes. Blocks run one after another, each warp until it
// waits, and within a warp the lanes at the lowest op first, so that they meet the others again.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "ptx/machine.h"

// Backward branches after which a warp lets the others run, as it may be polling for them.
enum { TIME_SLICE = 4096 };

#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
const uint32_t sim_lane_bits[SIM_LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),
                                           FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
                                           FOUR_BITS(24), FOUR_BITS(28)};

#define DEFINE_BLEND(name, T)                                          \
  void name(T *out_row, const T *set, const T *clear, uint32_t mask) { \
    T row[SIM_LANES];                                                  \
    SIM_EACH_LANE(lane) {                                              \
      const T chosen = -(T)((mask & sim_lane_bits[lane]) != 0);        \
      row[lane] = (set[lane] & chosen) | (clear[lane] & ~chosen);      \
    }                                                                  \
    memcpy(out_row, row, sizeof row);                                  \
  }
DEFINE_BLEND(sim_blend32, uint32_t)
DEFINE_BLEND(sim_blend64, uint64_t)

void sim_fault(sim_warp *warp, const sim_op *op, int lane, CUresult status, const char *format,
               ...) {
  sim_block *block = warp->block;
  const sim_kernel *kernel = block->launch->kernel;
  char what[SIM_MESSAGE_BYTES / 2];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);

  const char *instruction = kernel->text + op->text_offset;
  int line = 1;
  for (const char *c = kernel->text; c < instruction; ++c) line += *c == '\n';
  const uint32_t thread = warp->first_thread + lane;
  snprintf(block->message, SIM_MESSAGE_BYTES,
           "%s\n  kernel %.160s, block (%u,%u,%u), thread (%u,%u,%u)\n  PTX line %d: %.*s", what,
           kernel->name, block->index[0], block->index[1], block->index[2],
           block->thread_index[0][thread], block->thread_index[1][thread],
           block->thread_index[2][thread], line, (int)belay_min(strcspn(instruction, ";\n"), 160),
           instruction);
  block->status = status;
  longjmp(block->on_fault, 1);
}

// Sets lanes aside. Joining parked lanes wakes them, to count again who has come.
static void suspend(sim_warp *warp, uint32_t pc, uint32_t mask, bool parked) {
  if (!mask) return;
  for (int i = 0; i < warp->group_count; ++i) {
    if (warp->groups[i].pc != pc) continue;
    warp->groups[i] = (sim_group){pc, warp->groups[i].mask | mask, false};
    return;
  }
  warp->groups[warp->group_count++] = (sim_group){pc, mask, parked};
}

static sim_group take_group(sim_warp *warp, int index) {
  const sim_group group = warp->groups[index];
  warp->groups[index] = warp->groups[--warp->group_count];
  return group;
}

static uint32_t members_of(sim_warp *warp, const sim_op *op, uint32_t active) {
  if (!op->members) return warp->existing;
  const uint32_t *row = sim_row(warp, op->members);
  uint32_t members = 0, included = 0;
  SIM_EACH_LANE(lane) {
    members |= row[lane] & -(uint32_t)((active & sim_lane_bits[lane]) != 0);
    included |= row[lane] & sim_lane_bits[lane];
  }
  SIM_EACH_ACTIVE(lane, active & ~included) {
    sim_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "the thread is not in its own member mask %#x", row[lane]);
  }
  return members & warp->existing;
}

// Lets `missing` go on if they all wait at other warp barriers.
static bool release_warp_syncs(sim_warp *warp, const sim_op *ops, uint32_t missing) {
  uint32_t waiting = 0;
  for (int i = 0; i < warp->group_count; ++i)
    if (ops[warp->groups[i].pc].control == SIM_WARP_SYNC) waiting |= warp->groups[i].mask;
  if (missing & ~waiting) return false;
  for (int i = 0; i < warp->group_count; ++i)
    if (warp->groups[i].mask & missing)
      warp->groups[i] = (sim_group){warp->groups[i].pc + 1, warp->groups[i].mask, false};
  return true;
}

static void arrive(sim_warp *warp, const sim_op *op) {
  sim_block *block = warp->block;
  const uint32_t number = sim_lane(warp, op->src[0], 4, 0);
  uint32_t expected = sim_lane(warp, op->src[1], 4, 0);
  if (number >= SIM_BARRIERS || expected % SIM_LANES)
    sim_fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier %u for %u threads",
              number, expected);
  if (!expected) expected = block->warp_count * SIM_LANES;
  if (op->src[2])
    block->barriers[number].votes +=
        __builtin_popcount(sim_predicate(warp, op->src[2]) & warp->existing);
  if (!op->mode) warp->barrier = number;
  block->barriers[number].arrived += SIM_LANES;
  if (block->barriers[number].arrived < expected) return;

  for (sim_warp *other = block->warps; other < block->warps + block->warp_count; ++other) {
    if (other->barrier != (int)number) continue;
    other->barrier = -1;
    other->barrier_votes = block->barriers[number].votes;
  }
  block->barriers[number].arrived = block->barriers[number].votes = 0;
  ++block->epoch;
}

// Runs a group until it splits, waits, ends or comes to the op `stop`. False if the warp yields.
static bool run_group(sim_warp *warp, const sim_op *ops, sim_group group, uint32_t stop,
                      int *slice) {
  const uint32_t mask = group.mask;
  const sim_op *op = ops + group.pc;
  for (const sim_op *const end = ops + stop; op < end; ++op) {
    uint32_t active = mask;
    if (op->guard) {
      active &= sim_predicate(warp, op->guard) ^ op->guard_flip;
      if (!active) continue;
    }
    if (BELAY_LIKELY(op->control == SIM_PLAIN)) {
      op->run(warp, op, active);
      continue;
    }

    const uint32_t pc = op - ops;
    if (op->control == SIM_BRANCH) {
      if (op->immediate <= pc) --*slice;
      if (active == mask && *slice > 0) {
        op = ops + op->immediate - 1;
        continue;
      }
      suspend(warp, op->immediate, active, false);
      suspend(warp, pc + 1, mask & ~active, false);
      return *slice > 0;
    }
    if (op->control == SIM_EXIT) {
      warp->exited |= active;
      suspend(warp, pc + 1, mask & ~active, false);
      return true;
    }

    const uint32_t missing = members_of(warp, op, active) & ~active;
    if (missing && !(op->control == SIM_WARP_SYNC && release_warp_syncs(warp, ops, missing))) {
      suspend(warp, pc, active, true);
      suspend(warp, pc + 1, mask & ~active, false);
      return true;
    }
    if (op->control == SIM_COLLECTIVE) {
      op->run(warp, op, active);
      continue;
    }
    suspend(warp, pc + 1, mask, false);
    ++warp->epoch;
    if (op->control == SIM_WARP_SYNC) return true;
    arrive(warp, op);
    return false;
  }
  suspend(warp, op - ops, mask, false);
  return true;
}

static void run_warp(sim_warp *warp) {
  const sim_kernel *kernel = warp->block->launch->kernel;
  const sim_op *ops = kernel->ops.items;
  int slice = TIME_SLICE;
  while (warp->group_count) {
    int lowest = -1;
    uint32_t stop = kernel->ops.count;
    for (int i = 0; i < warp->group_count; ++i) {
      if (warp->groups[i].parked) continue;
      int higher = i;
      if (lowest < 0 || warp->groups[i].pc < warp->groups[lowest].pc) {
        higher = lowest;
        lowest = i;
      }
      if (higher >= 0) stop = belay_min(stop, warp->groups[higher].pc);
    }
    if (lowest < 0) {
      const sim_group stuck = warp->groups[0];
      const uint32_t missing = members_of(warp, ops + stuck.pc, stuck.mask) & ~stuck.mask;
      sim_fault(warp, ops + stuck.pc, __builtin_ctz(stuck.mask), CUDA_ERROR_LAUNCH_FAILED,
                "lanes %#010x of the warp never reach this instruction (%#010x have exited)",
                missing, missing & warp->exited);
    }
    const sim_group group = take_group(warp, lowest);
    if (group.pc == stop)
      suspend(warp, group.pc, group.mask, false);
    else if (!run_group(warp, ops, group, stop, &slice))
      return;
  }
}

// Whether the block's warps can wait for each other. If not, they take turns in one set of
// registers, which then stays in the cache.
static bool warps_cooperate(const sim_block *block) {
  return block->launch->kernel->has_barrier || block->shared_bytes;
}

static void run_block(sim_block *block) {
  ++block->epoch;
  memset(block->shared, SIM_JUNK, block->shared_bytes);
  memset(block->barriers, 0, sizeof block->barriers);
  for (sim_warp *warp = block->warps; warp < block->warps + block->warp_count; ++warp) {
    warp->exited = 0;
    warp->barrier = -1;
    warp->copies.count = 0;
    suspend(warp, 0, warp->existing, false);
  }

  for (bool progress = true; progress;) {
    progress = false;
    for (uint32_t i = 0; i < block->warp_count; ++i) {
      sim_warp *warp = &block->warps[block->launch->backwards ? block->warp_count - 1 - i : i];
      if (!warp->group_count || warp->barrier >= 0) continue;
      progress = true;
      do run_warp(warp);
      while (warp->group_count && !warps_cooperate(block));
    }
  }

  for (sim_warp *warp = block->warps; warp < block->warps + block->warp_count; ++warp)
    if (warp->group_count)
      sim_fault(warp, block->launch->kernel->ops.items + warp->groups[0].pc - 1, 0,
                CUDA_ERROR_LAUNCH_FAILED, "only %u of the block's %u warps reach barrier %d",
                block->barriers[warp->barrier].arrived / SIM_LANES, block->warp_count,
                warp->barrier);
}

static void run_grid(sim_block *block) {
  if (setjmp(block->on_fault)) return;
  const uint32_t *grid = block->launch->grid;
  const uint64_t count = (uint64_t)grid[0] * grid[1] * grid[2];
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t index = block->launch->backwards ? count - 1 - i : i;
    block->index[0] = index % grid[0];
    block->index[1] = index / grid[0] % grid[1];
    block->index[2] = index / grid[0] / grid[1];
    run_block(block);
  }
}

static void number_threads(sim_block *block) {
  const uint32_t *shape = block->launch->block;
  for (uint32_t z = 0; z < shape[2]; ++z)
    for (uint32_t y = 0; y < shape[1]; ++y)
      for (uint32_t x = 0; x < shape[0]; ++x, ++block->thread_count) {
        block->thread_index[0][block->thread_count] = x;
        block->thread_index[1][block->thread_count] = y;
        block->thread_index[2][block->thread_count] = z;
      }
  block->warp_count = belay_ceil_div(block->thread_count, SIM_LANES);
}

CUresult sim_launch_run(const sim_launch *launch, char out_message[SIM_MESSAGE_BYTES]) {
  const sim_kernel *kernel = launch->kernel;
  sim_block *block = sim_allocate(sizeof *block);
  block->launch = launch;
  block->message = out_message;
  number_threads(block);
  block->shared_bytes = kernel->static_shared_bytes + launch->dynamic_shared_bytes;
  block->shared = sim_allocate(block->shared_bytes);
  if (launch->check_races && block->shared_bytes)
    block->races = sim_races_create(block->shared_bytes);

  const size_t warp_bytes =
      belay_round_up(kernel->register_bytes + (size_t)kernel->local_bytes * SIM_LANES, 64);
  const size_t stride = warps_cooperate(block) ? warp_bytes : 0;
  const size_t storage_bytes = warp_bytes + stride * (block->warp_count - 1);
  char *storage = memset(sim_allocate(storage_bytes), SIM_JUNK, storage_bytes);
  for (uint32_t i = 0; i < block->warp_count; ++i) {
    sim_warp *warp = &block->warps[i];
    warp->block = block;
    warp->banks[0] = storage + i * stride;
    warp->banks[1] = kernel->constants;
    warp->local = warp->banks[0] + kernel->register_bytes;
    warp->first_thread = i * SIM_LANES;
    warp->existing =
        SIM_ALL_LANES >> belay_max(0, (int64_t)(i + 1) * SIM_LANES - block->thread_count);
  }

  run_grid(block);

  const CUresult status = block->status;
  for (uint32_t i = 0; i < block->warp_count; ++i) free(block->warps[i].copies.items);
  free(storage);
  sim_races_destroy(block->races);
  free(block->shared);
  free(block);
  return status;
}
