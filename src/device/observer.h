// The one place through which everything that a program does with belay passes, for tools that
// check or record a run. An activity that nobody observes costs one predictable branch.
//
// Observers start at the process's first activity and finish when it exits, after the program's
// own destructors. Threads may still be at work then, and their activities are still delivered.
#ifndef BELAY_DEVICE_OBSERVER_H_
#define BELAY_DEVICE_OBSERVER_H_

#include <stdarg.h>

#include "base/arith.h"
#include "belay/operator.h"
#include "device/backend.h"
#include "device/finding.h"

// Unless it says otherwise, each comes on the program's thread, inside its call, with no lock of
// the runtime held. An observer's failure refuses those marked (*), and is otherwise ignored.
typedef enum belay_activity_kind {
  // The runtime. A submit or a transfer gives its command a serial number, which it keeps.
  BELAY_ACTIVITY_SUBMIT,    // (*) `command` is about to be queued on `stream`, perhaps by a replay
  BELAY_ACTIVITY_CAPTURE,   // (*) `command` is about to join `graph`, or for null an update
  BELAY_ACTIVITY_TRANSFER,  // (*) `command` is about to run, on no stream
  BELAY_ACTIVITY_RECORD,    // `marker` now stands for the work of `stream`; a wait command names it
  BELAY_ACTIVITY_WAITED,    // the host has seen `marker` reached, or else `stream` drained
  BELAY_ACTIVITY_ALLOCATE,  // `memory` is new, or newly mapped; `is_new` if nothing has written it
  BELAY_ACTIVITY_FREE,      // the program has freed or unmapped `memory`
  BELAY_ACTIVITY_SHARE,     // other processes may now use `memory`, or operators if it is pinned
  BELAY_ACTIVITY_WAIT_BEGIN,  // `name` is about to block for an `object_kind`, perhaps `stream`
  BELAY_ACTIVITY_WAIT_END,    // and returns `status`

  // The device. These come on whichever thread runs the queue, which may be locked, so an observer
  // must not call the runtime. A command that can pause may end on another thread than it began on,
  // and a wait for a marker that has been reached already is dropped.
  BELAY_ACTIVITY_COMMAND_BEGIN,  // `command`, of `stream` or of none
  BELAY_ACTIVITY_COMMAND_END,    // the same, with its `status`
  BELAY_ACTIVITY_COMMAND_SKIP,   // in place of those two, if it is not to run
  BELAY_ACTIVITY_TASK_BEGIN,     // `task` of the launch in `command`
  BELAY_ACTIVITY_TASK_END,       // the same, with its `status`

  // The executor. A hand-written operator that declares no arguments has no events for phase one.
  BELAY_ACTIVITY_PHASE_ONE_BEGIN,  // `op`, with `arguments` that are not yet checked
  BELAY_ACTIVITY_PLAN,             // `executor` has its plan: `is_new`, or else from the cache
  BELAY_ACTIVITY_PHASE_ONE_END,    // the latest to begin; `op` and `status` unless hand-written
  BELAY_ACTIVITY_PHASE_TWO_BEGIN,  // `executor`, with `stream` and the workspace `memory` as passed
  BELAY_ACTIVITY_PHASE_TWO_END,    // `executor`, with `status`

  // Handles.
  BELAY_ACTIVITY_CREATE,  // `object`, of `object_kind`; an executor is for the operator `name`
  BELAY_ACTIVITY_DESTROY_BEGIN,  // the program asks to destroy `object`, which is not yet checked
  BELAY_ACTIVITY_DESTROY,        // `object`

  // A capture into `graph`, beside the commands above.
  BELAY_ACTIVITY_CAPTURE_BEGIN,   // `stream` begins it, in `capture_mode`
  BELAY_ACTIVITY_CAPTURE_RECORD,  // the event `object` is recorded on `stream`
  BELAY_ACTIVITY_CAPTURE_WAIT,    // `stream` waits for the event `object`
  BELAY_ACTIVITY_CAPTURE_END,     // or it is abandoned

  // Calls that do little, or that are refused.
  BELAY_ACTIVITY_PEER_ACCESS,  // the current device may use the device of `memory`, if `is_new`
  BELAY_ACTIVITY_RAW_ADDRESS,  // `name` reads or sets the address of the tensor `object`
  BELAY_ACTIVITY_OVERRUN,      // a copy's argument `name`, in `role`, is `memory`: far too long
  BELAY_ACTIVITY_WRONG_FREE,   // `memory` has no size, and is not a live block of its kind
  BELAY_ACTIVITY_DEAD_MEMBER,  // `name` destroys a list after its member `object`
  BELAY_ACTIVITY_DEAD_HANDLE,  // `object` is about to cause a failure; the runtime may be locked

  BELAY_ACTIVITY_RANK,       // the process has joined a communicator as `name`, such as "rank 1"
  BELAY_ACTIVITY_ANSWER,     // the failure that follows is how the call answers a fair question
  BELAY_ACTIVITY_FAILURE,    // the entry point `name` is about to return `status`
  BELAY_ACTIVITY_CONFIGURE,  // (*) aclInit has read the json_t `object` from the file `name`
  BELAY_ACTIVITY_KIND_COUNT
} belay_activity_kind;

#define BELAY_ACTIVITY_BIT(kind) (UINT64_C(1) << (kind))

typedef enum belay_object_kind {
  BELAY_OBJECT_NONE,
  BELAY_OBJECT_EXECUTOR,
  BELAY_OBJECT_TENSOR,
  BELAY_OBJECT_SCALAR,
  BELAY_OBJECT_ARRAY,
  BELAY_OBJECT_TENSOR_LIST,
  BELAY_OBJECT_SCALAR_LIST,
  BELAY_OBJECT_STREAM,
  BELAY_OBJECT_EVENT,
  BELAY_OBJECT_GRAPH,
  BELAY_OBJECT_PHYSICAL_MEMORY,
  BELAY_OBJECT_DEVICE,  // is only waited for
} belay_object_kind;

// Members that the kind does not mention are zero. All are borrowed.
typedef struct belay_activity {
  belay_activity_kind kind;
  belay_status status;
  bool is_new;
  bool is_staged;  // at the end of a launch or a task: a GPU left it, or a part, to the CPU
  belay_object_kind object_kind;
  belay_role role;
  const char *name;    // for people to read; no observer decides anything by it
  aclrtStream stream;  // null stands for a default stream only in phase two
  const belay_command *command;
  const belay_task *task;
  belay_marker *marker;
  const belay_memory *memory;
  const belay_operator *op;
  const belay_argument *arguments;
  const struct belay_executor_state *executor;  // read it through executor/observed.h
  const void *object;
  const void *graph;
  int32_t capture_mode;  // an aclmdlRICaptureMode
} belay_activity;

typedef struct belay_observer {
  // Fails if one of its settings is wrong, so that aclInit does. Changes nothing.
  belay_status (*check_settings)(void);
  // Called once, unless a setting is wrong. Gives the activities that it wants, as bits, or 0 to
  // stay off. It must cause no activity.
  uint64_t (*start)(void);
  belay_status (*observe)(const belay_activity *activity);
  void (*finish)(void);  // optional
} belay_observer;

// Those that settings can turn on, in the order in which they are told. Ends with null.
extern const belay_observer *const belay_builtin_observers[];

belay_status belay_observers_check_settings(void);

// Starts the built-in observers, unless that has been done.
void belay_observers_start(void);

// The observer that takes the calls of device/finding.h.
typedef struct belay_judge {
  bool (*wants)(belay_rule rule);
  belay_site (*origin)(const char *call);
  void (*describe)(belay_site origin, char *out_text, size_t capacity_bytes);
  void (*hear)(const belay_concern *concern, const char *format, va_list arguments);
} belay_judge;

// How an observer changes belay's conduct, within what the API allows. Set while it starts.
typedef struct belay_conduct {
  bool defers_work;               // queued work runs only once something depends on it
  int64_t least_workspace_bytes;  // phase one reports at least this, but phase two needs no more
  void (*dispose)(belay_memory *memory);  // optional: takes the place of the back end's free
  size_t page_bytes;         // unless 0, no two blocks of memory share a page of this size
  const belay_judge *judge;  // optional
} belay_conduct;

extern belay_conduct belay_observed_conduct;

// Starts one more observer, for the rest of the process. False if there is no room.
bool belay_observer_add(const belay_observer *observer);

// Changes the activities that a started observer wants. It may still hear of others for a moment.
void belay_observer_listen(const belay_observer *observer, uint64_t activities);

// The activities that somebody wants. Until the first, that is all of them.
extern atomic_uint_least64_t belay_observed_activities;

static inline bool belay_is_observed(uint64_t activities) {
  return BELAY_UNLIKELY(atomic_load_explicit(&belay_observed_activities, memory_order_relaxed) &
                        activities);
}

// Tells the observers, up to the first that fails. They hear of a command's end in reverse order,
// so the first of them is around all that the others do with the command's memory.
belay_status belay_observers_tell(const belay_activity *activity);

// Each takes a kind and other members of a belay_activity, and evaluates those only if somebody
// is watching. The first gives the observers' verdict.
#define BELAY_CONSULT(activity_kind, ...)                                            \
  (belay_is_observed(BELAY_ACTIVITY_BIT(activity_kind))                              \
       ? belay_observers_tell(&(belay_activity){.kind = activity_kind, __VA_ARGS__}) \
       : BELAY_OK)
#define BELAY_OBSERVE(activity_kind, ...) ((void)BELAY_CONSULT(activity_kind, __VA_ARGS__))

// If any of these is observed, commands get serial numbers.
#define BELAY_COMMAND_ACTIVITIES                                                             \
  (BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_SUBMIT) | BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TRANSFER) | \
   BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_BEGIN) |                                        \
   BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_END) |                                          \
   BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_BEGIN) | BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_END))

// Makes a numbered copy of `command` for `stream`, or for none, and announces its submit or its
// transfer. Gives the observers' verdict.
belay_status belay_observers_number(const belay_command *command, aclrtStream stream,
                                    belay_command *out_numbered);

// Announces a step in the running of `command`, if that has a number.
static inline void belay_observe_running(belay_activity_kind kind, const belay_command *command,
                                         const belay_task *task, belay_status status) {
  if (BELAY_UNLIKELY(command->serial != 0))
    BELAY_OBSERVE(kind, .stream = command->stream, .command = command, .task = task,
                  .status = status);
}

#endif  // BELAY_DEVICE_OBSERVER_H_
