// The task behind a launcher: it hands its operands to a block function.
#ifndef BELAY_AUTHORING_BLOCK_TASK_H_
#define BELAY_AUTHORING_BLOCK_TASK_H_

#include "base/arena.h"
#include "belay/launcher.h"

// An operand that is one tensor, in belay_block_task.member_counts.
#define BELAY_NOT_A_LIST (-1)

// Its plan owns it, and the task's params are a pointer to it.
typedef struct belay_block_task {
  belay_kernel kernel;
  belay_launcher launcher;
  belay_block block;  // all but the index and the operands
  bool in_order;
  bool has_shape;                // the task's last output is the shape tensor
  const int32_t *member_counts;  // for the inputs, the outputs, then the workspace
  belay_arena arena;
} belay_block_task;

belay_status belay_block_task_run(const belay_call *call);

#endif  // BELAY_AUTHORING_BLOCK_TASK_H_
