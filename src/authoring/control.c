// What an author can ask of a sealed executor: its workspace, runs, reuse, plan and cache.
#include <inttypes.h>

#include "executor/cache.h"
#include "executor/handle.h"
#include "executor/state.h"

static belay_status sealed(belay_executor *executor, belay_executor_state **out_state) {
  BELAY_TRY(belay_state_of(executor, out_state));
  return belay_state_seal(*out_state);
}

static const belay_executor_state *live(const belay_executor *executor) {
  return belay_handle_is(executor, BELAY_MAGIC_EXECUTOR) ? executor->state : NULL;
}

// ---- The workspace

belay_status belay_executor_workspace_size(belay_executor *executor, uint64_t *out_size_bytes) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_pointer_check(out_size_bytes, "out_size_bytes"));
  BELAY_TRY(sealed(executor, &state));
  *out_size_bytes = belay_state_asked_bytes(state);
  return BELAY_OK;
}

belay_status belay_executor_workspace_offsets(belay_executor *executor, uint64_t capacity,
                                              uint64_t *out_offsets, uint64_t *out_count) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_pointer_check(out_count, "out_count"));
  if (capacity > 0) BELAY_TRY(belay_pointer_check(out_offsets, "out_offsets"));
  BELAY_TRY(sealed(executor, &state));
  *out_count = (uint64_t)state->plan->temporary_count;
  for (uint64_t i = 0; i < capacity && i < *out_count; ++i)
    out_offsets[i] = (uint64_t)state->plan->temporaries[i].offset_bytes;
  return BELAY_OK;
}

// Tells the author's descriptors where their temporaries lie.
static void place_temporaries(belay_executor_state *state) {
  for (int32_t i = 0; i < belay_graph_buffer_count(&state->graph); ++i) {
    const belay_buffer *buffer = belay_graph_buffer_at(&state->graph, i);
    if (!buffer->is_placed || buffer->storage->recorder != &state->graph) continue;
    const int64_t offset = state->plan->temporaries[buffer->position].offset_bytes;
    buffer->storage->workspace_offset_bytes = (uint64_t)offset;
    buffer->storage->address = state->workspace ? (char *)state->workspace + offset : NULL;
  }
}

belay_status belay_executor_set_workspace_offsets(belay_executor *executor, const uint64_t *offsets,
                                                  uint64_t count) {
  belay_executor_state *state = NULL;
  BELAY_TRY(sealed(executor, &state));
  if (count != (uint64_t)state->plan->temporary_count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "workspaceOffsets has %" PRIu64 " entries, but the plan has %d temporaries",
                      count, state->plan->temporary_count);
  if (count > 0) BELAY_TRY(belay_pointer_check(offsets, "workspaceOffsets"));
  belay_plan *moved = NULL;
  BELAY_TRY(belay_plan_relocate(state->plan, offsets, &moved));
  state->uncacheable = true;
  BELAY_TRY(belay_state_adopt_plan(state, moved, true));
  place_temporaries(state);
  return BELAY_OK;
}

belay_status belay_executor_set_workspace(belay_executor *executor, void *workspace,
                                          uint64_t size_bytes) {
  belay_executor_state *state = NULL;
  BELAY_TRY(sealed(executor, &state));
  BELAY_TRY(belay_state_set_workspace(state, workspace, size_bytes));
  place_temporaries(state);
  return BELAY_OK;
}

// ---- Running

void *belay_executor_workspace(const belay_executor *executor) {
  return live(executor) ? executor->state->workspace : NULL;
}

aclrtStream belay_executor_stream(const belay_executor *executor) {
  return live(executor) ? executor->state->stream : NULL;
}

belay_status belay_executor_set_stream(belay_executor *executor, aclrtStream stream) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  state->stream = stream;
  return BELAY_OK;
}

belay_status belay_executor_run(belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(sealed(executor, &state));
  if (state->has_run && !belay_executor_can_repeat(executor))
    return belay_fail(BELAY_INVALID_ARGUMENT, "executor has run, and its tasks run only once");
  BELAY_TRY(belay_state_launch(state, state->workspace, state->workspace_capacity, state->stream));
  state->has_run = true;
  return BELAY_OK;
}

// ---- Reuse

bool belay_executor_is_repeatable(const belay_executor *executor) {
  return live(executor) && executor->state->repeatable;
}

bool belay_executor_can_repeat(const belay_executor *executor) {
  const belay_executor_state *state = live(executor);
  if (!state || state->unrepeatable) return false;
  if (state->plan) return !state->plan->runs_once;
  for (int32_t i = 0; i < belay_graph_node_count(&state->graph); ++i) {
    const belay_kernel *kernel = belay_graph_node_at(&state->graph, i)->kernel;
    if (kernel && (kernel->flags & BELAY_KERNEL_RUNS_ONCE)) return false;
  }
  return true;
}

belay_status belay_executor_repeat(belay_executor *executor, void *workspace, aclrtStream stream) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  if (!state->repeatable)
    return belay_fail(BELAY_INVALID_ARGUMENT, "executor has not been made repeatable");
  return belay_state_launch(state, workspace, belay_state_asked_bytes(state), stream);
}

belay_status belay_executor_update_addresses(belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(sealed(executor, &state));
  for (int32_t i = 0; i < belay_slot_count(state); ++i)
    if (belay_slot_at(state, i)->handle)
      BELAY_TRY(belay_handle_check(belay_slot_at(state, i)->handle, BELAY_MAGIC_TENSOR,
                                   belay_slot_name(state, i)));
  for (int32_t i = 0; i < belay_slot_count(state); ++i)
    if (belay_slot_at(state, i)->handle)
      belay_slot_bind(state, i, belay_slot_at(state, i)->handle->storage->address);
  return BELAY_OK;
}

belay_status belay_executor_infer_arguments(belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  state->directory.size = 0;
  for (int32_t i = 0; i < belay_graph_node_count(&state->graph); ++i) {
    const belay_graph_node *node = belay_graph_node_at(&state->graph, i);
    for (int32_t k = 0; k < belay_node_operand_count(node); ++k) {
      if (node->operands[k].buffer == BELAY_BUFFER_NONE) continue;
      const belay_buffer *buffer = belay_graph_buffer_at(&state->graph, node->operands[k].buffer);
      if (buffer->kind == BELAY_BUFFER_IS_ALIAS)
        buffer = belay_graph_buffer_at(&state->graph, buffer->position);
      if (buffer->kind != BELAY_BUFFER_IS_BOUND) continue;
      belay_slot *slot = belay_slot_at(state, buffer->position);
      if (slot->param < 0)
        slot->access |= k < node->input_count ? BELAY_PARAM_READ : BELAY_PARAM_WRITTEN;
    }
  }
  return BELAY_OK;
}

uint64_t belay_executor_tensors(const belay_executor *executor, uint32_t access, uint64_t capacity,
                                const aclTensor **out_tensors) {
  const belay_executor_state *state = live(executor);
  uint64_t count = 0;
  for (int32_t i = 0; state && i < belay_slot_count(state); ++i) {
    const belay_slot *slot = belay_slot_at(state, i);
    if (!(slot->access & access)) continue;
    if (out_tensors && count < capacity) out_tensors[count] = (const aclTensor *)slot->handle;
    ++count;
  }
  return count;
}

// ---- The plan and the cache

const belay_plan *belay_executor_plan(belay_executor *executor) {
  belay_executor_state *state = NULL;
  return sealed(executor, &state) == BELAY_OK ? state->plan : NULL;
}

const belay_plan *belay_executor_cached_plan(const belay_executor *executor) {
  const belay_executor_state *state = live(executor);
  return state && belay_state_is_cacheable(state) ? state->plan : NULL;
}

belay_status belay_executor_add_to_cache(belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(sealed(executor, &state));
  if (belay_state_cache(state, true)) return BELAY_OK;
  const char *reason =
      "it has a task that runs once, memory that is no argument, offsets of its own, "
      "or was abandoned";
  if (state->key.size == 0) reason = "its arguments were never declared";
  if (belay_state_is_cacheable(state))
    reason = "the cache's limits leave no room for it, or it breaks a chip's rule";
  return belay_fail(BELAY_INVALID_ARGUMENT, "executor cannot be cached, because %s", reason);
}

belay_status belay_executor_remove_from_cache(belay_executor *executor) {
  BELAY_TRY(belay_executor_abandon_cache(executor, false));
  if (executor->state->key.size > 0) belay_cache_remove(&executor->state->key);
  return BELAY_OK;
}

belay_status belay_executor_abandon_cache(belay_executor *executor, bool also_reuse) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  state->uncacheable = true;
  state->unrepeatable = state->unrepeatable || also_reuse;
  return BELAY_OK;
}

int32_t belay_plan_node_count(const belay_plan *plan) {
  return plan ? plan->recorded_node_count : 0;
}

int32_t belay_plan_task_count(const belay_plan *plan) {
  return plan ? plan->program.task_count : 0;
}

belay_status belay_plan_task(const belay_plan *plan, int32_t index, belay_task_info *out_info) {
  BELAY_TRY(belay_pointer_check(plan, "plan"));
  BELAY_TRY(belay_pointer_check(out_info, "out_info"));
  if (index < 0 || index >= plan->program.task_count)
    return belay_fail(BELAY_INVALID_ARGUMENT, "index is %d, but the plan has %d tasks", index,
                      plan->program.task_count);
  const belay_task *task = &plan->program.tasks[index];
  *out_info = (belay_task_info){
      .name = task->name, .kind = task->kernel->kind, .call = belay_task_call(task, task->views)};
  return BELAY_OK;
}
