// Where the program called belay from. Capturing a stack that was seen before takes a few hundred
// nanoseconds; names and lines are looked up only for a report.
#ifndef BELAY_CHECK_STACK_H_
#define BELAY_CHECK_STACK_H_

#include <stdint.h>

#include "device/finding.h"

// Innermost first. Equal ones are one object, which lasts.
typedef struct belay_python_stack {
  int64_t count;
  const struct belay_frame *frames[];
} belay_python_stack;

// Equal stacks are one object, which lasts.
typedef struct belay_stack {
  const belay_python_stack *python;  // null if no Python code made the call
  int64_t count;
  const uintptr_t *addresses;  // to return to, innermost first, without belay's own
} belay_stack;

// Loads the unwinder. Called once, without the lock.
void belay_stacks_start(void);

// The calling thread's stack, inside `call`, which must last.
belay_site belay_site_here(const char *call);

// The same with only the innermost few frames, and none of Python, which costs less.
belay_site belay_site_in_brief(const char *call);

// The same in a signal handler, for the code that was interrupted at `instruction`.
belay_site belay_site_of_fault(const char *call, uintptr_t instruction);

// A copy of `name` that lasts. Equal names are one copy.
const char *belay_lasting_name(const char *name);

#endif  // BELAY_CHECK_STACK_H_
