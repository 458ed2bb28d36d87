// The one place through which everything that a program asks of a device passes, for tools that
// check or record a run. With no observer it costs one predictable branch.
#ifndef BELAY_RUNTIME_OBSERVER_H_
#define BELAY_RUNTIME_OBSERVER_H_

#include "base/arith.h"
#include "device/backend.h"

typedef enum belay_activity_kind {
  BELAY_ACTIVITY_SUBMIT,    // `command` is about to be queued on `stream`, directly or by a replay
  BELAY_ACTIVITY_CAPTURE,   // `command` is about to be added to the graph that `stream` captures
  BELAY_ACTIVITY_TRANSFER,  // `command` is about to run, on no stream
  BELAY_ACTIVITY_RECORD,    // `marker` now stands for the work of `stream`; a wait command names it
  BELAY_ACTIVITY_WAITED,    // the host has seen `marker` reached, or else `stream` drained
  BELAY_ACTIVITY_ALLOCATE,  // `memory` is new, or newly mapped
  BELAY_ACTIVITY_FREE,      // the program has freed or unmapped `memory`
} belay_activity_kind;

// Members that the kind does not mention are null. All are borrowed.
typedef struct belay_activity {
  belay_activity_kind kind;
  aclrtStream stream;  // never null for a default stream
  const belay_command *command;
  const belay_marker *marker;
  const belay_memory *memory;
} belay_activity;

// Called on the program's thread, inside its call, with no lock of the runtime held.
typedef void (*belay_observer)(const belay_activity *activity);

// Null for none. May be set at any time.
extern _Atomic(belay_observer) belay_current_observer;

// Takes the members of a belay_activity, and evaluates them only if somebody is watching.
#define BELAY_OBSERVE(...)                                                              \
  do {                                                                                  \
    const belay_observer belay_watching = belay_current_observer;                       \
    if (BELAY_UNLIKELY(belay_watching)) belay_watching(&(belay_activity){__VA_ARGS__}); \
  } while (0)

#endif  // BELAY_RUNTIME_OBSERVER_H_
