// Living with torch-npu's threads: above all, what it takes for a failure to reach a PyTorch
// program, whole and every time.
//
// torch-npu makes most calls on a thread of its own. Any code but 0 ends that thread, whatever the
// code. One exception is raised; after it operators are dropped in silence, while waits and
// blocking copies go on working, so the program reads garbage. So on that thread a refusal becomes
// a fault of the stream, and one that cannot makes every later wait fail.
//
// Thread-safe.
#ifndef BELAY_RUNTIME_TORCH_NPU_H_
#define BELAY_RUNTIME_TORCH_NPU_H_

#include <stdbool.h>

#include "acl/acl.h"
#include "belay/status.h"

// On that thread, leaves the failure of the current call on `stream`, and gives true. The caller
// must then return success.
bool belay_torch_defer(aclrtStream stream, belay_status status);

// Notes that `function` is about to return a failure.
void belay_torch_note_failure(const char *function, belay_status status);

// Notes that the caller has set its device, which that thread does as it starts.
void belay_torch_note_device(void);

// For a wait that has succeeded: fails if that thread has ended by a failure.
//
// Another thread of the queue polls every 50 us, and each time takes the core from a kernel, which
// the other cores then wait for. That cost a model up to a third of its speed. So this also makes
// it a batch thread, which has the same share of the time but waits for its turn.
belay_status belay_torch_end_wait(void);

// Forgets that the queue has ended.
void belay_torch_reset(void);

// To download a tensor, torch-npu waits for the stream and then copies. It raises the wait's
// failure as a bare number, but the copy's with its message. So the copy repeats a failure that the
// thread's wait has just had, unless the program has read the message.
void belay_torch_note_wait(belay_status status);
belay_status belay_torch_repeat_wait(void);

#endif  // BELAY_RUNTIME_TORCH_NPU_H_
