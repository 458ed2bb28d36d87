// Streams: a back end's queue, with a handle, a context and perhaps a capture in progress.
#ifndef BELAY_RUNTIME_STREAM_H_
#define BELAY_RUNTIME_STREAM_H_

#include "runtime/quota.h"
#include "runtime/runtime.h"

#define BELAY_ALL_DEVICES (-1)

typedef struct belay_graph belay_graph;
typedef struct belay_capture_member belay_capture_member;

typedef struct belay_stream {
  belay_queue *queue;
  _Atomic(belay_graph *) capture;  // changes under the runtime's lock
  _Atomic(belay_graph *) group;    // likewise: the work of an open task group or update
  bool is_default;
  atomic_bool is_released;  // a reset would have destroyed it on hardware
  atomic_uint abort_count;  // odd during an abort
  belay_core_limits core_limits;
  aclrtStream handle;
  aclrtContext context;
  int32_t device_id;
  int32_t id;  // rises along the list of streams

  // Under the runtime's lock.
  struct belay_stream *next;
  belay_capture_member *member;  // while it has a capture
  aclrtTaskGrp group_handle;     // while it has a group
  belay_quota quota;
  bool is_destroyed;    // it stays listed until its work ends
  uint64_t subscriber;  // the thread that runs its callbacks, or 0
  uint64_t attributes[ACL_STREAM_ATTR_CACHE_OP_INFO + 1];
} belay_stream;

// A null `stream` is the default one of the calling thread's context.
belay_status belay_stream_find(aclrtStream stream, belay_stream **out_stream);

// Queues `command`, or records it if the stream is capturing. All work on a stream comes this way.
belay_status belay_stream_enqueue(belay_stream *stream, const belay_command *command);

// Queues `command` even if the stream is capturing.
belay_status belay_stream_enqueue_now(belay_stream *stream, const belay_command *command);

// Waits for the stream's work, and takes its faults. `call` is the entry point.
belay_status belay_stream_synchronize(aclrtStream stream, const char *call, int64_t deadline_ns);

// Queues `command`, waits for it, and takes the stream's faults. The stream must not be capturing.
belay_status belay_stream_finish(belay_stream *stream, const belay_command *command,
                                 const char *call);

// Walks the streams of a device, or of BELAY_ALL_DEVICES, while other threads may destroy them.
// `*id` starts as -1. Gives the next one's queue, which the caller releases, or null.
belay_queue *belay_streams_next(int32_t device_id, int32_t *id, aclrtStream *out_handle);

// Calls `action` under the runtime's lock, at a moment when no work of any stream is running, and
// lets none start until it has returned.
belay_status belay_streams_hold(belay_status (*action)(void *context), void *context);

// Waits for the streams of a device, or of BELAY_ALL_DEVICES. With `report`, takes the faults of
// the first that has any.
belay_status belay_streams_wait(int32_t device_id, bool report, int64_t deadline_ns);

// Waits for all streams, unless one is held up by a word, which the caller may be the one to write.
bool belay_streams_wait_unless_held(void);

// Lets the deferred work of every stream run.
void belay_streams_hurry(void);

// Waits for the streams of `context`, and destroys them. The first of their faults goes into
// `*status`, unless that has one.
void belay_streams_destroy(aclrtContext context, belay_status *status);

// These need the runtime's lock. A context's first stream is its default one; it takes over `quota`
// if it succeeds.
belay_status belay_stream_create(const belay_context *context, belay_quota *quota,
                                 aclrtStream *out_handle);
belay_stream *belay_streams_first(void);
void belay_stream_apply_skip_rule(const belay_stream *stream);  // by its failure mode and aborts
void belay_streams_forget_work(void);                           // in the child of a fork

#endif  // BELAY_RUNTIME_STREAM_H_
