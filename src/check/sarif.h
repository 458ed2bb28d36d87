// The findings as a SARIF 2.1.0 log. It is a whole document after every step, so a crash loses
// nothing, and several processes can add to one.
#ifndef BELAY_CHECK_SARIF_H_
#define BELAY_CHECK_SARIF_H_

#include "check/rules.h"
#include "check/symbols.h"

// Makes `path` a log with no result. Thread-safe.
belay_status belay_sarif_create(const char *path);

typedef struct belay_sarif_stack {
  const char *title;
  const belay_frames *frames;
} belay_sarif_stack;

// The first stack gives the result's location. False, with errno set, if it cannot be added.
bool belay_sarif_add(const char *path, belay_rule rule, const char *message,
                     const belay_sarif_stack *stacks, int stack_count);

#endif  // BELAY_CHECK_SARIF_H_
