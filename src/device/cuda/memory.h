// Memory and copies. device/backend.h holds the contracts of the functions that it names too.
#ifndef BELAY_DEVICE_CUDA_MEMORY_H_
#define BELAY_DEVICE_CUDA_MEMORY_H_

#include "device/backend.h"
#include "device/cuda/gpu.h"

belay_status belay_cuda_allocate(belay_memory *memory);
void belay_cuda_free(belay_memory *memory);
belay_status belay_cuda_map_memory(belay_memory *physical, void *address);
belay_status belay_cuda_unmap_memory(belay_memory *physical, void *address);
belay_status belay_cuda_enable_peer(int32_t ordinal, int32_t peer_ordinal);

// Where an address lies: on the GPU with that ordinal, or in one of these.
enum { BELAY_CUDA_PAGEABLE = -1, BELAY_CUDA_PINNED = -2 };
int32_t belay_cuda_locate(const void *address);

// The rest take a copy or a fill, and need a current context.

// Whether the GPU does it alone, so that starting it never waits and a graph can hold it.
bool belay_cuda_transfer_is_async(const belay_command *command);

// Starts it on `stream`, and may wait for that. Pageable memory has been read or written by the
// time that this returns.
belay_status belay_cuda_transfer_start(const belay_command *command, CUstream stream);

#endif  // BELAY_DEVICE_CUDA_MEMORY_H_
