// A plan as a Graphviz drawing: the flow of data through its tasks, and a map of its workspace.
#ifndef BELAY_TRACE_DOT_H_
#define BELAY_TRACE_DOT_H_

#include <stdio.h>

#include "executor/plan.h"

// The text depends on the plan alone, and holds no address. A failure shows in ferror(out).
void belay_dot_write(FILE *out, const belay_plan *plan);

#endif  // BELAY_TRACE_DOT_H_
