// Markers as CUDA events, and waiting for the GPU.
#ifndef BELAY_DEVICE_CUDA_EVENTS_H_
#define BELAY_DEVICE_CUDA_EVENTS_H_

#include "device/cuda/engine.h"

// Entries of the engine.
belay_status belay_cuda_stamp(void *state, belay_queue_marker *marker);
belay_status belay_cuda_follow(void *state, belay_queue_marker *marker);

// Entries of the back end.
bool belay_cuda_marker_is_reached(belay_marker *base);
bool belay_cuda_marker_wait(belay_marker *base, int64_t deadline_ns);
int64_t belay_cuda_marker_time_ns(belay_marker *base);

// Waits for a stream or an event of `engine`; false if the deadline comes first. A failure of the
// GPU ends the wait, and like a kernel's fault becomes the queue's.
bool belay_cuda_await(belay_cuda_engine *engine, CUresult (*query)(void *object),
                      CUresult (*wait)(void *object), void *object, int64_t deadline_ns);

#endif  // BELAY_DEVICE_CUDA_EVENTS_H_
