// Places temporaries in a workspace, so that two that are alive together share no byte.
#ifndef BELAY_EXECUTOR_WORKSPACE_H_
#define BELAY_EXECUTOR_WORKSPACE_H_

#include <stdint.h>

#include "belay/status.h"

#define BELAY_WORKSPACE_ALIGNMENT 64

typedef struct belay_lifetime {
  int64_t size_bytes;
  int32_t first_task;
  int32_t last_task;  // inclusive
  int64_t offset_bytes;
} belay_lifetime;

// Sets each `offset_bytes`. `lifetimes` is sorted by first task. Largest first, ties by index, each
// takes the tightest gap among those already placed that live with it. A pure function.
belay_status belay_workspace_place(belay_lifetime *lifetimes, int32_t count,
                                   int64_t *out_size_bytes);

#endif  // BELAY_EXECUTOR_WORKSPACE_H_
