// The calls that keep an executor and give it new addresses.
#include <string.h>

#include "base/chip.h"
#include "executor/handle.h"
#include "executor/state.h"

// These calls have their own code for null.
static belay_status check(const void *handle, belay_magic magic, const char *name) {
  const belay_status status = belay_handle_check(handle, magic, name);
  return status == BELAY_NULL_ARGUMENT ? BELAY_NULL_EXECUTOR : status;
}

// Whether it only copies its second tensor into its first.
static bool is_plain_copy(const belay_program *program) {
  return program->task_count == 1 && program->tasks[0].form == BELAY_FORM_COPY &&
         program->argument_count == 2 && program->arguments[0].is_output;
}

belay_status belay_executor_set_repeatable(belay_executor *executor) {
  BELAY_TRY(check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  belay_executor_state *state = executor->state;
  BELAY_TRY(belay_state_seal(state));
  if (state->unrepeatable || state->plan->runs_once)
    return belay_fail(BELAY_INTERNAL,
                      "executor cannot be repeated: %s has a task that runs only once, or its "
                      "author has turned reuse off",
                      state->name);
  if (is_plain_copy(&state->plan->program))
    BELAY_TRY(belay_chip_refuse((belay_chip_rule){.weak = BELAY_ON_ALL,
                                                  .source = "report InfiniTensor/InfiniCore#199",
                                                  .call = "aclSetAclOpExecutorRepeatable"},
                                "executor is of %s, but one that only copies cannot be reused",
                                state->name));
  state->repeatable = true;
  return BELAY_OK;
}

belay_status belay_executor_destroy(belay_executor *executor) {
  BELAY_TRY(check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  if (executor->object.owner != BELAY_OWNER_LIBRARY)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "executor (%p) lies in the caller's storage, so only deinit can end it",
                      (void *)executor);
  belay_state_destroy(executor->state);
  return BELAY_OK;
}

aclnnStatus aclSetAclOpExecutorRepeatable(aclOpExecutor *executor) {
  return belay_conclude(__func__, belay_executor_set_repeatable((belay_executor *)executor));
}

aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor *executor) {
  return belay_conclude(__func__, belay_executor_destroy((belay_executor *)executor));
}

typedef enum side {
  INPUTS = BELAY_PARAM_READ,
  OUTPUTS = BELAY_PARAM_WRITTEN,
  BOTH = INPUTS | OUTPUTS,
} side;

static const char *side_name(side sides) {
  return sides == BOTH ? "input and output" : sides == INPUTS ? "input" : "output";
}

// An in-place operator's target counts as an input too, even where it is only written.
static uint32_t sides_of(const belay_executor_state *state, int32_t param, uint32_t access) {
  static const char prefix[] = "aclnnInplace";
  const bool is_target = param == 0 && strncmp(state->name, prefix, sizeof prefix - 1) == 0;
  return is_target ? BOTH : access;
}

// What lets a call find its slot at once, however long the lists are. There is one for each slot.
typedef struct entry {
  int32_t next_twin;  // in a ring of the slots that have the same handle
  int32_t input;      // the slot of the input tensor that has this entry's position, or -1
  int32_t output;
} entry;

static belay_status link_twins(const belay_executor_state *state, entry *entries) {
  belay_table first_slots = {0};
  belay_status status = BELAY_OK;
  for (int32_t i = 0; status == BELAY_OK && i < belay_slot_count(state); ++i) {
    const uint64_t key = (uintptr_t)belay_slot_at(state, i)->handle;
    const int64_t first = belay_table_get_index(&first_slots, key);
    if (first < 0) {
      status = belay_table_put_index(&first_slots, key, i);
    } else {
      entries[i].next_twin = entries[first].next_twin;
      entries[first].next_twin = i;
    }
  }
  belay_table_deinit(&first_slots, NULL);
  return status;
}

// The entries are followed by one that holds how many inputs and outputs there are.
static belay_status open_directory(belay_executor_state *state, const entry **out_entries) {
  const int32_t count = belay_slot_count(state);
  if (state->directory.size == 0) {
    entry *entries = belay_bytes_extend(&state->directory, ((size_t)count + 1) * sizeof *entries);
    if (!entries) return BELAY_OUT_OF_MEMORY;
    entry *totals = &entries[count];
    *totals = (entry){0};
    for (int32_t i = 0; i < count; ++i) {
      entries[i] = (entry){i, -1, -1};
      const belay_slot *slot = belay_slot_at(state, i);
      const uint32_t sides = sides_of(state, slot->param, slot->access);
      if (sides & INPUTS) entries[totals->input++].input = i;
      if (sides & OUTPUTS) entries[totals->output++].output = i;
    }
    const belay_status status = link_twins(state, entries);
    if (status != BELAY_OK) state->directory.size = 0;
    BELAY_TRY(status);
  }
  *out_entries = state->directory.data;
  return BELAY_OK;
}

static belay_status rebind(belay_executor_state *state, int32_t index, belay_tensor *tensor,
                           void *address) {
  const belay_slot *slot = belay_slot_at(state, index);
  if (!slot->handle || slot->on_host)
    return belay_fail(BELAY_INVALID_ARGUMENT, "the index names %s, which was %s in phase one",
                      belay_slot_name(state, index), slot->handle ? "on the host" : "null");
  const entry *entries = NULL;
  BELAY_TRY(open_directory(state, &entries));
  BELAY_TRY(belay_tensor_set_address(tensor, address));
  belay_slot_bind(state, index, address);
  // One handle may have been passed several times, and has one address.
  if (slot->handle == tensor)
    for (int32_t i = entries[index].next_twin; i != index; i = entries[i].next_twin)
      belay_slot_bind(state, i, address);
  return BELAY_OK;
}

static belay_status set_address(aclOpExecutor *executor, side sides, size_t index,
                                aclTensor *tensor, void *address) {
  BELAY_TRY(check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  BELAY_TRY(check(tensor, BELAY_MAGIC_TENSOR, "tensor"));
  belay_executor_state *state = ((belay_executor *)executor)->state;
  const entry *entries = NULL;
  BELAY_TRY(open_directory(state, &entries));
  const entry *totals = &entries[belay_slot_count(state)];
  const size_t inputs = sides & INPUTS ? (size_t)totals->input : 0;
  const size_t count = inputs + (sides & OUTPUTS ? (size_t)totals->output : 0);
  if (index >= count)
    return belay_fail(BELAY_INVALID_ARGUMENT, "index is %zu, but %s has %zu %s tensors", index,
                      state->name, count, side_name(sides));
  return rebind(state, index < inputs ? entries[index].input : entries[index - inputs].output,
                (belay_tensor *)tensor, address);
}

// The first slot of tensor parameter `param` or a later one. Slots that were never declared come
// last.
static int32_t first_slot(const belay_executor_state *state, int32_t param) {
  int32_t low = 0;
  for (int32_t high = belay_slot_count(state); low < high;) {
    const int32_t middle = low + (high - low) / 2;
    const int32_t found = belay_slot_at(state, middle)->param;
    if (found >= 0 && found < param)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// Finds tensor parameter `index` of a side, and gives its number among all tensor parameters.
static belay_status find_param(const belay_executor_state *state, side sides, size_t index,
                               int32_t *out_param) {
  size_t count = 0;
  for (uint32_t access = INPUTS; access <= OUTPUTS; access <<= 1) {
    *out_param = 0;
    for (int32_t i = 0; (sides & access) && state->op && i < state->op->param_count; ++i) {
      const belay_param *param = &state->op->params[i];
      if (param->kind > BELAY_PARAM_TENSOR_LIST) continue;
      if ((sides_of(state, *out_param, param->flags) & access) && count++ == index) return BELAY_OK;
      ++*out_param;
    }
  }
  return belay_fail(BELAY_INVALID_ARGUMENT, "irIndex is %zu, but %s has %zu %s tensor arguments",
                    index, state->name, count, side_name(sides));
}

static belay_status set_member_address(aclOpExecutor *executor, side sides, size_t index,
                                       size_t member, aclTensorList *tensors, void *address) {
  BELAY_TRY(check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  BELAY_TRY(check(tensors, BELAY_MAGIC_TENSOR_LIST, "tensors"));
  belay_executor_state *state = ((belay_executor *)executor)->state;
  const belay_list *list = (const belay_list *)tensors;
  int32_t param = 0;
  BELAY_TRY(find_param(state, sides, index, &param));
  const int32_t first = first_slot(state, param);
  size_t length = (size_t)(first_slot(state, param + 1) - first);
  if (length > 0 && belay_slot_at(state, first)->member < 0) length = 0;
  if (member < length && member < (size_t)list->count)
    return rebind(state, first + (int32_t)member, (belay_tensor *)list->items[member], address);
  return belay_fail(
      BELAY_INVALID_ARGUMENT,
      "relativeIndex is %zu, but argument %zu was a list of %zu tensors in phase one, "
      "and tensors has %zu",
      member, index, length, (size_t)list->count);
}

aclnnStatus aclSetInputTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor,
                                  void *addr) {
  return belay_conclude(__func__, set_address(executor, INPUTS, index, tensor, addr));
}

aclnnStatus aclSetOutputTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor,
                                   void *addr) {
  return belay_conclude(__func__, set_address(executor, OUTPUTS, index, tensor, addr));
}

aclnnStatus aclSetTensorAddr(aclOpExecutor *executor, size_t index, aclTensor *tensor, void *addr) {
  return belay_conclude(__func__, set_address(executor, BOTH, index, tensor, addr));
}

aclnnStatus aclSetDynamicInputTensorAddr(aclOpExecutor *executor, size_t irIndex,
                                         size_t relativeIndex, aclTensorList *tensors, void *addr) {
  return belay_conclude(
      __func__, set_member_address(executor, INPUTS, irIndex, relativeIndex, tensors, addr));
}

aclnnStatus aclSetDynamicOutputTensorAddr(aclOpExecutor *executor, size_t irIndex,
                                          size_t relativeIndex, aclTensorList *tensors,
                                          void *addr) {
  return belay_conclude(
      __func__, set_member_address(executor, OUTPUTS, irIndex, relativeIndex, tensors, addr));
}

aclnnStatus aclSetDynamicTensorAddr(aclOpExecutor *executor, size_t irIndex, size_t relativeIndex,
                                    aclTensorList *tensors, void *addr) {
  return belay_conclude(__func__,
                        set_member_address(executor, BOTH, irIndex, relativeIndex, tensors, addr));
}

__typeof__(aclSetInputTensorAddr) AclSetInputTensorAddr
    __attribute__((alias("aclSetInputTensorAddr")));
__typeof__(aclSetOutputTensorAddr) AclSetOutputTensorAddr
    __attribute__((alias("aclSetOutputTensorAddr")));
__typeof__(aclSetTensorAddr) AclSetTensorAddr __attribute__((alias("aclSetTensorAddr")));
__typeof__(aclSetDynamicInputTensorAddr) AclSetDynamicInputTensorAddr
    __attribute__((alias("aclSetDynamicInputTensorAddr")));
__typeof__(aclSetDynamicOutputTensorAddr) AclSetDynamicOutputTensorAddr
    __attribute__((alias("aclSetDynamicOutputTensorAddr")));
__typeof__(aclSetDynamicTensorAddr) AclSetDynamicTensorAddr
    __attribute__((alias("aclSetDynamicTensorAddr")));
