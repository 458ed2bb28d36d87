// Fusion across launches, for the launches of elementwise tasks at the head of a queue.
//
// Each task is put off until the first later one that touches its memory, and shares a pass with
// that one if it can. So a chain of operators, or an optimizer's steps over a list of tensors,
// reads and writes each array once and ends in one barrier. No store is left out, and no bit
// changes.
#ifndef BELAY_DEVICE_CPU_FUSION_H_
#define BELAY_DEVICE_CPU_FUSION_H_

#include "base/bytes.h"
#include "device/backlog.h"

// One queue's plan for the launches that it took last. A zeroed one is ready for use. Its arrays
// are kept from one plan to the next.
typedef struct belay_fusion {
  belay_bytes members;
  belay_bytes accesses;
  belay_bytes order;
  belay_bytes regions;
  belay_bytes passes;
  int32_t waiting_pass_count;
  int32_t next_launch;
  bool is_near;
  uint64_t joined_count;  // of all the tasks that have ever joined another's pass
} belay_fusion;

// The engine's `fuse`, `run_fused` and `destroy`, for a state from calloc.
int32_t belay_fusion_plan(void *state, belay_backlog *backlog);
belay_status belay_fusion_run_next(void *state);
void belay_fusion_destroy(void *state);

#endif  // BELAY_DEVICE_CPU_FUSION_H_
