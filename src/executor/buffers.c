// Which of a graph's buffers a tensor lies in. An author may also use tensors that the executor did
// not make, and those become buffers at their first use.
#include "executor/handle.h"
#include "executor/state.h"

static bool is_own(const belay_graph *graph, const belay_storage *storage) {
  return storage->recorder == graph && storage->number < belay_graph_buffer_count(graph) &&
         belay_graph_buffer_at(graph, storage->number)->storage == storage;
}

// The caller's host memory need not outlive the call that records it.
static belay_status add_foreign_constant(belay_graph *graph, const belay_storage *storage,
                                         int32_t *out_number) {
  BELAY_TRY(belay_pointer_check(storage->address, "a host tensor's address"));
  belay_storage *copy = belay_arena_copy(&graph->arena, storage, 1, sizeof *copy);
  if (!copy) return BELAY_OUT_OF_MEMORY;
  copy->address = belay_arena_copy(&graph->arena, storage->address, (size_t)storage->size_bytes, 1);
  if (!copy->address) return BELAY_OUT_OF_MEMORY;
  return belay_graph_add_buffer(
      graph, (belay_buffer){.kind = BELAY_BUFFER_IS_CONSTANT, .storage = copy}, out_number);
}

// Device memory that the executor does not own: a declared argument, or else a new slot that the
// key knows nothing about.
static belay_status add_foreign_slot(belay_executor_state *state, const belay_tensor *tensor,
                                     int32_t *out_number) {
  int32_t slot = belay_state_slot_of(state, tensor->storage);
  if (slot < 0) {
    slot = belay_slot_count(state);
    BELAY_TRY(belay_state_add_slot(state, tensor, (belay_slot){.param = -1, .member = -1}));
    state->uncacheable = true;
  }
  const char *name = belay_slot_name(state, slot);
  return belay_graph_add_buffer(
      &state->graph,
      (belay_buffer){.kind = BELAY_BUFFER_IS_BOUND,
                     .storage = tensor->storage,
                     .name = name,
                     .position = slot,
                     .origin_bytes = belay_slot_at(state, slot)->offset_bytes},
      out_number);
}

static bool is_bound_to(const belay_executor_state *state, const belay_buffer *buffer,
                        const belay_storage *storage) {
  if (buffer->kind != BELAY_BUFFER_IS_BOUND) return true;
  // A tensor on the author's stack may have been followed by another at the same place.
  const char *bound = *belay_slot_address(state, buffer->position);
  return (bound ? bound - buffer->origin_bytes : NULL) == storage->address;
}

// Built-in operators use only their own tensors, and never pay for this.
static belay_status index_buffers(belay_graph *graph) {
  for (; graph->indexed_count < belay_graph_buffer_count(graph); ++graph->indexed_count) {
    belay_buffer *buffer = belay_graph_buffer_at(graph, graph->indexed_count);
    const uint64_t key = (uintptr_t)buffer->storage;
    buffer->earlier_twin = (int32_t)belay_table_get_index(&graph->by_storage, key);
    BELAY_TRY(belay_table_put_index(&graph->by_storage, key, graph->indexed_count));
  }
  return BELAY_OK;
}

belay_status belay_state_find_buffer(belay_executor_state *state, const belay_tensor *tensor,
                                     int32_t *out_number) {
  belay_graph *graph = &state->graph;
  belay_storage *storage = tensor->storage;
  if (is_own(graph, storage)) {
    *out_number = (int32_t)storage->number;
    return BELAY_OK;
  }
  if (storage->placement == BELAY_ON_HOST) return add_foreign_constant(graph, storage, out_number);
  BELAY_TRY(index_buffers(graph));
  for (*out_number = (int32_t)belay_table_get_index(&graph->by_storage, (uintptr_t)storage);
       *out_number >= 0; *out_number = belay_graph_buffer_at(graph, *out_number)->earlier_twin)
    if (is_bound_to(state, belay_graph_buffer_at(graph, *out_number), storage)) return BELAY_OK;
  if (!storage->from_workspace) return add_foreign_slot(state, tensor, out_number);
  return belay_graph_add_buffer(
      graph, (belay_buffer){.kind = BELAY_BUFFER_IS_TEMPORARY, .storage = storage}, out_number);
}
