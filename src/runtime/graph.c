// A graph's commands, and their replay.
//
// A graph is a list of commands in the order in which they were captured. An event can only be
// waited for after it is recorded, so that order respects every edge between the capturing streams,
// and a replay is the list submitted to one stream. A back end may do that in one step.
#include <search.h>
#include <stdlib.h>

#include "base/pool.h"
#include "device/backlog.h"
#include "device/observer.h"
#include "device/pausing.h"
#include "runtime/api.h"
#include "runtime/graph_state.h"
#include "runtime/handle.h"
#include "runtime/memory.h"

typedef belay_command_node node;

// A shorter graph cannot fill a queue, and its tiny commands are better run as they are submitted.
enum { LONG_GRAPH_COMMANDS = 256 };

static int compare_pointers(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

// llama.cpp frees tables that its cached graphs still replay with.
static bool retain_memory(belay_graph *graph, const void *address) {
  belay_memory_block *block = belay_block_find(address);
  if (!block || tfind(block, &graph->blocks, compare_pointers)) return true;
  if (!tsearch(block, &graph->blocks, compare_pointers)) return false;
  belay_ref_retain(&block->ref);
  return true;
}

static bool retain_operands(belay_graph *graph, const belay_command *command) {
  if (command->kind == BELAY_COMMAND_FILL) return retain_memory(graph, command->fill.destination);
  if (command->kind == BELAY_COMMAND_COPY)
    return retain_memory(graph, command->copy.destination) &&
           retain_memory(graph, command->copy.source);
  if (belay_command_has_word(command)) return retain_memory(graph, command->word.address);
  if (command->kind == BELAY_COMMAND_LAUNCH)
    for (int32_t i = 0; i < command->launch->program->buffer_count; ++i)
      if (!retain_memory(graph, command->launch->buffers[i])) return false;
  return true;
}

belay_status belay_graph_append(belay_graph *graph, const belay_command *command,
                                belay_graph_node **out_node) {
  if (graph->parent && belay_command_is_collective(command))
    return belay_fail(BELAY_RT_UNSUPPORTED, "the body of a condition cannot hold a collective");
  belay_graph_node *added = belay_arena_allocate(&graph->arena, 1, sizeof *added);
  void *payload = belay_arena_allocate(&graph->arena, 1, belay_command_payload_bytes(command) + 1);
  if (!added || !payload || !retain_operands(graph, command))
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a node of the graph");
  belay_command_clone(command, payload, &added->base.command);
  *graph->end = &added->base;
  graph->end = &added->base.next;
  ++graph->command_count;
  graph->has_collective |= belay_command_is_collective(command);
  graph->can_fuse |= belay_command_starts_fusing(command);
  graph->has_word |= belay_command_has_word(command);
  graph->has_group |= belay_command_has_group(command);
  *out_node = added;
  return BELAY_OK;
}

void belay_graph_inline_bodies(belay_graph *graph) {
  for (belay_graph *body = graph->bodies; body; body = body->next) {
    if (!body->list.first) continue;
    *body->end = body->branch->next;
    body->branch->next = body->list.first;
    body->branch->command.word.value = (uint64_t)body->command_count;
    body->list.first = NULL;
    graph->command_count += body->command_count;
    graph->has_group |= body->has_group;
  }
  while (*graph->end) graph->end = &(*graph->end)->next;
}

static void release_block(void *block) { belay_ref_release(&((belay_memory_block *)block)->ref); }

static void destroy_commands(belay_ref *ref) {
  belay_graph *graph = (belay_graph *)ref;
  for (node *step = graph->list.first; step; step = step->next)
    belay_command_deinit(&step->command);
  for (belay_graph *body = graph->bodies, *next = NULL; body; body = next) {
    next = body->next;
    belay_ref_release(&body->list.ref);
  }
  belay_arena_deinit(&graph->arena);
  free(graph);
}

belay_graph *belay_graph_create(void) {
  belay_graph *graph = calloc(1, sizeof *graph);
  if (!graph) return belay_fail(NULL, "cannot allocate a graph");
  belay_ref_init(&graph->list.ref, destroy_commands);
  graph->end = &graph->list.first;
  return graph;
}

// A block lasts until the work that is queued by now has ended.
static void release_all_but_commands(belay_graph *graph) {
  belay_runtime_lock();
  for (const belay_condition *each = graph->conditions; each; each = each->next)
    belay_handle_destroy(each->handle);
  if (graph->parent) belay_handle_destroy(graph->handle);
  belay_runtime_unlock();
  for (const belay_condition *each = graph->conditions; each; each = each->next)
    (void)belay_block_free("word", each->word, BELAY_MEMORY_DEVICE);
  for (belay_graph *body = graph->bodies; body; body = body->next) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = body->handle);  // if it was abandoned
    release_all_but_commands(body);
  }
  for (belay_capture_member *member = graph->members; member; member = member->next)
    belay_quota_return(&member->quota);
  belay_groups_free(graph->groups);
  belay_ref_release(graph->backend_replay);
  tdestroy(graph->blocks, release_block);
}

void belay_graph_free(belay_graph *graph) {
  release_all_but_commands(graph);
  belay_ref_release(&graph->list.ref);
}

static belay_status find_finished(aclmdlRI modelRI, bool destroy, belay_graph **out_graph) {
  belay_runtime_lock();
  belay_status status = BELAY_HANDLE_FIND(modelRI, BELAY_HANDLE_GRAPH, out_graph);
  if (status == BELAY_OK && (*out_graph)->origin)
    status = belay_fail(BELAY_RT_STREAM_CAPTURED, "modelRI is still being captured");
  else if (status == BELAY_OK && (*out_graph)->parent)
    status = belay_fail(BELAY_RT_INVALID_ARGUMENT,
                        "modelRI is the body of a condition, but must be a whole graph");
  if (status == BELAY_OK && destroy) belay_handle_destroy(modelRI);
  belay_runtime_unlock();
  return status;
}

belay_status belay_graph_find(aclmdlRI modelRI, belay_graph **out_graph) {
  return find_finished(modelRI, false, out_graph);
}

aclError aclmdlRIGetId(aclmdlRI modelRI, uint32_t *modelRIId) {
  static uint32_t last_id;
  belay_graph *graph = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(modelRI, BELAY_HANDLE_GRAPH, &graph));
  BELAY_API_TRY(BELAY_NOT_NULL(modelRIId));
  belay_runtime_lock();
  if (graph->id == 0) graph->id = ++last_id;
  *modelRIId = graph->id;
  belay_runtime_unlock();
  return ACL_SUCCESS;
}

// Replaying.

// One replay's copy of a graph's nodes, for what differs between replays: serial numbers and
// passages.
typedef struct run {
  belay_command_list list;
  belay_graph *graph;  // retained
  node nodes[];
} run;

static void destroy_run(belay_ref *ref) {
  belay_ref_release(&((run *)ref)->graph->list.ref);
  free(ref);
}

static belay_status prepare_node(const belay_stream *stream, const node *captured, node *out_node) {
  *out_node = (node){.command = captured->command};
  if (belay_is_observed(BELAY_COMMAND_ACTIVITIES))
    BELAY_TRY(belay_observers_number(&captured->command, stream->handle, &out_node->command));
  out_node->command.stream_id = stream->id;
  if (!belay_command_is_collective(&captured->command)) return BELAY_OK;
  return belay_passage_create(captured->command.launch, stream->queue, &out_node->passage);
}

// What comes before a command that is refused still runs, since observers expect it to.
static belay_status submit_run(belay_graph *graph, const belay_stream *stream) {
  run *self = calloc(1, sizeof *self + (size_t)graph->command_count * sizeof(node));
  if (!self) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a replay");
  belay_ref_init(&self->list.ref, destroy_run);
  belay_ref_retain(&graph->list.ref);
  self->graph = graph;
  belay_status status = BELAY_OK;
  size_t count = 0;
  for (const node *each = graph->list.first; each && status == BELAY_OK; each = each->next) {
    status = prepare_node(stream, each, &self->nodes[count]);
    count += status == BELAY_OK;
  }
  for (size_t i = 0; i < count; ++i) {
    *(i > 0 ? &self->nodes[i - 1].next : &self->list.first) = &self->nodes[i];
    belay_command *command = &self->nodes[i].command;
    if (command->kind == BELAY_COMMAND_BRANCH && command->word.value > count - i - 1)
      command->word.value = count - i - 1;
  }
  if (count > 0) belay_queue_add_list(stream->queue, &self->list);
  belay_ref_release(&self->list.ref);
  return status;
}

// As on hardware, the call does not wait for the graph's own commands, which may be waiting for the
// caller: however many there are, they take the room of one.
static belay_status submit_whole(belay_graph *graph, const belay_stream *stream) {
  BELAY_TRY(belay_pool_start());
  if (graph->has_collective || belay_is_observed(BELAY_COMMAND_ACTIVITIES))
    return submit_run(graph, stream);
  belay_queue_add_list(stream->queue, &graph->list);
  return BELAY_OK;
}

static belay_status replay(aclmdlRI modelRI, aclrtStream stream) {
  belay_graph *graph = NULL;
  belay_stream *found = NULL;
  BELAY_TRY(belay_graph_find(modelRI, &graph));
  BELAY_TRY(belay_stream_find(stream, &found));
  BELAY_TRY(belay_group_check_closed(found, "a replay"));
  if (found->capture && graph->has_group)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "modelRI has a task group, so its replay cannot be captured");
  if (!found->capture) {
    const belay_backend *backend = belay_runtime.backend;
    BELAY_TRY(belay_capture_check_default(found, "queued work"));
    const bool is_observed = belay_is_observed(BELAY_COMMAND_ACTIVITIES);
    if (backend->queue_replay && !is_observed &&
        backend->queue_replay(found->queue, graph->list.first, &graph->backend_replay))
      return BELAY_OK;
    if (graph->command_count >= LONG_GRAPH_COMMANDS || graph->has_word ||
        (graph->can_fuse && !is_observed))
      return submit_whole(graph, found);
  }
  for (const node *step = graph->list.first; step; step = step->next)
    BELAY_TRY(belay_stream_enqueue(found, &step->command));
  return BELAY_OK;
}

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  return BELAY_API_RESULT_ON(stream, replay(modelRI, stream));
}

aclError aclmdlRIExecute(aclmdlRI modelRI, int32_t timeout) {
  int64_t deadline_ns = 0;
  BELAY_API_TRY(belay_api_deadline(timeout, &deadline_ns));
  BELAY_API_TRY(replay(modelRI, NULL));
  return BELAY_API_RESULT(belay_stream_synchronize(NULL, __func__, deadline_ns));
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY_BEGIN, .object = modelRI);
  belay_graph *graph = NULL;
  BELAY_API_TRY(find_finished(modelRI, true, &graph));
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = modelRI);
  belay_graph_free(graph);
  return ACL_SUCCESS;
}
