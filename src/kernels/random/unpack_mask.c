#include <string.h>

#include "kernels/random/random.h"

// Copies the byte into all eight, keeps bit i of copy i, and carries any set bit to a known place.
static uint64_t spread(uint8_t bits) {
  const uint64_t ones = UINT64_C(0x0101010101010101);
  return ((bits * ones & UINT64_C(0x8040201008040201)) + 0x7f * ones) >> 7 & ones;
}

static belay_status unpack(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const uint8_t *mask = call->inputs[0].data;
  uint8_t *flags = call->outputs[0].data;
  int64_t i = begin;
  for (; i + 8 <= end; i += 8) {
    const uint64_t eight = spread(mask[i / 8]);
    memcpy(flags + i, &eight, sizeof eight);
  }
  for (; i < end; ++i) flags[i] = mask[i / 8] >> i % 8 & 1;
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  return belay_parallel_for(call->outputs[0].numel, 8 * belay_grain(1), unpack, (void *)call);
}

const belay_kernel belay_kernel_unpack_mask = {.name = "unpack_mask", .run = run};
