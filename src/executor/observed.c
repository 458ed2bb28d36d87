#include "executor/observed.h"

#include "executor/handle.h"
#include "executor/layout.h"
#include "executor/state.h"

belay_executor_facts belay_executor_facts_of(const belay_executor_state *executor) {
  return (belay_executor_facts){.handle = &executor->handle,
                                .name = executor->name,
                                .op = executor->op,
                                .plan = executor->plan,
                                .asked_bytes = belay_state_asked_bytes(executor),
                                .tensor_count = belay_slot_count(executor),
                                .is_repeatable = executor->repeatable};
}

belay_bound_tensor belay_executor_tensor(const belay_executor_state *executor, int32_t index) {
  const belay_slot *slot = belay_slot_at(executor, index);
  return (belay_bound_tensor){slot->handle, *belay_slot_address(executor, index),
                              slot->offset_bytes};
}

belay_view belay_executor_tensor_layout(const belay_executor_state *executor, int32_t index) {
  const belay_tensor *tensor = belay_slot_at(executor, index)->handle;
  return belay_handle_is(tensor, BELAY_MAGIC_TENSOR) ? belay_layout_of(tensor)
                                                     : (belay_view){.dtype = ACL_DT_UNDEFINED};
}
