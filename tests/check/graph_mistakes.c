// Streams that values and external events order, and task groups. In each, the wait is queued
// before what it waits for.
#include "check/scene.h"

static void late_store(void) {
  uint64_t *word = (uint64_t *)z;
  MUST(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  MUST(square(dense(y), dense(x), workspace, stream));
  if (faulty) MUST(aclrtValueWrite(word, 1, 0, side));
  MUST(aclrtMemsetAsync(y, BYTES, 0, BYTES, side));
  if (!faulty) MUST(aclrtValueWrite(word, 1, 0, side));
}

static void event_behind_a_value(void) {
  uint64_t *word = (uint64_t *)z;
  MUST(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  if (faulty) MUST(aclrtRecordEvent(event, stream));
  MUST(square(dense(x), dense(y), workspace, stream));
  if (!faulty) MUST(aclrtRecordEvent(event, stream));
  MUST(aclrtStreamWaitEvent(side, event));
  MUST(square(dense(y), dense(x), side_workspace, side));
  MUST(aclrtValueWrite(word, 1, 0, NULL));
}

// What the held work reads is only written later, and a memset ends the wait.
static void filled_while_held(void) {
  void *fresh = NULL;
  MUST(aclrtMalloc(&fresh, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
  MUST(aclrtValueWait(z, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  MUST(square(dense(fresh), dense(y), workspace, stream));
  MUST(aclrtMemsetAsync(fresh, BYTES, 0, BYTES, side));
  MUST(aclrtMemsetAsync(z, 8, 1, 1, side));
  MUST(aclrtSynchronizeStream(stream));
  MUST(aclrtFree(fresh));
}

typedef enum slip { NO_SLIP, EARLY_RECORD, EARLY_DOWNLOAD } slip;

static void update_twice(slip which) {
  aclrtEvent flag = NULL;
  aclrtTaskGrp group = NULL;
  aclmdlRI graph = NULL;
  float result[BYTES / sizeof(float)];
  MUST(aclrtCreateEventWithFlag(&flag, ACL_EVENT_EXTERNAL));
  MUST(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  MUST(aclrtStreamWaitEvent(stream, flag));
  MUST(aclrtResetEvent(flag, stream));
  MUST(aclmdlRICaptureTaskGrpBegin(stream));
  MUST(square(dense(x), dense(y), workspace, stream));
  MUST(aclmdlRICaptureTaskGrpEnd(stream, &group));
  MUST(aclmdlRICaptureEnd(stream, &graph));
  for (int step = 0; step < 2; ++step) {
    MUST(aclmdlRIExecuteAsync(graph, stream));
    if (which == EARLY_RECORD) MUST(aclrtRecordEvent(flag, side));
    MUST(aclmdlRICaptureTaskUpdateBegin(side, group));
    MUST(square(dense(x), dense(z), workspace, side));
    MUST(aclmdlRICaptureTaskUpdateEnd(side));
    if (which != EARLY_RECORD) MUST(aclrtRecordEvent(flag, side));
    if (which == EARLY_DOWNLOAD) download(result, z);
    finish();
  }
  MUST(aclmdlRIDestroy(graph) | aclrtDestroyEvent(flag));
}

static void record_before_update(void) { update_twice(faulty ? EARLY_RECORD : NO_SLIP); }
static void output_of_an_update(void) { update_twice(faulty ? EARLY_DOWNLOAD : NO_SLIP); }

// A body that is skipped reads nothing, and leaves the target of its download alone.
static void skipped_body(void) {
  void *fresh = NULL;
  aclmdlRI graph = NULL;
  aclmdlRI body = NULL;
  aclmdlRICondTaskParams params = {NULL, ACL_MODEL_RI_COND_TYPE_IF, 1, &body};
  MUST(aclrtMalloc(&fresh, BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
  MUST(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  MUST(aclmdlRICaptureGetInfo(stream, NULL, &graph));
  MUST(aclmdlRICondHandleCreate(graph, 0, 0, &params.handle));
  MUST(aclmdlRIAddCondTask(params, stream, 0));
  MUST(aclmdlRICaptureToModelRIBegin(side, body, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  MUST(square(dense(fresh), dense(y), workspace, side));
  MUST(aclrtMemcpyAsync(pinned, BYTES, y, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, side));
  MUST(aclmdlRICaptureEnd(side, &body));
  MUST(aclmdlRICaptureEnd(stream, &graph));
  MUST(aclmdlRIExecuteAsync(graph, stream));
  finish();
  printf("%g\n", pinned[0]);
  MUST(aclmdlRIDestroy(graph) | aclrtFree(fresh));
}

const mistake graph_mistakes[] = {
    CASE("stream-race", late_store),
    CASE("stream-race", event_behind_a_value),
    CASE("stream-race", record_before_update),
    CASE("missing-sync", output_of_an_update),
    CASE("none", filled_while_held),
    CASE("none", skipped_body),
    {0},
};
