// The rules on the arguments of one phase two: overlap and workspace.
#ifndef BELAY_CHECK_OPERANDS_H_
#define BELAY_CHECK_OPERANDS_H_

#include "check/stack.h"
#include "device/observer.h"

// `workspace` is as the program passed it.
void belay_operands_check(const struct belay_executor_state *executor,
                          const belay_memory *workspace, belay_site site);

#endif  // BELAY_CHECK_OPERANDS_H_
