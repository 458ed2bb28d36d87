// Temporaries that an author has moved out of the workspace: onto another tensor, by a relation, or
// to an address of their own. Both take effect when the executor is sealed, for all of its nodes.
#include "executor/handle.h"
#include "executor/state.h"

static belay_status relate(belay_executor_state *state, const belay_tensor *out,
                           const belay_tensor *middle) {
  BELAY_TRY(belay_handle_check(out, BELAY_MAGIC_TENSOR, "tensorOut"));
  BELAY_TRY(belay_handle_check(middle, BELAY_MAGIC_TENSOR, "tensorMiddle"));
  int32_t target = 0;
  int32_t number = 0;
  int64_t first_byte = 0;
  BELAY_TRY(belay_state_find_buffer(state, out, &target));
  BELAY_TRY(belay_state_find_buffer(state, middle, &number));
  BELAY_TRY(belay_tensor_offset_bytes(out, &first_byte));
  if (number == target) return BELAY_OK;
  belay_buffer *buffer = belay_graph_buffer_at(&state->graph, number);
  const belay_buffer *home = belay_graph_buffer_at(&state->graph, target);
  if (buffer->kind != BELAY_BUFFER_IS_TEMPORARY || buffer->is_target ||
      (home->kind != BELAY_BUFFER_IS_BOUND && home->kind != BELAY_BUFFER_IS_TEMPORARY))
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "tensorMiddle must be a temporary that is in no relation yet, and tensorOut a "
        "device tensor that is not the middle of one");
  const int64_t size = belay_dtype_size(middle->dtype);
  if (home->kind == BELAY_BUFFER_IS_BOUND &&
      (!belay_tensor_is_dense(out) ||
       belay_tensor_numel(middle) * size > belay_tensor_numel(out) * belay_dtype_size(out->dtype)))
    return belay_fail(
        BELAY_INVALID_ARGUMENT,
        "tensorOut has shape %s, but must be dense and hold tensorMiddle, of shape %s",
        belay_shape_text(&out->shape).text, belay_shape_text(&middle->shape).text);
  belay_graph_buffer_at(&state->graph, target)->is_target = true;
  buffer->kind = BELAY_BUFFER_IS_ALIAS;
  buffer->position = target;
  buffer->shift_bytes = first_byte - home->origin_bytes - middle->offset * size;
  return BELAY_OK;
}

belay_status belay_executor_relate(belay_executor *executor, const belay_tensor *out,
                                   const belay_tensor *middle) {
  if (!belay_executor_recorder(executor)) return belay_executor_status(executor);
  return belay_executor_note(executor, relate(executor->state, out, middle));
}

static belay_status bind_to_own_address(belay_executor_state *state, belay_buffer *buffer) {
  const int32_t slot = belay_slot_count(state);
  BELAY_TRY(belay_state_add_slot(state, NULL, (belay_slot){.param = -1, .member = -1}));
  belay_slot_bind(state, slot, buffer->storage->address);
  buffer->kind = BELAY_BUFFER_IS_BOUND;
  buffer->name = "a tensor that was taken out of the workspace";
  buffer->position = slot;
  state->uncacheable = true;
  return BELAY_OK;
}

belay_status belay_state_resolve_buffers(belay_executor_state *state) {
  belay_graph *graph = &state->graph;
  for (int32_t i = 0; i < belay_graph_buffer_count(graph); ++i) {
    belay_buffer *buffer = belay_graph_buffer_at(graph, i);
    if (buffer->kind == BELAY_BUFFER_IS_TEMPORARY && !buffer->storage->from_workspace)
      BELAY_TRY(bind_to_own_address(state, buffer));
  }
  for (int32_t i = 0; i < belay_graph_node_count(graph); ++i) {
    belay_graph_node *node = belay_graph_node_at(graph, i);
    for (int32_t k = 0; k < belay_node_operand_count(node); ++k) {
      belay_operand *operand = &node->operands[k];
      if (operand->buffer == BELAY_BUFFER_NONE) continue;
      const belay_buffer *buffer = belay_graph_buffer_at(graph, operand->buffer);
      if (buffer->kind != BELAY_BUFFER_IS_ALIAS) continue;
      // The relation alone says where it lies, whatever storage offset the author has set too.
      operand->offset_bytes += buffer->shift_bytes - operand->storage_offset_bytes;
      operand->buffer = (int32_t)buffer->position;
    }
  }
  return BELAY_OK;
}
