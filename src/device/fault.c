#include "device/fault.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"

typedef struct source {
  belay_faults *faults;  // whose owner is retained
  uint64_t point;
} source;

// Immutable, so that a point shares its queue's. A queue appears once, with its latest point.
struct belay_fault_sources {
  belay_ref ref;
  size_t count;
  source items[];
};

static void release(belay_fault_sources *sources) { belay_ref_release((belay_ref *)sources); }

static void destroy_sources(belay_ref *ref) {
  belay_fault_sources *sources = (belay_fault_sources *)ref;
  for (size_t i = 0; i < sources->count; ++i) belay_ref_release(sources->items[i].faults->owner);
  free(sources);
}

static size_t count_of(const belay_fault_sources *sources) { return sources ? sources->count : 0; }

static belay_fault_sources *retain_sources(belay_faults *faults) {
  if (BELAY_LIKELY(!faults->sources)) return NULL;
  belay_spinlock_acquire(&faults->lock);
  belay_fault_sources *sources = faults->sources;
  if (sources) belay_ref_retain(&sources->ref);
  belay_spinlock_release(&faults->lock);
  return sources;
}

void belay_faults_note(belay_faults *faults, belay_status status, bool is_late) {
  belay_spinlock_acquire(&faults->lock);
  if (faults->status == BELAY_OK) {
    (void)snprintf(faults->message, sizeof faults->message, "%s", belay_message());
    faults->points_before = is_late ? 0 : faults->point_count;
    faults->status = status;
  }
  belay_spinlock_release(&faults->lock);
}

void belay_faults_mark(belay_faults *faults, belay_fault_point *out_point) {
  *out_point = (belay_fault_point){faults, ++faults->point_count, retain_sources(faults)};
}

void belay_fault_point_deinit(belay_fault_point *point) { release(point->sources); }

void belay_faults_drop_sources(belay_faults *faults) {
  belay_spinlock_acquire(&faults->lock);
  belay_fault_sources *dropped = atomic_exchange(&faults->sources, NULL);
  belay_spinlock_release(&faults->lock);
  release(dropped);
}

// Following.

static bool may_have_failed(const belay_faults *faults) {
  return faults->collect || faults->status != BELAY_OK;
}

static void add_source(belay_fault_sources *sources, const belay_faults *follower, source added) {
  if (added.faults == follower || !may_have_failed(added.faults)) return;
  source *item = sources->items;
  while (item < sources->items + sources->count && item->faults != added.faults) ++item;
  if (item == sources->items + sources->count) {
    belay_ref_retain(added.faults->owner);
    sources->items[sources->count++] = added;
  } else if (item->point < added.point) {
    item->point = added.point;
  }
}

void belay_faults_follow(belay_faults *faults, const belay_fault_point *point) {
  if (BELAY_LIKELY(point->number == 0 || (!point->sources && !may_have_failed(point->faults))))
    return;
  belay_spinlock_acquire(&faults->lock);
  belay_fault_sources *old = faults->sources;
  belay_fault_sources *merged =
      malloc(sizeof *merged + (count_of(old) + count_of(point->sources) + 1) * sizeof(source));
  if (merged) {
    belay_ref_init(&merged->ref, destroy_sources);
    merged->count = 0;
    for (size_t i = 0; i < count_of(old); ++i) add_source(merged, faults, old->items[i]);
    for (size_t i = 0; i < count_of(point->sources); ++i)
      add_source(merged, faults, point->sources->items[i]);
    add_source(merged, faults, (source){point->faults, point->number});
    faults->sources = merged;
  }
  belay_spinlock_release(&faults->lock);
  if (merged)
    release(old);
  else
    belay_faults_note(
        faults, belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for following another stream"),
        false);
}

// Reporting.

// Adds the failure before `from`, if there is one, to what `*status` and the message hold.
static void gather(source from, const char *preface, bool takes, belay_status *status) {
  belay_faults *faults = from.faults;
  if (faults->status == BELAY_OK) return;
  belay_spinlock_acquire(&faults->lock);
  if (faults->status != BELAY_OK && faults->points_before < from.point) {
    const bool is_first = *status == BELAY_OK;
    belay_message_set("%s%s%s%s", is_first ? "" : belay_message(), is_first ? "" : "; also, ",
                      preface, faults->message);
    if (is_first) *status = faults->status;
    if (takes) faults->status = BELAY_OK;
  }
  belay_spinlock_release(&faults->lock);
}

static belay_status report(source own, const belay_fault_sources *sources, bool takes) {
  // Collecting may set the message, so it all comes first.
  for (size_t i = 0; i < count_of(sources); ++i) {
    const belay_faults *other = sources->items[i].faults;
    if (other->collect) other->collect(other->owner);
  }
  belay_status status = BELAY_OK;
  for (size_t i = 0; i < count_of(sources); ++i)
    gather(sources->items[i], "on a stream that this work waited for, ", takes, &status);
  gather(own, "", takes, &status);
  return status;
}

belay_status belay_faults_report(belay_faults *faults, bool takes) {
  belay_fault_sources *sources = retain_sources(faults);
  const belay_status status = report((source){faults, UINT64_MAX}, sources, takes);
  // Sources that have been replaced meanwhile hold a point that this call has not looked at.
  bool is_spent = false;
  if (sources && takes) {
    belay_spinlock_acquire(&faults->lock);
    is_spent = faults->sources == sources;
    if (is_spent) faults->sources = NULL;
    belay_spinlock_release(&faults->lock);
  }
  if (is_spent) release(sources);
  release(sources);  // NOLINT(clang-analyzer-unix.Malloc): there were two references
  return status;
}

belay_status belay_fault_point_report(const belay_fault_point *point, bool takes) {
  if (point->number == 0) return BELAY_OK;
  return report((source){point->faults, point->number}, point->sources, takes);
}
