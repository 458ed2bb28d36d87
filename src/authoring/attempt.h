// For the calls whose failure must not stick: the author checks their result, and may go on.
#ifndef BELAY_AUTHORING_ATTEMPT_H_
#define BELAY_AUTHORING_ATTEMPT_H_

#include <stdlib.h>

#include "executor/state.h"

// Whether an attempt may begin. An earlier failure that has stuck stays.
static inline bool belay_attempt_begin(belay_executor *executor) {
  return belay_executor_status(executor) == BELAY_OK;
}

// Gives `result`, or null if the attempt failed. The thread's message then says why.
static inline void *belay_attempt_end(belay_executor *executor, const void *result) {
  if (belay_executor_status(executor) == BELAY_OK) return (void *)result;
  free(executor->state->message);
  executor->state->message = NULL;
  executor->state->status = BELAY_OK;
  return NULL;
}

#define BELAY_ATTEMPT(executor, call) \
  (belay_attempt_begin(executor) ? belay_attempt_end((executor), (call)) : NULL)

#endif  // BELAY_AUTHORING_ATTEMPT_H_
