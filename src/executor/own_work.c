#include "executor/own_work.h"

#include "executor/state.h"

belay_executor *belay_own_work_create(const char *name) {
  belay_executor_state *state = belay_state_create(name);
  return state ? &state->handle : NULL;
}

belay_status belay_own_work_launch(belay_executor *executor, aclrtStream stream) {
  const belay_status status = belay_state_launch_own(executor->state, stream);
  belay_state_destroy(executor->state);
  return status;
}
