#include "device/observer.h"

#include "base/fork.h"

enum { MAX_OBSERVERS = 8 };

atomic_uint_least64_t belay_observed_activities = UINT64_MAX;

belay_conduct belay_observed_conduct;

static struct {
  atomic_bool has_started;
  belay_spinlock lock;  // for adding
  atomic_int count;     // publishes the entries
  const belay_observer *observers[MAX_OBSERVERS];
  atomic_uint_least64_t activities[MAX_OBSERVERS];
  uint64_t all_activities;
} running;

BELAY_HOLD_OVER_FORK(BELAY_RANK_OBSERVERS, observers, &running.lock)

belay_status belay_observers_check_settings(void) {
  for (const belay_observer *const *each = belay_builtin_observers; *each; ++each)
    BELAY_TRY((*each)->check_settings());
  return BELAY_OK;
}

// Needs the lock.
static bool start(const belay_observer *observer) {
  const int index = running.count;
  const uint64_t activities = index < MAX_OBSERVERS ? observer->start() : 0;
  if (activities != 0) {
    running.observers[index] = observer;
    running.activities[index] = activities;
    running.all_activities |= activities;
    running.count = index + 1;
  }
  return index < MAX_OBSERVERS;
}

// aclInit reports a wrong setting. An observer that finds no memory says so itself.
static void start_builtin(void) {
  const belay_status status = belay_observers_check_settings();
  if (status != BELAY_OK && status != BELAY_OUT_OF_MEMORY) return;
  for (const belay_observer *const *each = belay_builtin_observers; *each; ++each) start(*each);
}

// Not pthread_once, which the child of a fork would begin again with some observers started.
void belay_observers_start(void) {
  if (running.has_started) return;
  belay_spinlock_acquire(&running.lock);
  if (!running.has_started) start_builtin();
  belay_observed_activities = running.all_activities;
  running.has_started = true;
  belay_spinlock_release(&running.lock);
}

bool belay_observer_add(const belay_observer *observer) {
  belay_observers_start();
  belay_spinlock_acquire(&running.lock);
  const bool added = start(observer);
  belay_observed_activities = running.all_activities;
  belay_spinlock_release(&running.lock);
  return added;
}

void belay_observer_listen(const belay_observer *observer, uint64_t activities) {
  belay_spinlock_acquire(&running.lock);
  running.all_activities = 0;
  for (int i = 0; i < running.count; ++i) {
    if (running.observers[i] == observer) running.activities[i] = activities;
    running.all_activities |= running.activities[i];
  }
  belay_observed_activities = running.all_activities;
  belay_spinlock_release(&running.lock);
}

belay_status belay_observers_tell(const belay_activity *activity) {
  // A wrong setting starts nothing: `belay run` tries the settings in a process that is not the
  // program.
  if (!running.has_started &&
      (activity->kind != BELAY_ACTIVITY_FAILURE || activity->status != BELAY_RT_INVALID_ARGUMENT))
    belay_observers_start();
  const int count = running.count;
  for (int turn = 0; turn < count; ++turn) {
    const int i = activity->kind == BELAY_ACTIVITY_COMMAND_END ? count - 1 - turn : turn;
    if (running.activities[i] & BELAY_ACTIVITY_BIT(activity->kind))
      BELAY_TRY(running.observers[i]->observe(activity));
  }
  return BELAY_OK;
}

belay_status belay_observers_number(const belay_command *command, aclrtStream stream,
                                    belay_command *out_numbered) {
  static atomic_uint_least64_t last_serial;
  *out_numbered = *command;
  out_numbered->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
  out_numbered->stream = stream;
  return belay_observers_tell(
      &(belay_activity){.kind = stream ? BELAY_ACTIVITY_SUBMIT : BELAY_ACTIVITY_TRANSFER,
                        .stream = stream,
                        .command = out_numbered});
}

// Unlike a handler from atexit, this runs after the destructors of the program's static objects.
// The priority puts it last where belay is linked statically too.
__attribute__((destructor(101))) static void finish(void) {
  for (int i = running.count - 1; i >= 0; --i)
    if (running.observers[i]->finish) running.observers[i]->finish();
}
