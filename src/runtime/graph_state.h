// The inside of a graph: capture.c makes it, and graph.c holds its commands and replays them.
#ifndef BELAY_RUNTIME_GRAPH_STATE_H_
#define BELAY_RUNTIME_GRAPH_STATE_H_

#include <pthread.h>

#include "base/arena.h"
#include "runtime/graph.h"

// A stream that takes part in a capture. On hardware the graph keeps a stream of its own for each.
struct belay_capture_member {
  belay_capture_member *next;
  belay_quota quota;
  int32_t stream_id;
  uint64_t last_work;  // a time of the graph's clock, or 0
  uint64_t joined;     // the origin has waited for its work up to this time
};

// Changes under the runtime's lock, and only while it is being captured.
struct belay_graph {
  belay_ref ref;  // for its commands: the program's, and one for each queued replay
  aclmdlRI handle;
  belay_arena arena;
  belay_command_node *first;
  belay_command_node **end;
  void *blocks;                         // a search tree of the memory that it retains
  _Atomic(belay_ref *) backend_replay;  // the back end's, made by its replays
  belay_capture_member *members;
  int64_t command_count;
  bool has_collective;

  // For the capture.
  belay_stream *origin;  // null once it has ended
  belay_graph *next_active;
  aclmdlRICaptureMode mode;
  pthread_t thread;
  uint64_t clock;
  struct belay_capture_wait *waits;  // the latest first
  const char *failure;               // why it is invalid, or null
};

// Null, with the message set, if memory is exhausted.
belay_graph *belay_graph_create(void);

// Needs the runtime's lock.
belay_status belay_graph_append(belay_graph *graph, const belay_command *command);

// Must be called without it. The handle, if any, is destroyed already.
void belay_graph_free(belay_graph *graph);

#endif  // BELAY_RUNTIME_GRAPH_STATE_H_
