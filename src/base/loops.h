// The pool's side of the parallel loops in parallel.c.
#ifndef BELAY_BASE_LOOPS_H_
#define BELAY_BASE_LOOPS_H_

#include <stdbool.h>

#include "base/pool.h"

// Whether some loop has ranges that nobody has claimed. Sequentially consistent.
bool belay_loops_open(void);

// Does ranges of one such loop, until it runs out or the caller is wanted elsewhere.
void belay_loops_help(const belay_signal *waiter);

// In the child of a fork, drops the loops of the threads that are gone.
void belay_loops_forget(void);

#endif  // BELAY_BASE_LOOPS_H_
