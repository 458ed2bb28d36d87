// Graph capture, as streams, events and copies see it. `call` is always the entry point.
#ifndef BELAY_RUNTIME_GRAPH_H_
#define BELAY_RUNTIME_GRAPH_H_

#include "runtime/stream.h"

// Where in a capture an event was recorded. Null `graph` says that it was in none.
typedef struct belay_capture_point {
  aclmdlRI graph;
  belay_capture_member *member;  // valid while the capture is active
  uint64_t time;
} belay_capture_point;

// The captures that are going on.
extern atomic_int belay_capture_count;

// Records `command` in the stream's capture.
belay_status belay_capture_add(belay_stream *stream, const belay_command *command);

// The stream's present place in its capture.
belay_capture_point belay_capture_now(const belay_stream *stream);

// Makes the stream wait for `point`, and so part of its capture, if that is still going on.
belay_status belay_capture_join(belay_stream *stream, belay_capture_point point);

// Takes the stream out of its capture, if any. A capture that it began is discarded.
void belay_capture_abandon(belay_stream *stream);

// Makes the stream's capture fail, for the reason in `cause`. False if it is in none.
bool belay_capture_invalidate(belay_stream *stream, const char *cause);

// Refuses a call that moves memory at once, if a capture's mode forbids that to the calling thread.
// Such captures fail too. `pageable` names the argument that makes a queued call block, or is null.
belay_status belay_capture_check_blocking(const char *call, const char *pageable);

// Refuses work on a default stream, if a capture on its device forbids that to the calling thread.
belay_status belay_capture_check_default(const belay_stream *stream, const char *call);

// Refuses a wait for a device on which a stream is capturing.
belay_status belay_capture_check_device(int32_t device_id, const char *call);

// As the calling thread last exchanged it.
aclmdlRICaptureMode belay_capture_thread_mode(void);

// Records `command` in the stream's open task group or update.
belay_status belay_group_add(belay_stream *stream, const belay_command *command);

// Refuses `what`, which is no work, if the stream has one open.
belay_status belay_group_check_closed(const belay_stream *stream, const char *what);

// Drops the stream's open update, if any.
void belay_group_abandon(belay_stream *stream);

// Accepts any value. Needs the runtime's lock.
bool belay_capture_is_active(aclmdlRI graph);

#endif  // BELAY_RUNTIME_GRAPH_H_
