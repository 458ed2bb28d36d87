// What a device is asked to run.
//
// A program is an immutable list of tasks whose operands lie at fixed offsets in numbered buffers.
// A launch gives those buffers addresses. So one program serves every call with the same shapes.
#ifndef BELAY_DEVICE_PROGRAM_H_
#define BELAY_DEVICE_PROGRAM_H_

#include "base/ref.h"
#include "belay/kernel.h"

enum {
  BELAY_BUFFER_WORKSPACE,   // the caller's workspace, which holds the temporaries
  BELAY_BUFFER_VALUES,      // host values of one launch: scalars, seeds and host tensors
  BELAY_BUFFER_CONSTANTS,   // host values that belong to the program
  BELAY_BUFFER_FIRST_BOUND  // from here on, the caller's tensors and shape cells
};

// Where an operand's first element lies. An absent operand is in buffer BELAY_BUFFER_NONE.
#define BELAY_BUFFER_NONE (-1)
typedef struct belay_place {
  int32_t buffer;
  int32_t temporary;  // in the workspace, which of the program's temporaries it lies in
  int64_t offset_bytes;
} belay_place;

// What is known of a task's arithmetic without knowing its kernel.
typedef enum belay_task_form {
  BELAY_FORM_KERNEL,       // nothing
  BELAY_FORM_ELEMENTWISE,  // each element of its one output comes from the same one of each input
  BELAY_FORM_CHOICE,       // and is that of one input, chosen by another
  BELAY_FORM_CAST,         // or is that of its one input, in another type
  BELAY_FORM_COPY,         // or in the same
} belay_task_form;

// What work does with some memory.
typedef enum belay_role {
  BELAY_ROLE_INPUT,    // reads it
  BELAY_ROLE_OUTPUT,   // writes all of it
  BELAY_ROLE_UPDATED,  // reads it, or writes only a part
  BELAY_ROLE_SCRATCH,  // leaves nothing of use in it
} belay_role;

// A task reads its inputs and writes its outputs and scratch, and touches no other device memory.
typedef struct belay_task {
  const belay_kernel *kernel;
  const char *name;  // the kernel's, or the formulas of a fused chain
  const void *params;
  int32_t input_count;
  int32_t output_count;
  int32_t scratch_count;
  belay_task_form form;
  const belay_view *views;    // inputs, outputs, then scratch; their data pointers are null
  const belay_place *places;  // one per view
} belay_task;

static inline int32_t belay_task_operand_count(const belay_task *task) {
  return task->input_count + task->output_count + task->scratch_count;
}

static inline belay_role belay_task_role(const belay_task *task, int32_t operand) {
  const int32_t output = operand - task->input_count;
  if (output < 0) return BELAY_ROLE_INPUT;
  if (output >= task->output_count) return BELAY_ROLE_SCRATCH;
  return task->kernel->updates & BELAY_OUTPUT(output) ? BELAY_ROLE_UPDATED : BELAY_ROLE_OUTPUT;
}

// What the task's kernel is given, if `views` are its operands.
static inline belay_call belay_task_call(const belay_task *task, const belay_view *views) {
  const belay_view *outputs = views + task->input_count;
  return (belay_call){views,
                      outputs,
                      outputs + task->output_count,
                      task->input_count,
                      task->output_count,
                      task->scratch_count,
                      task->params};
}

// A device tensor that the operator declares, as its caller described it.
typedef struct belay_program_argument {
  const char *name;
  belay_view view;  // with no data pointer; its first element is at the start of `buffer`
  int32_t buffer;
  int32_t shape_buffer;  // the cell that gets its data-dependent shape, or BELAY_BUFFER_NONE
  int32_t member;        // its position in a list, or -1
  bool is_input;
  bool is_output;
} belay_program_argument;

typedef struct belay_program {
  belay_ref ref;
  const char *name;  // the operator's
  const belay_task *tasks;
  int32_t task_count;
  int32_t buffer_count;
  const char *const *buffer_names;          // an argument's name, for each buffer
  const belay_program_argument *arguments;  // for observers, in the order of the prototype
  int32_t argument_count;
  bool can_pause;  // a task has the kind BELAY_TASK_COLLECTIVE
  bool can_fuse;   // with its neighbours in a queue: all tasks are elementwise, and settings allow
  int64_t workspace_size_bytes;
  double bytes;                  // read and written by all tasks
  double flops;                  // of the tasks whose kernels count them
  belay_ref *checker_digest;     // released with the program
  _Atomic(belay_ref *) lowered;  // the back end's, likewise
} belay_program;

// Borrowed from the caller for the duration of a submit. Work that outlives the submit retains
// `program` and each of `retained`, copies the arrays, and copies the `values_size_bytes` bytes at
// buffers[BELAY_BUFFER_VALUES] to memory aligned for any type.
typedef struct belay_launch {
  belay_program *program;
  void *const *buffers;  // program->buffer_count addresses
  size_t values_size_bytes;
  belay_ref *const *retained;
  int32_t retained_count;
} belay_launch;

// Operand `index` of `task`, with its address in `buffers`.
static inline belay_view belay_task_view(const belay_task *task, int32_t index,
                                         void *const *buffers) {
  belay_view view = task->views[index];
  const belay_place place = task->places[index];
  if (place.buffer != BELAY_BUFFER_NONE)
    view.data = (char *)buffers[place.buffer] + place.offset_bytes;
  return view;
}

#endif  // BELAY_DEVICE_PROGRAM_H_
