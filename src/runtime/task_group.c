// Task groups, and their updates. Each version of a group's work is a graph that is never replayed
// by itself.
#include <inttypes.h>
#include <stdlib.h>

#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/graph_state.h"
#include "runtime/handle.h"

// Past `base`, under the runtime's lock.
struct belay_graph_group {
  belay_task_group base;
  belay_graph_group *next;
  aclrtTaskGrp handle;
  int32_t device_id;
  belay_graph *versions;  // the latest first, and then those that a queue may still run
};

static void destroy_group(belay_ref *ref) {
  belay_task_group *group = (belay_task_group *)ref;
  belay_ref_release(&group->current->ref);
  belay_ref_release(&group->checker_view->ref);
  free(group);
}

static void free_versions(belay_graph *version) {
  for (belay_graph *next = NULL; version; version = next) {
    next = version->next;
    belay_graph_free(version);
  }
}

void belay_groups_free(belay_graph_group *first) {
  for (belay_graph_group *group = first, *next = NULL; group; group = next) {
    belay_runtime_lock();
    belay_handle_destroy(group->handle);
    belay_runtime_unlock();
    next = group->next;
    free_versions(group->versions);
    belay_ref_release(&group->base.ref);
  }
}

belay_status belay_group_check_closed(const belay_stream *stream, const char *what) {
  if (BELAY_LIKELY(!stream->group)) return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT,
                    "stream has a task group open, which takes operators, copies and memsets, but "
                    "not %s",
                    what);
}

belay_status belay_group_add(belay_stream *stream, const belay_command *command) {
  if (belay_command_is_collective(command)) return belay_group_check_closed(stream, "a collective");
  if (!belay_command_is_work(command))
    return belay_group_check_closed(stream, "a callback, a value or an event");
  BELAY_TRY(BELAY_CONSULT(BELAY_ACTIVITY_CAPTURE, .graph = belay_capture_now(stream).graph,
                          .stream = stream->handle, .command = command));
  belay_runtime_lock();
  belay_graph *version = stream->group;
  belay_graph_node *node = NULL;
  const belay_status status = version ? belay_graph_append(version, command, &node) : BELAY_OK;
  belay_runtime_unlock();
  return version ? status : belay_stream_enqueue(stream, command);
}

// Opening. These need the lock, and take over `version` if they succeed.

static belay_status open_group(belay_stream *stream, belay_graph *version) {
  belay_graph *graph = stream->capture;
  if (!graph)
    return belay_fail((belay_status)ACL_ERROR_RT_STREAM_NOT_CAPTURED, "stream is not capturing");
  belay_graph_group *group = calloc(1, sizeof *group);
  if (!group) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a task group");
  if (belay_handle_create(BELAY_HANDLE_TASK_GROUP, group, &group->handle) != BELAY_OK) {
    free(group);
    return BELAY_OUT_OF_MEMORY;
  }
  belay_ref_init(&group->base.ref, destroy_group);
  group->base.current = group->base.checker_view = &version->list;
  belay_ref_retain(&version->list.ref);
  belay_ref_retain(&version->list.ref);
  group->device_id = stream->device_id;
  group->versions = version;
  group->next = graph->groups;
  graph->groups = group;
  stream->group_handle = group->handle;
  return BELAY_OK;
}

static belay_status open_update(belay_stream *stream, aclrtTaskGrp handle) {
  const belay_graph_group *group = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_TASK_GROUP, &group));
  if (stream->capture)
    return belay_fail(BELAY_RT_STREAM_CAPTURED,
                      "stream is capturing, but an update needs one that is not");
  if (stream->device_id != group->device_id)
    return belay_fail(BELAY_RT_WRONG_CONTEXT, "stream is on device %d, but handle on device %d",
                      stream->device_id, group->device_id);
  stream->group_handle = handle;
  return BELAY_OK;
}

static belay_status begin(aclrtStream stream, bool is_update, aclrtTaskGrp handle) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  belay_graph *version = belay_graph_create();
  if (!version) return BELAY_OUT_OF_MEMORY;
  belay_runtime_lock();
  belay_status status = belay_group_check_closed(found, "another group");
  if (status == BELAY_OK)
    status = is_update ? open_update(found, handle) : open_group(found, version);
  if (status == BELAY_OK) found->group = version;
  belay_runtime_unlock();
  if (status != BELAY_OK) belay_graph_free(version);
  return status;
}

aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream) {
  return BELAY_API_RESULT(begin(stream, false, NULL));
}

aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream, aclrtTaskGrp handle) {
  return BELAY_API_RESULT(begin(stream, true, handle));
}

// Closing.

// Gives the version that the stream had open, or null if that is not of this kind.
static belay_graph *close_version(belay_stream *stream, bool is_update, aclrtTaskGrp *out_handle) {
  belay_runtime_lock();
  belay_graph *version = is_update == !stream->capture ? stream->group : NULL;
  if (version) stream->group = NULL;
  *out_handle = stream->group_handle;
  belay_runtime_unlock();
  return version;
}

void belay_group_abandon(belay_stream *stream) {
  aclrtTaskGrp handle = NULL;
  free_versions(close_version(stream, true, &handle));
}

aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle) {
  belay_stream *found = NULL;
  aclrtTaskGrp closed = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(handle));
  if (!close_version(found, false, &closed))
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "stream has no task group open; call aclmdlRICaptureTaskGrpBegin first");
  belay_task_group *group = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(closed, BELAY_HANDLE_TASK_GROUP, &group));
  BELAY_API_TRY(belay_stream_enqueue(
      found, &(belay_command){.kind = BELAY_COMMAND_GROUP, .group = {.group = group}}));
  *handle = closed;
  return ACL_SUCCESS;
}

static belay_status check_alike(const belay_graph_group *group, const belay_graph *version) {
  belay_runtime_lock();
  const int64_t count = group->versions->command_count;
  const belay_command_node *old = group->versions->list.first;
  const belay_command_node *fresh = version->list.first;
  int64_t alike_count = 0;
  for (; old && fresh && old->command.kind == fresh->command.kind; ++alike_count) {
    old = old->next;
    fresh = fresh->next;
  }
  belay_runtime_unlock();
  if (!old && !fresh) return BELAY_OK;
  return belay_chip_refuse((belay_chip_rule){.strong = BELAY_ON_310P | BELAY_ON_A2_A3,
                                             .weak = BELAY_ON_310B | BELAY_ON_950,
                                             .code = BELAY_RT_INVALID_ARGUMENT,
                                             .source = "the manual",
                                             .call = "aclmdlRICaptureTaskUpdateEnd"},
                           "the update has %" PRId64 " task(s) and the group %" PRId64
                           ", of which the first %" PRId64
                           " are of one kind, but they must be equal in number and kind",
                           version->command_count, count, alike_count);
}

// Makes `version` the latest, and frees those that only the group's own list still holds.
static void supersede(belay_graph_group *group, belay_graph *version) {
  belay_graph *unused = NULL;
  belay_runtime_lock();
  version->next = group->versions;
  group->versions = version;
  for (belay_graph **link = &version->next; *link;) {
    belay_graph *older = *link;
    if (older->list.ref.count > 1) {
      link = &older->next;
      continue;
    }
    *link = older->next;
    older->next = unused;
    unused = older;
  }
  belay_runtime_unlock();
  free_versions(unused);
}

static belay_status update(belay_stream *stream, aclrtTaskGrp handle, belay_graph *version) {
  belay_graph_group *group = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_TASK_GROUP, &group));
  BELAY_TRY(check_alike(group, version));
  BELAY_TRY(belay_stream_enqueue(
      stream,
      &(belay_command){.kind = BELAY_COMMAND_UPDATE, .group = {&group->base, &version->list}}));
  supersede(group, version);
  return BELAY_OK;
}

aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream) {
  belay_stream *found = NULL;
  aclrtTaskGrp handle = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  belay_graph *version = close_version(found, true, &handle);
  if (!version)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "stream has no update open; call aclmdlRICaptureTaskUpdateBegin first");
  const belay_status status = update(found, handle, version);
  if (status != BELAY_OK) belay_graph_free(version);
  return BELAY_API_RESULT(status);
}
