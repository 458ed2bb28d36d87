// The calls that keep an executor and give it new addresses.
#include "executor/handle.h"
#include "executor/state.h"

// These calls have their own code for null.
static belay_status check(const void *handle, belay_magic magic, const char *name) {
  const belay_status status = belay_handle_check(handle, magic, name);
  return status == BELAY_NULL_ARGUMENT ? BELAY_NULL_EXECUTOR : status;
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

static belay_status rebind(belay_executor_state *state, int32_t index, belay_tensor *tensor,
                           void *address) {
  const belay_slot *slot = belay_slot_at(state, index);
  if (!slot->handle || slot->on_host)
    return belay_fail(BELAY_INVALID_ARGUMENT, "the index names %s, which was %s in phase one",
                      belay_slot_name(state, index), slot->handle ? "on the host" : "null");
  BELAY_TRY(belay_tensor_set_address(tensor, address));
  // One handle may have been passed several times, and has one address.
  for (int32_t i = 0; i < belay_slot_count(state); ++i)
    if (i == index || (slot->handle == tensor && belay_slot_at(state, i)->handle == tensor))
      belay_slot_bind(state, i, address);
  return BELAY_OK;
}

static belay_status set_address(aclOpExecutor *executor, side sides, size_t index,
                                aclTensor *tensor, void *address) {
  BELAY_TRY(check(executor, BELAY_MAGIC_EXECUTOR, "executor"));
  BELAY_TRY(check(tensor, BELAY_MAGIC_TENSOR, "tensor"));
  belay_executor_state *state = ((belay_executor *)executor)->state;
  size_t count = 0;
  for (uint32_t access = INPUTS; access <= OUTPUTS; access <<= 1)
    for (int32_t i = 0; (sides & access) && i < belay_slot_count(state); ++i)
      if ((belay_slot_at(state, i)->access & access) && count++ == index)
        return rebind(state, i, (belay_tensor *)tensor, address);
  return belay_fail(BELAY_INVALID_ARGUMENT, "index is %zu, but %s has %zu %s tensors", index,
                    state->name, count, side_name(sides));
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
      if ((param->flags & access) && count++ == index) return BELAY_OK;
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
  size_t length = 0;
  for (int32_t i = 0; i < belay_slot_count(state); ++i) {
    const belay_slot *slot = belay_slot_at(state, i);
    if (slot->param == param && slot->member >= 0 && length++ == member &&
        member < (size_t)list->count)
      return rebind(state, i, (belay_tensor *)list->items[member], address);
  }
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
