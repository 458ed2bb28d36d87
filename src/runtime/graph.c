// Graph capture and replay.
//
// A graph is a list of commands in the order in which they were captured. An event can only be
// waited for after it is recorded, so that order respects every edge between the capturing streams,
// and a replay is the list submitted to one stream. A back end may do that in one step.
#include "runtime/graph.h"

#include <search.h>
#include <stdlib.h>

#include "base/arena.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/memory.h"

typedef belay_command_node node;

// Changes under the runtime's lock, and only while it is being captured.
struct belay_graph {
  aclmdlRI handle;
  belay_stream *origin;  // null once the capture has ended
  belay_arena arena;
  node *first;
  node **end;
  void *blocks;                // a search tree of the memory that it retains
  _Atomic(belay_ref *) notes;  // the back end's, made by its replays
};

static _Thread_local aclmdlRICaptureMode thread_mode;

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

static belay_status append(belay_graph *graph, const belay_command *command) {
  node *added = belay_arena_allocate(&graph->arena, 1, sizeof *added);
  void *payload = belay_arena_allocate(&graph->arena, 1, belay_command_payload_bytes(command) + 1);
  if (!added || !payload || !retain_operands(graph, command))
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a node of the graph");
  belay_command_clone(command, payload, &added->command);
  *graph->end = added;
  graph->end = &added->next;
  return BELAY_OK;
}

belay_status belay_capture_add(belay_stream *stream, const belay_command *command) {
  BELAY_TRY(BELAY_CONSULT(BELAY_ACTIVITY_CAPTURE, .graph = belay_capture_graph(stream),
                          .stream = stream->handle, .command = command));
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  const belay_status status = graph ? append(graph, command) : BELAY_OK;
  belay_runtime_unlock();
  return graph ? status : belay_stream_enqueue_now(stream, command);
}

aclmdlRI belay_capture_graph(const belay_stream *stream) {
  if (!stream->capture) return NULL;
  belay_runtime_lock();
  const belay_graph *graph = stream->capture;
  aclmdlRI handle = graph ? graph->handle : NULL;
  belay_runtime_unlock();
  return handle;
}

bool belay_capture_is_active(aclmdlRI graph) {
  const belay_graph *found = belay_handle_peek(graph, BELAY_HANDLE_GRAPH);
  return found && found->origin;
}

belay_status belay_capture_join(belay_stream *stream, aclmdlRI graph) {
  belay_status status = BELAY_OK;
  belay_runtime_lock();
  if (belay_capture_is_active(graph)) {
    belay_graph *found = belay_handle_peek(graph, BELAY_HANDLE_GRAPH);
    if (stream->capture && stream->capture != found)
      status = belay_fail(BELAY_RT_STREAM_CAPTURED,
                          "stream is capturing one graph, but event was recorded in another");
    else
      stream->capture = found;
  }
  belay_runtime_unlock();
  return status;
}

// Needs the lock.
static void end_capture(belay_graph *graph) {
  for (belay_stream *stream = belay_streams_first(); stream; stream = stream->next)
    if (stream->capture == graph) stream->capture = NULL;
  graph->origin = NULL;
}

static void release_block(void *block) { belay_ref_release(&((belay_memory_block *)block)->ref); }

static void free_graph(belay_graph *graph) {
  belay_ref_release(graph->notes);
  for (node *step = graph->first; step; step = step->next) belay_command_deinit(&step->command);
  tdestroy(graph->blocks, release_block);
  belay_arena_deinit(&graph->arena);
  free(graph);
}

void belay_capture_abandon(belay_stream *stream) {
  belay_runtime_lock();
  belay_graph *graph = stream->capture;
  const bool began_it = graph && graph->origin == stream;
  stream->capture = NULL;
  if (began_it) {
    end_capture(graph);
    belay_handle_destroy(graph->handle);
  }
  belay_runtime_unlock();
  if (!began_it) return;
  BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = graph->handle);
  free_graph(graph);
}

static belay_status check_mode(aclmdlRICaptureMode mode) {
  return BELAY_IN_RANGE(mode, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL, ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(check_mode(mode));
  belay_graph *graph = calloc(1, sizeof *graph);
  if (!graph) return BELAY_API_FAIL(BELAY_OUT_OF_MEMORY, "cannot allocate a graph");
  graph->origin = found;
  graph->end = &graph->first;
  belay_runtime_lock();
  const belay_status status =
      found->capture ? belay_fail(BELAY_RT_STREAM_CAPTURED, "stream is capturing already")
                     : belay_handle_create(BELAY_HANDLE_GRAPH, graph, &graph->handle);
  if (status == BELAY_OK) found->capture = graph;
  belay_runtime_unlock();
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_BEGIN, .graph = graph->handle, .stream = found->handle,
                  .capture_mode = mode);
  else
    free(graph);
  return BELAY_API_RESULT(status);
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(modelRI));
  belay_runtime_lock();
  belay_graph *graph = found->capture;
  const bool began_it = graph && graph->origin == found;
  if (began_it) {
    end_capture(graph);
    *modelRI = graph->handle;
  }
  belay_runtime_unlock();
  if (began_it) {
    BELAY_OBSERVE(BELAY_ACTIVITY_CAPTURE_END, .graph = *modelRI);
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .name = "graph", .object = *modelRI);
    return ACL_SUCCESS;
  }
  if (!graph) return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_NOT_CAPTURED, "stream is not capturing");
  return BELAY_API_FAIL(ACL_ERROR_RT_STREAM_CAPTURE_UNMATCHED,
                        "stream joined the capture, but must be the one that began it");
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus *status,
                                aclmdlRI *modelRI) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  aclmdlRI graph = belay_capture_graph(found);
  if (status)
    *status = graph ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  if (modelRI) *modelRI = graph;
  return ACL_SUCCESS;
}

aclmdlRICaptureMode belay_capture_thread_mode(void) { return thread_mode; }

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode) {
  BELAY_API_TRY(BELAY_NOT_NULL(mode));
  BELAY_API_TRY(check_mode(*mode));
  const aclmdlRICaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return ACL_SUCCESS;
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

aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream) {
  belay_graph *graph = NULL;
  belay_stream *found = NULL;
  BELAY_API_TRY(find_finished(modelRI, false, &graph));
  BELAY_API_TRY(belay_stream_find(stream, &found));
  const belay_backend *backend = belay_runtime.backend;
  if (backend->queue_replay && !found->capture && !belay_is_observed(BELAY_COMMAND_ACTIVITIES) &&
      backend->queue_replay(found->queue, graph->first, &graph->notes))
    return ACL_SUCCESS;
  for (const node *step = graph->first; step; step = step->next)
    BELAY_API_TRY(belay_stream_enqueue(found, &step->command));
  return ACL_SUCCESS;
}

aclError aclmdlRIDestroy(aclmdlRI modelRI) {
  belay_graph *graph = NULL;
  BELAY_API_TRY(find_finished(modelRI, true, &graph));
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .name = "graph", .object = modelRI);
  free_graph(graph);
  return ACL_SUCCESS;
}
