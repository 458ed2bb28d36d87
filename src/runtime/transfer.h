// Device memory for belay's own tools, which cannot simply read and write a GPU's. No observer sees
// these calls, and they wait for no stream.
#ifndef BELAY_RUNTIME_TRANSFER_H_
#define BELAY_RUNTIME_TRANSFER_H_

#include "belay/kernel.h"

// Points `view` at memory that the host can read. If that is a copy, the caller frees `*out_copy`.
belay_status belay_view_fetch(belay_view *view, void **out_copy);

belay_status belay_memory_fill(void *address, uint8_t value, size_t size_bytes);

#endif  // BELAY_RUNTIME_TRANSFER_H_
