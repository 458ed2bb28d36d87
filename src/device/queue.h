// The queue that every back end shares: it keeps commands in order, and gives them to an engine.
//
// A command is complete here once the engine has returned from it. The CPU's engine has done the
// work by then, and a GPU's may only have started it. device/backend.h holds the contracts of the
// functions that it names too.
#ifndef BELAY_DEVICE_QUEUE_H_
#define BELAY_DEVICE_QUEUE_H_

#include "device/backend.h"
#include "device/fault.h"

typedef struct belay_queue_marker {
  belay_marker base;
  belay_queue *queue;
  uint64_t position;
  int64_t time_ns;
  _Atomic(belay_ref *) event;  // the engine's, released with the marker
  belay_fault_point faults;    // of a timed marker, once it is reached
} belay_queue_marker;

struct belay_backlog;

// Calls for one queue never overlap. All but the first three are optional.
typedef struct belay_engine {
  // A launch, a copy or a fill.
  belay_status (*execute)(void *state, const belay_command *command);
  // Tasks [first, end) of a launch that can pause. It announces the tasks, but not the command.
  belay_status (*run_tasks)(void *state, const belay_command *command, int32_t first, int32_t end);
  belay_status (*stamp)(void *state, belay_queue_marker *marker);
  // Holds later work back for `marker`, which its own queue has reached.
  belay_status (*follow)(void *state, belay_queue_marker *marker);
  // Finishes what it has started, before a host call, a collective or the use of a word.
  belay_status (*drain)(void *state);
  void (*destroy)(void *state);
  // Takes the first launches of a backlog, and gives their count, which may be 0. For each of them
  // in turn the queue then calls `run_fused` in place of `execute`, unless it comes to skip the
  // rest. That call finishes the launch, and may do parts of the later ones.
  int32_t (*fuse)(void *state, struct belay_backlog *backlog);
  belay_status (*run_fused)(void *state);
} belay_engine;

// The queue owns `state` if this succeeds.
belay_status belay_queue_create(const belay_engine *engine, void *state, belay_queue **out_queue);
void *belay_queue_state(const belay_queue *base);

// Submits `command`, for a worker or a waiting thread to run.
belay_status belay_queue_add(belay_queue *base, const belay_command *command);

// Submits `list`, which is not empty and has no wait for a marker, as one command. It retains the
// list in place of copying it, and takes over its passages. The pool must be started.
void belay_queue_add_list(belay_queue *base, belay_command_list *list);

// Runs `command` on the calling thread instead, if nothing is ahead of it. It must be brief.
belay_status belay_queue_add_brief(belay_queue *base, const belay_command *command);

// If the queue is idle and would run a command at once, lends its engine to the caller, who must
// soon leave. `status` is that of what the caller did meanwhile.
bool belay_queue_enter(belay_queue *base);
void belay_queue_leave(belay_queue *base, belay_status status);

// Like belay_queue_enter, but succeeds whenever nothing of the queue's touches memory, and then
// keeps it so until belay_queue_leave.
bool belay_queue_hold(belay_queue *base);

// Keeps a failure and the thread's message, unless an earlier one is unreported. Every marker
// of the queue answers for it.
void belay_queue_note_fault(belay_queue *base, belay_status status);

bool belay_queue_is_idle(belay_queue *base);
bool belay_queue_wait(belay_queue *base, int64_t deadline_ns);
// The queue whose first command must end before this one's can: itself, unless it waits for an
// event. Null if that has just happened. The result is only for comparing.
const belay_queue *belay_queue_holdup(belay_queue *base);
belay_faults *belay_queue_faults(belay_queue *base);
void belay_queue_set_skip_rule(belay_queue *base, belay_skip_rule rule);
// Whether it skips all work, as one that is aborted or destroyed by force does.
bool belay_queue_is_stopped(const belay_queue *base);
// Whether the queue's kernels have an overflow flag.
void belay_queue_watch_overflow(belay_queue *base, bool watches);
// For a kernel, on the thread that called it: the flag of its queue, or null if that has none.
bool *belay_queue_overflow_flag(void);
// From now on, a command runs only once a wait, a hurry or an urgent command comes after it.
// Called before the first submit.
void belay_queue_defer(belay_queue *base);
// Lets the commands submitted so far run, without waiting for them.
void belay_queue_hurry(belay_queue *base);
// In the child of a fork: drops unfinished work, which becomes a fault.
void belay_queue_forget(belay_queue *base);

// Marks the commands submitted so far. A marker that is not timed never waits for room.
belay_status belay_marker_create(belay_queue *base, bool timed, belay_marker **out_marker);
bool belay_marker_is_reached(belay_marker *base);
void belay_marker_hurry(belay_marker *base);
bool belay_marker_wait(belay_marker *base, int64_t deadline_ns);

#endif  // BELAY_DEVICE_QUEUE_H_
