// A gate holds a stream up, so that a test can see what has not run yet.
#ifndef BELAY_TESTS_SUPPORT_GATE_H_
#define BELAY_TESTS_SUPPORT_GATE_H_

#include "acl/acl.h"
#include "support/threads.h"

// A callback that holds its stream until `open` is set.
typedef struct gate {
  atomic_int reached;
  atomic_int open;
} gate;

static inline void wait_at_gate(void *argument) {
  gate *self = argument;
  self->reached = 1;
  if (!test_await(&self->open, 1)) abort();
}

static inline void close_gate(gate *self, aclrtStream which) {
  *self = (gate){0};
  assert_ok(aclrtLaunchHostFunc(which, wait_at_gate, self));
  assert_true(test_await(&self->reached, 1));
}

static inline void open_gate_and_wait(gate *self, aclrtStream which) {
  self->open = 1;
  assert_ok(aclrtSynchronizeStream(which));
}

#endif  // BELAY_TESTS_SUPPORT_GATE_H_
