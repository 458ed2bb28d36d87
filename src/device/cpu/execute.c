// Runs launches, copies and fills.
#include <string.h>

#include "base/arith.h"
#include "device/cpu/cpu.h"
#include "device/observer.h"

// The least that is worth giving to another thread.
enum { TRANSFER_GRAIN_BYTES = 256 << 10 };

enum { STACK_OPERANDS = 16 };

static inline __attribute__((always_inline)) belay_status run_task(const belay_task *task,
                                                                   void *const *buffers,
                                                                   belay_view *views) {
  const int32_t count = belay_task_operand_count(task);
  for (int32_t i = 0; i < count; ++i) views[i] = belay_task_view(task, i, buffers);
  const belay_call call = belay_task_call(task, views);
  return task->kernel->run(&call);
}

__attribute__((noinline)) belay_status belay_cpu_run_task(const belay_task *task,
                                                          void *const *buffers) {
  belay_view *views = belay_scratch_push((size_t)belay_task_operand_count(task) * sizeof *views);
  if (!views) return BELAY_OUT_OF_MEMORY;
  const belay_status status = run_task(task, buffers, views);
  belay_scratch_pop(views);
  return status;
}

// One activity serves all steps of a command, since clearing it costs more than telling of it.
static inline void announce(belay_activity *step, belay_activity_kind kind, const belay_task *task,
                            belay_status status) {
  if (!step || !belay_is_observed(BELAY_ACTIVITY_BIT(kind))) return;
  step->kind = kind;
  step->task = task;
  step->status = status;
  (void)belay_observers_tell(step);
}

static inline __attribute__((always_inline)) belay_status run_launch(const belay_command *command,
                                                                     int32_t first, int32_t end,
                                                                     belay_activity *step) {
  const belay_launch *launch = command->launch;
  const belay_program *program = launch->program;
  belay_view views[STACK_OPERANDS];
  for (int32_t i = first; i < end; ++i) {
    const belay_task *task = &program->tasks[i];
    announce(step, BELAY_ACTIVITY_TASK_BEGIN, task, BELAY_OK);
    const belay_status status = BELAY_LIKELY(belay_task_operand_count(task) <= STACK_OPERANDS)
                                    ? run_task(task, launch->buffers, views)
                                    : belay_cpu_run_task(task, launch->buffers);
    announce(step, BELAY_ACTIVITY_TASK_END, task, status);
    if (BELAY_UNLIKELY(status != BELAY_OK)) {
      belay_message_prefix(program->name);
      return status;
    }
  }
  return BELAY_OK;
}

// The items are the bytes of all rows, end to end, so one long row splits as well as many short.
static belay_status copy_range(void *context, int64_t begin, int64_t end) {
  const belay_copy_command *copy = context;
  size_t row = (size_t)begin / copy->row_bytes;
  size_t column = (size_t)begin % copy->row_bytes;
  for (size_t left = (size_t)(end - begin); left > 0; ++row, column = 0) {
    const size_t size_bytes = left < copy->row_bytes - column ? left : copy->row_bytes - column;
    memmove((char *)copy->destination + row * copy->destination_pitch_bytes + column,
            (const char *)copy->source + row * copy->source_pitch_bytes + column, size_bytes);
    left -= size_bytes;
  }
  return BELAY_OK;
}

static belay_status run_copy(belay_copy_command copy) {
  const int64_t size_bytes = (int64_t)belay_copy_bytes(&copy);
  return belay_parallel_for(size_bytes,
                            belay_copy_overlaps(&copy) ? size_bytes : TRANSFER_GRAIN_BYTES,
                            copy_range, &copy);
}

static belay_status fill_range(void *context, int64_t begin, int64_t end) {
  const belay_fill_command *fill = context;
  memset((char *)fill->destination + begin, fill->value, (size_t)(end - begin));
  return BELAY_OK;
}

static belay_status run_fill(belay_fill_command fill) {
  return belay_parallel_for((int64_t)fill.size_bytes, TRANSFER_GRAIN_BYTES, fill_range, &fill);
}

static inline __attribute__((always_inline)) belay_status run(const belay_command *command,
                                                              belay_activity *step) {
  if (BELAY_LIKELY(command->kind == BELAY_COMMAND_LAUNCH))
    return run_launch(command, 0, command->launch->program->task_count, step);
  return command->kind == BELAY_COMMAND_COPY ? run_copy(command->copy) : run_fill(command->fill);
}

__attribute__((noinline)) static belay_status run_observed(const belay_command *command) {
  belay_activity *step = &(belay_activity){.stream = command->stream, .command = command};
  announce(step, BELAY_ACTIVITY_COMMAND_BEGIN, NULL, BELAY_OK);
  const belay_status status = run(command, step);
  announce(step, BELAY_ACTIVITY_COMMAND_END, NULL, status);
  return status;
}

belay_status belay_cpu_run_tasks(void *state, const belay_command *command, int32_t first,
                                 int32_t end) {
  (void)state;
  belay_activity step = {.stream = command->stream, .command = command};
  return run_launch(command, first, end, command->serial != 0 ? &step : NULL);
}

belay_status belay_cpu_execute(const belay_command *command) {
  return BELAY_UNLIKELY(command->serial != 0) ? run_observed(command) : run(command, NULL);
}
