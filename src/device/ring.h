// The inside of a queue: queue.c fills and runs the ring, and ring.c has its life and state.
#ifndef BELAY_DEVICE_RING_H_
#define BELAY_DEVICE_RING_H_

#include <stdalign.h>

#include "base/pool.h"
#include "base/spinlock.h"
#include "device/pausing.h"

enum {
  RING_BYTES = 1 << 20,
  MAX_RING_PAYLOAD_BYTES = 32 << 10,  // larger ones go on the heap
  MAX_HEAP_BYTES = 64 << 20,
};

typedef struct record {
  size_t size_bytes;  // in the ring; 0 says that the next record is at its start
  size_t heap_bytes;
  void *heap;
  belay_passage *passage;               // of a launch that can pause
  const belay_command_node *next_node;  // of a list, the one after `command`
  belay_ref *list;                      // owns those, and what `command` borrows
  belay_command command;
  alignas(max_align_t) char payload[];
} record;

// Asks to be resumed once `position` commands are complete.
typedef struct watcher {
  struct watcher *next;
  uint64_t position;
  belay_resume resume;
} watcher;

typedef struct ring_queue {
  belay_queue base;
  const belay_engine *engine;
  void *state;
  char *ring;
  _Atomic(belay_skip_rule) skip_rule;
  bool is_deferred;
  atomic_bool watches_overflow;

  // A waiter polls this, so it has a cache line of its own, as each of the groups below does.
  alignas(64) belay_job job;

  // These belong to whoever runs the job.
  alignas(64) bool head_has_begun;
  bool has_overflowed;
  bool drops_fused;
  int32_t fused_count;  // of the commands from the head on that the engine has taken
  uint64_t skip_count;  // of the commands after a branch
  watcher on_other_queue;

  // The lock guards the rest. The atomics may be read without it.
  alignas(64) belay_spinlock lock;
  bool paused;
  bool resumed_early;
  bool dormant;
  uint64_t wanted;  // the commands that a deferred queue may run
  atomic_uint_least64_t submitted;
  atomic_uint_least64_t completed;
  size_t head;  // these two grow past the ring's size, and return to 0 when it empties
  size_t tail;
  size_t heap_bytes;
  watcher *watchers;

  belay_faults faults;
} ring_queue;

// Acquires the effects of the completed commands.
static inline bool has_reached(ring_queue *queue, uint64_t position) {
  return atomic_load_explicit(&queue->completed, memory_order_acquire) >= position;
}

static inline uint64_t end_position(ring_queue *queue) {
  return atomic_load_explicit(&queue->submitted, memory_order_relaxed);
}

static inline bool is_idle(ring_queue *queue) { return has_reached(queue, end_position(queue)); }

static inline record *record_at(const ring_queue *queue, size_t offset) {
  return (record *)(queue->ring + offset % RING_BYTES);
}

// Where the record lies that follows one which ends at `offset`.
static inline size_t skip_gap(const ring_queue *queue, size_t offset) {
  return record_at(queue, offset)->size_bytes ? offset : offset + RING_BYTES - offset % RING_BYTES;
}

void belay_queue_run_job(belay_job *job, const belay_signal *waiter);

#endif  // BELAY_DEVICE_RING_H_
