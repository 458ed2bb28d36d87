// Where the program called belay from. Capturing a stack that was seen before takes a few hundred
// nanoseconds; names and lines are looked up only for a report.
#ifndef BELAY_CHECK_STACK_H_
#define BELAY_CHECK_STACK_H_

#include <stdint.h>

#include "device/finding.h"

// Return addresses, innermost first, without belay's own. Equal stacks are one object, which lasts.
typedef struct belay_stack {
  int64_t count;
  uintptr_t addresses[];
} belay_stack;

// Loads the unwinder. Called once, without the lock.
void belay_stacks_start(void);

// The calling thread's stack, inside `call`, which must last.
belay_site belay_site_here(const char *call);

// A copy of `name` that lasts. Equal names are one copy.
const char *belay_lasting_name(const char *name);

#endif  // BELAY_CHECK_STACK_H_
