#include "runtime/torch_npu.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/arith.h"
#include "base/library.h"
#include "base/message.h"
#include "base/threads.h"
#include "runtime/graph.h"
#include "runtime/host_task.h"

// A failure, as the values of a launch.
typedef struct refusal {
  belay_status status;
  char message[BELAY_MESSAGE_CAPACITY];
} refusal;

// The first to claim `ending` fills it in, and then sets `has_ended`.
static struct {
  atomic_bool is_claimed;
  atomic_bool has_ended;
  refusal ending;
} queue;

static _Thread_local struct {
  belay_status status;
  uint64_t message_count;
} last_wait;

static bool is_queue_thread(void) {
  char name[16] = "";
  return prctl(PR_GET_NAME, name) == 0 && strcmp(name, "acl_thread") == 0;
}

static refusal current_refusal(belay_status status) {
  // torch-npu takes this code for a warning.
  refusal result = {status == ACL_ERROR_RT_FEATURE_NOT_SUPPORT ? BELAY_RT_UNSUPPORTED : status, ""};
  (void)snprintf(result.message, sizeof result.message, "%s", belay_message());
  return result;
}

static belay_status raise_refusal(const belay_call *call) {
  const refusal *refused = call->inputs[0].data;
  return belay_fail(refused->status, "%s", refused->message);
}

// As a launch, it fails in the stream's order, so the work before it still runs.
BELAY_HOST_TASK(refusal_task, "an earlier call was refused", raise_refusal, refusal, 0)

bool belay_torch_defer(aclrtStream stream, belay_status status) {
  if (!is_queue_thread()) return false;
  refusal refused = current_refusal(status);
  belay_stream *found = NULL;
  const bool is_left = belay_stream_find(stream, &found) == BELAY_OK &&
                       (belay_capture_invalidate(found, refused.message) ||
                        belay_host_task_submit(&refusal_task, &refused, NULL, stream) == BELAY_OK);
  if (is_left) return true;
  belay_message_set("%s", refused.message);
  belay_torch_note_failure(NULL, status);
  return false;
}

// The thread survives the failure of a query, and tries an allocation again.
static bool ends_queue(const char *function) {
  static const char *const prefixes[] = {"aclnn", "aclop", "Hccl"};
  for (size_t i = 0; function && i < BELAY_COUNT_OF(prefixes); ++i)
    if (strncmp(function, prefixes[i], strlen(prefixes[i])) == 0) return true;
  return !function;
}

void belay_torch_note_failure(const char *function, belay_status status) {
  if (!ends_queue(function) || !is_queue_thread() || atomic_exchange(&queue.is_claimed, true))
    return;
  queue.ending = current_refusal(status);
  queue.has_ended = true;
}

// A policy that the user chose stays.
static bool calm_if_polling(void *unused, long thread) {
  (void)unused;
  char name[BELAY_THREAD_TEXT_BYTES];
  if (belay_thread_read(thread, "comm", name) && strcmp(name, "release_thread\n") == 0 &&
      sched_getscheduler((pid_t)thread) == SCHED_OTHER)
    (void)sched_setscheduler((pid_t)thread, SCHED_BATCH, &(struct sched_param){0});
  return true;
}

enum { LAST_SEARCH = 1 << 16 };
static atomic_uint wait_count = LAST_SEARCH;  // since a queue last started

void belay_torch_note_device(void) {
  if (is_queue_thread()) atomic_store_explicit(&wait_count, 0, memory_order_relaxed);
}

// Such a thread takes its name some time after its queue has started, so the search is repeated at
// ever longer intervals.
static void calm_polling(void) {
  if (atomic_load_explicit(&wait_count, memory_order_relaxed) >= LAST_SEARCH) return;
  const unsigned count = atomic_fetch_add_explicit(&wait_count, 1, memory_order_relaxed) + 1;
  if ((count & (count - 1)) == 0) (void)belay_threads_visit(calm_if_polling, NULL);
}

belay_status belay_torch_end_wait(void) {
  calm_polling();
  if (BELAY_LIKELY(!queue.has_ended)) return BELAY_OK;
  return belay_fail(
      queue.ending.status,
      "torch-npu's task queue has stopped for good and drops all operators; with "
      "TASK_QUEUE_ENABLE=1 or 0 a program can go on after a refusal. It stopped at %s",
      queue.ending.message);
}

void belay_torch_reset(void) {
  queue.has_ended = false;
  queue.is_claimed = false;
}

void belay_torch_note_wait(belay_status status) {
  last_wait.status =
      status != BELAY_OK && belay_library_is_present("libtorch_npu.so") ? status : BELAY_OK;
  if (status != BELAY_OK) last_wait.message_count = belay_message_count();
}

belay_status belay_torch_repeat_wait(void) {
  const belay_status status = last_wait.status;
  last_wait.status = BELAY_OK;
  return status != BELAY_OK && last_wait.message_count == belay_message_count() ? status : BELAY_OK;
}
