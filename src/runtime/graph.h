// Graph capture, as streams and events see it.
#ifndef BELAY_RUNTIME_GRAPH_H_
#define BELAY_RUNTIME_GRAPH_H_

#include "runtime/stream.h"

// Records `command` in the stream's capture.
belay_status belay_capture_add(belay_stream *stream, const belay_command *command);

// The graph that the stream is capturing into, or null.
aclmdlRI belay_capture_graph(const belay_stream *stream);

// Makes the stream part of the capture of `graph`, if that is still going on.
belay_status belay_capture_join(belay_stream *stream, aclmdlRI graph);

// Takes the stream out of its capture, if any. A capture that it began is discarded.
void belay_capture_abandon(belay_stream *stream);

// As the calling thread last exchanged it.
aclmdlRICaptureMode belay_capture_thread_mode(void);

// Accepts any value. Needs the runtime's lock.
bool belay_capture_is_active(aclmdlRI graph);

#endif  // BELAY_RUNTIME_GRAPH_H_
