// Host callbacks. A stream that reaches one posts a report and pauses. The report is run by the
// subscribed thread, in aclrtProcessReport, or else by a thread started here: a callback may block
// for ever, so it must take neither a worker nor a thread that only came to wait.
#include "runtime/callback.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/host.h"
#include "runtime/api.h"
#include "runtime/stream.h"

typedef struct report {
  struct report *next;
  belay_host_call call;
  belay_resume resume;
} report;

static struct mailbox {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  report *first;
  report *last;
  int spare_thread_count;  // our own threads that no report has a claim on
  unsigned unsubscribe_count;
} mailbox = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static _Thread_local aclrtStream blocked_stream;

void belay_callbacks_forget(void) {
  mailbox =
      (struct mailbox){.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

bool belay_callback_holds(aclrtStream stream) { return stream == blocked_stream; }

belay_status belay_callback_check_wait(aclrtStream stream) {
  if (!belay_callback_holds(stream)) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "a callback cannot wait for stream %p, which is waiting for it", stream);
}

static bool is_calling_thread(uint64_t thread_id) {
  return thread_id == (uint64_t)pthread_self() || thread_id == (uint64_t)syscall(SYS_gettid);
}

// The oldest report for the calling thread, or for any of our own. Needs the mutex.
static report *take_report(bool for_own_thread) {
  report *previous = NULL;
  for (report *next = mailbox.first; next; previous = next, next = next->next) {
    if (for_own_thread ? next->call.thread_id != 0 : !is_calling_thread(next->call.thread_id))
      continue;
    *(previous ? &previous->next : &mailbox.first) = next->next;
    if (!next->next) mailbox.last = previous;
    return next;
  }
  return NULL;
}

static void call_function(const belay_host_call *call) {
  aclrtStream outer = blocked_stream;
  if (call->blocks) blocked_stream = call->stream;
  call->function(call->argument);
  blocked_stream = outer;
}

static void finish(report *done) {
  if (done->call.blocks) done->resume.call(done->resume.context);
  free(done);
}

static void *serve(void *unused) {
  (void)unused;
  for (;;) {
    report *due = NULL;
    pthread_mutex_lock(&mailbox.mutex);
    while (!(due = take_report(true))) pthread_cond_wait(&mailbox.changed, &mailbox.mutex);
    pthread_mutex_unlock(&mailbox.mutex);
    call_function(&due->call);
    // Before the stream goes on, so that its next callback finds this thread spare.
    pthread_mutex_lock(&mailbox.mutex);
    ++mailbox.spare_thread_count;
    pthread_mutex_unlock(&mailbox.mutex);
    finish(due);
  }
  return NULL;
}

// Needs the mutex.
static belay_status claim_own_thread(void) {
  if (mailbox.spare_thread_count == 0)
    return belay_host_start_thread("belay-callback", serve, NULL);
  --mailbox.spare_thread_count;
  return BELAY_OK;
}

static belay_status dispatch(const belay_host_call *call, belay_resume resume) {
  report *added = malloc(sizeof *added);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a callback's report");
  *added = (report){.call = *call, .resume = resume};
  pthread_mutex_lock(&mailbox.mutex);
  const belay_status status = call->thread_id == 0 ? claim_own_thread() : BELAY_OK;
  if (status == BELAY_OK) {
    *(mailbox.first ? &mailbox.last->next : &mailbox.first) = added;
    mailbox.last = added;
    pthread_cond_broadcast(&mailbox.changed);
  }
  pthread_mutex_unlock(&mailbox.mutex);
  if (status != BELAY_OK)
    free(added);
  else if (!call->blocks)
    resume.call(resume.context);
  return status;
}

static belay_status launch(belay_stream *stream, belay_host_call call) {
  call.dispatch = dispatch;
  call.stream = stream->handle;
  return belay_stream_enqueue(stream,
                              &(belay_command){.kind = BELAY_COMMAND_HOST_CALL, .host_call = call});
}

aclError aclrtLaunchHostFunc(aclrtStream stream, aclrtHostFunc func, void *args) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(func));
  return BELAY_API_RESULT_ON(
      stream, launch(found, (belay_host_call){.function = func, .argument = args, .blocks = true}));
}

aclError aclrtLaunchCallback(aclrtCallback fn, void *userData, aclrtCallbackBlockType blockType,
                             aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(fn));
  BELAY_API_TRY(BELAY_IN_RANGE(blockType, ACL_CALLBACK_NO_BLOCK, ACL_CALLBACK_BLOCK));
  belay_host_call call = {
      .function = fn, .argument = userData, .blocks = blockType == ACL_CALLBACK_BLOCK};
  belay_runtime_lock();
  call.thread_id = found->subscriber;
  belay_runtime_unlock();
  if (call.thread_id == 0)
    return BELAY_API_FAIL(
        ACL_ERROR_RT_STREAM_NO_CB_REG,
        "stream has no thread for its callbacks; call aclrtSubscribeReport first");
  return BELAY_API_RESULT_ON(stream, launch(found, call));
}

// Changes the stream's subscriber if it is `expected`, and gives the one that it had.
static uint64_t swap_subscriber(belay_stream *stream, uint64_t expected, uint64_t replacement) {
  belay_runtime_lock();
  const uint64_t previous = stream->subscriber;
  if (previous == expected) stream->subscriber = replacement;
  belay_runtime_unlock();
  return previous;
}

aclError aclrtSubscribeReport(uint64_t threadId, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  if (threadId == 0)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "threadId is 0, but must name a thread");
  const uint64_t previous = swap_subscriber(found, 0, threadId);
  if (previous == 0 || previous == threadId) return ACL_SUCCESS;
  return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_SUBSCRIBE,
                        "stream already has thread %" PRIu64 " subscribed", previous);
}

aclError aclrtUnSubscribeReport(uint64_t threadId, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  if (threadId == 0 || swap_subscriber(found, threadId, 0) != threadId)
    return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_SUBSCRIBE,
                          "threadId is %" PRIu64 ", which is not subscribed to stream", threadId);
  pthread_mutex_lock(&mailbox.mutex);
  ++mailbox.unsubscribe_count;
  pthread_cond_broadcast(&mailbox.changed);
  pthread_mutex_unlock(&mailbox.mutex);
  return ACL_SUCCESS;
}

// Holding the mutex is safe: nothing takes it under the runtime's lock.
static bool is_subscribed(void) {
  belay_runtime_lock();
  const belay_stream *stream = belay_streams_first();
  while (stream && !(stream->subscriber && is_calling_thread(stream->subscriber)))
    stream = stream->next;
  belay_runtime_unlock();
  return stream != NULL;
}

// Programs start the thread first and subscribe it later, so one with no stream waits too. It stops
// early only when it loses its last stream. An idle call is routine, and is not logged.
aclError aclrtProcessReport(int32_t timeout) {
  int64_t deadline_ns = 0;
  BELAY_API_TRY(belay_api_deadline(timeout, &deadline_ns));
  const struct timespec deadline = belay_timespec(deadline_ns);
  report *due = NULL;
  pthread_mutex_lock(&mailbox.mutex);
  const unsigned unsubscribe_count = mailbox.unsubscribe_count;
  while (!(due = take_report(false)) && belay_now_ns() < deadline_ns &&
         (mailbox.unsubscribe_count == unsubscribe_count || is_subscribed()))
    pthread_cond_clockwait(&mailbox.changed, &mailbox.mutex, CLOCK_MONOTONIC, &deadline);
  pthread_mutex_unlock(&mailbox.mutex);
  if (due) {
    call_function(&due->call);
    finish(due);
    return ACL_SUCCESS;
  }
  if (is_subscribed())
    return belay_fail(ACL_ERROR_RT_REPORT_TIMEOUT, "aclrtProcessReport: no callback came in %d ms",
                      timeout);
  return belay_fail(ACL_ERROR_RT_THREAD_SUBSCRIBE,
                    "aclrtProcessReport: this thread is subscribed to no stream");
}
