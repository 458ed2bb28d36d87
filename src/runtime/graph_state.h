// The inside of a graph: capture.c makes it, and graph.c holds its commands and replays them.
// task_group.c and condition.c keep the commands of a group and of a body in graphs too.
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
  uint64_t joined;     // scratch: its work up to this time comes before a chosen point
};

typedef struct belay_graph_node {
  belay_command_node base;
  belay_capture_member *member;  // that captured it
  uint64_t time;
  bool has_yielded;  // to a store that was captured later
} belay_graph_node;

typedef struct belay_graph_group belay_graph_group;

typedef struct belay_condition {
  struct belay_condition *next;
  aclmdlRICondHandle handle;
  aclmdlRI graph;
  uint64_t *word;  // a block of its own
} belay_condition;

// Changes under the runtime's lock, and only while it is being captured.
struct belay_graph {
  belay_command_list list;  // its references are the program's, and one for each queued replay
  aclmdlRI handle;
  uint32_t id;  // given when it is first asked for
  belay_arena arena;
  belay_command_node **end;
  void *blocks;                         // a search tree of the memory that it retains
  _Atomic(belay_ref *) backend_replay;  // the back end's, made by its replays
  belay_capture_member *members;
  int64_t command_count;
  bool has_collective;
  bool can_fuse;  // so a queue should see all of it at once
  bool has_word;
  bool has_group;
  belay_graph_group *groups;
  belay_condition *conditions;

  // The commands of a body follow its branch once the capture of the graph around it has ended.
  belay_graph *bodies;
  belay_graph *next;           // among those, or among the versions of a task group
  belay_graph *parent;         // of a body
  belay_command_node *branch;  // likewise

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

// These need the runtime's lock.
belay_status belay_graph_append(belay_graph *graph, const belay_command *command,
                                belay_graph_node **out_node);
// Appends to the stream's capture, unless that has failed.
belay_status belay_capture_append(belay_stream *stream, const belay_command *command,
                                  belay_graph_node **out_node);
// Moves the commands of the bodies behind their branches.
void belay_graph_inline_bodies(belay_graph *graph);

// Gives the finished graph `modelRI`, which the program must not destroy meanwhile.
belay_status belay_graph_find(aclmdlRI modelRI, belay_graph **out_graph);

// Ends the handles of a graph's groups, and gives up the memory that their versions retain.
void belay_groups_free(belay_graph_group *first);

// Must be called without it. The handle, if any, is destroyed already.
void belay_graph_free(belay_graph *graph);

#endif  // BELAY_RUNTIME_GRAPH_STATE_H_
