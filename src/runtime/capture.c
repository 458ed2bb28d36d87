// Capturing a graph, and what hardware forbids meanwhile.
#include <stdio.h>
#include <string.h>

#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/graph_state.h"
#include "runtime/handle.h"

// `waiter` waited at `time` for an event that `recorded` says where to find.
typedef struct belay_capture_wait {
  struct belay_capture_wait *next;
  belay_capture_member *waiter;
  uint64_t time;
  belay_capture_point recorded;
} belay_capture_wait;

atomic_int belay_capture_count;

static belay_graph *active;  // under the runtime's lock
static _Thread_local aclmdlRICaptureMode thread_mode;

// Each of the manual's rules for capture holds wherever there is capture.
static belay_chip_rule rule_of(int32_t code, const char *source, const char *call) {
  return (belay_chip_rule){.strong = BELAY_ON_310P | BELAY_ON_A2_A3,
                           .weak = BELAY_ON_310B | BELAY_ON_950,
                           .code = code,
                           .source = source,
                           .call = call};
}

// Recording. The static functions need the lock.

static belay_status check_valid(const belay_graph *graph) {
  if (!graph->failure) return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED,
                    "the capture has failed, because of %s", graph->failure);
}

static void invalidate(belay_graph *graph, const char *cause) {
  if (graph->failure) return;
  const char *kept = belay_arena_copy(&graph->arena, cause, strlen(cause) + 1, 1);
  graph->failure = kept ? kept : "a call that was refused";
}

// Takes over `quota` if it succeeds.
static belay_status add_member(belay_graph *graph, belay_stream *stream, belay_quota *quota) {
  belay_capture_member *member = belay_arena_allocate(&graph->arena, 1, sizeof *member);
  if (!member) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a stream of the graph");
  *member =
      (belay_capture_member){.next = graph->members, .quota = *quota, .stream_id = stream->id};
  quota->count = 0;
  graph->members = stream->member = member;
  stream->capture = graph;
  return BELAY_OK;
}

static belay_status add_wait(belay_graph *graph, belay_stream *stream, belay_capture_point point,
                             belay_quota *quota) {
  if (stream->capture && stream->capture != graph)
    return belay_fail(BELAY_RT_STREAM_CAPTURED,
                      "stream is capturing one graph, but event was recorded in another");
  belay_capture_wait *wait = belay_arena_allocate(&graph->arena, 1, sizeof *wait);
  if (!wait) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate an edge of the graph");
  if (!stream->capture) BELAY_TRY(add_member(graph, stream, quota));
  *wait = (belay_capture_wait){graph->waits, stream->member, ++graph->clock, point};
  graph->waits = wait;
  return BELAY_OK;
}

belay_status belay_capture_add(belay_stream *stream, const belay_command *command) {
  BELAY_TRY(BELAY_CONSULT(BELAY_ACTIVITY_CAPTURE, .graph = belay_capture_now(stream).graph,
                          .stream = stream->handle, .command = command));
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  belay_status status = graph ? check_valid(graph) : BELAY_OK;
  if (graph && status == BELAY_OK) status = belay_graph_append(graph, command);
  if (graph && status == BELAY_OK) stream->member->last_work = ++graph->clock;
  belay_runtime_unlock();
  return graph ? status : belay_stream_enqueue_now(stream, command);
}

belay_capture_point belay_capture_now(const belay_stream *stream) {
  belay_capture_point point = {0};
  if (!stream->capture) return point;
  belay_runtime_lock();
  const belay_graph *graph = stream->capture;
  if (graph) point = (belay_capture_point){graph->handle, stream->member, graph->clock};
  belay_runtime_unlock();
  return point;
}

bool belay_capture_is_active(aclmdlRI graph) {
  const belay_graph *found = belay_handle_peek(graph, BELAY_HANDLE_GRAPH);
  return found && found->origin;
}

belay_status belay_capture_join(belay_stream *stream, belay_capture_point point) {
  belay_quota quota = {0};
  if (!stream->capture)
    BELAY_TRY(belay_quota_take(BELAY_RESOURCE_STREAM, stream->device_id, 1,
                               ACL_ERROR_RT_RESOURCE_ALLOC_FAIL, "aclrtStreamWaitEvent", &quota));
  belay_runtime_lock();
  const belay_status status =
      belay_capture_is_active(point.graph)
          ? add_wait(belay_handle_peek(point.graph, BELAY_HANDLE_GRAPH), stream, point, &quota)
          : BELAY_OK;
  belay_runtime_unlock();
  belay_quota_return(&quota);
  return status;
}

bool belay_capture_invalidate(belay_stream *stream, const char *cause) {
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  if (graph) invalidate(graph, cause);
  belay_runtime_unlock();
  return graph != NULL;
}

// What is forbidden meanwhile.

static bool is_own(const belay_graph *graph) {
  return pthread_equal(graph->thread, pthread_self());
}

// Unlike CUDA's, a THREAD_LOCAL capture is broken by a thread that has not exchanged its own mode.
static bool binds_this_thread(const belay_graph *graph) {
  return graph->mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED &&
         thread_mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED &&
         (is_own(graph) || thread_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
}

belay_status belay_capture_check_blocking(const char *call, const char *pageable) {
  if (BELAY_LIKELY(belay_capture_count == 0)) return BELAY_OK;
  belay_runtime_lock();
  const belay_graph *found = active;
  while (found && !binds_this_thread(found)) found = found->next_active;
  const bool is_mine = found && is_own(found);
  const bool is_global = found && found->mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
  belay_runtime_unlock();
  if (!found) return BELAY_OK;
  const belay_status status = belay_chip_refuse(
      rule_of(ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT,
              is_global || is_mine ? "the manual" : "report xLLM-AI/xllm#604", call),
      "%s%s%s thread is capturing a graph in %s mode, so memory must not be moved at once; queue "
      "the "
      "work with pinned memory, or exchange this thread's mode for RELAXED",
      pageable ? pageable : "", pageable ? " is pageable memory, and " : "",
      is_mine ? "this" : "another", is_global ? "GLOBAL" : "THREAD_LOCAL");
  if (status == BELAY_OK) return BELAY_OK;
  char cause[BELAY_MESSAGE_CAPACITY];
  (void)snprintf(cause, sizeof cause, "%s: %.900s", call, belay_message());
  belay_runtime_lock();
  for (belay_graph *graph = active; graph; graph = graph->next_active)
    if (binds_this_thread(graph)) invalidate(graph, cause);
  belay_runtime_unlock();
  return status;
}

belay_status belay_capture_check_default(const belay_stream *stream, const char *call) {
  if (BELAY_LIKELY(!stream->is_default || belay_capture_count == 0)) return BELAY_OK;
  belay_runtime_lock();
  const belay_graph *found = active;
  while (found && !(found->origin->device_id == stream->device_id &&
                    (is_own(found) || binds_this_thread(found))))
    found = found->next_active;
  belay_runtime_unlock();
  if (!found) return BELAY_OK;
  return belay_chip_refuse(rule_of(ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the manual", call),
                           "stream is the default one, which must not be used during a capture");
}

belay_status belay_capture_check_device(int32_t device_id, const char *call) {
  if (BELAY_LIKELY(belay_capture_count == 0)) return BELAY_OK;
  belay_runtime_lock();
  const belay_graph *found = active;
  while (found && found->origin->device_id != device_id) found = found->next_active;
  const int32_t stream_id = found ? found->origin->id : 0;
  belay_runtime_unlock();
  if (!found) return BELAY_OK;
  return belay_chip_refuse(rule_of(BELAY_RT_STREAM_CAPTURED, "the manual", call),
                           "stream %d of device %d is capturing; end the capture first", stream_id,
                           device_id);
}

// Beginning and ending.

static belay_status check_mode(aclmdlRICaptureMode mode) {
  return BELAY_IN_RANGE(mode, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
}

// Needs the lock.
static belay_status activate(belay_graph *graph, belay_quota *quota) {
  if (graph->origin->capture)
    return belay_fail(BELAY_RT_STREAM_CAPTURED, "stream is capturing already");
  BELAY_TRY(belay_handle_create(BELAY_HANDLE_GRAPH, graph, &graph->handle));
  const belay_status status = add_member(graph, graph->origin, quota);
  if (status != BELAY_OK) {
    belay_handle_destroy(graph->handle);
    return status;
  }
  graph->next_active = active;
  active = graph;
  ++belay_capture_count;
  return BELAY_OK;
}

// Needs the lock.
static void deactivate(belay_graph *graph) {
  for (belay_stream *stream = belay_streams_first(); stream; stream = stream->next)
    if (stream->capture == graph) stream->capture = NULL;
  belay_graph **link = &active;
  while (*link != graph) link = &(*link)->next_active;
  *link = graph->next_active;
  --belay_capture_count;
  graph->origin = NULL;
}

static void discard(belay_graph *graph) {
  belay_runtime_lock();
  belay_handle_destroy(graph->handle);
  belay_runtime_unlock();
  belay_graph_free(graph);
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(check_mode(mode));
  BELAY_API_TRY(belay_chip_refuse(belay_api_needing(BELAY_FACT_CAPTURE, __func__),
                                  "not every chip can capture graphs"));
  if (found->is_default)
    BELAY_API_TRY(belay_chip_refuse(
        rule_of(ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the manual", __func__),
        "stream is the default one, but must come from aclrtCreateStream to be captured"));
  belay_quota quota;
  BELAY_API_TRY(belay_quota_take(BELAY_RESOURCE_STREAM, found->device_id, 1,
                                 ACL_ERROR_RT_NO_STREAM_RESOURCE, __func__, &quota));
  belay_graph *graph = belay_graph_create();
  if (!graph) {
    belay_quota_return(&quota);
    return BELAY_API_RESULT(BELAY_OUT_OF_MEMORY);
  }
  graph->origin = found;
  graph->mode = mode;
  graph->thread = pthread_self();
  belay_runtime_lock();
  const belay_status status = activate(graph, &quota);
  belay_runtime_unlock();
  belay_quota_return(&quota);
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_BEGIN, .graph = graph->handle, .stream = found->handle,
                  .capture_mode = mode);
  else
    belay_graph_free(graph);
  return BELAY_API_RESULT(status);
}

void belay_capture_abandon(belay_stream *stream) {
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  const bool began_it = graph && graph->origin == stream;
  stream->capture = NULL;
  if (began_it) deactivate(graph);
  belay_runtime_unlock();
  if (!began_it) return;
  BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = graph->handle);
  discard(graph);
}

// An event is recorded before it is waited for, so one pass back in time follows every chain.
static belay_status check_joined(const belay_graph *graph, belay_capture_member *origin) {
  origin->joined = graph->clock;
  for (const belay_capture_wait *wait = graph->waits; wait; wait = wait->next)
    if (wait->time <= wait->waiter->joined && wait->recorded.member->joined < wait->recorded.time)
      wait->recorded.member->joined = wait->recorded.time;
  const belay_capture_member *member = graph->members;
  while (member && member->last_work <= member->joined) member = member->next;
  if (!member) return BELAY_OK;
  return belay_chip_refuse(
      rule_of(ACL_ERROR_RT_STREAM_UNJOINED, "a report from hardware", "aclmdlRICaptureEnd"),
      "stream %d has work in the capture that stream %d has not waited for; record an event after "
      "that work, and wait for it before the end",
      member->stream_id, origin->stream_id);
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(modelRI));
  belay_runtime_lock();
  belay_graph *graph = found->capture;
  belay_capture_member *origin = found->member;
  const bool began_it = graph && graph->origin == found;
  if (began_it) deactivate(graph);
  belay_runtime_unlock();
  if (!graph) return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "stream is not capturing");
  if (!began_it)
    return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED,
                          "stream joined the capture, but must be the one that began it");
  BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = graph->handle);
  belay_status status = check_valid(graph);
  if (status == BELAY_OK) status = check_joined(graph, origin);
  *modelRI = status == BELAY_OK ? graph->handle : NULL;
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_GRAPH, .object = *modelRI);
  else
    discard(graph);
  return BELAY_API_RESULT(status);
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                aclmdlRI *modelRI) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  aclmdlRI handle = NULL;
  aclmdlRICaptureStatus now = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (found->capture) {
    belay_runtime_lock();
    const belay_graph *graph = found->capture;
    if (graph) {
      handle = graph->handle;
      now = graph->failure ? ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED
                           : ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE;
    }
    belay_runtime_unlock();
  }
  if (status) *status = now;
  if (modelRI) *modelRI = handle;
  return ACL_SUCCESS;
}

aclmdlRICaptureMode belay_capture_thread_mode(void) { return thread_mode; }

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode) {
  BELAY_API_TRY(BELAY_NOT_NULL(mode));
  BELAY_API_TRY(check_mode(*mode));
  const aclmdlRICaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return ACL_SUCCESS;
}
