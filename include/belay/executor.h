// The executor, for operators that drive their own phase one. An aclOpExecutor handle points to a
// belay_executor. belay/operator.h does all of this for a declared operator.
//
// An executor records work (belay/compose.h, belay/launcher.h) until it is sealed, which fuses the
// nodes and places the temporaries. Asking for its workspace, its plan or a run seals it. It is for
// one thread at a time, but may pass from one to another.
#ifndef BELAY_EXECUTOR_H_
#define BELAY_EXECUTOR_H_

#include "operator.h"

BELAY_BEGIN_C

struct belay_executor {
  belay_object object;
  struct belay_executor_state *state;
  uint64_t reserved[2];
};

// ---- Life

// `name` is for messages, and must outlive the executor. Phase two ends a created executor, unless
// it is repeatable; only deinit ends an initialised one.
BELAY_API belay_status belay_executor_create(const char *name, belay_executor **out_executor);
BELAY_API belay_status belay_executor_destroy(belay_executor *executor);
BELAY_API belay_status belay_executor_init(belay_executor *executor, const char *name);
BELAY_API void belay_executor_deinit(belay_executor *executor);

// Ends phase one: seals `executor`, offers its plan to the cache, and hands it to the caller. A
// failure that has stuck to it is reported by phase two.
BELAY_API belay_status belay_executor_release(belay_executor *executor,
                                              aclOpExecutor **out_executor);

// ---- Phase one with the cache

// Lies on the stack of a phase-one function, between begin and end. Its members are private.
typedef struct belay_phase_one {
  struct belay_phase_one *outer;
  belay_executor *prepared;
  const belay_operator *op;
  belay_status status;
  uint32_t reserved[5];
} belay_phase_one;

// Binds `arguments` and looks for a plan. If `*out_is_done` is set on return, the outputs are too,
// and the function has nothing left to do. Otherwise the next belay_executor_create on this thread
// gives an executor that knows the arguments, so it can be cached and given new addresses.
//
// The key is everything that can be read from the arguments, except device addresses. `op` needs no
// plan function. Call end whatever this returns.
BELAY_API belay_status belay_phase_one_begin(belay_phase_one *phase, const belay_operator *op,
                                             const belay_argument *arguments,
                                             uint64_t *out_workspace_size,
                                             aclOpExecutor **out_executor, bool *out_is_done);
BELAY_API void belay_phase_one_end(belay_phase_one *phase);

// ---- Objects that live as long as the executor. A failure gives null, and does not stick.

// Why the last of these calls, or of those in belay/steps.h, gave null: its code, with its message
// as the thread's. BELAY_OK if none has. If that null is passed on as an operand, this failure is
// the one that sticks.
BELAY_API belay_status belay_executor_last_failure(const belay_executor *executor);

// A dense temporary, or a zeroed host tensor. Null shapes mean rank 0, to be set later.
BELAY_API belay_tensor *belay_executor_alloc_tensor(belay_executor *executor,
                                                    belay_placement placement,
                                                    const belay_shape *storage_shape,
                                                    const belay_shape *origin_shape,
                                                    aclDataType dtype, aclFormat storage_format,
                                                    aclFormat origin_format);
// A rank-1 host tensor of `count` values, converted to `dtype`.
BELAY_API belay_tensor *belay_executor_alloc_values(belay_executor *executor, const void *values,
                                                    aclDataType values_dtype, uint64_t count,
                                                    aclDataType dtype);
// The same from an array or a scalar handle.
BELAY_API belay_tensor *belay_executor_convert(belay_executor *executor, const void *handle,
                                               aclDataType dtype);
// A dense view that starts `offset` elements into the storage of `tensor`.
BELAY_API belay_tensor *belay_executor_alloc_view(belay_executor *executor,
                                                  const belay_tensor *tensor,
                                                  const belay_shape *shape, int64_t offset);
BELAY_API belay_scalar *belay_executor_alloc_scalar(belay_executor *executor, const void *value,
                                                    aclDataType dtype);
BELAY_API belay_array *belay_executor_alloc_array(belay_executor *executor, const void *values,
                                                  uint64_t count, aclDataType dtype);
BELAY_API belay_list *belay_executor_alloc_list(belay_executor *executor, belay_magic magic,
                                                const void *const *items, uint64_t count);

// Makes the temporary `middle` another name for the memory from the first element of `out` on, in
// the work recorded so far and later. It then takes no workspace, and follows the address of `out`.
BELAY_API belay_status belay_executor_relate(belay_executor *executor, const belay_tensor *out,
                                             const belay_tensor *middle);

// ---- The workspace

BELAY_API belay_status belay_executor_workspace_size(belay_executor *executor,
                                                     uint64_t *out_size_bytes);

// Gives the number of temporaries that fusion has left, and the offsets of the first `capacity`,
// in the order of their first use.
BELAY_API belay_status belay_executor_workspace_offsets(belay_executor *executor, uint64_t capacity,
                                                        uint64_t *out_offsets, uint64_t *out_count);

// Moves the temporaries, in a plan that is private and never cached. Each offset is a multiple of
// 16, and temporaries that are alive together must not overlap. The workspace size follows.
BELAY_API belay_status belay_executor_set_workspace_offsets(belay_executor *executor,
                                                            const uint64_t *offsets,
                                                            uint64_t count);

// Sets the workspace for belay_executor_run, and gives each temporary its address in it.
BELAY_API belay_status belay_executor_set_workspace(belay_executor *executor, void *workspace,
                                                    uint64_t size_bytes);

// ---- Running

// The workspace and stream are the ones that were last set, or launched with.
BELAY_API void *belay_executor_workspace(const belay_executor *executor);
BELAY_API aclrtStream belay_executor_stream(const belay_executor *executor);
BELAY_API belay_status belay_executor_set_stream(belay_executor *executor, aclrtStream stream);

// Queues the work with those, and leaves the executor alive.
BELAY_API belay_status belay_executor_run(belay_executor *executor);

// ---- Reuse

BELAY_API belay_status belay_executor_set_repeatable(belay_executor *executor);
BELAY_API bool belay_executor_is_repeatable(const belay_executor *executor);

// Whether every task recorded so far may run more than once.
BELAY_API bool belay_executor_can_repeat(const belay_executor *executor);

// Queues a repeatable executor again. `workspace` must have the size that it reported.
BELAY_API belay_status belay_executor_repeat(belay_executor *executor, void *workspace,
                                             aclrtStream stream);

// Reads the addresses of the caller's tensors from their handles again, which must be alive.
BELAY_API belay_status belay_executor_update_addresses(belay_executor *executor);

// For an executor whose arguments were not declared: makes the caller's tensors that its work
// reads and writes its inputs and outputs, in the order of their first use.
BELAY_API belay_status belay_executor_infer_arguments(belay_executor *executor);

// Gives how many tensors have `access`, which is BELAY_PARAM_READ or BELAY_PARAM_WRITTEN, and the
// handles of the first `capacity`. An absent one is null.
BELAY_API uint64_t belay_executor_tensors(const belay_executor *executor, uint32_t access,
                                          uint64_t capacity, const aclTensor **out_tensors);

// ---- The plan and the cache

// Immutable, and shared between the executors that the cache gives it to.
typedef struct belay_plan belay_plan;

// Borrowed from the executor. Null on failure.
BELAY_API const belay_plan *belay_executor_plan(belay_executor *executor);

// The plan, if the executor is sealed and the cache could hold it. Otherwise null.
BELAY_API const belay_plan *belay_executor_cached_plan(const belay_executor *executor);

// Puts the plan in the cache. Fails, saying why, if it cannot be cached.
BELAY_API belay_status belay_executor_add_to_cache(belay_executor *executor);

// Takes the plan for these arguments out of the cache, and keeps this executor's out of it.
BELAY_API belay_status belay_executor_remove_from_cache(belay_executor *executor);

// Keeps the plan out of the cache: for one that depends on more than the arguments, such as on an
// address. With `also_reuse`, the executor cannot be made repeatable either.
BELAY_API belay_status belay_executor_abandon_cache(belay_executor *executor, bool also_reuse);

typedef struct belay_task_info {
  const char *name;  // a kernel's, or the formulas that were fused, as in "mul+add"
  belay_task_kind kind;
  belay_call call;  // its operands, with no addresses
  uint64_t reserved[4];
} belay_task_info;

BELAY_API int32_t belay_plan_node_count(const belay_plan *plan);  // as recorded
BELAY_API int32_t belay_plan_task_count(const belay_plan *plan);  // after fusion
BELAY_API belay_status belay_plan_task(const belay_plan *plan, int32_t index,
                                       belay_task_info *out_info);

// ---- Diagnostics and configuration

// The names must outlive the executor.
typedef struct belay_log_info {
  const char *l2ApiName;       // the operator, as messages and profiles name it
  const char *l0Name;          // the step being recorded, which names the failures in it
  uint64_t l2SequenceCounter;  // counts phase-one calls in the process, from 1
  uint32_t phase;              // 1 or 2; 0 before either has been entered
  uint32_t reserved[5];
} belay_log_info;

typedef struct belay_op_config {
  uint32_t aivNum;         // blocks for an AI Core or DVPP launcher that does not say; 0 for 40
  bool isDeterministicOn;  // runs such a launcher's blocks in order, on one thread
  uint8_t reserved[27];
} belay_op_config;

// These point into the executor, and may be written through. Null if it is not alive.
BELAY_API belay_log_info *belay_executor_log_info(belay_executor *executor);
BELAY_API belay_op_config *belay_executor_config(belay_executor *executor);

// Each notes, in the log at debug level and in the executor, what is being entered. Phase one names
// the next executor that this thread makes, and clears `*out_executor` if that is given.
BELAY_API void belay_enter_phase_one(const char *name, aclOpExecutor **out_executor);
BELAY_API void belay_enter_phase_two(const char *name, belay_executor *executor);
BELAY_API void belay_enter_step(const char *name, belay_executor *executor);

// belay_operator_launch, but a null executor gives BELAY_EXECUTOR_NOT_RELEASED if this thread's
// last phase one made an executor and did not release it.
BELAY_API belay_status belay_phase_two(void *workspace, uint64_t workspace_size,
                                       belay_executor *executor, aclrtStream stream);

BELAY_END_C

#endif  // BELAY_EXECUTOR_H_
