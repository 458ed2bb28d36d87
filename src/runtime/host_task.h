// The runtime's own launches: one host function, in stream order on any device.
#ifndef BELAY_RUNTIME_HOST_TASK_H_
#define BELAY_RUNTIME_HOST_TASK_H_

#include "runtime/submit.h"

// Defines the program `variable`. The input of `function` is a copy of a `value_type`, as bytes. If
// `output_bytes` is not 0, it also has an output of that many bytes of device memory.
#define BELAY_HOST_TASK(variable, title, function, value_type, output_bytes)          \
  static belay_program variable = {                                                   \
      .ref = {1, NULL},                                                               \
      .name = (title),                                                                \
      .tasks =                                                                        \
          &(const belay_task){                                                        \
              .kernel =                                                               \
                  &(const belay_kernel){                                              \
                      .name = (title), .run = (function), .kind = BELAY_TASK_AI_CPU}, \
              .name = (title),                                                        \
              .input_count = 1,                                                       \
              .output_count = (output_bytes) > 0,                                     \
              .views = (const belay_view[]){BELAY_BYTES_VIEW(sizeof(value_type)),     \
                                            BELAY_BYTES_VIEW(output_bytes)},          \
              .places = (const belay_place[]){{.buffer = BELAY_BUFFER_VALUES},        \
                                              {.buffer = BELAY_BUFFER_FIRST_BOUND}}}, \
      .task_count = 1,                                                                \
      .buffer_count = BELAY_BUFFER_FIRST_BOUND + 1,                                   \
      .buffer_names = (const char *const[]){"workspace", "values", "constants", "outputAddr"}};

#define BELAY_BYTES_VIEW(count) \
  { NULL, (const int64_t[]){count}, (const int64_t[]){1}, count, 1, ACL_UINT8 }

static inline belay_status belay_host_task_submit(belay_program *task, void *value, void *output,
                                                  aclrtStream stream) {
  void *buffers[] = {[BELAY_BUFFER_VALUES] = value, [BELAY_BUFFER_FIRST_BOUND] = output};
  return belay_stream_submit(
      stream, &(belay_launch){.program = task,
                              .buffers = buffers,
                              .values_size_bytes = (size_t)task->tasks->views->numel});
}

#endif  // BELAY_RUNTIME_HOST_TASK_H_
