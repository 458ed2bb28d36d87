// Where dumped tensors go: a folder for each process, with a .npy file and a line of index.jsonl
// for each tensor. Thread-safe.
#ifndef BELAY_TRACE_DUMP_FOLDER_H_
#define BELAY_TRACE_DUMP_FOLDER_H_

#include <limits.h>

#include "belay/kernel.h"

// One call of an operator, whose tensors share a number.
typedef struct belay_dump_call {
  char folder[PATH_MAX];
  uint64_t number;
  const char *operator_name;
  const char *instance_name;  // optional
} belay_dump_call;

// Numbers the process's next call, and makes its folder in `root` if that is new. Borrows the
// names.
belay_status belay_dump_call_begin(const char *root, const char *operator_name,
                                   const char *instance_name, belay_dump_call *out_call);

// Writes the call's input or output number `position`. `argument_name` is optional. A tensor that
// cannot be read gets only its line, which says why.
belay_status belay_dump_call_write(const belay_dump_call *call, bool is_output, int64_t position,
                                   const char *argument_name, const belay_view *view);

#endif  // BELAY_TRACE_DUMP_FOLDER_H_
