// The memory that a task's exchanges work on: its operands, or else copies of them. Those of a GPU
// are copied through pinned memory. An input that an output overlaps is copied too, unless its call
// is made for that.
#ifndef BELAY_COLLECTIVE_STAGING_H_
#define BELAY_COLLECTIVE_STAGING_H_

#include "collective/call.h"
#include "device/backend.h"

// Pinning is slow, so a communicator keeps its latest block. A zeroed one is empty. Thread-safe.
typedef _Atomic(struct belay_pinned_block *) belay_spare_block;
void belay_spare_block_deinit(belay_spare_block *spare);

typedef struct belay_staging {
  belay_span *spans;  // the inputs and then the outputs, to work on; then the same as given
  int32_t input_count;
  int32_t operand_count;
  void *copies;
  struct belay_pinned_block *pinned;
} belay_staging;

// Sets the spans to the operands.
belay_status belay_staging_init(belay_staging *staging, const belay_call *call);

// Says that `input` needs no copy on the host, though an output overlaps it.
void belay_staging_exempt(belay_staging *staging, int32_t input);

// Makes the copies, and points the spans at them.
belay_status belay_staging_load(belay_staging *staging, int32_t ordinal, belay_spare_block *spare);

// Gives the outputs to the device.
belay_status belay_staging_store(const belay_staging *staging);

// Accepts a zeroed one.
void belay_staging_deinit(belay_staging *staging, belay_spare_block *spare);

#endif  // BELAY_COLLECTIVE_STAGING_H_
