// Host callbacks, as the rest of the runtime sees them.
#ifndef BELAY_RUNTIME_CALLBACK_H_
#define BELAY_RUNTIME_CALLBACK_H_

#include <stdbool.h>

#include "acl/acl_base.h"
#include "belay/status.h"

// Whether the calling thread is in a callback that `stream` is waiting for.
bool belay_callback_holds(aclrtStream stream);

// Fails if the calling thread is inside a callback that `stream` is waiting for.
belay_status belay_callback_check_wait(aclrtStream stream);

// In the child of a fork, drops the callbacks that are due and the threads that are gone.
void belay_callbacks_forget(void);

#endif  // BELAY_RUNTIME_CALLBACK_H_
