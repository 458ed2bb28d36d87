// The kernel of collectives, for HCCL's entry points and for fused operators.
#ifndef BELAY_COLLECTIVE_TASK_H_
#define BELAY_COLLECTIVE_TASK_H_

#include "collective/call.h"
#include "device/pausing.h"

// Its params are a belay_collectives. A submit fails with BELAY_RUNTIME_FAILED if a communicator
// has failed before.
extern const belay_pausing_kernel belay_kernel_collective;

// The params of a task with one call.
typedef struct belay_lone_collective {
  belay_collectives all;
  belay_collective call;
} belay_lone_collective;

// The size of the current device's communicator that is called `name`, and that device's rank in
// it.
belay_status belay_group_find(const char *name, int32_t *out_rank_count, int32_t *out_rank);

// Runs a task on no stream, and waits for it.
belay_status belay_collective_run(const belay_call *call);

#endif  // BELAY_COLLECTIVE_TASK_H_
