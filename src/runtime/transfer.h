// Device memory for belay itself, which cannot simply read and write a GPU's. These wait for no
// stream.
#ifndef BELAY_RUNTIME_TRANSFER_H_
#define BELAY_RUNTIME_TRANSFER_H_

#include "device/command.h"

// Does a copy or a fill, in the sight of the observers. They do not see the last two calls.
belay_status belay_transfer_now(const belay_command *command);

// Between these two, no such transfer is going on. They come before the runtime's lock.
void belay_transfers_lock(void);
void belay_transfers_unlock(void);
void belay_transfers_forget(void);  // in the child of a fork

// Points `view` at memory that the host can read. If that is a copy, the caller frees `*out_copy`.
belay_status belay_view_fetch(belay_view *view, void **out_copy);

belay_status belay_memory_fill(void *address, uint8_t value, size_t size_bytes);

#endif  // BELAY_RUNTIME_TRANSFER_H_
