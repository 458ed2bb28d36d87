// The checks that need a command's submit and its run: on host buffers, and on NaN.
#ifndef BELAY_CHECK_RUNNING_H_
#define BELAY_CHECK_RUNNING_H_

#include "check/order.h"
#include "device/observer.h"

// `work` is about to be queued as `command`, and `order` has it already.
void belay_running_expect(const belay_command *command, belay_work *work, belay_order *order);

// Whether no queued work, and no callback, may yet write this host memory, or read it if it
// `is_to_be_written`.
bool belay_running_leaves_alone(belay_range range, bool is_to_be_written);

// Takes a command's begin, end or skip. Takes the lock, if it needs it.
void belay_running_observe(const belay_activity *activity, belay_order *order);

// In the child of a fork, where queued work is lost.
void belay_running_forget(void);

#endif  // BELAY_CHECK_RUNNING_H_
