#include "authoring/attempt.h"

#include <stdlib.h>

void *belay_attempt_end(belay_executor *executor, const void *result) {
  if (belay_executor_status(executor) == BELAY_OK) return (void *)result;
  belay_executor_state *state = executor->state;
  free(state->passed_failure.message);
  state->passed_failure = state->failure;
  state->failure = (belay_failure){BELAY_OK, NULL};
  return NULL;
}

belay_status belay_executor_last_failure(const belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  return belay_failure_recall(state->failure.status != BELAY_OK ? &state->failure
                                                                : &state->passed_failure);
}
