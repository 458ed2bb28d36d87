#include "device/ring.h"

#include <stdlib.h>

static void destroy_queue(belay_ref *ref) {
  ring_queue *queue = (ring_queue *)ref;
  if (queue->engine->destroy) queue->engine->destroy(queue->state);
  belay_faults_drop_sources(&queue->faults);
  free(queue->ring);
  free(ref);
}

belay_status belay_queue_create(const belay_engine *engine, void *state, belay_queue **out_queue) {
  ring_queue *queue = aligned_alloc(alignof(ring_queue), sizeof *queue);
  if (queue) *queue = (ring_queue){.ring = malloc(RING_BYTES)};
  if (!queue || !queue->ring) {
    free(queue);
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a queue of %d bytes", RING_BYTES);
  }
  belay_ref_init(&queue->base.ref, destroy_queue);
  queue->engine = engine;
  queue->state = state;
  queue->job.run = belay_queue_run_job;
  queue->faults.owner = &queue->base.ref;
  *out_queue = &queue->base;
  return BELAY_OK;
}

void *belay_queue_state(const belay_queue *base) { return ((const ring_queue *)base)->state; }

bool belay_queue_is_idle(belay_queue *base) { return is_idle((ring_queue *)base); }

// The marker that the queue is paused for, retained, if it has yet to reach `position`; or null.
static belay_queue_marker *awaited_marker(ring_queue *queue, uint64_t position, bool *out_is_late) {
  belay_spinlock_acquire(&queue->lock);
  *out_is_late = !has_reached(queue, position);
  const belay_command *head = &record_at(queue, queue->head)->command;
  belay_marker *marker =
      *out_is_late && queue->paused && head->kind == BELAY_COMMAND_WAIT ? head->marker : NULL;
  if (marker) belay_ref_retain(&marker->ref);
  belay_spinlock_release(&queue->lock);
  return (belay_queue_marker *)marker;
}

const belay_queue *belay_queue_holdup(belay_queue *base) {
  bool is_late = true;
  belay_queue_marker *marker = awaited_marker((ring_queue *)base, UINT64_MAX, &is_late);
  while (marker) {
    base = marker->queue;
    belay_queue_marker *next = awaited_marker((ring_queue *)base, marker->position, &is_late);
    belay_ref_release(&marker->base.ref);
    marker = next;
  }
  return is_late ? base : NULL;
}

// It never waits for the lock: a brief kernel runs under that, and may want one that the caller
// has.
bool belay_queue_hold(belay_queue *base) {
  ring_queue *queue = (ring_queue *)base;
  if (atomic_exchange_explicit(&queue->lock.held, true, memory_order_acquire)) return false;
  if (is_idle(queue) || queue->dormant ||
      (queue->paused && !record_at(queue, queue->head)->passage))
    return true;
  belay_spinlock_release(&queue->lock);
  return false;
}

belay_faults *belay_queue_faults(belay_queue *base) { return &((ring_queue *)base)->faults; }

void belay_queue_watch_overflow(belay_queue *base, bool watches) {
  ((ring_queue *)base)->watches_overflow = watches;
}

void belay_queue_set_skip_rule(belay_queue *base, belay_skip_rule rule) {
  ((ring_queue *)base)->skip_rule = rule;
}

bool belay_queue_is_stopped(const belay_queue *base) {
  return ((const ring_queue *)base)->skip_rule == BELAY_SKIP_ALWAYS;
}

void belay_queue_defer(belay_queue *base) { ((ring_queue *)base)->is_deferred = true; }

// Another thread may have been anywhere in a command, so what the commands retain is left to leak.
void belay_queue_forget(belay_queue *base) {
  ring_queue *queue = (ring_queue *)base;
  belay_spinlock_release(&queue->faults.lock);
  if (!is_idle(queue))
    belay_queue_note_fault(base, belay_fail(BELAY_RT_INTERNAL,
                                            "work that was queued when the process forked "
                                            "did not finish in the child"));
  queue->completed = queue->submitted;
  queue->head = queue->tail = queue->heap_bytes = 0;
  queue->head_has_begun = queue->paused = queue->resumed_early = queue->dormant = false;
  queue->job.posted = false;
  queue->skip_count = 0;
  queue->fused_count = 0;
  queue->watchers = NULL;
  belay_spinlock_release(&queue->lock);
}
