// Lists the commands of a captured graph.
#include <inttypes.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/output.h"
#include "runtime/api.h"
#include "runtime/graph_state.h"
#include "trace/names.h"

// Takes a command of the stream that captured it. False if memory is exhausted.
typedef bool visitor(void *context, const belay_command *command, int32_t stream_id);

// A task group is followed by what it holds now.
static bool visit_commands(const belay_graph *graph, visitor *visit, void *context) {
  bool is_whole = true;
  for (const belay_command_node *node = graph->list.first; node && is_whole; node = node->next) {
    const int32_t stream_id = ((const belay_graph_node *)node)->member->stream_id;
    is_whole = visit(context, &node->command, stream_id);
    if (node->command.kind != BELAY_COMMAND_GROUP) continue;
    belay_command_list *list = belay_task_group_current(node->command.group.group);
    for (const belay_command_node *member = list->first; member && is_whole; member = member->next)
      is_whole = visit(context, &member->command, stream_id);
    belay_ref_release(&list->ref);
  }
  return is_whole;
}

static const char *name_of(belay_command command) {
  command.stream = &command;  // it was queued
  return belay_name_of_command(&command);
}

static bool log_command(void *count, const belay_command *command, int32_t stream_id) {
  belay_log(ACL_INFO, "command %" PRId64 " of the graph, from stream %d: %s", (*(int64_t *)count)++,
            stream_id, belay_name_printable(name_of(*command)).text);
  return true;
}

aclError aclmdlRIDebugPrint(aclmdlRI modelRI) {
  belay_graph *graph = NULL;
  BELAY_API_TRY(belay_graph_find(modelRI, &graph));
  (void)visit_commands(graph, log_command, &(int64_t){0});
  return ACL_SUCCESS;
}

typedef struct listing {
  json_t *events;
  bool has_tasks;
} listing;

static bool add_event(void *context, const belay_command *command, int32_t stream_id) {
  const listing *self = context;
  const belay_program *program =
      self->has_tasks && command->kind == BELAY_COMMAND_LAUNCH ? command->launch->program : NULL;
  json_t *tasks = program ? json_array() : NULL;
  bool is_whole = !program || tasks;
  for (int32_t i = 0; program && i < program->task_count && is_whole; ++i)
    is_whole = json_array_append_new(tasks, belay_json_text(program->tasks[i].name)) == 0;
  json_t *event =
      json_pack("{s:o, s:s, s:i, s:i, s:I, s:i, s:{s:o*}}", "name",
                belay_json_text(name_of(*command)), "ph", "X", "pid", 1, "tid", stream_id, "ts",
                (json_int_t)json_array_size(self->events), "dur", 1, "args", "tasks", tasks);
  return json_array_append_new(self->events, event) == 0 && is_whole;
}

static belay_status write_events(json_t *events, const char *path) {
  char folder[PATH_MAX] = ".";
  const char *slash = strrchr(path, '/');
  if (slash) (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path + 1), path);
  belay_output output;
  BELAY_TRY(belay_output_begin(folder, slash ? slash + 1 : path, &output));
  (void)belay_json_write(output.file, json_incref(events));
  return belay_output_commit(&output);
}

aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char *path, uint32_t flags) {
  belay_graph *graph = NULL;
  BELAY_API_TRY(belay_graph_find(modelRI, &graph));
  BELAY_API_TRY(BELAY_NOT_NULL(path));
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, 1));
  listing self = {json_array(), flags != 0};
  const belay_status status =
      self.events && visit_commands(graph, add_event, &self)
          ? write_events(self.events, path)
          : belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the list of a graph");
  json_decref(self.events);
  return BELAY_API_RESULT(status);
}
