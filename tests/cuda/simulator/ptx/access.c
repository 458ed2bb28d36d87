// Turns a warp's addresses into host pointers, checking bounds and alignment.
#include <inttypes.h>

#include "ptx/machine.h"

static const char *const space_names[] = {"global", "shared", "local", "parameter"};

// A span of which each lane may have a copy of its own.
typedef struct window {
  sim_span span;
  size_t lane_stride;
} window;

static bool find_global(sim_block *block, uint64_t address, sim_span *out_span, char *out_why) {
  const uint32_t known = belay_min(block->span_count, SIM_COUNT(block->spans));
  for (uint32_t i = 0; i < known; ++i) {
    if (address - block->spans[i].address >= block->spans[i].size_bytes) continue;
    *out_span = block->spans[i];
    return true;
  }
  const sim_device_memory *memory = &block->launch->memory;
  if (!memory->find(memory->self, address, out_span, out_why)) return false;
  block->spans[block->span_count++ % SIM_COUNT(block->spans)] = *out_span;
  return true;
}

// The window that one lane's access lies in.
static inline window locate(sim_warp *warp, const sim_op *op, int lane, sim_space space,
                            uint64_t address, uint32_t size_bytes, sim_access access) {
  sim_block *block = warp->block;
  const sim_kernel *kernel = block->launch->kernel;
  uint64_t tag = 0;
  if (space == SIM_GENERIC) {
    space = address >> SIM_WINDOW_SHIFT < SIM_GENERIC ? address >> SIM_WINDOW_SHIFT : SIM_GLOBAL;
    tag = (uint64_t)space << SIM_WINDOW_SHIFT;
  }
  const char *verb = access & SIM_WRITE ? "write" : "read";
  window found = {0};
  char why[SIM_MESSAGE_BYTES];
  if (space == SIM_SHARED)
    found.span = (sim_span){tag + SIM_SHARED_START, block->shared_bytes, block->shared, true};
  else if (space == SIM_LOCAL)
    found = (window){{tag, kernel->local_bytes, warp->local, true}, kernel->local_bytes};
  else if (space == SIM_PARAM)
    found.span = (sim_span){tag, kernel->parameter_bytes, block->launch->parameters, false};
  else if (!find_global(block, address, &found.span, why))
    sim_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "invalid global %s of %u bytes at %#" PRIx64 ": %.300s", verb, size_bytes, address,
              why);

  const uint64_t offset = address - found.span.address;
  if (offset >= found.span.size_bytes || size_bytes > found.span.size_bytes - offset)
    sim_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "invalid %s %s of %u bytes at %#" PRIx64 ": offset %" PRId64 " in %" PRIu64 " bytes",
              space_names[space], verb, size_bytes, address, (int64_t)offset,
              found.span.size_bytes);
  if (address & (size_bytes - 1) && size_bytes && !(size_bytes & (size_bytes - 1)))
    sim_fault(warp, op, lane, CUDA_ERROR_MISALIGNED_ADDRESS,
              "misaligned %s %s of %u bytes at %#" PRIx64, space_names[space], verb, size_bytes,
              address);
  if (access & SIM_WRITE && !found.span.writable)
    sim_fault(warp, op, lane, CUDA_ERROR_ILLEGAL_ADDRESS,
              "write to read-only %s memory at %#" PRIx64, space_names[space], address);
  return found;
}

void sim_resolve(sim_warp *warp, const sim_op *op, uint32_t mask, sim_space space, sim_operand base,
                 int64_t offset, uint32_t size_bytes, sim_access access,
                 char *out_pointers[SIM_LANES]) {
  sim_block *block = warp->block;
  const uint64_t *bases = sim_row(warp, base);
  // Addresses in the small spaces have 32 bits, and compilers let them wrap around.
  const uint64_t kept = space == SIM_GLOBAL || space == SIM_GENERIC ? UINT64_MAX : UINT32_MAX;
  uint64_t addresses[SIM_LANES];
  SIM_EACH_LANE(lane) addresses[lane] = (bases[lane] + offset) & kept;

  // Nearly always every lane is in the window of the first, which one pass over vectors shows.
  const int first = __builtin_ctz(mask);
  window found = locate(warp, op, first, space, addresses[first], size_bytes, access);
  if (mask != SIM_ALL_LANES) {
    uint64_t filler[SIM_LANES];
    SIM_EACH_LANE(lane) filler[lane] = addresses[first];
    sim_blend64(addresses, addresses, filler, mask);
  }
  const uint64_t last = found.span.size_bytes - size_bytes;
  uint64_t outside = 0, bits = 0;
  uintptr_t *pointers = (uintptr_t *)out_pointers;
  SIM_EACH_LANE(lane) {
    const uint64_t inside = addresses[lane] - found.span.address;
    outside |= inside | (last - inside);
    bits |= addresses[lane];
    pointers[lane] = (uintptr_t)found.span.host + inside;
  }
  const bool scattered = outside >> 63 || bits & (size_bytes - 1);
  if (scattered || found.lane_stride) {
    SIM_EACH_ACTIVE(lane, mask) {
      if (scattered) found = locate(warp, op, lane, space, addresses[lane], size_bytes, access);
      pointers[lane] = (uintptr_t)found.span.host + lane * found.lane_stride +
                       (addresses[lane] - found.span.address);
    }
  }
  SIM_EACH_ACTIVE(lane, ~mask) out_pointers[lane] = (char *)block->sink;

  if (!block->races || access & SIM_SYNCHRONIZING) return;
  uint32_t in_shared = space == SIM_SHARED ? mask : 0;
  if (space == SIM_GENERIC)
    SIM_EACH_ACTIVE(lane, mask)
      in_shared |= (uint32_t)(addresses[lane] >> SIM_WINDOW_SHIFT == SIM_SHARED) << lane;
  if (in_shared) sim_races_check(warp, op, in_shared, out_pointers, size_bytes, access & SIM_WRITE);
}
