#include "device/pausing.h"

#include <stdlib.h>

struct belay_passage {
  const belay_program *program;  // the command keeps it alive
  int32_t next_task;
  bool has_started;  // the next task
  void *states[];    // by task; null unless it is admitted and unfinished
};

static const belay_pausing_kernel *kernel_of(const belay_passage *passage, int32_t task) {
  const belay_kernel *kernel = passage->program->tasks[task].kernel;
  return kernel->kind == BELAY_TASK_COLLECTIVE ? (const belay_pausing_kernel *)kernel : NULL;
}

belay_status belay_passage_create(const belay_launch *launch, belay_queue *queue,
                                  belay_passage **out_passage) {
  const belay_program *program = launch->program;
  belay_passage *passage =
      calloc(1, sizeof *passage + (size_t)program->task_count * sizeof(void *));
  if (!passage) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a launch");
  passage->program = program;
  belay_status status = BELAY_OK;
  for (int32_t i = 0; i < program->task_count && status == BELAY_OK; ++i) {
    const belay_pausing_kernel *kernel = kernel_of(passage, i);
    if (kernel)
      status = kernel->admit(program->tasks[i].params, program->name, queue, &passage->states[i]);
  }
  if (status == BELAY_OK)
    *out_passage = passage;
  else
    belay_passage_destroy(passage);
  return status;
}

// Runs the tasks up to the next one that can pause.
static belay_status approach(belay_passage *passage, const belay_command *command,
                             const belay_engine *engine, void *engine_state) {
  const int32_t first = passage->next_task;
  const int32_t task_count = passage->program->task_count;
  while (passage->next_task < task_count && !kernel_of(passage, passage->next_task))
    ++passage->next_task;
  if (passage->next_task > first)
    BELAY_TRY(engine->run_tasks(engine_state, command, first, passage->next_task));
  return passage->next_task < task_count && engine->drain ? engine->drain(engine_state) : BELAY_OK;
}

static belay_status start(belay_passage *passage, const belay_launch *launch, belay_resume resume,
                          bool *out_pauses) {
  const int32_t index = passage->next_task;
  const belay_task *task = &passage->program->tasks[index];
  const int32_t count = belay_task_operand_count(task);
  belay_view *views = belay_scratch_push((size_t)(count + 1) * sizeof *views);
  if (!views) return BELAY_OUT_OF_MEMORY;
  for (int32_t i = 0; i < count; ++i) views[i] = belay_task_view(task, i, launch->buffers);
  const belay_call call = belay_task_call(task, views);
  passage->has_started = true;
  *out_pauses = kernel_of(passage, index)->start(passage->states[index], &call, resume);
  belay_scratch_pop(views);
  return BELAY_OK;
}

static belay_status finish(belay_passage *passage, int32_t task) {
  void *state = passage->states[task];
  passage->states[task] = NULL;
  return kernel_of(passage, task)->finish(state);
}

bool belay_passage_advance(belay_passage *passage, const belay_command *command,
                           const belay_engine *engine, void *engine_state, belay_resume resume,
                           belay_status *out_status) {
  const int32_t task_count = passage->program->task_count;
  bool pauses = false;
  belay_status status = BELAY_OK;
  while (status == BELAY_OK && !pauses && passage->next_task < task_count) {
    if (passage->has_started) {
      passage->has_started = false;
      status = finish(passage, passage->next_task++);
      continue;
    }
    status = approach(passage, command, engine, engine_state);
    if (status == BELAY_OK && passage->next_task < task_count)
      status = start(passage, command->launch, resume, &pauses);
  }
  *out_status = status;
  return pauses;
}

void belay_passage_destroy(belay_passage *passage) {
  if (!passage) return;
  for (int32_t i = passage->next_task; i < passage->program->task_count; ++i)
    if (passage->states[i]) (void)finish(passage, i);
  free(passage);
}
