// How the executor reaches a stream.
#ifndef BELAY_RUNTIME_SUBMIT_H_
#define BELAY_RUNTIME_SUBMIT_H_

#include "device/program.h"

// Queues `launch` behind earlier work on `stream`, or records it if the stream is capturing, and
// returns without waiting. A null stream is the default one of the calling thread's context. Tiny
// work on an idle stream may run before this returns; even then, a task's failure is reported by
// the next wait. Thread-safe. On failure nothing is queued.
belay_status belay_stream_submit(aclrtStream stream, const belay_launch *launch);

#endif  // BELAY_RUNTIME_SUBMIT_H_
