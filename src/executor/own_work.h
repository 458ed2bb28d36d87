// Work that belay records for itself, such as a dump. It is no call of the program's, so observers
// see its launch but no phases.
#ifndef BELAY_EXECUTOR_OWN_WORK_H_
#define BELAY_EXECUTOR_OWN_WORK_H_

#include "belay/executor.h"

// Null, with the message set, if memory is exhausted. `name` must last.
belay_executor *belay_own_work_create(const char *name);

// Queues what was recorded, which must need no workspace, and ends `executor` in any case.
belay_status belay_own_work_launch(belay_executor *executor, aclrtStream stream);

#endif  // BELAY_EXECUTOR_OWN_WORK_H_
