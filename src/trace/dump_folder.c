#include "trace/dump_folder.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/fork.h"
#include "base/json.h"
#include "base/output.h"
#include "base/overlap.h"
#include "runtime/transfer.h"
#include "trace/names.h"
#include "trace/npy.h"

// The mutex also keeps the lines of the index apart.
static struct {
  pthread_mutex_t mutex;
  char root[PATH_MAX];  // empty until the process has a folder
  char folder[PATH_MAX];
  uint64_t call_count;
} process = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void lock(void) { pthread_mutex_lock(&process.mutex); }
static void unlock(void) { pthread_mutex_unlock(&process.mutex); }

static void continue_in_child(void) {
  *process.root = '\0';
  unlock();
}

BELAY_AT_FORK(BELAY_RANK_RECORDER, lock, unlock, continue_in_child)

// An earlier run may have had the same process id, as is usual in containers.
static belay_status make_folder(const char *root) {
  *process.root = '\0';
  (void)mkdir(root, 0777);
  for (int attempt = 1;; ++attempt) {
    errno = ENAMETOOLONG;
    const int length =
        attempt == 1 ? snprintf(process.folder, PATH_MAX, "%s/%d", root, getpid())
                     : snprintf(process.folder, PATH_MAX, "%s/%d-%d", root, getpid(), attempt);
    if (length < PATH_MAX && mkdir(process.folder, 0777) == 0) break;
    if (errno != EEXIST) return belay_output_refused(process.folder);
  }
  (void)snprintf(process.root, PATH_MAX, "%s", root);
  process.call_count = 0;
  return BELAY_OK;
}

belay_status belay_dump_call_begin(const char *root, const char *operator_name,
                                   const char *instance_name, belay_dump_call *out_call) {
  lock();
  const belay_status status = strcmp(root, process.root) == 0 ? BELAY_OK : make_folder(root);
  memcpy(out_call->folder, process.folder, PATH_MAX);
  out_call->number = ++process.call_count;
  unlock();
  out_call->operator_name = operator_name;
  out_call->instance_name = instance_name;
  return status;
}

// Null if the tensor can be written. An operator need not touch all that its arguments describe, so
// a program that runs well may describe memory that it does not have.
static const char *find_obstacle(const char *folder, const belay_view *view) {
  const int64_t element_bytes = belay_npy_element_bytes(view->dtype);
  if (element_bytes == 0) return "its type has no fixed size";
  if (view->numel == 0) return NULL;
  if (!view->data) return "its address is null";
  const belay_extent extent = belay_view_extent(view);
  const uintptr_t begin = (uintptr_t)view->data + (uintptr_t)extent.begin;
  const size_t lead_bytes = begin % (size_t)sysconf(_SC_PAGESIZE);
  if (msync((char *)view->data + extent.begin - lead_bytes,
            (size_t)(extent.end - extent.begin) + lead_bytes, MS_ASYNC) != 0 &&
      errno == ENOMEM)
    return "it reaches memory that the process does not have";
  struct statvfs disk;
  const double size_bytes = (double)view->numel * (double)element_bytes;
  if (statvfs(folder, &disk) == 0 && disk.f_blocks > 0 &&
      size_bytes > (double)disk.f_bavail * (double)disk.f_frsize)
    return "it is larger than the free space on the disk";
  return NULL;
}

static json_t *numbers(const int64_t *values, int32_t count) {
  json_t *array = json_array();
  for (int32_t i = 0; i < count; ++i) {
    if (json_array_append_new(array, json_integer(values[i])) == 0) continue;
    json_decref(array);
    return NULL;
  }
  return array;
}

static belay_status write_file(const char *folder, const char *name, belay_view view,
                               const char **out_obstacle) {
  void *copy = NULL;
  if (belay_view_fetch(&view, &copy) != BELAY_OK) {
    *out_obstacle = "it cannot be copied from the device";
    return BELAY_OK;
  }
  belay_output output;
  belay_status status = belay_output_begin(folder, name, &output);
  if (status == BELAY_OK) {
    belay_npy_write(output.file, &view);
    status = belay_output_commit(&output);
  }
  free(copy);
  return status;
}

belay_status belay_dump_call_write(const belay_dump_call *call, bool is_output, int64_t position,
                                   const char *argument_name, const belay_view *view) {
  const char *role = is_output ? "output" : "input";
  belay_text name;
  (void)snprintf(name.text, sizeof name.text, "%06" PRIu64 "-%s-%s%" PRId64 ".npy", call->number,
                 belay_name_for_file(call->operator_name), role, position);
  const char *obstacle = find_obstacle(call->folder, view);
  if (!obstacle) BELAY_TRY(write_file(call->folder, name.text, *view, &obstacle));

  char path[sizeof call->folder + sizeof "/index.jsonl"];
  (void)snprintf(path, sizeof path, "%s/index.jsonl", call->folder);
  json_t *line = json_pack(
      "{sI so so* ss so* ss so so ss}", "call", (json_int_t)call->number, "operator",
      belay_json_text(call->operator_name), "name", belay_json_text(call->instance_name), "role",
      role, "argument", belay_json_text(argument_name), "dtype", belay_dtype_name(view->dtype),
      "shape", numbers(view->dims, view->rank), "strides", numbers(view->strides, view->rank),
      obstacle ? "skipped" : "file", obstacle ? obstacle : name.text);
  lock();
  FILE *index = fopen(path, "ae");
  if (!index) json_decref(line);
  const bool is_written = index && belay_json_write(index, line) && fputc('\n', index) != EOF;
  const belay_status status =
      index && fclose(index) == 0 && is_written ? BELAY_OK : belay_output_refused(path);
  unlock();
  return status;
}
