// Showing a call's arguments to a plan function, with nothing in them that is not in the key.
#ifndef BELAY_EXECUTOR_PRESENT_H_
#define BELAY_EXECUTOR_PRESENT_H_

#include "executor/state.h"

// Checks the `arguments` that `state` has bound against its operator's declaration, and gives one
// value for each, which lives as long as the executor's graph.
belay_status belay_state_present(belay_executor_state *state, const belay_argument *arguments,
                                 const belay_value **out_values);

#endif  // BELAY_EXECUTOR_PRESENT_H_
