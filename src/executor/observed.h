// An executor as observers see it: read-only, and only during an activity that names it.
#ifndef BELAY_EXECUTOR_OBSERVED_H_
#define BELAY_EXECUTOR_OBSERVED_H_

#include "belay/operator.h"
#include "executor/plan.h"

struct belay_executor_state;

typedef struct belay_executor_facts {
  const void *handle;        // as the program holds it
  const char *name;          // the operator's
  const belay_operator *op;  // null unless its arguments were declared
  const belay_plan *plan;
  uint64_t asked_bytes;  // the workspace that phase one reports
  int32_t tensor_count;  // tensor i is in the program's buffer BELAY_BUFFER_FIRST_BOUND + i
  bool is_repeatable;
} belay_executor_facts;

// One of the caller's tensors.
typedef struct belay_bound_tensor {
  const belay_tensor *handle;  // null if it is absent; may be dead once phase one has returned
  void *address;               // of its first element; of its spill, while that is being launched
  int64_t offset_bytes;        // from the address of its storage to its first element
} belay_bound_tensor;

// For an executor that has its plan.
belay_executor_facts belay_executor_facts_of(const struct belay_executor_state *executor);

belay_bound_tensor belay_executor_tensor(const struct belay_executor_state *executor,
                                         int32_t index);

// How the caller described tensor `index`, with no address. It borrows from the descriptor, and is
// absent if that is gone.
belay_view belay_executor_tensor_layout(const struct belay_executor_state *executor, int32_t index);

#endif  // BELAY_EXECUTOR_OBSERVED_H_
