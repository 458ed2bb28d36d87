// Launches with tasks that wait for other processes. Such a task gives its thread back, and holds
// up its own queue alone. The queue runs it, and asks its engine for the tasks around it.
#ifndef BELAY_DEVICE_PAUSING_H_
#define BELAY_DEVICE_PAUSING_H_

#include "device/queue.h"

// What a kernel of the kind BELAY_TASK_COLLECTIVE really is. It has no `run`.
typedef struct belay_pausing_kernel {
  belay_kernel kernel;

  // Called inside the submit, so in the program's order. `name` is the launch's. It and `params`
  // last until `finish`. A failure refuses the submit.
  belay_status (*admit)(const void *params, const char *name, belay_queue *queue, void **out_state);

  // Called once the device has finished all earlier work. The operands are in the device's memory.
  // True if the task goes on until `resume` is called.
  bool (*start)(void *state, const belay_call *call, belay_resume resume);

  // Ends every admitted task, also one that was never started, and gives its result.
  belay_status (*finish)(void *state);
} belay_pausing_kernel;

// One submit of a launch whose program can pause.
typedef struct belay_passage belay_passage;

belay_status belay_passage_create(const belay_launch *launch, belay_queue *queue,
                                  belay_passage **out_passage);

// Runs `command` from where it paused. True if it pauses again, until `resume` is called; otherwise
// it has ended with `*out_status`.
bool belay_passage_advance(belay_passage *passage, const belay_command *command,
                           const belay_engine *engine, void *engine_state, belay_resume resume,
                           belay_status *out_status);

// Gives up the tasks that have not run, and keeps the thread's message. Accepts null.
void belay_passage_destroy(belay_passage *passage);

#endif  // BELAY_DEVICE_PAUSING_H_
