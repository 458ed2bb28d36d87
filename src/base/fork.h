// What keeps belay's state whole across a fork, whatever other threads are doing.
//
// The forking thread takes every lock whose state the child needs, so no other thread is half way
// through a change. The handlers are registered at load: one that was registered on first use could
// miss a fork that has begun, and the order of the locks would depend on the program. It also lets
// the program's own handlers call belay.
#ifndef BELAY_BASE_FORK_H_
#define BELAY_BASE_FORK_H_

#include <pthread.h>

#include "base/spinlock.h"

// A thread that holds a lock may wait only for locks of a lower rank. A fork takes them from the
// highest down, and the child's handlers run from the lowest up. The numbers are the priorities of
// constructors.
#define BELAY_RANK_LEAF 101
#define BELAY_RANK_RECORDER 102
#define BELAY_RANK_CHECKER 103
#define BELAY_RANK_OBSERVERS 104
#define BELAY_RANK_RUNTIME 105

// At file scope. The last three are as for pthread_atfork, and run at every fork, also if their
// module has never been used.
#define BELAY_AT_FORK(rank, before, in_parent, in_child)                \
  __attribute__((constructor(rank))) static void add_##in_child(void) { \
    (void)pthread_atfork(before, in_parent, in_child);                  \
  }

// The same for a spinlock whose state both processes keep as it is. `name` is any identifier.
#define BELAY_HOLD_OVER_FORK(rank, name, lock)                       \
  static void hold_##name(void) { belay_spinlock_acquire(lock); }    \
  static void release_##name(void) { belay_spinlock_release(lock); } \
  BELAY_AT_FORK(rank, hold_##name, release_##name, release_##name)

#endif  // BELAY_BASE_FORK_H_
