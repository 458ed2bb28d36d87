// Events. Each record makes a new marker, so a wait keeps the record that it saw. An external
// or inter-process event has a word too, which is what streams wait for.
#include <stdlib.h>

#include "base/clock.h"
#include "device/observer.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/callback.h"
#include "runtime/graph.h"
#include "runtime/handle.h"
#include "runtime/shared_event.h"
#include "runtime/torch_npu.h"
#include "runtime/word.h"

// With neither a marker nor a graph, an event is unrecorded.
typedef struct record {
  belay_marker *marker;
  belay_capture_point captured;
  aclrtStream stream;
  bool is_replayed;  // the latest record of an external event is part of a graph
} record;

typedef struct event_state {
  record latest;  // changes under the runtime's lock
  belay_quota quota;
  belay_own_word *word;
  uint32_t flag;
  bool is_ex;
} event_state;

// What not every event may be used for.
typedef enum event_use {
  ORDERS = 1,  // needs ACL_EVENT_SYNC
  IS_OLD = 2,  // not for an event from aclrtCreateEventExWithFlag
} event_use;

static void record_deinit(record *latest) {
  if (latest->marker) belay_ref_release(&latest->marker->ref);
}

// For a record whose marker has been reached.
static const belay_fault_point *faults_of(const record *latest) {
  return &((const belay_queue_marker *)latest->marker)->faults;
}

// Takes over `replacement`, also on failure.
static belay_status replace(aclrtEvent event, record replacement) {
  event_state *found = NULL;
  belay_runtime_lock();
  const belay_status status = BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found);
  record dropped = replacement;
  if (status == BELAY_OK) {
    dropped = found->latest;
    found->latest = replacement;
  }
  belay_runtime_unlock();
  record_deinit(&dropped);
  return status;
}

// Gives a copy for the caller to deinit. A record from a capture that has ended counts as none.
static belay_status read_record(aclrtEvent event, record *out_record) {
  const event_state *found = NULL;
  belay_runtime_lock();
  const belay_status status = BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found);
  if (status == BELAY_OK) {
    *out_record = found->latest;
    if (out_record->marker) belay_ref_retain(&out_record->marker->ref);
    if (!belay_capture_is_active(out_record->captured.graph)) out_record->captured.graph = NULL;
  }
  belay_runtime_unlock();
  return status;
}

// The same, for a question from the host, which captured work cannot answer.
static belay_status read_real_record(aclrtEvent event, record *out_record) {
  BELAY_TRY(read_record(event, out_record));
  if (!out_record->captured.graph && !out_record->is_replayed) return BELAY_OK;
  return belay_fail(BELAY_RT_EVENT_CAPTURED,
                    "event was recorded in a capture, whose work is not running");
}

// The manual of 8.0 has both rules. torch-npu still keeps the second, but has waited for events
// without ACL_EVENT_SYNC.
static belay_status check_use(aclrtEvent event, unsigned use, const char *call) {
  const event_state *found = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found));
  if (found->flag & ACL_EVENT_EXTERNAL) return BELAY_OK;
  if (found->flag & ACL_EVENT_IPC)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "event is an inter-process one, so it needs no reset, and only "
                      "aclrtQueryEventStatus may query it");
  if (use & IS_OLD && found->is_ex)
    BELAY_TRY(belay_chip_refuse(
        (belay_chip_rule){.strong = BELAY_ON_ALL,
                          .code = BELAY_RT_UNSUPPORTED,
                          .source = "the manual and torch-npu's source",
                          .call = call},
        "event is from aclrtCreateEventExWithFlag, so it needs no reset, and only "
        "aclrtQueryEventStatus may query it"));
  if (!(use & ORDERS) || found->flag & ACL_EVENT_SYNC) return BELAY_OK;
  return belay_chip_refuse(
      (belay_chip_rule){.weak = BELAY_ON_ALL, .source = "the manual of 8.0", .call = call},
      "event was created with the flag %#x, but must have ACL_EVENT_SYNC", found->flag);
}

static void event_deinit(event_state *self) {
  record_deinit(&self->latest);
  belay_quota_return(&self->quota);
  belay_ref_release((belay_ref *)self->word);
}

// An Ex event takes its place among the chip's only while it is recorded, and waits for one.
static belay_status create(aclrtEvent *event, uint32_t flag, bool is_ex,
                           const aclrtIpcEventHandle *handle, const char *call) {
  BELAY_TRY(BELAY_NOT_NULL(event));
  if (flag & ACL_EVENT_IPC && flag != ACL_EVENT_IPC)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "flag is %#x, but ACL_EVENT_IPC must stand alone",
                      flag);
  belay_context *context = NULL;
  BELAY_TRY(belay_context_current(&context));
  event_state added = {.flag = flag, .is_ex = is_ex};
  if (flag & ACL_EVENT_SYNC && !is_ex)
    BELAY_TRY(belay_quota_take(BELAY_RESOURCE_EVENT, context->device_id, 1,
                               ACL_ERROR_RT_NO_EVENT_RESOURCE, call, &added.quota));
  belay_status status =
      flag == ACL_EVENT_IPC ? belay_shared_event_create(handle, &added.word) : BELAY_OK;
  if (flag & ACL_EVENT_EXTERNAL && !(added.word = belay_own_word_create()))
    status = BELAY_OUT_OF_MEMORY;
  if (status == BELAY_OK)
    status = belay_handle_box(BELAY_HANDLE_EVENT, &added, sizeof added, event);
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_EVENT, .object = *event);
  else
    event_deinit(&added);
  return status;
}

aclError aclrtCreateEvent(aclrtEvent *event) {
  return BELAY_API_RESULT(
      create(event, ACL_EVENT_SYNC | ACL_EVENT_TIME_LINE, false, NULL, __func__));
}

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag) {
  return BELAY_API_RESULT(create(event, flag, false, NULL, __func__));
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag) {
  return BELAY_API_RESULT(create(event, flag, true, NULL, __func__));
}

// Null unless `event` is an inter-process one.
static belay_own_word *shared_word_of(aclrtEvent event) {
  const event_state *found = belay_handle_peek(event, BELAY_HANDLE_EVENT);
  return found && found->flag == ACL_EVENT_IPC ? found->word : NULL;
}

aclError aclrtIpcOpenEventHandle(aclrtIpcEventHandle handle, aclrtEvent *event) {
  return BELAY_API_RESULT(create(event, ACL_EVENT_IPC, true, &handle, __func__));
}

aclError aclrtIpcGetEventHandle(aclrtEvent event, aclrtIpcEventHandle *handle) {
  const event_state *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(handle));
  if (found->flag != ACL_EVENT_IPC)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "event was created with the flag %#x, but must have ACL_EVENT_IPC",
                          found->flag);
  *handle = belay_shared_event_handle(found->word);
  return ACL_SUCCESS;
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY_BEGIN, .object = event);
  void *boxed = NULL;
  BELAY_API_TRY(belay_handle_unbox(event, BELAY_HANDLE_EVENT, "event", &boxed));
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = event);
  event_deinit(boxed);
  free(boxed);
  return ACL_SUCCESS;
}

static belay_status find_both(aclrtEvent event, aclrtStream stream, const event_state **out_event,
                              belay_stream **out_stream) {
  BELAY_TRY(belay_stream_find(stream, out_stream));
  BELAY_TRY(BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, out_event));
  return belay_group_check_closed(*out_stream, "an event");
}

// Sets the flag of an external event, or waits until it has that value.
static belay_status use_flag(const event_state *self, belay_stream *stream, belay_command_kind kind,
                             bool is_up) {
  const belay_command command =
      belay_word_command_of(kind, self->word, NULL, is_up, ACL_STREAM_WAIT_VALUE_EQ);
  return belay_stream_enqueue(stream, &command);
}

static belay_status record_on(aclrtEvent event, aclrtStream stream) {
  const event_state *self = NULL;
  belay_stream *found = NULL;
  BELAY_TRY(find_both(event, stream, &self, &found));
  record latest = {.captured = belay_capture_now(found), .stream = found->handle};
  const bool is_shared = self->flag == ACL_EVENT_IPC;
  if (self->word && !is_shared) {
    BELAY_TRY(use_flag(self, found, BELAY_COMMAND_STORE, true));
    if (latest.captured.graph) return replace(event, (record){.is_replayed = true});
  }
  if (!latest.captured.graph) {
    BELAY_TRY(belay_capture_check_default(found, "aclrtRecordEvent"));
    BELAY_TRY(belay_marker_create(found->queue, true, &latest.marker));
    BELAY_OBSERVE(BELAY_ACTIVITY_RECORD, .stream = found->handle, .marker = latest.marker);
  } else if (!is_shared) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_RECORD, .graph = latest.captured.graph,
                  .stream = found->handle, .object = event);
  }
  // Behind the marker, so that no process sees the event complete before this one does.
  const belay_status status = is_shared ? belay_shared_event_record(self->word, found) : BELAY_OK;
  if (status == BELAY_OK) return replace(event, latest);
  record_deinit(&latest);
  return status;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream, record_on(event, stream));
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  const event_state *self = NULL;
  belay_stream *found = NULL;
  BELAY_API_TRY(find_both(event, stream, &self, &found));
  BELAY_API_TRY(check_use(event, ORDERS | IS_OLD, __func__));
  if (self->word) BELAY_API_TRY(use_flag(self, found, BELAY_COMMAND_STORE, false));
  return BELAY_API_RESULT(replace(event, (record){0}));
}

static belay_status wait_on(aclrtStream stream, aclrtEvent event) {
  static const char call[] = "aclrtStreamWaitEvent";
  const event_state *self = NULL;
  belay_stream *found = NULL;
  record latest = {0};
  BELAY_TRY(find_both(event, stream, &self, &found));
  if (self->flag == ACL_EVENT_IPC) return belay_shared_event_follow(self->word, found);
  if (self->word) return use_flag(self, found, BELAY_COMMAND_AWAIT, true);
  BELAY_TRY(check_use(event, ORDERS, call));
  BELAY_TRY(belay_capture_check_default(found, call));
  BELAY_TRY(read_record(event, &latest));
  if (latest.captured.graph) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_WAIT, .graph = latest.captured.graph,
                  .stream = found->handle, .object = event);
    return belay_capture_join(found, latest.captured);
  }
  if (!latest.marker) return BELAY_OK;
  // Work outside a capture happens once, so waiting for it is no part of a graph.
  const belay_status status = belay_stream_enqueue_now(
      found, &(belay_command){.kind = BELAY_COMMAND_WAIT, .marker = latest.marker});
  // A back end drops a wait that is over already.
  if (status == BELAY_OK && belay_marker_is_reached(latest.marker))
    belay_faults_follow(belay_queue_faults(found->queue), faults_of(&latest));
  record_deinit(&latest);
  return status;
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return BELAY_API_RESULT_ON(stream, wait_on(stream, event));
}

static belay_status wait_for_record(const record *latest, int64_t deadline_ns) {
  if (!latest->marker) return BELAY_OK;
  if (!belay_runtime.backend->marker_is_reached(latest->marker)) {
    BELAY_TRY(belay_callback_check_wait(latest->stream));
    if (!belay_runtime.backend->marker_wait(latest->marker, deadline_ns))
      return belay_fail(BELAY_RT_EVENT_TIMEOUT, "event is not complete after the timeout");
  }
  BELAY_OBSERVE(BELAY_ACTIVITY_WAITED, .stream = latest->stream, .marker = latest->marker);
  return belay_fault_point_report(faults_of(latest), true);
}

static belay_status synchronize(aclrtEvent event, int32_t timeout) {
  int64_t deadline_ns = 0;
  record latest = {0};
  BELAY_TRY(belay_api_deadline(timeout, &deadline_ns));
  BELAY_TRY(read_real_record(event, &latest));
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_BEGIN, .object_kind = BELAY_OBJECT_EVENT,
                .name = "aclrtSynchronizeEvent");
  belay_status status = wait_for_record(&latest, deadline_ns);
  belay_own_word *shared = shared_word_of(event);
  if (status == BELAY_OK && shared && !belay_shared_event_wait(shared, deadline_ns))
    status =
        belay_fail(BELAY_RT_EVENT_TIMEOUT, "another process's record of event is not complete");
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  record_deinit(&latest);
  return status != BELAY_OK ? status : belay_torch_end_wait();
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return BELAY_API_RESULT(synchronize(event, -1));
}

aclError aclrtSynchronizeEventWithTimeout(aclrtEvent event, int32_t timeout) {
  return BELAY_API_RESULT(synchronize(event, timeout));
}

typedef struct progress {
  bool is_recorded;
  bool is_complete;
  int64_t time_ns;  // if both
} progress;

static belay_status query(aclrtEvent event, progress *out_progress) {
  record latest = {0};
  BELAY_TRY(read_real_record(event, &latest));
  belay_status status = BELAY_OK;
  *out_progress = (progress){.is_recorded = latest.marker != NULL, .is_complete = !latest.marker};
  if (latest.marker && belay_runtime.backend->marker_is_reached(latest.marker)) {
    out_progress->is_complete = true;
    out_progress->time_ns = belay_runtime.backend->marker_time_ns(latest.marker);
    BELAY_OBSERVE(BELAY_ACTIVITY_WAITED, .stream = latest.stream, .marker = latest.marker);
    status = belay_fault_point_report(faults_of(&latest), false);
  } else if (latest.marker) {
    belay_marker_hurry(latest.marker);
  }
  belay_own_word *shared = shared_word_of(event);
  if (shared && !belay_shared_event_wait(shared, 0)) out_progress->is_complete = false;
  record_deinit(&latest);
  return status;
}

static belay_status query_for(const void *status, aclrtEvent event, progress *out_progress) {
  BELAY_TRY(BELAY_NOT_NULL(status));
  return query(event, out_progress);
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus *status) {
  progress now;
  BELAY_API_TRY(query_for(status, event, &now));
  *status =
      now.is_complete ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

aclError aclrtQueryEvent(aclrtEvent event, aclrtEventStatus *status) {
  progress now;
  BELAY_API_TRY(check_use(event, IS_OLD, __func__));
  BELAY_API_TRY(query_for(status, event, &now));
  *status = now.is_complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status) {
  progress now;
  BELAY_API_TRY(check_use(event, ORDERS | IS_OLD, __func__));
  BELAY_API_TRY(query_for(status, event, &now));
  *status = now.is_complete ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

static belay_status read_time(aclrtEvent event, const char *name, int64_t *out_time_ns) {
  progress now;
  if (shared_word_of(event))
    return belay_fail(BELAY_RT_EVENT_UNRECORDED, "%s is an inter-process one, which has no time",
                      name);
  BELAY_TRY(query(event, &now));
  if (!now.is_recorded)
    return belay_fail(BELAY_RT_EVENT_UNRECORDED, "%s has no time, because it is not recorded",
                      name);
  if (!now.is_complete)
    return belay_fail(BELAY_RT_EVENT_INCOMPLETE, "%s is not complete; wait for it first", name);
  *out_time_ns = now.time_ns;
  return BELAY_OK;
}

aclError aclrtEventElapsedTime(float *ms, aclrtEvent startEvent, aclrtEvent endEvent) {
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  BELAY_API_TRY(BELAY_NOT_NULL(ms));
  BELAY_API_TRY(read_time(startEvent, "startEvent", &start_ns));
  BELAY_API_TRY(read_time(endEvent, "endEvent", &end_ns));
  *ms = (float)((double)(end_ns - start_ns) / 1e6);
  return ACL_SUCCESS;
}

aclError aclrtEventGetTimestamp(aclrtEvent event, uint64_t *timestamp) {
  int64_t time_ns = 0;
  BELAY_API_TRY(BELAY_NOT_NULL(timestamp));
  BELAY_API_TRY(read_time(event, "event", &time_ns));
  *timestamp = (uint64_t)(time_ns / 1000);
  return ACL_SUCCESS;
}
