// A graph's commands, and their replay.
//
// A graph is a list of commands in the order in which they were captured. An event can only be
// waited for after it is recorded, so that order respects every edge between the capturing streams,
// and a replay is the list submitted to one stream. A back end may do that in one step.
#include <search.h>
#include <stdlib.h>

#include "device/observer.h"
#include "device/queue.h"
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
  if (command->kind == BELAY_COMMAND_LAUNCH)
    for (int32_t i = 0; i < command->launch->program->buffer_count; ++i)
      if (!retain_memory(graph, command->launch->buffers[i])) return false;
  return true;
}

belay_status belay_graph_append(belay_graph *graph, const belay_command *command) {
  node *added = belay_arena_allocate(&graph->arena, 1, sizeof *added);
  void *payload = belay_arena_allocate(&graph->arena, 1, belay_command_payload_bytes(command) + 1);
  if (!added || !payload || !retain_operands(graph, command))
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a node of the graph");
  belay_command_clone(command, payload, &added->command);
  *graph->end = added;
  graph->end = &added->next;
  ++graph->command_count;
  if (command->kind == BELAY_COMMAND_LAUNCH && belay_command_can_pause(command))
    graph->has_collective = true;
  return BELAY_OK;
}

static void release_block(void *block) { belay_ref_release(&((belay_memory_block *)block)->ref); }

static void destroy_commands(belay_ref *ref) {
  belay_graph *graph = (belay_graph *)ref;
  for (node *step = graph->first; step; step = step->next) belay_command_deinit(&step->command);
  belay_arena_deinit(&graph->arena);
  free(graph);
}

belay_graph *belay_graph_create(void) {
  belay_graph *graph = calloc(1, sizeof *graph);
  if (!graph) return belay_fail(NULL, "cannot allocate a graph");
  belay_ref_init(&graph->ref, destroy_commands);
  graph->end = &graph->first;
  return graph;
}

// A block lasts until the work that is queued by now has ended.
void belay_graph_free(belay_graph *graph) {
  for (belay_capture_member *member = graph->members; member; member = member->next)
    belay_quota_return(&member->quota);
  belay_ref_release(graph->backend_replay);
  tdestroy(graph->blocks, release_block);
  belay_ref_release(&graph->ref);
}

static belay_status find_finished(aclmdlRI modelRI, bool destroy, belay_graph **out_graph) {
  belay_runtime_lock();
  belay_status status = BELAY_HANDLE_FIND(modelRI, BELAY_HANDLE_GRAPH, out_graph);
  if (status == BELAY_OK && (*out_graph)->origin)
    status = belay_fail(BELAY_RT_STREAM_CAPTURED, "modelRI is still being captured");
  if (status == BELAY_OK && destroy) belay_handle_destroy(modelRI);
  belay_runtime_unlock();
  return status;
}

static belay_status replay(aclmdlRI modelRI, aclrtStream stream) {
  belay_graph *graph = NULL;
  belay_stream *found = NULL;
  BELAY_TRY(find_finished(modelRI, false, &graph));
  BELAY_TRY(belay_stream_find(stream, &found));
  const belay_backend *backend = belay_runtime.backend;
  if (belay_capture_count == 0 && !belay_is_observed(BELAY_COMMAND_ACTIVITIES)) {
    if (backend->queue_replay &&
        backend->queue_replay(found->queue, graph->first, &graph->backend_replay))
      return BELAY_OK;
    // As on hardware, the call does not wait for the graph's own first commands, which may be
    // callbacks that are waiting for the caller.
    if (graph->command_count >= LONG_GRAPH_COMMANDS && !graph->has_collective)
      return belay_queue_add_list(found->queue, graph->first, &graph->ref);
  }
  for (const node *step = graph->first; step; step = step->next)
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
