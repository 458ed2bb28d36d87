// How a layer below the checker reports a mistake that only it can see. The checker prints, counts
// and suppresses it like its own. Without the checker these do nothing.
//
// Any thread may call them, a worker included, with any lock held. They take the checker's lock.
#ifndef BELAY_DEVICE_FINDING_H_
#define BELAY_DEVICE_FINDING_H_

#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"
#include "device/rules.h"

// Where the program made a call. It is plain data, and stays valid for the life of the process.
typedef struct belay_site {
  const char *call;                 // the entry point; null for no site
  const struct belay_stack *stack;  // null if it could not be recorded
} belay_site;

// A line of a kernel's source. The strings are borrowed.
typedef struct belay_source_line {
  const char *role;  // what happens there, as in "written by DataCopy"
  const char *file;  // null for no line
  int line;
} belay_source_line;

// Two findings with the same rule, format, origin and lines are repeats of one.
typedef struct belay_concern {
  belay_rule rule;
  belay_site origin;           // of the call at fault
  belay_source_line lines[2];  // optional; the first is the finding's location
  const char *subject;         // optional: an argument or a chip, which tells findings apart and
                               // which suppressions can name
  const char *fix;             // a sentence
} belay_concern;

// Whether the checker runs with `rule` on.
bool belay_finding_is_wanted(belay_rule rule);

// The calling thread's stack, inside the entry point `call`, which is copied. On the thread that
// runs a queued launch, and with a null `call`, it is the origin of that launch: take it before a
// parallel loop and hand it to the workers.
belay_site belay_origin(const char *call);

// Writes the innermost place in the program's own code, as "train.py:12" or "step at main.c:40", or
// nothing if none is known. It is slow the first time for each origin.
void belay_origin_text(belay_site origin, char *out_text, size_t capacity_bytes);

// Reports `concern` under a sentence with no full stop. `format` must be a constant.
void belay_finding_raise(const belay_concern *concern, const char *format, ...) BELAY_PRINTF(2, 3);

#endif  // BELAY_DEVICE_FINDING_H_
