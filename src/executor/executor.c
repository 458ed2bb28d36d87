// An executor's life: creation, sealing and launch.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "acl/acl.h"
#include "base/chip.h"
#include "base/slab.h"
#include "executor/cache.h"
#include "executor/cell.h"
#include "executor/handle.h"
#include "executor/saturate.h"
#include "executor/state.h"
#include "runtime/overflow.h"
#include "runtime/submit.h"

enum { QUARANTINE = 8, KEPT_CAPACITY_BYTES = 4096 };

BELAY_SLAB(states, belay_executor_state, QUARANTINE)

belay_executor_state *belay_state_create(const char *name) {
  belay_executor_state *state = belay_slab_allocate(&states);
  if (!state) return belay_fail(NULL, "out of host memory for an executor");
  state->handle.object = (belay_object){BELAY_MAGIC_EXECUTOR, BELAY_OWNER_LIBRARY};
  state->handle.state = state;
  state->name = name;
  BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_EXECUTOR, .name = name,
                .object = &state->handle);
  if (belay_bytes_extend(&state->buffers, BELAY_BUFFER_FIRST_BOUND * sizeof(void *))) return state;
  belay_state_destroy(state);
  return NULL;
}

static void empty(belay_bytes *bytes) {
  bytes->size = 0;
  if (BELAY_UNLIKELY(bytes->capacity > KEPT_CAPACITY_BYTES)) belay_bytes_deinit(bytes);
}

void belay_state_destroy(belay_executor_state *state) {
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = &state->handle);
  state->handle.object.magic = BELAY_MAGIC_DEAD;
  if (state->has_graph) belay_graph_deinit(&state->graph);
  if (state->failure.message) free(state->failure.message);
  if (state->passed_failure.message) free(state->passed_failure.message);
  for (size_t i = 0; i < state->cells.size / sizeof(belay_ref *); ++i)
    belay_ref_release(((belay_ref **)state->cells.data)[i]);
  belay_plan_release(state->plan);
  empty(&state->key);
  empty(&state->slots);
  empty(&state->buffers);
  empty(&state->values);
  empty(&state->spills);
  empty(&state->cells);
  empty(&state->directory);
  if (BELAY_UNLIKELY(state->later_slots.entries)) belay_table_deinit(&state->later_slots, NULL);
  memset(&state->op, 0, offsetof(belay_executor_state, graph) - offsetof(belay_executor_state, op));
  belay_slab_free(&states, state);
}

belay_status belay_state_of(const belay_executor *executor, belay_executor_state **out_state) {
  BELAY_TRY(belay_handle_check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  *out_state = executor->state;
  return BELAY_OK;
}

belay_status belay_executor_status(const belay_executor *executor) {
  belay_executor_state *state = NULL;
  BELAY_TRY(belay_state_of(executor, &state));
  return belay_failure_recall(&state->failure);
}

belay_status belay_executor_note(belay_executor *executor, belay_status status) {
  if (status != BELAY_OK && belay_handle_is(executor, BELAY_MAGIC_EXECUTOR) &&
      executor->state->failure.status == BELAY_OK) {
    // A null operand is most likely what a failed step gave, and that failure says more.
    const belay_failure *cause = &executor->state->passed_failure;
    if (status == BELAY_NULL_ARGUMENT && cause->message) {
      char effect[BELAY_MESSAGE_CAPACITY];
      (void)snprintf(effect, sizeof effect, "%s", belay_message());
      status = belay_fail(cause->status, "%s; after that, %s", cause->message, effect);
    }
    executor->state->failure = (belay_failure){status, strdup(belay_message())};
  }
  return belay_executor_status(executor);
}

belay_tensor *belay_executor_fail(belay_executor *executor, belay_status status) {
  (void)belay_executor_note(executor, status);
  return NULL;
}

belay_graph *belay_executor_recorder(belay_executor *executor) {
  if (belay_executor_status(executor) != BELAY_OK) return NULL;
  if (executor->state->plan) {
    belay_executor_fail(executor,
                        belay_fail(BELAY_INVALID_ARGUMENT,
                                   "executor was sealed when its workspace size was asked for, so "
                                   "nothing more can be recorded on it"));
    return NULL;
  }
  executor->state->has_graph = true;
  return &executor->state->graph;
}

static belay_status attach_cells(belay_executor_state *state) {
  const belay_plan *plan = state->plan;
  for (int32_t i = (int32_t)(state->cells.size / sizeof(belay_ref *)); i < plan->cell_count; ++i) {
    if (!belay_bytes_reserve(&state->cells, sizeof(belay_ref *)) ||
        !belay_bytes_reserve(&state->buffers, sizeof(void *)))
      return BELAY_OUT_OF_MEMORY;
    belay_shape_cell *cell = NULL;
    BELAY_TRY(belay_cell_attach(belay_slot_at(state, plan->cell_slots[i])->handle, &cell));
    *(belay_ref **)belay_bytes_extend(&state->cells, sizeof(belay_ref *)) = &cell->ref;
    *(void **)belay_bytes_extend(&state->buffers, sizeof(void *)) = &cell->words;
  }
  return BELAY_OK;
}

static const belay_slot_use *find_null_slot(const belay_executor_state *state) {
  const belay_plan *plan = state->plan;
  for (const belay_slot_use *use = plan->uses; use < plan->uses + plan->use_count; ++use)
    if (!*belay_slot_address(state, use->slot)) return use;
  return NULL;
}

belay_status belay_state_adopt_plan(belay_executor_state *state, belay_plan *plan, bool is_new) {
  belay_plan_release(state->plan);
  state->plan = plan;
  if (BELAY_UNLIKELY(plan->cell_count > 0)) BELAY_TRY(attach_cells(state));
  // Addresses may still be null here, to be set before the launch.
  state->unchecked = find_null_slot(state) != NULL;
  BELAY_TRY(belay_state_find_spills(state));
  state->workspace_size_bytes = state->spills_end_bytes;
  BELAY_OBSERVE(BELAY_ACTIVITY_PLAN, .executor = state, .is_new = is_new);
  return BELAY_OK;
}

static belay_status plan_graph(belay_executor_state *state) {
  belay_plan_settings settings;
  BELAY_TRY(belay_plan_settings_read(&settings));
  state->has_graph = true;
  BELAY_TRY(belay_state_resolve_buffers(state));
  if (state->authored && state->authored->log.l2ApiName)
    state->name = state->authored->log.l2ApiName;
  if (belay_overflow_saturates()) BELAY_TRY(belay_graph_saturate(&state->graph));
  if (settings.fuse) BELAY_TRY(belay_graph_fuse(&state->graph));
  belay_plan *plan = NULL;
  BELAY_TRY(belay_plan_create(&state->graph, state->name, belay_slot_count(state), &plan));
  plan->program.can_fuse &= settings.fuse && settings.fuse_launches;
  const belay_status status = belay_state_describe_arguments(state, plan);
  if (status == BELAY_OK) return belay_state_adopt_plan(state, plan, true);
  belay_plan_release(plan);
  return status;
}

belay_status belay_state_seal(belay_executor_state *state) {
  BELAY_TRY(belay_executor_status(&state->handle));
  return state->plan ? BELAY_OK : belay_executor_note(&state->handle, plan_graph(state));
}

bool belay_state_cache(belay_executor_state *state, bool insists) {
  // Each call that breaks a chip's rule is a finding of its own, so it must be planned again.
  return belay_state_is_cacheable(state) && state->chip_findings == belay_chip_finding_count() &&
         belay_cache_insert(state->plan, &state->key, insists);
}

static const char *slot_name(const belay_executor_state *state, const belay_slot_use *use) {
  return state->plan->program.buffer_names[BELAY_BUFFER_FIRST_BOUND + use->slot];
}

static belay_status check_addresses(belay_executor_state *state) {
  const belay_slot_use *missing = find_null_slot(state);
  if (missing)
    return belay_fail(BELAY_NULL_ARGUMENT, "%s has a null address, but is not empty",
                      slot_name(state, missing));
  BELAY_TRY(belay_state_find_spills(state));
  state->unchecked = false;
  return BELAY_OK;
}

// New addresses may need more than phase one reported, and the caller may have given more.
static belay_status check_room_for_spills(const belay_executor_state *state) {
  // What an observer has added to the reported size is not there in an ordinary run.
  const bool is_spare =
      state->workspace && state->workspace_capacity > belay_state_asked_bytes(state);
  const uint64_t room =
      is_spare ? state->workspace_capacity : (uint64_t)state->workspace_size_bytes;
  if ((uint64_t)state->spills_end_bytes <= room) return BELAY_OK;
  const belay_spill *last = (belay_spill *)((char *)state->spills.data + state->spills.size) - 1;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "at its new address %s overlaps an output, which needs a workspace of %" PRId64
                    " bytes, but this one has %" PRIu64,
                    slot_name(state, last->use), state->spills_end_bytes, room);
}

static belay_status submit(belay_executor_state *state, void *workspace, aclrtStream stream) {
  void **buffers = state->buffers.data;
  buffers[BELAY_BUFFER_WORKSPACE] = workspace;
  buffers[BELAY_BUFFER_VALUES] = state->values.data;
  buffers[BELAY_BUFFER_CONSTANTS] = state->plan->constants;
  return belay_stream_submit(stream, &(belay_launch){.program = &state->plan->program,
                                                     .buffers = buffers,
                                                     .values_size_bytes = state->values.size,
                                                     .retained = state->cells.data,
                                                     .retained_count = state->plan->cell_count});
}

static belay_status submit_spilled(belay_executor_state *state, char *workspace,
                                   aclrtStream stream) {
  BELAY_TRY(check_room_for_spills(state));
  belay_spill *spills = state->spills.data;
  const size_t count = state->spills.size / sizeof *spills;
  belay_status status = BELAY_OK;
  for (belay_spill *spill = spills; spill < spills + count; ++spill) {
    void **address = belay_slot_address(state, spill->use->slot);
    const belay_extent extent = spill->use->extent;
    const size_t size = (size_t)(extent.end - extent.begin);
    spill->address = *address;
    *address = workspace + spill->offset_bytes - extent.begin;
    if (status == BELAY_OK)
      status = (belay_status)aclrtMemcpyAsync(workspace + spill->offset_bytes, size,
                                              (char *)spill->address + extent.begin, size,
                                              ACL_MEMCPY_DEVICE_TO_DEVICE, stream);
  }
  if (status == BELAY_OK) status = submit(state, workspace, stream);
  for (belay_spill *spill = spills; spill < spills + count; ++spill)
    *belay_slot_address(state, spill->use->slot) = spill->address;
  return status;
}

belay_status belay_state_set_workspace(belay_executor_state *state, void *workspace,
                                       uint64_t workspace_size) {
  if (workspace_size < (uint64_t)state->workspace_size_bytes)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "workspaceSize is %" PRIu64 ", but phase one asked for %" PRId64 " bytes",
                      workspace_size, state->workspace_size_bytes);
  if (!workspace && state->workspace_size_bytes > 0)
    return belay_fail(BELAY_NULL_ARGUMENT,
                      "workspace is null, but phase one asked for %" PRId64 " bytes",
                      state->workspace_size_bytes);
  state->workspace = workspace;
  state->workspace_capacity = workspace_size;
  return BELAY_OK;
}

static inline __attribute__((always_inline)) belay_status launch(belay_executor_state *state,
                                                                 void *workspace,
                                                                 uint64_t workspace_size,
                                                                 aclrtStream stream) {
  if (BELAY_UNLIKELY(!state->plan || state->failure.status != BELAY_OK))
    BELAY_TRY(belay_state_seal(state));
  BELAY_TRY(belay_state_set_workspace(state, workspace, workspace_size));
  state->stream = stream;
  if (state->unchecked) BELAY_TRY(check_addresses(state));
  return state->spills.size == 0 ? submit(state, workspace, stream)
                                 : submit_spilled(state, workspace, stream);
}

__attribute__((noinline)) static belay_status launch_observed(belay_executor_state *state,
                                                              void *workspace,
                                                              uint64_t workspace_size,
                                                              aclrtStream stream) {
  BELAY_TRY(belay_state_seal(state));
  const belay_memory memory = {.address = workspace, .size_bytes = workspace_size};
  BELAY_OBSERVE(BELAY_ACTIVITY_PHASE_TWO_BEGIN, .executor = state, .stream = stream,
                .memory = &memory);
  const belay_status status = launch(state, workspace, workspace_size, stream);
  BELAY_OBSERVE(BELAY_ACTIVITY_PHASE_TWO_END, .executor = state, .status = status);
  return status;
}

belay_status belay_state_launch(belay_executor_state *state, void *workspace,
                                uint64_t workspace_size, aclrtStream stream) {
  if (belay_is_observed(BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PHASE_TWO_BEGIN) |
                        BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_PHASE_TWO_END)))
    return launch_observed(state, workspace, workspace_size, stream);
  return launch(state, workspace, workspace_size, stream);
}

belay_status belay_state_launch_own(belay_executor_state *state, aclrtStream stream) {
  return launch(state, NULL, 0, stream);
}
