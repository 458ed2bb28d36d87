// The executor. An aclOpExecutor handle points to a belay_executor.
#ifndef BELAY_EXECUTOR_H_
#define BELAY_EXECUTOR_H_

#include "belay/operator.h"

BELAY_BEGIN_C

struct belay_executor {
  belay_object object;
  struct belay_executor_state *state;
  uint64_t reserved[2];
};

BELAY_API belay_status belay_executor_set_repeatable(belay_executor *executor);
BELAY_API belay_status belay_executor_destroy(belay_executor *executor);

BELAY_END_C

#endif  // BELAY_EXECUTOR_H_
