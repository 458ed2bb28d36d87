// A pass: elementwise tasks that run together, all of them over one cache-sized span at a time.
#ifndef BELAY_DEVICE_CPU_PASS_H_
#define BELAY_DEVICE_CPU_PASS_H_

#include "device/program.h"

enum { BELAY_PASS_MAX_TASKS = 16 };

// A task of the elementwise kernel, in a launch.
typedef struct belay_pass_task {
  const belay_task *task;
  const belay_launch *launch;
  uint32_t dense;  // belay_map_dense_operands
} belay_pass_task;

// Gives what running the tasks in order would give. All must run in spans, and have as many
// elements. Where an output of one meets an operand of another, the two must be dense and have the
// same address and element size, so that an element depends only on its like in earlier tasks.
// `is_near` says that the operands are likely to be in the cores' own caches.
belay_status belay_pass_run(const belay_pass_task *tasks, int count, bool is_near);

#endif  // BELAY_DEVICE_CPU_PASS_H_
