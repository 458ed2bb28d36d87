// Makes one call, and holds belay to its promises. Each of these is a finding:
//
// - a failure with an undocumented code, or with no new message that starts with the call's name;
// - a phase one that touches an operand's memory, or that fails and still sets its results;
// - a changed byte that is in no output;
// - a result that depends on what the workspace held, or on strides, offsets or aliasing;
// - a kernel that a GPU lacks, in an operator that does not say so;
// - a huge allocation or workspace for small operands, or a call that does not end.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_RUN_H_
#define BELAY_TESTS_FUZZ_OPERATORS_RUN_H_

#include "fuzz/operators/call.h"

typedef enum fuzz_outcome {
  FUZZ_REFUSED,  // by the making of a handle, or by either phase
  FUZZ_PLANNED,  // phase one accepted it, but it is too large to run
  FUZZ_FAULTED,  // a kernel refused the data
  FUZZ_IDLE,     // it succeeded, with nothing to do
  FUZZ_RAN,      // kernels ran, and succeeded
  FUZZ_OUTCOME_COUNT
} fuzz_outcome;

extern const char *const fuzz_outcome_names[FUZZ_OUTCOME_COUNT];

typedef struct fuzz_result {
  fuzz_outcome outcome;
  double elements;  // of all operands
  bool lacks_library;
  char message[BELAY_MESSAGE_CAPACITY];  // of a refusal or a fault
} fuzz_result;

// Once in a process, around its calls.
void fuzz_run_start(void);
void fuzz_run_stop(void);

// A call that hangs ends the process with SIGPROF, or with SIGALRM if it uses no CPU.
void fuzz_run(const fuzz_call *call, fuzz_result *out_result);

#endif  // BELAY_TESTS_FUZZ_OPERATORS_RUN_H_
