// Events. Each record makes a new marker, so a wait keeps the record that it saw.
#include <stdlib.h>

#include "base/clock.h"
#include "device/observer.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/callback.h"
#include "runtime/graph.h"
#include "runtime/handle.h"

// An event is its latest record, which changes under the runtime's lock. With neither a marker nor
// a graph it is unrecorded.
typedef struct record {
  belay_marker *marker;
  aclmdlRI graph;  // if it was recorded during that graph's capture
  aclrtStream stream;
} record;

static void record_deinit(record *latest) {
  if (latest->marker) belay_ref_release(&latest->marker->ref);
}

// For a record whose marker has been reached.
static const belay_fault_point *faults_of(const record *latest) {
  return &((const belay_queue_marker *)latest->marker)->faults;
}

// Takes over `replacement`, also on failure.
static belay_status replace(aclrtEvent event, record replacement) {
  record *found = NULL;
  belay_runtime_lock();
  const belay_status status = BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found);
  record dropped = replacement;
  if (status == BELAY_OK) {
    dropped = *found;
    *found = replacement;
  }
  belay_runtime_unlock();
  record_deinit(&dropped);
  return status;
}

// Gives a copy for the caller to deinit. A record from a capture that has ended counts as none.
static belay_status read_record(aclrtEvent event, record *out_record) {
  const record *found = NULL;
  belay_runtime_lock();
  const belay_status status = BELAY_HANDLE_FIND(event, BELAY_HANDLE_EVENT, &found);
  if (status == BELAY_OK) {
    *out_record = *found;
    if (found->marker) belay_ref_retain(&found->marker->ref);
    if (!belay_capture_is_active(found->graph)) out_record->graph = NULL;
  }
  belay_runtime_unlock();
  return status;
}

// The same, for a question from the host, which captured work cannot answer.
static belay_status read_real_record(aclrtEvent event, record *out_record) {
  BELAY_TRY(read_record(event, out_record));
  if (!out_record->graph) return BELAY_OK;
  return belay_fail(BELAY_RT_EVENT_CAPTURED,
                    "event was recorded in a capture, whose work is not running");
}

static belay_status create(aclrtEvent *event, uint32_t flag) {
  BELAY_TRY(BELAY_NOT_NULL(event));
  if (flag & (ACL_EVENT_EXTERNAL | ACL_EVENT_IPC))
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "flag is %#x, but belay has no external or inter-process events", flag);
  belay_context *context = NULL;
  BELAY_TRY(belay_context_current(&context));
  BELAY_TRY(belay_handle_box(BELAY_HANDLE_EVENT, &(record){0}, sizeof(record), event));
  BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .name = "event", .object = *event);
  return BELAY_OK;
}

aclError aclrtCreateEvent(aclrtEvent *event) { return BELAY_API_RESULT(create(event, 0)); }

aclError aclrtCreateEventWithFlag(aclrtEvent *event, uint32_t flag) {
  return BELAY_API_RESULT(create(event, flag));
}

aclError aclrtCreateEventExWithFlag(aclrtEvent *event, uint32_t flag) {
  return BELAY_API_RESULT(create(event, flag));
}

aclError aclrtDestroyEvent(aclrtEvent event) {
  void *latest = NULL;
  BELAY_API_TRY(belay_handle_unbox(event, BELAY_HANDLE_EVENT, "event", &latest));
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .name = "event", .object = event);
  record_deinit(latest);
  free(latest);
  return ACL_SUCCESS;
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  record latest = {.graph = belay_capture_graph(found), .stream = found->handle};
  if (!latest.graph) {
    BELAY_API_TRY(belay_marker_create(found->queue, true, &latest.marker));
    BELAY_OBSERVE(BELAY_ACTIVITY_RECORD, .stream = found->handle, .marker = latest.marker);
  } else {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_RECORD, .graph = latest.graph, .stream = found->handle,
                  .object = event);
  }
  return BELAY_API_RESULT(replace(event, latest));
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  return BELAY_API_RESULT(replace(event, (record){0}));
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  belay_stream *found = NULL;
  record latest = {0};
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(read_record(event, &latest));
  if (latest.graph) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_WAIT, .graph = latest.graph, .stream = found->handle,
                  .object = event);
    return BELAY_API_RESULT(belay_capture_join(found, latest.graph));
  }
  if (!latest.marker) return ACL_SUCCESS;
  // Work outside a capture happens once, so waiting for it is no part of a graph.
  const belay_status status = belay_stream_enqueue_now(
      found, &(belay_command){.kind = BELAY_COMMAND_WAIT, .marker = latest.marker});
  // A back end drops a wait that is over already.
  if (status == BELAY_OK && belay_marker_is_reached(latest.marker))
    belay_faults_follow(belay_queue_faults(found->queue), faults_of(&latest));
  record_deinit(&latest);
  return BELAY_API_RESULT(status);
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
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_BEGIN, .name = "aclrtSynchronizeEvent");
  const belay_status status = wait_for_record(&latest, deadline_ns);
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  record_deinit(&latest);
  return status;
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
  BELAY_API_TRY(query_for(status, event, &now));
  *status = now.is_complete ? ACL_EVENT_STATUS_COMPLETE : ACL_EVENT_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

aclError aclrtQueryEventWaitStatus(aclrtEvent event, aclrtEventWaitStatus *status) {
  progress now;
  BELAY_API_TRY(query_for(status, event, &now));
  *status = now.is_complete ? ACL_EVENT_WAIT_STATUS_COMPLETE : ACL_EVENT_WAIT_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

static belay_status read_time(aclrtEvent event, const char *name, int64_t *out_time_ns) {
  progress now;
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
