// For the calls whose failure must not stick: the author checks their result, and may go on.
#ifndef BELAY_AUTHORING_ATTEMPT_H_
#define BELAY_AUTHORING_ATTEMPT_H_

#include "executor/state.h"

// Gives `result`, or null if a failure has stuck. That becomes belay_executor_last_failure instead.
void *belay_attempt_end(belay_executor *executor, const void *result);

// Does not begin after an earlier failure has stuck.
#define BELAY_ATTEMPT(executor, call) \
  (belay_executor_status(executor) == BELAY_OK ? belay_attempt_end((executor), (call)) : NULL)

#endif  // BELAY_AUTHORING_ATTEMPT_H_
