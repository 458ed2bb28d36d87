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

belay_status belay_capture_append(belay_stream *stream, const belay_command *command,
                                  belay_graph_node **out_node) {
  belay_graph *graph = stream->capture;
  BELAY_TRY(check_valid(graph));
  BELAY_TRY(belay_graph_append(graph, command, out_node));
  (*out_node)->member = stream->member;
  (*out_node)->time = stream->member->last_work = ++graph->clock;
  return BELAY_OK;
}

belay_status belay_capture_add(belay_stream *stream, const belay_command *command) {
  BELAY_TRY(BELAY_CONSULT(BELAY_ACTIVITY_CAPTURE, .graph = belay_capture_now(stream).graph,
                          .stream = stream->handle, .command = command));
  belay_runtime_lock();
  const belay_graph *graph = stream->capture;
  belay_graph_node *node = NULL;
  const belay_status status = graph ? belay_capture_append(stream, command, &node) : BELAY_OK;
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

// Needs the lock. Takes over `quota` if it succeeds.
static belay_status activate(belay_graph *graph, belay_stream *origin, aclmdlRICaptureMode mode,
                             belay_quota *quota) {
  if (origin->capture) return belay_fail(BELAY_RT_STREAM_CAPTURED, "stream is capturing already");
  BELAY_TRY(belay_group_check_closed(origin, "a capture"));
  BELAY_TRY(add_member(graph, origin, quota));
  graph->origin = origin;
  graph->mode = mode;
  graph->thread = pthread_self();
  graph->next_active = active;
  active = graph;
  ++belay_capture_count;
  return BELAY_OK;
}

// Needs the lock.
static void deactivate(belay_graph *graph) {
  for (belay_graph *body = graph->bodies; body; body = body->next) {
    if (!body->origin) continue;
    invalidate(graph, "the body of a condition, whose own capture had not ended");
    deactivate(body);
  }
  for (belay_stream *stream = belay_streams_first(); stream; stream = stream->next) {
    if (stream->capture != graph) continue;
    if (stream->group) invalidate(graph, "a task group that was left open");
    stream->capture = stream->group = NULL;
  }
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

// Needs the lock.
static belay_status find_body(aclmdlRI modelRI, belay_graph **out_graph) {
  BELAY_TRY(BELAY_HANDLE_FIND(modelRI, BELAY_HANDLE_GRAPH, out_graph));
  const belay_graph *body = *out_graph;
  if (body->parent && body->parent->origin && !body->members) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "modelRI must be a new body from aclmdlRIAddCondTask, in a capture that has "
                    "not ended");
}

// Captures into the new graph `made`, or else into the body `modelRI`.
static belay_status begin(aclrtStream stream, belay_graph *made, aclmdlRI modelRI,
                          aclmdlRICaptureMode mode, const char *call) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  BELAY_TRY(check_mode(mode));
  BELAY_TRY(belay_chip_refuse(belay_api_needing(BELAY_FACT_CAPTURE, call),
                              "not every chip can capture graphs"));
  if (found->is_default)
    BELAY_TRY(belay_chip_refuse(
        rule_of(ACL_ERROR_RT_STREAM_CAPTURE_IMPLICIT, "the manual", call),
        "stream is the default one, but must come from aclrtCreateStream to be captured"));
  belay_quota quota;
  BELAY_TRY(belay_quota_take(BELAY_RESOURCE_STREAM, found->device_id, 1,
                             ACL_ERROR_RT_NO_STREAM_RESOURCE, call, &quota));
  belay_graph *graph = made;
  belay_runtime_lock();
  belay_status status = made ? belay_handle_create(BELAY_HANDLE_GRAPH, made, &made->handle)
                             : find_body(modelRI, &graph);
  if (status == BELAY_OK) status = activate(graph, found, mode, &quota);
  if (status != BELAY_OK && made && made->handle) belay_handle_destroy(made->handle);
  belay_runtime_unlock();
  belay_quota_return(&quota);
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_BEGIN, .graph = graph->handle, .stream = found->handle,
                  .capture_mode = mode);
  return status;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  belay_graph *graph = belay_graph_create();
  if (!graph) return BELAY_API_RESULT(BELAY_OUT_OF_MEMORY);
  const belay_status status = begin(stream, graph, NULL, mode, __func__);
  if (status != BELAY_OK) belay_graph_free(graph);
  return BELAY_API_RESULT(status);
}

aclError aclmdlRICaptureToModelRIBegin(aclrtStream stream, aclmdlRI modelRI,
                                       aclmdlRICaptureMode mode) {
  return BELAY_API_RESULT(begin(stream, NULL, modelRI, mode, __func__));
}

// A body that has failed stays with its graph, which fails too.
static void give_up(belay_graph *graph, const char *cause) {
  if (!graph->parent) {
    discard(graph);
    return;
  }
  belay_runtime_lock();
  invalidate(graph->parent, cause);
  belay_runtime_unlock();
}

void belay_capture_abandon(belay_stream *stream) {
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  const bool began_it = graph && graph->origin == stream;
  stream->capture = stream->group = NULL;
  if (began_it) deactivate(graph);
  belay_runtime_unlock();
  if (!began_it) return;
  BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = graph->handle);
  give_up(graph, "a stream that was destroyed");
}

// Sets each member's `joined` to the end of its work that comes before `time` of `last`. An event
// is recorded before it is waited for, so one pass back in time follows every chain.
static void find_past(const belay_graph *graph, belay_capture_member *last, uint64_t time) {
  for (belay_capture_member *member = graph->members; member; member = member->next)
    member->joined = member == last ? time : 0;
  for (const belay_capture_wait *wait = graph->waits; wait; wait = wait->next)
    if (wait->time <= wait->waiter->joined && wait->recorded.member->joined < wait->recorded.time)
      wait->recorded.member->joined = wait->recorded.time;
}

static belay_status check_joined(const belay_graph *graph, belay_capture_member *origin) {
  find_past(graph, origin, graph->clock);
  const belay_capture_member *member = graph->members;
  while (member && member->last_work <= member->joined) member = member->next;
  if (!member) return BELAY_OK;
  return belay_chip_refuse(
      rule_of(ACL_ERROR_RT_STREAM_UNJOINED, "a report from hardware", "aclmdlRICaptureEnd"),
      "stream %d has work in the capture that stream %d has not waited for; record an event after "
      "that work, and wait for it before the end",
      member->stream_id, origin->stream_id);
}

static bool is_in_past(const belay_command_node *node) {
  const belay_graph_node *self = (const belay_graph_node *)node;
  return self->time <= self->member->joined;
}

// The store that lets `wait` pass, if the graph has it only later. Otherwise null.
static belay_graph_node *find_late_store(const belay_graph *graph, const belay_command_node *wait) {
  bool is_later = false;
  bool passes = false;
  for (belay_command_node *each = graph->list.first; each; each = each->next) {
    is_later = is_later || each == wait;
    if (is_later && passes) return NULL;
    const belay_command *command = &each->command;
    if (command->kind != BELAY_COMMAND_STORE || command->word.address != wait->command.word.address)
      continue;
    passes = belay_word_passes(&wait->command.word, command->word.value);
    if (is_later && passes) return (belay_graph_node *)each;
  }
  return NULL;
}

// Unlike an event, a word may be waited for first and then written by another stream. On the one
// stream of a replay, that store and all that comes before it must be ahead of the wait.
static void move_stores_ahead(belay_graph *graph) {
  belay_command_node **link = &graph->list.first;
  while (*link) {
    belay_graph_node *wait = (belay_graph_node *)*link;
    const belay_graph_node *store =
        wait->base.command.kind == BELAY_COMMAND_AWAIT && !wait->has_yielded
            ? find_late_store(graph, &wait->base)
            : NULL;
    if (store) find_past(graph, store->member, store->time);
    if (!store || is_in_past(&wait->base)) {
      link = &wait->base.next;
      continue;
    }
    wait->has_yielded = true;
    belay_command_node **ahead = link;
    for (belay_command_node **later = &wait->base.next; *later;) {
      belay_command_node *node = *later;
      if (!is_in_past(node)) {
        later = &node->next;
        continue;
      }
      *later = node->next;
      node->next = &wait->base;
      *ahead = node;
      ahead = &node->next;
    }
  }
  graph->end = link;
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
  if (status != BELAY_OK) {
    give_up(graph, belay_message());
    return BELAY_API_RESULT(status);
  }
  belay_runtime_lock();
  if (graph->has_word && graph->members->next) move_stores_ahead(graph);
  belay_graph_inline_bodies(graph);
  belay_runtime_unlock();
  if (!graph->parent)
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_GRAPH, .object = *modelRI);
  return ACL_SUCCESS;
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
