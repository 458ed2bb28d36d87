// The entry points of acl/acl_prof.h.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "acl/acl_prof.h"
#include "base/output.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/host_task.h"
#include "runtime/stream.h"
#include "trace/recording.h"

typedef struct config {
  uint32_t devices;
  bool has_tasks;
} config;

typedef struct label {
  char text[BELAY_MARK_BYTES];
} label;

static char folder[PATH_MAX];  // or empty; under the runtime's lock

static belay_status make_folders(char *path) {
  for (char *end = path + 1; end[-1]; ++end) {
    const char ending = *end;
    if (ending != '/' && ending != '\0') continue;
    *end = '\0';
    if (mkdir(path, 0750) != 0 && errno != EEXIST) return belay_output_refused(path);
    *end = ending;
  }
  return BELAY_OK;
}

aclError aclprofInit(const char *profilerResultPath, size_t length) {
  BELAY_API_TRY(BELAY_NOT_NULL(profilerResultPath));
  BELAY_API_TRY(BELAY_IN_RANGE(length, 1, PATH_MAX - 1));
  char given[PATH_MAX] = "";
  char path[PATH_MAX];
  memcpy(given, profilerResultPath, strnlen(profilerResultPath, length));
  BELAY_API_TRY(make_folders(given));
  if (!realpath(given, path)) return BELAY_API_RESULT(belay_output_refused(given));
  belay_runtime_lock();
  const bool is_first = !*folder;
  if (is_first) memcpy(folder, path, strlen(path) + 1);
  belay_runtime_unlock();
  return is_first ? ACL_SUCCESS
                  : BELAY_API_FAIL(ACL_ERROR_PROF_ALREADY_RUN,
                                   "the profiler has a folder already; call aclprofFinalize first");
}

static belay_status take_folder(bool clears, char out_path[PATH_MAX]) {
  belay_runtime_lock();
  memcpy(out_path, folder, sizeof folder);
  if (clears) *folder = '\0';
  belay_runtime_unlock();
  if (*out_path) return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_PROF_NOT_RUN, "call aclprofInit first");
}

static belay_status stop(void) {
  if (belay_recording_is_on()) (void)belay_streams_wait_unless_held();
  return belay_recording_stop();
}

aclError aclprofFinalize(void) {
  char path[PATH_MAX];
  BELAY_API_TRY(take_folder(true, path));
  return BELAY_API_RESULT(belay_recording_is_on() ? stop() : BELAY_OK);
}

static belay_status create_config(const uint32_t *deviceIdList, uint32_t deviceNums,
                                  uint64_t dataTypeConfig, void **out_handle) {
  BELAY_TRY(BELAY_NOT_NULL(deviceIdList));
  BELAY_TRY(BELAY_IN_RANGE(deviceNums, 1, BELAY_MAX_DEVICES));
  config made = {.has_tasks = (dataTypeConfig & ~ACL_PROF_MSPROFTX) != 0};
  for (uint32_t i = 0; i < deviceNums; ++i) {
    BELAY_TRY(belay_runtime_check_device("a member of deviceIdList", deviceIdList[i]));
    made.devices |= 1U << deviceIdList[i];
  }
  return belay_handle_box(BELAY_HANDLE_PROFILER_CONFIG, &made, sizeof made, out_handle);
}

aclprofConfig *aclprofCreateConfig(uint32_t *deviceIdList, uint32_t deviceNums,
                                   aclprofAicoreMetrics aicoreMetrics,
                                   const aclprofAicoreEvents *aicoreEvents,
                                   uint64_t dataTypeConfig) {
  (void)aicoreMetrics;
  (void)aicoreEvents;
  void *handle = NULL;
  (void)BELAY_API_RESULT(create_config(deviceIdList, deviceNums, dataTypeConfig, &handle));
  return handle;
}

static belay_status destroy(const void *handle, belay_handle_kind kind, const char *name) {
  void *object = NULL;
  BELAY_TRY(belay_handle_unbox(handle, kind, name, &object));
  free(object);
  return BELAY_OK;
}

aclError aclprofDestroyConfig(const aclprofConfig *profilerConfig) {
  return BELAY_API_RESULT(destroy(profilerConfig, BELAY_HANDLE_PROFILER_CONFIG, "profilerConfig"));
}

aclError aclprofStart(const aclprofConfig *profilerConfig) {
  const config *found = NULL;
  char path[PATH_MAX];
  BELAY_API_TRY(BELAY_HANDLE_FIND(profilerConfig, BELAY_HANDLE_PROFILER_CONFIG, &found));
  BELAY_API_TRY(take_folder(false, path));
  return BELAY_API_RESULT(belay_recording_start(path, found->devices, found->has_tasks));
}

aclError aclprofStop(const aclprofConfig *profilerConfig) {
  const config *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(profilerConfig, BELAY_HANDLE_PROFILER_CONFIG, &found));
  return BELAY_API_RESULT(stop());
}

// Marks on a stream.

static label label_of(const char *text, size_t length) {
  label made = {""};
  memcpy(made.text, text, strnlen(text, length < sizeof made ? length : sizeof made - 1));
  return made;
}

static belay_status mark_stream(label mark, aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  if (!belay_recording_is_on()) return BELAY_OK;
  return belay_host_task_submit(belay_recording_mark_program(), &mark, NULL, stream);
}

aclError aclprofMarkEx(const char *msg, size_t msgLen, aclrtStream stream) {
  BELAY_API_TRY(BELAY_NOT_NULL(msg));
  return BELAY_API_RESULT_ON(stream, mark_stream(label_of(msg, msgLen), stream));
}

static void *create_label(label made, const char *call) {
  void *handle = NULL;
  (void)belay_api_result(call, belay_handle_box(BELAY_HANDLE_STAMP, &made, sizeof made, &handle));
  return handle;
}

aclprofStepInfo *aclprofCreateStepInfo(void) {
  static atomic_int count;
  label step = {""};
  (void)snprintf(step.text, sizeof step.text, "step %d", ++count);
  return create_label(step, __func__);
}

void aclprofDestroyStepInfo(aclprofStepInfo *stepInfo) {
  (void)BELAY_API_RESULT(destroy(stepInfo, BELAY_HANDLE_STAMP, "stepInfo"));
}

aclError aclprofGetStepTimestamp(aclprofStepInfo *stepInfo, aclprofStepTag tag,
                                 aclrtStream stream) {
  const label *step = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(stepInfo, BELAY_HANDLE_STAMP, &step));
  BELAY_API_TRY(BELAY_IN_RANGE(tag, ACL_STEP_START, ACL_STEP_END));
  label mark = {""};
  (void)snprintf(mark.text, sizeof mark.text, "%.100s %s", step->text,
                 tag == ACL_STEP_START ? "starts" : "ends");
  return BELAY_API_RESULT_ON(stream, mark_stream(mark, stream));
}

// Marks and ranges on a thread.

void *aclprofCreateStamp(void) { return create_label((label){""}, __func__); }

void aclprofDestroyStamp(void *stamp) {
  (void)BELAY_API_RESULT(destroy(stamp, BELAY_HANDLE_STAMP, "stamp"));
}

aclError aclprofSetStampTraceMessage(void *stamp, const char *msg, uint32_t msgLen) {
  label *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(stamp, BELAY_HANDLE_STAMP, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(msg));
  *found = label_of(msg, msgLen);
  return ACL_SUCCESS;
}

static belay_status note(const char *event, void *stamp, uint32_t number) {
  const label *found = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(stamp, BELAY_HANDLE_STAMP, &found));
  belay_recording_note(event, found->text, number);
  return BELAY_OK;
}

aclError aclprofMark(void *stamp) { return BELAY_API_RESULT(note("mark", stamp, 0)); }

static _Thread_local int64_t depth;
static atomic_uint_least32_t last_range;

aclError aclprofPush(void *stamp) {
  BELAY_API_TRY(note("push", stamp, 0));
  ++depth;
  return ACL_SUCCESS;
}

aclError aclprofPop(void) {
  if (depth == 0)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "this thread has pushed no stamp");
  --depth;
  belay_recording_note("pop", NULL, 0);
  return ACL_SUCCESS;
}

aclError aclprofRangeStart(void *stamp, uint32_t *rangeId) {
  BELAY_API_TRY(BELAY_NOT_NULL(rangeId));
  const uint32_t id = ++last_range;
  BELAY_API_TRY(note("start", stamp, id));
  *rangeId = id;
  return ACL_SUCCESS;
}

aclError aclprofRangeStop(uint32_t rangeId) {
  BELAY_API_TRY(BELAY_IN_RANGE(rangeId, 1, last_range));
  belay_recording_note("stop", NULL, rangeId);
  return ACL_SUCCESS;
}
