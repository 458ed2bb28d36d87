#include "runtime/stream.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "device/observer.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/callback.h"
#include "runtime/graph.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/submit.h"
#include "runtime/torch_npu.h"
#include "runtime/word.h"

static belay_stream *streams;
static int32_t next_id;
static bool is_forked;

belay_stream *belay_streams_first(void) { return streams; }

static belay_status find_created(aclrtStream stream, belay_stream **out_stream) {
  BELAY_TRY(BELAY_HANDLE_FIND(stream, BELAY_HANDLE_STREAM, out_stream));
  if (BELAY_LIKELY(!(*out_stream)->is_released)) return BELAY_OK;
  return belay_context_refuse_released("stream", (*out_stream)->device_id);
}

belay_status belay_stream_find(aclrtStream stream, belay_stream **out_stream) {
  if (!stream) {
    belay_context *context = NULL;
    BELAY_TRY(belay_context_current(&context));
    stream = context->default_stream;
  }
  return find_created(stream, out_stream);
}

// Submitting.

__attribute__((noinline)) static belay_status enqueue_observed(belay_stream *stream,
                                                               const belay_command *command) {
  belay_command numbered;
  BELAY_TRY(belay_observers_number(command, stream->handle, &numbered));
  numbered.stream_id = stream->id;
  return belay_runtime.backend->queue_submit(stream->queue, &numbered);
}

belay_status belay_stream_enqueue_now(belay_stream *stream, const belay_command *command) {
  if (belay_is_observed(BELAY_COMMAND_ACTIVITIES)) return enqueue_observed(stream, command);
  return belay_runtime.backend->queue_submit(stream->queue, command);
}

belay_status belay_stream_enqueue(belay_stream *stream, const belay_command *command) {
  if (BELAY_UNLIKELY(stream->group)) return belay_group_add(stream, command);
  if (BELAY_UNLIKELY(stream->capture)) return belay_capture_add(stream, command);
  if (BELAY_UNLIKELY(belay_capture_count > 0))
    BELAY_TRY(belay_capture_check_default(stream, "queued work"));
  return belay_stream_enqueue_now(stream, command);
}

// Every operator comes this way, so the calls below are inlined.
__attribute__((flatten)) belay_status belay_stream_submit(aclrtStream stream,
                                                          const belay_launch *launch) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  belay_command command;  // an initialiser would also clear the rest of the union
  command.kind = BELAY_COMMAND_LAUNCH;
  command.serial = 0;
  command.launch = launch;
  return belay_stream_enqueue(found, &command);
}

// Waiting.

static belay_status wait_for_queue(aclrtStream stream, belay_queue *queue, int64_t deadline_ns) {
  if (!belay_runtime.backend->queue_is_idle(queue)) {
    BELAY_TRY(belay_callback_check_wait(stream));
    if (!belay_runtime.backend->queue_wait(queue, deadline_ns))
      return belay_fail(BELAY_RT_STREAM_TIMEOUT, "stream %p still has work after the timeout",
                        stream);
  }
  BELAY_OBSERVE(BELAY_ACTIVITY_WAITED, .stream = stream);
  belay_memory_collect(false);
  return BELAY_OK;
}

static belay_status take_faults(belay_queue *queue) {
  return belay_faults_report(belay_queue_faults(queue), true);
}

static belay_status wait_and_report(const belay_stream *stream, const char *call,
                                    int64_t deadline_ns) {
  const unsigned abort_count = stream->abort_count;
  const unsigned device_abort_count = belay_runtime.devices[stream->device_id].abort_count;
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_BEGIN, .object_kind = BELAY_OBJECT_STREAM, .name = call,
                .stream = stream->handle);
  const belay_status status = wait_for_queue(stream->handle, stream->queue, deadline_ns);
  BELAY_OBSERVE(BELAY_ACTIVITY_WAIT_END, .status = status);
  BELAY_TRY(belay_device_check_abort(stream->device_id, device_abort_count));
  if (BELAY_UNLIKELY(abort_count % 2 || stream->abort_count != abort_count))
    return belay_fail((belay_status)ACL_ERROR_RT_STREAM_ABORT,
                      "stream was aborted during the wait");
  BELAY_TRY(status);
  BELAY_TRY(take_faults(stream->queue));
  return belay_torch_end_wait();
}

belay_status belay_stream_finish(belay_stream *stream, const belay_command *command,
                                 const char *call) {
  BELAY_TRY(belay_callback_check_wait(stream->handle));
  BELAY_TRY(belay_stream_enqueue_now(stream, command));
  return wait_and_report(stream, call, BELAY_NO_DEADLINE);
}

static belay_status find_running(aclrtStream stream, belay_stream **out_stream) {
  BELAY_TRY(belay_stream_find(stream, out_stream));
  if (BELAY_LIKELY(!(*out_stream)->capture)) return BELAY_OK;
  return belay_fail(BELAY_RT_STREAM_CAPTURED,
                    "stream is capturing, so its work is not running; end the capture first");
}

belay_status belay_stream_synchronize(aclrtStream stream, const char *call, int64_t deadline_ns) {
  belay_stream *found = NULL;
  BELAY_TRY(find_running(stream, &found));
  BELAY_TRY(belay_capture_check_default(found, call));
  return wait_and_report(found, call, deadline_ns);
}

belay_queue *belay_streams_next(int32_t device_id, int32_t *id, aclrtStream *out_handle) {
  belay_runtime_lock();
  const belay_stream *stream = streams;
  while (stream &&
         (stream->id <= *id || (device_id != BELAY_ALL_DEVICES && stream->device_id != device_id)))
    stream = stream->next;
  belay_queue *queue = stream ? stream->queue : NULL;
  if (stream) {
    *id = stream->id;
    *out_handle = stream->handle;
    belay_ref_retain(&queue->ref);
  }
  belay_runtime_unlock();
  return queue;
}

belay_status belay_streams_wait(int32_t device_id, bool report, int64_t deadline_ns) {
  belay_status status = BELAY_OK;
  belay_queue *queue = NULL;
  aclrtStream handle = NULL;
  for (int32_t id = -1; status == BELAY_OK && (queue = belay_streams_next(device_id, &id, &handle));
       belay_ref_release(&queue->ref))
    status = wait_for_queue(handle, queue, deadline_ns);
  if (status != BELAY_OK || !report) return status;
  belay_runtime_lock();
  for (const belay_stream *stream = streams; stream && status == BELAY_OK; stream = stream->next)
    if (stream->device_id == device_id && !stream->is_destroyed)
      status = take_faults(stream->queue);
  belay_runtime_unlock();
  return status;
}

bool belay_streams_wait_unless_held(void) {
  belay_status status = BELAY_RT_STREAM_TIMEOUT;
  while (status == BELAY_RT_STREAM_TIMEOUT && !belay_words_hold_a_stream())
    status =
        belay_streams_wait(BELAY_ALL_DEVICES, false, belay_now_ns() + BELAY_NS_PER_SECOND / 10);
  return status == BELAY_OK;
}

void belay_streams_hurry(void) {
  belay_runtime_lock();
  for (const belay_stream *stream = streams; stream; stream = stream->next)
    belay_queue_hurry(stream->queue);
  belay_runtime_unlock();
}

static aclError synchronize(aclrtStream stream, int64_t deadline_ns, const char *call) {
  const aclError error = belay_api_result(
      call, belay_stream_synchronize(stream, "aclrtSynchronizeStream", deadline_ns));
  belay_torch_note_wait((belay_status)error);
  return error;
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return synchronize(stream, BELAY_NO_DEADLINE, __func__);
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t timeout) {
  int64_t deadline_ns = 0;
  BELAY_API_TRY(belay_api_deadline(timeout, &deadline_ns));
  return synchronize(stream, deadline_ns, __func__);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus *status) {
  BELAY_API_TRY(BELAY_NOT_NULL(status));
  belay_stream *found = NULL;
  BELAY_API_TRY(find_running(stream, &found));
  const bool idle = belay_runtime.backend->queue_is_idle(found->queue);
  if (!idle) belay_queue_hurry(found->queue);
  if (idle) BELAY_OBSERVE(BELAY_ACTIVITY_WAITED, .stream = found->handle);
  *status = idle ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  // The caller may go on to read the results.
  return BELAY_API_RESULT(idle ? belay_faults_report(belay_queue_faults(found->queue), false)
                               : BELAY_OK);
}

void belay_stream_apply_skip_rule(const belay_stream *stream) {
  const bool is_aborted =
      (stream->abort_count | belay_runtime.devices[stream->device_id].abort_count) % 2;
  const bool stops = stream->attributes[ACL_STREAM_ATTR_FAILURE_MODE] == ACL_STOP_ON_FAILURE;
  belay_queue_set_skip_rule(stream->queue, is_aborted ? BELAY_SKIP_ALWAYS
                                           : stops    ? BELAY_SKIP_AFTER_FAULT
                                                      : BELAY_SKIP_NEVER);
}

static void count_abort(belay_stream *stream) {
  belay_runtime_lock();
  ++stream->abort_count;
  belay_stream_apply_skip_rule(stream);
  belay_runtime_unlock();
}

aclError aclrtStreamAbort(aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(find_running(stream, &found));
  BELAY_API_TRY(belay_chip_refuse(belay_api_needing(BELAY_FACT_STREAM_ABORT, __func__),
                                  "not every chip can abort a stream"));
  BELAY_API_TRY(belay_callback_check_wait(found->handle));
  count_abort(found);
  const belay_status status = wait_for_queue(found->handle, found->queue, BELAY_NO_DEADLINE);
  count_abort(found);
  return BELAY_API_RESULT(status);
}

// A program that never waits would end as if all had gone well.
__attribute__((destructor)) static void warn_of_faults(void) {
  if (is_forked) return;  // its faults are the parent's, or about the fork
  belay_runtime_lock();
  for (const belay_stream *stream = streams; stream; stream = stream->next)
    if (belay_queue_faults(stream->queue)->status != BELAY_OK && take_faults(stream->queue))
      (void)fprintf(stderr, "belay: work on stream %d failed, and no wait reported it: %s\n",
                    stream->id, belay_message());
  belay_runtime_unlock();
}

// Life.

// Frees the destroyed streams whose work has ended, and gives the end of the list. Needs the lock.
static belay_stream **sweep(void) {
  belay_stream **link = &streams;
  while (*link) {
    belay_stream *stream = *link;
    if (!stream->is_destroyed || !belay_runtime.backend->queue_is_idle(stream->queue)) {
      link = &stream->next;
      continue;
    }
    *link = stream->next;
    belay_faults_drop_sources(belay_queue_faults(stream->queue));
    belay_ref_release(&stream->queue->ref);
    free(stream);
  }
  return link;
}

belay_status belay_stream_create(const belay_context *context, belay_quota *quota,
                                 aclrtStream *out_handle) {
  belay_stream *stream = calloc(1, sizeof *stream);
  if (!stream) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a stream");
  belay_status status = belay_runtime.backend->queue_create(
      belay_runtime.devices[context->device_id].ordinal, &stream->queue);
  if (status == BELAY_OK)
    status = belay_handle_create(BELAY_HANDLE_STREAM, stream, &stream->handle);
  if (status != BELAY_OK) {
    if (stream->queue) belay_ref_release(&stream->queue->ref);
    free(stream);
    return status;
  }
  if (belay_observed_conduct.defers_work) belay_queue_defer(stream->queue);
  stream->is_default = !context->default_stream;
  stream->quota = *quota;
  quota->count = 0;
  // The first generation's flag has no switch.
  const bool has_flag = !belay_chip_value(BELAY_FACT_INF_NAN);
  stream->attributes[ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK] = has_flag;
  belay_queue_watch_overflow(stream->queue, has_flag);
  stream->context = context->handle;
  stream->device_id = context->device_id;
  stream->id = next_id++;
  *sweep() = stream;
  *out_handle = stream->handle;
  return BELAY_OK;
}

static void retire(belay_stream *stream) {
  belay_group_abandon(stream);
  belay_capture_abandon(stream);
  belay_queue_hurry(stream->queue);
  belay_runtime_lock();
  belay_handle_destroy(stream->handle);
  stream->is_destroyed = true;
  stream->subscriber = 0;
  belay_quota_return(&stream->quota);
  sweep();
  belay_runtime_unlock();
}

// The child of a fork may end a stream whose work it has lost, and has no use for.
static belay_status take_last_faults(belay_queue *queue) {
  const belay_status status = take_faults(queue);
  return is_forked && status == BELAY_RT_INTERNAL ? BELAY_OK : status;
}

void belay_streams_destroy(aclrtContext context, belay_status *status) {
  for (;;) {
    belay_runtime_lock();
    belay_stream *stream = streams;
    while (stream && (stream->context != context || stream->is_destroyed)) stream = stream->next;
    belay_runtime_unlock();
    if (!stream) return;
    // From its own callback, the stream is left to finish later.
    if (!belay_callback_holds(stream->handle) &&
        wait_for_queue(stream->handle, stream->queue, BELAY_NO_DEADLINE) == BELAY_OK &&
        *status == BELAY_OK)
      *status = take_last_faults(stream->queue);
    retire(stream);
  }
}

void belay_streams_forget_work(void) {
  is_forked = true;
  for (belay_stream *stream = streams; stream; stream = stream->next)
    belay_queue_forget(stream->queue);
}

static belay_status create(aclrtStream *stream, const char *call) {
  BELAY_TRY(BELAY_NOT_NULL(stream));
  belay_context *context = NULL;
  BELAY_TRY(belay_context_current(&context));
  belay_quota quota;
  BELAY_TRY(belay_quota_take(BELAY_RESOURCE_STREAM, context->device_id, 1,
                             ACL_ERROR_RT_NO_STREAM_RESOURCE, call, &quota));
  belay_runtime_lock();
  const belay_status status = belay_stream_create(context, &quota, stream);
  belay_runtime_unlock();
  belay_quota_return(&quota);
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_STREAM, .object = *stream);
  return status;
}

aclError aclrtCreateStream(aclrtStream *stream) {
  return BELAY_API_RESULT(create(stream, __func__));
}

aclError aclrtCreateStreamWithConfig(aclrtStream *stream, uint32_t priority, uint32_t flag) {
  (void)priority;
  (void)flag;
  return BELAY_API_RESULT(create(stream, __func__));
}

// The report is of another device. The code's name says that another context would do as well.
static belay_status check_owner(const belay_stream *stream) {
  aclrtContext context = belay_context_peek();
  if (!context || context == stream->context) return BELAY_OK;
  const int32_t device_id = belay_current_device_id();
  return belay_chip_refuse(
      (belay_chip_rule){.strong = device_id != stream->device_id ? BELAY_ON_ALL : 0,
                        .weak = BELAY_ON_ALL,
                        .code = BELAY_RT_WRONG_CONTEXT,
                        .source = "report ggml-org/llama.cpp#9250",
                        .call = "aclrtDestroyStream"},
      "stream belongs to a context on device %d, which must be current, but this thread has "
      "another, on device %d",
      stream->device_id, device_id);
}

static belay_status destroy(aclrtStream stream, bool force) {
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY_BEGIN, .object = stream);
  belay_stream *found = NULL;
  BELAY_TRY(find_created(stream, &found));
  if (found->is_default)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "stream is a context's default one, but must come from aclrtCreateStream");
  BELAY_TRY(check_owner(found));
  if (force)
    belay_queue_set_skip_rule(found->queue, BELAY_SKIP_ALWAYS);
  else
    BELAY_TRY(wait_for_queue(stream, found->queue, BELAY_NO_DEADLINE));
  const belay_status status = take_last_faults(found->queue);
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = stream);
  retire(found);
  return force ? BELAY_OK : status;
}

aclError aclrtDestroyStream(aclrtStream stream) { return BELAY_API_RESULT(destroy(stream, false)); }

aclError aclrtDestroyStreamForce(aclrtStream stream) {
  return BELAY_API_RESULT(destroy(stream, true));
}

// Attributes.

aclError aclrtStreamGetId(aclrtStream stream, int32_t *streamId) {
  BELAY_API_TRY(BELAY_NOT_NULL(streamId));
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  *streamId = found->id;
  return ACL_SUCCESS;
}

static belay_status set_attribute(aclrtStream stream, aclrtStreamAttr type, uint64_t value) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  if (type == ACL_STREAM_ATTR_FAILURE_MODE)
    BELAY_TRY(belay_check_range("the failure mode", (int64_t)value, ACL_CONTINUE_ON_FAILURE,
                                ACL_STOP_ON_FAILURE));
  if (type == ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK) {
    BELAY_TRY(belay_check_range("the overflow switch", (int64_t)value, 0, 1));
    belay_queue_watch_overflow(found->queue, value);
  }
  belay_runtime_lock();
  found->attributes[type] = value;
  if (type == ACL_STREAM_ATTR_FAILURE_MODE) belay_stream_apply_skip_rule(found);
  belay_runtime_unlock();
  return BELAY_OK;
}

static belay_status check_attribute(aclrtStreamAttr stmAttrType,
                                    const aclrtStreamAttrValue *value) {
  BELAY_TRY(BELAY_NOT_NULL(value));
  return BELAY_IN_RANGE(stmAttrType, ACL_STREAM_ATTR_FAILURE_MODE, ACL_STREAM_ATTR_CACHE_OP_INFO);
}

aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t mode) {
  return BELAY_API_RESULT(set_attribute(stream, ACL_STREAM_ATTR_FAILURE_MODE, mode));
}

aclError aclrtSetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value) {
  BELAY_API_TRY(check_attribute(stmAttrType, value));
  const bool is_wide = stmAttrType == ACL_STREAM_ATTR_FAILURE_MODE;
  return BELAY_API_RESULT(
      set_attribute(stream, stmAttrType, is_wide ? value->failureMode : value->reserve[0]));
}

static belay_status get_attribute(aclrtStream stream, aclrtStreamAttr type, uint64_t *out_value) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  belay_runtime_lock();
  *out_value = found->attributes[type];
  belay_runtime_unlock();
  return BELAY_OK;
}

aclError aclrtGetStreamAttribute(aclrtStream stream, aclrtStreamAttr stmAttrType,
                                 aclrtStreamAttrValue *value) {
  uint64_t found = 0;
  BELAY_API_TRY(check_attribute(stmAttrType, value));
  BELAY_API_TRY(get_attribute(stream, stmAttrType, &found));
  if (stmAttrType == ACL_STREAM_ATTR_FAILURE_MODE)
    value->failureMode = found;
  else
    value->reserve[0] = (uint32_t)found;
  return ACL_SUCCESS;
}

aclError aclrtSetStreamOverflowSwitch(aclrtStream stream, uint32_t flag) {
  return BELAY_API_RESULT(set_attribute(stream, ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK, flag));
}

aclError aclrtGetStreamOverflowSwitch(aclrtStream stream, uint32_t *flag) {
  uint64_t found = 0;
  BELAY_API_TRY(BELAY_NOT_NULL(flag));
  BELAY_API_TRY(get_attribute(stream, ACL_STREAM_ATTR_FLOAT_OVERFLOW_CHECK, &found));
  *flag = (uint32_t)found;
  return ACL_SUCCESS;
}
