// Records are kept as they come, and turned into text only when there are many, so that taking one
// disturbs the times little.
#include "trace/recording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "acl/acl_prof.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/fork.h"
#include "base/json.h"
#include "base/output.h"
#include "belay/dtype.h"
#include "device/observer.h"
#include "runtime/handle.h"
#include "runtime/host_task.h"
#include "runtime/stream.h"
#include "trace/names.h"

enum { MAX_KEPT_RECORDS = 1 << 16 };

// Members that are zero are left out.
typedef struct record {
  const char *event;
  int64_t time_ns;
  uint64_t number;  // a command's serial, or a range's id
  int32_t thread;
  int32_t device_id;  // of a submit, as is the next
  int32_t stream_id;
  const char *name;
  char *text;              // owned; in place of a name
  belay_program *program;  // retained; it holds the name and the task
  const belay_task *task;
  size_t size_bytes;
} record;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct recording {
  FILE *file;
  char path[PATH_MAX];
  belay_bytes records;
  int error;  // the first errno
} recording;
static atomic_bool is_on;
static atomic_bool wants_tasks;

static belay_status do_nothing(const belay_call *call) {
  (void)call;
  return BELAY_OK;
}

BELAY_HOST_TASK(mark_program, "mark", do_nothing, char[BELAY_MARK_BYTES], 0)

belay_program *belay_recording_mark_program(void) { return &mark_program; }

bool belay_recording_is_on(void) { return is_on; }

// PyTorch's own events have this clock.
static int64_t time_of(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * BELAY_NS_PER_SECOND + now.tv_nsec;
}

// ---- Writing

// Each is a list of its type and its dimensions.
static json_t *describe_views(const belay_view *views, int32_t count) {
  json_t *list = json_array();
  for (const belay_view *view = views; view < views + count; ++view) {
    json_t *described = json_pack("[s]", belay_dtype_name(view->dtype));
    for (int32_t d = 0; d < view->rank; ++d)
      (void)json_array_append_new(described, json_integer(view->dims[d]));
    (void)json_array_append_new(list, described);
  }
  return list;
}

static json_t *describe_task(const belay_task *task) {
  if (!task) return NULL;
  const char *core = task->kernel->kind == BELAY_TASK_COLLECTIVE ? "COMMUNICATION"
                     : task->kernel->kind == BELAY_TASK_AI_CPU   ? "AI_CPU"
                                                                 : "AI_CORE";
  return json_pack("{s:o?, s:s, s:o, s:o}", "name", belay_json_text(task->name), "core", core,
                   "inputs", describe_views(task->views, task->input_count), "outputs",
                   describe_views(task->views + task->input_count, task->output_count));
}

static json_t *describe(const record *self) {
  const char *name = self->text ? self->text : self->program ? self->program->name : self->name;
  return json_pack("{s:s, s:I, s:I, s:i, s:i, s:i, s:o*, s:o*, s:I}", "event", self->event, "ns",
                   (json_int_t)self->time_ns, "number", (json_int_t)self->number, "thread",
                   self->thread, "device", self->device_id, "stream", self->stream_id, "name",
                   belay_json_text(name), "task", describe_task(self->task), "bytes",
                   (json_int_t)self->size_bytes);
}

static void record_deinit(record *self) {
  free(self->text);
  belay_ref_release((belay_ref *)self->program);
}

// Needs the mutex. Nothing stays in the file's buffer, which a fork would write twice.
static void flush(void) {
  record *all = recording.records.data;
  for (size_t i = 0; i < recording.records.size / sizeof *all; ++i) {
    if (!recording.error && (!belay_json_write(recording.file, describe(&all[i])) ||
                             fputc('\n', recording.file) == EOF))
      recording.error = errno;
    record_deinit(&all[i]);
  }
  recording.records.size = 0;
  if (fflush(recording.file) != 0 && !recording.error) recording.error = errno;
}

// Takes over what `self` owns.
static void add(record self) {
  static _Thread_local int32_t thread;
  if (!thread) thread = gettid();
  self.thread = thread;
  self.time_ns = time_of(CLOCK_MONOTONIC_RAW);
  pthread_mutex_lock(&mutex);
  record *added = recording.file ? belay_bytes_extend(&recording.records, sizeof self) : NULL;
  if (added) *added = self;
  if (!added && recording.file) recording.error = ENOMEM;
  if (recording.records.size >= MAX_KEPT_RECORDS * sizeof self) flush();
  pthread_mutex_unlock(&mutex);
  if (!added) record_deinit(&self);
}

void belay_recording_note(const char *event, const char *text, uint32_t number) {
  if (is_on) add((record){event, .number = number, .text = text ? strdup(text) : NULL});
}

// ---- Observing

// A launch is recorded task by task, but a collective as a whole.
static belay_status observe(const belay_activity *activity) {
  const belay_command *command = activity->command;
  const belay_launch *launch = command->kind == BELAY_COMMAND_LAUNCH ? command->launch : NULL;
  const bool is_mark = launch && launch->program == &mark_program;
  const bool is_submit = activity->kind == BELAY_ACTIVITY_SUBMIT;
  const bool by_tasks = launch && !launch->program->can_pause;
  if (!command->stream || !(is_mark || wants_tasks) ||
      (!is_submit && by_tasks != (activity->task != NULL)))
    return BELAY_OK;
  record self = {"end", .number = command->serial};
  if (activity->kind != BELAY_ACTIVITY_TASK_END && activity->kind != BELAY_ACTIVITY_COMMAND_END) {
    self.event = is_submit ? "submit" : "begin";
    self.name = belay_name_of_command(command);
    self.program = launch ? launch->program : NULL;
    self.task = is_mark ? NULL : activity->task;
    if (is_mark) self.text = strdup(launch->buffers[BELAY_BUFFER_VALUES]);
    if (launch) belay_ref_retain(&launch->program->ref);
  }
  for (int32_t i = 0; self.program && !by_tasks && !is_submit && i < self.program->task_count; ++i)
    if (self.program->tasks[i].kernel->kind == BELAY_TASK_COLLECTIVE)
      self.task = &self.program->tasks[i];
  if (command->kind == BELAY_COMMAND_COPY) self.size_bytes = belay_copy_bytes(&command->copy);
  if (command->kind == BELAY_COMMAND_FILL) self.size_bytes = command->fill.size_bytes;
  const belay_stream *stream =
      is_submit ? belay_handle_peek(command->stream, BELAY_HANDLE_STREAM) : NULL;
  if (stream) self.device_id = stream->device_id;
  if (stream) self.stream_id = stream->id;
  add(self);
  return BELAY_OK;
}

static uint64_t wanted_activities(void) {
  return BELAY_COMMAND_ACTIVITIES & ~BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TRANSFER);
}

static void finish(void) {
  static atomic_bool has_warned;
  if (is_on && belay_recording_stop() != BELAY_OK) belay_output_warn_once("profiler", &has_warned);
}

static const belay_observer observer = {NULL, wanted_activities, observe, finish};

// ---- Start and stop

// The recording is the parent's.
static void continue_in_child(void) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  recording = (struct recording){0};
  is_on = false;
}

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

BELAY_AT_FORK(BELAY_RANK_RECORDER, lock, unlock, continue_in_child)

BELAY_PRINTF(2, 3)
static belay_status make_path(char out_path[PATH_MAX], const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(out_path, PATH_MAX, format, arguments);
  va_end(arguments);
  errno = ENAMETOOLONG;
  return length < PATH_MAX ? BELAY_OK : belay_output_refused(out_path);
}

static belay_status make_folder(const char *path) {
  return mkdir(path, 0750) == 0 ? BELAY_OK : belay_output_refused(path);
}

// Needs the mutex.
static belay_status open_file(const char *parent, uint32_t devices) {
  static int count;
  const int64_t wall_us = time_of(CLOCK_REALTIME) / 1000;
  const int64_t raw_ns = time_of(CLOCK_MONOTONIC_RAW);
  char folder[PATH_MAX];
  char path[PATH_MAX];
  BELAY_TRY(make_path(folder, "%s/PROF_%06d_%" PRId64 "_%d", parent, ++count, wall_us, getpid()));
  BELAY_TRY(make_folder(folder));
  for (int id = 0; id < BELAY_MAX_DEVICES; ++id) {
    BELAY_TRY(make_path(path, "%s/device_%d", folder, id));
    if (devices >> id & 1) BELAY_TRY(make_folder(path));
  }
  BELAY_TRY(make_path(path, "%s/host", folder));
  BELAY_TRY(make_folder(path));
  belay_output start;
  BELAY_TRY(belay_output_begin(path, "start_info", &start));
  (void)belay_json_write(start.file,
                         json_pack("{s:I, s:I}", "collectionTimeBegin", (json_int_t)wall_us,
                                   "clockMonotonicRaw", (json_int_t)raw_ns));
  BELAY_TRY(belay_output_commit(&start));
  BELAY_TRY(make_path(recording.path, "%s/records.jsonl", path));
  recording.file = fopen(recording.path, "we");
  return recording.file ? BELAY_OK : belay_output_refused(recording.path);
}

belay_status belay_recording_start(const char *parent, uint32_t devices, bool has_tasks) {
  static atomic_bool is_added;
  if (!atomic_exchange(&is_added, true) && !belay_observer_add(&observer))
    return belay_fail(BELAY_RT_INTERNAL, "too many tools are watching this run");
  lock();
  const belay_status status = recording.file ? belay_fail((belay_status)ACL_ERROR_PROF_ALREADY_RUN,
                                                          "the profiler has been started already")
                                             : open_file(parent, devices);
  if (status == BELAY_OK) wants_tasks = has_tasks;
  is_on = recording.file != NULL;
  unlock();
  belay_observer_listen(&observer, is_on ? wanted_activities() : 0);
  return status;
}

belay_status belay_recording_stop(void) {
  belay_observer_listen(&observer, 0);
  lock();
  belay_status status = BELAY_OK;
  if (recording.file) {
    flush();
    if (fclose(recording.file) != 0 && !recording.error) recording.error = errno;
    errno = recording.error;
    if (recording.error) status = belay_output_refused(recording.path);
  } else {
    status = belay_fail((belay_status)ACL_ERROR_PROF_NOT_RUN, "the profiler has not been started");
  }
  belay_bytes_deinit(&recording.records);
  recording = (struct recording){0};
  is_on = false;
  unlock();
  return status;
}
