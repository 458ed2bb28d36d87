// What the checker learns from torch-npu, which hides two things from the runtime: who put a call
// in its task queue, and which tensors its allocator carves from a block.
#ifndef BELAY_CHECK_TORCH_H_
#define BELAY_CHECK_TORCH_H_

#include <stdbool.h>

// Says whether the process has torch-npu, and listens to it if so. Called once, without the lock.
bool belay_torch_start(void);

// The calling thread is about to give belay a command.
void belay_torch_before_command(void);

#endif  // BELAY_CHECK_TORCH_H_
