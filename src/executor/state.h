// The inside of an executor: a graph while it records, and then bindings over a shared plan.
#ifndef BELAY_EXECUTOR_STATE_H_
#define BELAY_EXECUTOR_STATE_H_

#include "belay/executor.h"
#include "device/observer.h"
#include "executor/plan.h"

// Each scalar of a launch takes this much of its values, and a host tensor a multiple of it.
#define BELAY_VALUE_BYTES 16

// One of the caller's tensors. Each member of a list has a slot, and so has an absent tensor.
typedef struct belay_slot {
  belay_tensor *handle;  // which the caller may have destroyed since phase one
  int64_t offset_bytes;  // from the storage's address to the first element
  int32_t param;         // counts tensor parameters; -1 for a tensor that was never declared
  int32_t member;        // its position in a list, or -1
  uint32_t access;       // BELAY_PARAM_READ, BELAY_PARAM_WRITTEN and BELAY_PARAM_ORDERED
  bool on_host;          // its contents travel with the launch's values instead
} belay_slot;

// An input that is copied into the workspace first, because an output would overwrite it.
typedef struct belay_spill {
  const belay_slot_use *use;
  int64_t offset_bytes;
  void *address;  // the caller's, while the slot points at the copy
} belay_spill;

// What the author of a hand-written operator may write to.
typedef struct belay_authored {
  belay_log_info log;
  belay_op_config config;
} belay_authored;

typedef struct belay_failure {
  belay_status status;
  char *message;  // owned; null if there is no failure, or was no memory for it
} belay_failure;

// Gives the status, and makes the message the thread's again.
static inline belay_status belay_failure_recall(const belay_failure *failure) {
  if (failure->message) belay_message_set("%s", failure->message);
  return failure->status;
}

typedef struct belay_executor_state {
  belay_executor handle;  // what create gives out

  // These keep their memory from one use of the state to the next.
  belay_bytes key;      // 64-bit words; empty if the arguments were never declared
  belay_bytes slots;    // of belay_slot
  belay_bytes buffers;  // the launch's addresses
  belay_bytes values;
  belay_bytes spills;     // of belay_spill
  belay_bytes cells;      // of belay_ref pointers
  belay_bytes directory;  // reuse.c's index of the slots; to be emptied when they change

  const belay_operator *op;
  const char *name;
  belay_plan *plan;              // once sealed
  int64_t workspace_size_bytes;  // as phase one found it
  int64_t spills_end_bytes;      // what the addresses bound now need
  void *workspace;               // as last set or launched with
  uint64_t workspace_capacity;
  aclrtStream stream;
  belay_authored *authored;      // in the graph's arena, once an author has asked for it
  belay_failure failure;         // the one that has stuck
  belay_failure passed_failure;  // the last that was left to the author
  belay_table later_slots;       // arguments.c's index of long argument lists
  uint64_t chip_findings;        // this thread's count when planning began
  bool has_run;
  bool has_graph;
  bool uncacheable;
  bool unrepeatable;
  bool repeatable;
  bool unchecked;  // an address has changed since aliasing was last checked
  belay_graph graph;
} belay_executor_state;

static inline int32_t belay_slot_count(const belay_executor_state *state) {
  return (int32_t)(state->slots.size / sizeof(belay_slot));
}
static inline belay_slot *belay_slot_at(const belay_executor_state *state, int64_t index) {
  return (belay_slot *)state->slots.data + index;
}
static inline void **belay_slot_address(const belay_executor_state *state, int64_t index) {
  return (void **)state->buffers.data + BELAY_BUFFER_FIRST_BOUND + index;
}

// Points slot `index` at its first element in the storage at `address`, which may be null.
static inline void belay_slot_bind(belay_executor_state *state, int64_t index, void *address) {
  *belay_slot_address(state, index) =
      address ? (char *)address + belay_slot_at(state, index)->offset_bytes : NULL;
  state->unchecked = true;
}

// What phase one reports for a sealed executor.
static inline uint64_t belay_state_asked_bytes(const belay_executor_state *state) {
  return (uint64_t)belay_max(state->workspace_size_bytes,
                             belay_observed_conduct.least_workspace_bytes);
}

// ---- executor.c

// Null, with the message set, if memory is exhausted.
belay_executor_state *belay_state_create(const char *name);
void belay_state_destroy(belay_executor_state *state);

// The state of a live executor.
belay_status belay_state_of(const belay_executor *executor, belay_executor_state **out_state);

// The graph of an executor that can still record. Otherwise null, and the reason has stuck.
belay_graph *belay_executor_recorder(belay_executor *executor);

// Makes `status` stick if it is a failure, and gives the executor's status.
belay_status belay_executor_note(belay_executor *executor, belay_status status);

// The same, as whether the executor is still without a failure.
static inline bool belay_executor_holds(belay_executor *executor, belay_status status) {
  return belay_executor_note(executor, status) == BELAY_OK;
}

// Takes over a reference to `plan`, and works out the workspace for the addresses bound now.
// The plan `is_new` unless it is from the cache.
belay_status belay_state_adopt_plan(belay_executor_state *state, belay_plan *plan, bool is_new);

// Fuses and plans the graph, unless that has been done.
belay_status belay_state_seal(belay_executor_state *state);

static inline bool belay_state_is_cacheable(const belay_executor_state *state) {
  return state->plan && state->key.size > 0 && !state->uncacheable && !state->plan->runs_once;
}

// Offers the plan to belay_cache_insert, and says whether the cache has it.
bool belay_state_cache(belay_executor_state *state, bool insists);

// Refuses one that is smaller than the sealed executor needs.
belay_status belay_state_set_workspace(belay_executor_state *state, void *workspace,
                                       uint64_t workspace_size);

belay_status belay_state_launch(belay_executor_state *state, void *workspace,
                                uint64_t workspace_size, aclrtStream stream);

// Launches belay's own work, which needs no workspace and is no phase two of the program's.
belay_status belay_state_launch_own(belay_executor_state *state, aclrtStream stream);

// ---- operator.c. Every phase one, declared or hand-written, is these three in order.

// Makes an executor, binds `arguments` to it and gives it the cache's plan, if there is one.
// `exact` is as for belay_state_bind_arguments. `*out_state` is null after a failure.
belay_status belay_phase_one_open(const belay_operator *op, const belay_argument *arguments,
                                  bool exact, uint64_t *out_workspace_size,
                                  aclOpExecutor **out_executor, belay_executor_state **out_state);

// Gives a sealed executor to the caller of phase one.
static inline void belay_phase_one_deliver(belay_executor_state *state,
                                           uint64_t *out_workspace_size,
                                           aclOpExecutor **out_executor) {
  *out_workspace_size = belay_state_asked_bytes(state);
  *out_executor = (aclOpExecutor *)&state->handle;
}

// Tells the observers how it ended.
static inline void belay_phase_one_close(const belay_operator *op, belay_status status) {
  BELAY_OBSERVE(BELAY_ACTIVITY_PHASE_ONE_END, .op = op, .status = status);
}

// ---- arguments.c

// Bytes from the address of a tensor's storage to its first element.
belay_status belay_tensor_offset_bytes(const belay_tensor *tensor, int64_t *out_offset_bytes);

// Adds a slot for `tensor`, which may be null.
belay_status belay_state_add_slot(belay_executor_state *state, const belay_tensor *tensor,
                                  belay_slot slot);

// Checks the handles, and fills the key, the slots and the values. With `exact`, the key has all
// that an author could read from the handles, and not only what a plan function is shown.
belay_status belay_state_bind_arguments(belay_executor_state *state, const belay_operator *op,
                                        const belay_argument *arguments, bool exact);

// The first slot that was bound `exact`ly to a tensor in `storage`, or -1.
int32_t belay_state_slot_of(const belay_executor_state *state, const belay_storage *storage);

// The name of the parameter that a slot belongs to.
const char *belay_slot_name(const belay_executor_state *state, int32_t slot);

// Describes the declared tensors in a new `plan`, which outlives their handles.
belay_status belay_state_describe_arguments(const belay_executor_state *state, belay_plan *plan);

// ---- aliasing.c

// Finds the inputs that must be spilled at the addresses bound now, and where their copies end.
belay_status belay_state_find_spills(belay_executor_state *state);

// ---- relations.c

belay_status belay_state_resolve_buffers(belay_executor_state *state);

// ---- buffers.c

// The graph's buffer for the storage of `tensor`, which is added if this is its first use.
belay_status belay_state_find_buffer(belay_executor_state *state, const belay_tensor *tensor,
                                     int32_t *out_number);

// ---- record.c

// A blank tensor that lives as long as the executor. Null once a failure has stuck.
belay_tensor *belay_executor_new_tensor(belay_executor *executor);

// Whether the executor can record and `x` is a live tensor. If not, the reason has stuck.
bool belay_executor_can_use(belay_executor *executor, const belay_tensor *x);

// Makes the storage of a tensor from belay_executor_new_tensor a temporary or, if it is on the
// host, a constant. Gives `tensor`, or null if `status` or this fails.
belay_tensor *belay_executor_own(belay_executor *executor, belay_tensor *tensor,
                                 belay_status status);

// Records `link` over `inputs`, which broadcast to the shape of `out`.
belay_status belay_record_link(belay_executor *executor, belay_link link, belay_tensors inputs,
                               const belay_tensor *out);

#endif  // BELAY_EXECUTOR_STATE_H_
