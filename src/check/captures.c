#include "check/captures.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "check/report.h"
#include "runtime/graph.h"

typedef struct capture {
  struct capture *next;
  const void *graph;
  belay_site begun;
  pthread_t thread;
  aclmdlRICaptureMode mode;
  belay_order *order;
  belay_table events;  // their snapshots
} capture;

static capture *captures;

static capture **find(const void *graph) {
  capture **link = &captures;
  while (*link && (*link)->graph != graph) link = &(*link)->next;
  return link;
}

static void release_snapshot(void *snapshot) { belay_ref_release(snapshot); }

static void begin(const belay_activity *activity) {
  belay_order *order = belay_order_create();
  capture *added = order ? malloc(sizeof *added) : NULL;
  if (!added) {
    belay_order_destroy(order);
    return;
  }
  *added = (capture){.next = captures,
                     .graph = activity->graph,
                     .begun = belay_site_here("aclmdlRICaptureBegin"),
                     .thread = pthread_self(),
                     .mode = (aclmdlRICaptureMode)activity->capture_mode,
                     .order = order};
  captures = added;
}

void belay_captures_observe(const belay_activity *activity) {
  capture **link = find(activity->graph);
  capture *self = *link;
  const uintptr_t event = (uintptr_t)activity->object;
  if (!self) {
    if (activity->kind == BELAY_ACTIVITY_CAPTURE_BEGIN) begin(activity);
  } else if (!self->order && activity->kind != BELAY_ACTIVITY_CAPTURE_END) {
    // Its order is lost.
  } else if (activity->kind == BELAY_ACTIVITY_CAPTURE_RECORD) {
    release_snapshot(belay_table_take(&self->events, event));
    belay_ref *snapshot = belay_order_snapshot(self->order, activity->stream);
    if (snapshot && !belay_table_put(&self->events, event, snapshot)) release_snapshot(snapshot);
  } else if (activity->kind == BELAY_ACTIVITY_CAPTURE_WAIT) {
    belay_order_follow(self->order, activity->stream, belay_table_get(&self->events, event));
  } else {
    *link = self->next;
    belay_table_deinit(&self->events, release_snapshot);
    belay_order_destroy(self->order);
    free(self);
  }
}

belay_order *belay_captures_order(const void *graph) {
  const capture *self = *find(graph);
  return self ? self->order : NULL;
}

void belay_captures_lose_order(const void *graph) {
  capture *self = *find(graph);
  if (!self) return;
  belay_order_destroy(self->order);
  self->order = NULL;
}

bool belay_captures_are_open(void) { return captures != NULL; }

static bool forbids_blocking(const capture *self) {
  const aclmdlRICaptureMode thread_mode = belay_capture_thread_mode();
  if (thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
      self->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED)
    return false;
  return pthread_equal(self->thread, pthread_self()) ||
         thread_mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
}

void belay_captures_check_blocking(const char *call, bool touches_capture) {
  const capture *self = captures;
  while (self && !touches_capture && !forbids_blocking(self)) self = self->next;
  if (!self) return;
  belay_report(
      &(belay_finding){BELAY_RULE_CAPTURE,
                       {.site = belay_site_here(call)},
                       {{.role = "after", .site = self->begun}},
                       .fix = "Move the call out of the capture, or queue it on the capturing "
                              "stream: captured work runs only in a replay."},
      "%s is called while a graph is being captured", call);
}
