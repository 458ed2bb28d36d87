// Conditions in a graph. A body is captured as a graph of its own, and then becomes the commands
// that follow a branch.
#include "runtime/api.h"
#include "runtime/graph_state.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/transfer.h"
#include "runtime/word.h"

// Needs the lock.
static belay_status add_condition(aclmdlRI modelRI, const belay_command *start, bool always_starts,
                                  aclmdlRICondHandle *out_handle) {
  belay_graph *graph = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(modelRI, BELAY_HANDLE_GRAPH, &graph));
  if (!graph->origin)
    return belay_fail((belay_status)ACL_ERROR_RT_STREAM_NOT_CAPTURED,
                      "modelRI is finished, but must still be being captured");
  belay_condition *added = belay_arena_allocate(&graph->arena, 1, sizeof *added);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a condition");
  belay_graph_node *node = NULL;
  if (always_starts) BELAY_TRY(belay_capture_append(graph->origin, start, &node));
  *added = (belay_condition){graph->conditions, NULL, modelRI, start->word.address};
  BELAY_TRY(belay_handle_create(BELAY_HANDLE_CONDITION, added, &added->handle));
  graph->conditions = added;
  *out_handle = added->handle;
  return BELAY_OK;
}

aclError aclmdlRICondHandleCreate(aclmdlRI modelRI, uint32_t defaultLaunchValue, uint32_t flag,
                                  aclmdlRICondHandle *handle) {
  BELAY_API_TRY(BELAY_NOT_NULL(handle));
  BELAY_API_TRY(BELAY_IN_RANGE(flag, 0, ACL_MODEL_RI_COND_HANDLE_ASSIGN_DEFAULT));
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  belay_memory_block *block = NULL;
  BELAY_API_TRY(belay_block_create(
      (belay_memory){
          .kind = BELAY_MEMORY_DEVICE, .size_bytes = sizeof(uint64_t), .is_workspace = true},
      context->device_id, &block));
  const belay_command start =
      belay_word_command_of(BELAY_COMMAND_STORE, NULL, block->memory.address, defaultLaunchValue,
                            ACL_STREAM_WAIT_VALUE_EQ);
  const uint64_t value = defaultLaunchValue;
  // The copy is belay's, and no blocking call of the program's.
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  (void)aclmdlRICaptureThreadExchangeMode(&mode);
  belay_status status = belay_transfer_now(
      &(belay_command){.kind = BELAY_COMMAND_COPY,
                       .copy = {block->memory.address, &value, sizeof value, sizeof value,
                                sizeof value, 1, ACL_MEMCPY_HOST_TO_DEVICE}});
  (void)aclmdlRICaptureThreadExchangeMode(&mode);
  belay_runtime_lock();
  if (status == BELAY_OK) status = add_condition(modelRI, &start, flag != 0, handle);
  belay_runtime_unlock();
  if (status != BELAY_OK) (void)belay_block_free("word", start.word.address, BELAY_MEMORY_DEVICE);
  return BELAY_API_RESULT(status);
}

aclError aclmdlRICondHandleGetCondPtr(aclmdlRICondHandle handle, uint64_t **ptr) {
  const belay_condition *found = NULL;
  BELAY_API_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_CONDITION, &found));
  BELAY_API_TRY(BELAY_NOT_NULL(ptr));
  *ptr = found->word;
  return ACL_SUCCESS;
}

// Needs the lock. Takes over `body` if it succeeds.
static belay_status add_body(belay_stream *stream, aclmdlRICondHandle handle, belay_graph *body) {
  const belay_condition *condition = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_CONDITION, &condition));
  BELAY_TRY(belay_group_check_closed(stream, "a condition"));
  belay_graph *graph = stream->capture;
  if (!graph || graph->handle != condition->graph)
    return belay_fail((belay_status)ACL_ERROR_RT_STREAM_NOT_CAPTURED,
                      "stream is not capturing the graph that params.handle was made for");
  const belay_command branch =
      belay_word_command_of(BELAY_COMMAND_BRANCH, NULL, condition->word, 0, 0);
  belay_graph_node *node = NULL;
  BELAY_TRY(belay_capture_append(stream, &branch, &node));
  BELAY_TRY(belay_handle_create(BELAY_HANDLE_GRAPH, body, &body->handle));
  body->parent = graph;
  body->branch = &node->base;
  body->next = graph->bodies;
  graph->bodies = body;
  return BELAY_OK;
}

aclError aclmdlRIAddCondTask(aclmdlRICondTaskParams params, aclrtStream stream, uint32_t flags) {
  belay_stream *found = NULL;
  BELAY_API_TRY(belay_stream_find(stream, &found));
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, 0));
  if (params.type != ACL_MODEL_RI_COND_TYPE_IF || params.size != 1)
    return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED,
                          "params.type is %d and params.size is %u, but belay has only "
                          "ACL_MODEL_RI_COND_TYPE_IF with one body",
                          (int)params.type, params.size);
  BELAY_API_TRY(BELAY_NOT_NULL(params.modelRIArray));
  belay_graph *body = belay_graph_create();
  if (!body) return BELAY_API_RESULT(BELAY_OUT_OF_MEMORY);
  belay_runtime_lock();
  const belay_status status = add_body(found, params.handle, body);
  if (status == BELAY_OK) params.modelRIArray[0] = body->handle;
  belay_runtime_unlock();
  if (status != BELAY_OK) belay_graph_free(body);
  return BELAY_API_RESULT(status);
}
