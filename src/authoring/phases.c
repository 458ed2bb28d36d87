// Making an executor in a hand-written phase one, and the diagnostics around the two phases.
#include <stdatomic.h>

#include "base/log.h"
#include "belay/text.h"
#include "executor/handle.h"
#include "executor/state.h"

static _Thread_local struct {
  belay_phase_one *phase;  // the innermost
  const char *name;        // for the next executor
  uint64_t sequence;
  bool left_unreleased;
} current;

static belay_status take_state(const char *name, belay_executor_state **out_state) {
  belay_phase_one *phase = current.phase;
  if (phase && phase->prepared) {
    *out_state = phase->prepared->state;
    phase->prepared = NULL;
  } else {
    *out_state = belay_state_create(current.name ? current.name : name ? name : "an operator");
    if (!*out_state) return BELAY_EXECUTOR_NOT_CREATED;
  }
  belay_log_info *info = belay_executor_log_info(&(*out_state)->handle);
  if (info && current.name) {
    info->l2SequenceCounter = current.sequence;
    info->phase = 1;
  }
  current.name = NULL;
  current.left_unreleased = true;
  return BELAY_OK;
}

belay_status belay_executor_create(const char *name, belay_executor **out_executor) {
  BELAY_TRY(belay_pointer_check(out_executor, "out_executor"));
  belay_executor_state *state = NULL;
  BELAY_TRY(take_state(name, &state));
  *out_executor = &state->handle;
  return BELAY_OK;
}

belay_status belay_executor_init(belay_executor *executor, const char *name) {
  BELAY_TRY(belay_pointer_check(executor, "executor"));
  *executor = (belay_executor){.object = {BELAY_MAGIC_DEAD, BELAY_OWNER_CALLER}};
  BELAY_TRY(take_state(name, &executor->state));
  executor->object.magic = BELAY_MAGIC_EXECUTOR;
  return BELAY_OK;
}

void belay_executor_deinit(belay_executor *executor) {
  if (!belay_handle_is(executor, BELAY_MAGIC_EXECUTOR)) return;
  executor->object.magic = BELAY_MAGIC_DEAD;
  belay_state_destroy(executor->state);
}

belay_status belay_executor_release(belay_executor *executor, aclOpExecutor **out_executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  BELAY_TRY(belay_pointer_check(out_executor, "executor"));
  const belay_status status = belay_state_seal(state);
  if (status == BELAY_OK) belay_state_cache(state, false);
  if (current.phase) current.phase->status = status;
  current.left_unreleased = false;
  *out_executor = (aclOpExecutor *)executor;
  return BELAY_OK;
}

static void log_arguments(const belay_operator *op, const belay_argument *arguments) {
  for (int32_t i = 0; i < op->param_count; ++i) {
    const char *name = op->params[i].name;
    const belay_param_kind kind = op->params[i].kind;
    belay_text text;
    if (kind == BELAY_PARAM_INTEGER) {
      belay_log(ACL_DEBUG, "  %s = %lld", name, (long long)arguments[i].integer);
    } else if (kind == BELAY_PARAM_REAL) {
      belay_log(ACL_DEBUG, "  %s = %g", name, arguments[i].real);
    } else if (kind == BELAY_PARAM_STRING && arguments[i].string) {
      belay_log(ACL_DEBUG, "  %s = \"%s\"", name, arguments[i].string);
    } else {
      belay_describe(arguments[i].handle, sizeof text.text, text.text);
      belay_log(ACL_DEBUG, "  %s = %s", name, text.text);
    }
  }
}

belay_status belay_phase_one_begin(belay_phase_one *phase, const belay_operator *op,
                                   const belay_argument *arguments, uint64_t *out_workspace_size,
                                   aclOpExecutor **out_executor, bool *out_is_done) {
  *phase = (belay_phase_one){.outer = current.phase, .op = op};
  current.phase = phase;
  belay_enter_phase_one(op->name, out_executor);
  if (belay_log_enabled(ACL_DEBUG)) log_arguments(op, arguments);
  belay_executor_state *state = NULL;
  phase->status =
      belay_phase_one_open(op, arguments, true, out_workspace_size, out_executor, &state);
  *out_is_done = state && state->plan;
  if (*out_is_done) {
    belay_phase_one_deliver(state, out_workspace_size, out_executor);
  } else if (state) {
    phase->prepared = &state->handle;
    phase->status = BELAY_EXECUTOR_NOT_RELEASED;
    return BELAY_OK;
  }
  return (belay_status)belay_conclude(op->name, phase->status);
}

void belay_phase_one_end(belay_phase_one *phase) {
  if (phase->prepared) belay_state_destroy(phase->prepared->state);
  belay_phase_one_close(phase->op, phase->status);
  current.phase = phase->outer;
  current.name = NULL;
}

void belay_enter_phase_one(const char *name, aclOpExecutor **out_executor) {
  static atomic_uint_least64_t calls;
  current.name = name;
  current.sequence = atomic_fetch_add_explicit(&calls, 1, memory_order_relaxed) + 1;
  current.left_unreleased = false;
  if (out_executor) *out_executor = NULL;
  belay_log(ACL_DEBUG, "%s: phase one", name ? name : "an operator");
}

void belay_enter_phase_two(const char *name, belay_executor *executor) {
  belay_log(ACL_DEBUG, "%s: phase two", name ? name : "an operator");
  if (!belay_handle_is(executor, BELAY_MAGIC_EXECUTOR)) return;
  // An executor that came from the cache has no log info until somebody asks for it.
  if (name) executor->state->name = name;
  if (!executor->state->authored) return;
  executor->state->authored->log.l2ApiName = executor->state->name;
  executor->state->authored->log.phase = 2;
}

void belay_enter_step(const char *name, belay_executor *executor) {
  belay_log(ACL_DEBUG, "  step %s", name ? name : "with no name");
  belay_log_info *info = belay_executor_log_info(executor);
  if (info) info->l0Name = name;
}

belay_status belay_phase_two(void *workspace, uint64_t workspace_size, belay_executor *executor,
                             aclrtStream stream) {
  if (!executor && current.left_unreleased)
    return belay_fail(BELAY_EXECUTOR_NOT_RELEASED,
                      "executor is null, because phase one returned without calling ReleaseTo");
  return belay_operator_launch(NULL, workspace, workspace_size, (aclOpExecutor *)executor, stream);
}

static belay_authored *authored_of(belay_executor *executor) {
  belay_executor_state *state = NULL;
  if (belay_state_of(executor, &state) != BELAY_OK) return NULL;
  if (!state->authored) {
    state->has_graph = true;
    state->authored = belay_arena_allocate(&state->graph.arena, 1, sizeof *state->authored);
    if (state->authored) state->authored->log.l2ApiName = state->name;
  }
  return state->authored;
}

belay_log_info *belay_executor_log_info(belay_executor *executor) {
  belay_authored *authored = authored_of(executor);
  return authored ? &authored->log : NULL;
}

belay_op_config *belay_executor_config(belay_executor *executor) {
  belay_authored *authored = authored_of(executor);
  return authored ? &authored->config : NULL;
}
