// The word behind an inter-process event. It counts the records that are complete, in a shared file
// that also counts those that are queued. Thread-safe.
#ifndef BELAY_RUNTIME_SHARED_EVENT_H_
#define BELAY_RUNTIME_SHARED_EVENT_H_

#include "runtime/stream.h"

// A new one, or for a `handle` another process's.
belay_status belay_shared_event_create(const aclrtIpcEventHandle *handle,
                                       belay_own_word **out_word);

aclrtIpcEventHandle belay_shared_event_handle(const belay_own_word *word);

// These queue a record, and a wait for the latest record of any process.
belay_status belay_shared_event_record(belay_own_word *word, belay_stream *stream);
belay_status belay_shared_event_follow(belay_own_word *word, belay_stream *stream);

// Waits on the host for that record; false if the deadline comes first.
bool belay_shared_event_wait(belay_own_word *word, int64_t deadline_ns);

#endif  // BELAY_RUNTIME_SHARED_EVENT_H_
