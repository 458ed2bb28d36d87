// How a failure in queued work reaches the host.
//
// A queue keeps its first failure until a wait takes it. A wait answers for all the work that it
// depends on: that of its own queue, and through events, that of others. So a queue also has
// sources, which are the points in other queues that it has followed and before which a failure
// may lie. While nothing fails on a device that knows of failures at once, there are none.
//
// Thread-safe.
#ifndef BELAY_DEVICE_FAULT_H_
#define BELAY_DEVICE_FAULT_H_

#include "base/ref.h"
#include "base/spinlock.h"
#include "belay/status.h"

typedef struct belay_fault_sources belay_fault_sources;

// Part of a queue, which sets `owner` and zeroes the rest.
typedef struct belay_faults {
  belay_ref *owner;
  // Optional, for a device that learns of failures late: notes any that has happened.
  void (*collect)(belay_ref *owner);

  belay_spinlock lock;
  _Atomic(belay_status) status;
  _Atomic(belay_fault_sources *) sources;
  atomic_uint_least64_t point_count;
  uint64_t points_before;  // the failure
  char message[BELAY_MESSAGE_CAPACITY];
} belay_faults;

// What a point in a queue answers for.
typedef struct belay_fault_point {
  belay_faults *faults;
  uint64_t number;  // from 1; 0 if the point has not been made
  belay_fault_sources *sources;
} belay_fault_point;

// Keeps a failure and the thread's message, unless an earlier one is unreported. One that
// `is_late` may lie before any point.
void belay_faults_note(belay_faults *faults, belay_status status, bool is_late);

// Makes a point behind the work that has been done. Calls for one queue must not overlap.
void belay_faults_mark(belay_faults *faults, belay_fault_point *out_point);
void belay_fault_point_deinit(belay_fault_point *point);

// Makes `faults` answer for `point` too.
void belay_faults_follow(belay_faults *faults, const belay_fault_point *point);

// Give the failures that the queue or the point answers for: the status of one, a source's first,
// and the text of all in the thread's message. If the call `takes` them, no other will give them.
belay_status belay_faults_report(belay_faults *faults, bool takes);
belay_status belay_fault_point_report(const belay_fault_point *point, bool takes);

// Queues that follow each other keep each other alive until this is called for one.
void belay_faults_drop_sources(belay_faults *faults);

#endif  // BELAY_DEVICE_FAULT_H_
