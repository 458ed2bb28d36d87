// What stands behind one queue: a CUDA stream, its scratch, and its record of faults.
//
// Work that the GPU does alone goes straight to the stream while the queue is idle. Host calls,
// staged tasks, collectives, and commands that an observer watches go through the queue, whose
// runner drains the stream first. So a stream never waits for the host, and any wait for a stream
// ends.
#ifndef BELAY_DEVICE_CUDA_ENGINE_H_
#define BELAY_DEVICE_CUDA_ENGINE_H_

#include "device/cuda/script.h"
#include "device/queue.h"

// Past `queue`, members belong to whoever holds the queue's engine.
typedef struct belay_cuda_engine {
  belay_gpu *gpu;
  CUstream stream;
  belay_queue *queue;
  _Atomic(belay_cuda_fault_record *) fault_record;  // null until a kernel may fault
  belay_cuda_halt *halt;
  uint64_t launch_count;
  char *scratch;
  int64_t scratch_bytes;
  uint64_t version;  // changes with the addresses above; no other engine has the same
} belay_cuda_engine;

// Entries of the back end.
belay_status belay_cuda_queue_create(int32_t ordinal, belay_queue **out_queue);
belay_status belay_cuda_queue_submit(belay_queue *queue, const belay_command *command);
bool belay_cuda_queue_replay(belay_queue *queue, const belay_command_node *first,
                             _Atomic(belay_ref *) *backend_notes);
bool belay_cuda_queue_is_idle(belay_queue *queue);
bool belay_cuda_queue_wait(belay_queue *queue, int64_t deadline_ns);
belay_status belay_cuda_transfer(const belay_command *command);

// The rest need the GPU's context.

// Makes a kernel's fault the queue's, if there has been one. Not while the queue is entered.
void belay_cuda_engine_collect(belay_cuda_engine *engine);

// Gets the memory that `script` needs.
belay_status belay_cuda_engine_reserve(belay_cuda_engine *engine, const belay_cuda_script *script);

// Starts a script that has no staged task, and its memory, on `stream`.
belay_status belay_cuda_engine_start(belay_cuda_engine *engine, const belay_cuda_script *script,
                                     const belay_launch *launch, CUstream stream);

#endif  // BELAY_DEVICE_CUDA_ENGINE_H_
