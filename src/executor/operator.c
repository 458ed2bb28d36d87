// The two phases of a declared operator.
#include "base/chip.h"
#include "executor/cache.h"
#include "executor/chip_check.h"
#include "executor/handle.h"
#include "executor/present.h"

// Whether every output is empty, and the work has no other effect. Its temporaries can still be
// huge, since a tensor that is empty may have any other dimensions.
static bool is_futile(const belay_executor_state *state) {
  bool has_output = false;
  for (int32_t i = 0; i < belay_slot_count(state); ++i) {
    const belay_slot *slot = belay_slot_at(state, i);
    if (slot->param < 0) return false;
    if (!(slot->access & BELAY_PARAM_WRITTEN) || !slot->handle) continue;
    if (belay_tensor_numel(slot->handle) > 0) return false;
    has_output = true;
  }
  const belay_graph *graph = &state->graph;
  for (int32_t i = 0; i < belay_graph_buffer_count(graph); ++i)
    if (belay_graph_buffer_at(graph, i)->kind == BELAY_BUFFER_IS_CELL) return false;
  for (int32_t i = 0; i < belay_graph_node_count(graph); ++i) {
    const belay_kernel *kernel = belay_graph_node_at(graph, i)->kernel;
    if (kernel && kernel->flags & BELAY_KERNEL_HAS_EFFECTS) return false;
  }
  return has_output;
}

static belay_status compose(belay_executor_state *state, const belay_argument *arguments) {
  BELAY_TRY(belay_chip_check(state->op, arguments));
  const belay_value *values = NULL;
  BELAY_TRY(belay_state_present(state, arguments, &values));
  BELAY_TRY(belay_executor_note(&state->handle, state->op->plan(&state->handle, values)));
  if (!state->plan && is_futile(state)) state->graph.nodes.size = 0;
  BELAY_TRY(belay_state_seal(state));
  belay_state_cache(state, false);
  // An executor may wait long in a client's queue, and needs only its plan now.
  belay_graph_deinit(&state->graph);
  state->has_graph = false;
  state->authored = NULL;
  return BELAY_OK;
}

static inline belay_status look_up(belay_executor_state *state, const belay_operator *op,
                                   const belay_argument *arguments, bool exact) {
  BELAY_TRY(belay_state_bind_arguments(state, op, arguments, exact));
  state->chip_findings = belay_chip_finding_count();
  belay_plan *plan = belay_cache_find(&state->key);
  return plan ? belay_state_adopt_plan(state, plan, false) : BELAY_OK;
}

static inline __attribute__((always_inline)) belay_status open_phase_one(
    const belay_operator *op, const belay_argument *arguments, bool exact,
    uint64_t *out_workspace_size, aclOpExecutor **out_executor, belay_executor_state **out_state) {
  *out_state = NULL;
  BELAY_OBSERVE(BELAY_ACTIVITY_PHASE_ONE_BEGIN, .op = op, .arguments = arguments);
  // Not an atomic increment, which every call would pay for.
  if (op->call_count)
    __atomic_store_n(op->call_count, __atomic_load_n(op->call_count, __ATOMIC_RELAXED) + 1,
                     __ATOMIC_RELAXED);
  BELAY_TRY(belay_pointer_check(out_workspace_size, "workspaceSize"));
  BELAY_TRY(belay_pointer_check(out_executor, "executor"));
  belay_executor_state *state = belay_state_create(op->name);
  if (!state) return BELAY_OUT_OF_MEMORY;
  const belay_status status = look_up(state, op, arguments, exact);
  if (status == BELAY_OK)
    *out_state = state;
  else
    belay_state_destroy(state);
  return status;
}

belay_status belay_phase_one_open(const belay_operator *op, const belay_argument *arguments,
                                  bool exact, uint64_t *out_workspace_size,
                                  aclOpExecutor **out_executor, belay_executor_state **out_state) {
  return open_phase_one(op, arguments, exact, out_workspace_size, out_executor, out_state);
}

belay_status belay_operator_prepare(const belay_operator *op, const belay_argument *arguments,
                                    uint64_t *out_workspace_size, aclOpExecutor **out_executor) {
  BELAY_TRY(belay_pointer_check(op, "op"));
  belay_executor_state *state = NULL;
  belay_status status =
      open_phase_one(op, arguments, false, out_workspace_size, out_executor, &state);
  if (state) {
    if (!state->plan) status = compose(state, arguments);
    if (BELAY_UNLIKELY(op->check) && status == BELAY_OK) status = op->check(arguments);
    if (status == BELAY_OK)
      belay_phase_one_deliver(state, out_workspace_size, out_executor);
    else
      belay_state_destroy(state);
  }
  belay_phase_one_close(op, status);
  return (belay_status)belay_conclude(op->name, status);
}

static belay_status launch(void *workspace, uint64_t workspace_size, belay_executor *executor,
                           aclrtStream stream) {
  BELAY_TRY(belay_handle_check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  belay_executor_state *state = executor->state;
  BELAY_TRY(belay_state_launch(state, workspace, workspace_size, stream));
  if (!state->repeatable && executor->object.owner == BELAY_OWNER_LIBRARY)
    belay_state_destroy(state);
  return BELAY_OK;
}

belay_status belay_operator_launch(const belay_operator *op, void *workspace,
                                   uint64_t workspace_size, aclOpExecutor *executor,
                                   aclrtStream stream) {
  const belay_status status = launch(workspace, workspace_size, (belay_executor *)executor, stream);
  if (BELAY_LIKELY(status == BELAY_OK)) return status;
  const char *name = op ? op->name : "phase two";
  if (!op && belay_handle_is(executor, BELAY_MAGIC_EXECUTOR))
    name = ((belay_executor *)executor)->state->name;
  return (belay_status)belay_api_result_on(stream, name, status);
}
