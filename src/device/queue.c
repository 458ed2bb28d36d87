// A queue is a ring of commands, and a job of the pool that runs them.
//
// A queue has no thread. While it has work, exactly one of these holds: its job is posted, a worker
// or a waiting thread is running it, or it is paused until a host call, a collective or another
// queue resumes it. A deferred queue may also be dormant, until somebody wants its next command.
// Commands are numbered from 1, so a point in the queue is just a number to compare with the count
// of completed ones.
#include "device/queue.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/float_mode.h"
#include "device/backlog.h"
#include "device/observer.h"
#include "device/ring.h"

static _Thread_local bool *overflow_flag;

static void note_fault(ring_queue *queue, belay_status status) {
  if (BELAY_UNLIKELY(status != BELAY_OK)) belay_faults_note(&queue->faults, status, false);
}

// Waiting.

static void hurry(ring_queue *queue, uint64_t position) {
  if (BELAY_LIKELY(!queue->is_deferred)) return;
  belay_spinlock_acquire(&queue->lock);
  if (position > queue->wanted) queue->wanted = position;
  const bool wakes = queue->dormant && !has_reached(queue, queue->wanted);
  if (wakes) queue->dormant = false;
  belay_spinlock_release(&queue->lock);
  if (wakes) belay_pool_post(&queue->job);
}

// False, with nothing added, if the position has been reached.
static bool watch(ring_queue *queue, watcher *added) {
  hurry(queue, added->position);
  belay_spinlock_acquire(&queue->lock);
  const bool pending = !has_reached(queue, added->position);
  if (pending) {
    watcher **link = &queue->watchers;
    while (*link && (*link)->position < added->position) link = &(*link)->next;
    added->next = *link;
    *link = added;
  }
  belay_spinlock_release(&queue->lock);
  return pending;
}

// False if it is too late: the watcher is being resumed.
static bool unwatch(ring_queue *queue, const watcher *removed) {
  belay_spinlock_acquire(&queue->lock);
  watcher **link = &queue->watchers;
  while (*link && *link != removed) link = &(*link)->next;
  const bool found = *link != NULL;
  if (found) *link = removed->next;
  belay_spinlock_release(&queue->lock);
  return found;
}

static void raise_signal(void *signal) { belay_signal_raise(signal); }

static bool wait_for(ring_queue *queue, uint64_t position, int64_t deadline_ns) {
  if (has_reached(queue, position)) return true;
  belay_signal signal = {0};
  watcher self = {.position = position, .resume = {raise_signal, &signal}};
  if (!watch(queue, &self) || belay_pool_wait(&signal, &queue->job, deadline_ns)) return true;
  return !unwatch(queue, &self) && belay_pool_wait(&signal, NULL, BELAY_NO_DEADLINE);
}

// Running.

static bool skips(const ring_queue *queue) {
  const belay_skip_rule rule = queue->skip_rule;
  return rule == BELAY_SKIP_ALWAYS ||
         (rule == BELAY_SKIP_AFTER_FAULT && queue->faults.status != BELAY_OK);
}

static belay_status stamp_marker(ring_queue *queue, belay_queue_marker *marker) {
  belay_faults_mark(&queue->faults, &marker->faults);
  return queue->engine->stamp(queue->state, marker);
}

__attribute__((noinline)) static belay_status execute_watched(ring_queue *queue,
                                                              const belay_command *command) {
  bool *outer = overflow_flag;
  overflow_flag = &queue->has_overflowed;
  const belay_status status = queue->engine->execute(queue->state, command);
  overflow_flag = outer;
  return status;
}

static inline belay_status execute(ring_queue *queue, const belay_command *command) {
  if (BELAY_UNLIKELY(skips(queue))) {
    belay_observe_running(BELAY_ACTIVITY_COMMAND_SKIP, command, NULL, BELAY_OK);
    return BELAY_OK;
  }
  if (BELAY_UNLIKELY(queue->watches_overflow)) return execute_watched(queue, command);
  return queue->engine->execute(queue->state, command);
}

// An update is never skipped, or a later replay would run what the program has replaced.
static belay_status update_group(const belay_group_command *update) {
  belay_ref_retain(&update->replacement->ref);
  belay_spinlock_acquire(&update->group->lock);
  belay_command_list *replaced = update->group->current;
  update->group->current = update->replacement;
  belay_spinlock_release(&update->group->lock);
  belay_ref_release(&replaced->ref);
  return BELAY_OK;
}

__attribute__((noinline)) static belay_status run_group(ring_queue *queue,
                                                        const belay_command *command) {
  belay_command_list *list = belay_task_group_current(command->group.group);
  for (const belay_command_node *node = list->first; node; node = node->next) {
    belay_command member = node->command;
    member.serial = command->serial;
    member.stream = command->stream;
    member.stream_id = command->stream_id;
    note_fault(queue, execute(queue, &member));
  }
  belay_ref_release(&list->ref);
  return BELAY_OK;
}

// Does any command that cannot pause the queue.
static belay_status perform(ring_queue *queue, const belay_command *command) {
  if (BELAY_LIKELY(belay_command_is_work(command))) return execute(queue, command);
  if (command->kind == BELAY_COMMAND_GROUP) return run_group(queue, command);
  if (command->kind == BELAY_COMMAND_UPDATE) return update_group(&command->group);
  return stamp_marker(queue, (belay_queue_marker *)command->marker);
}

// True if the queue now belongs to the caller.
static bool unpause(ring_queue *queue) {
  belay_spinlock_acquire(&queue->lock);
  const bool was_paused = queue->paused;
  queue->paused = false;
  queue->resumed_early = !was_paused;
  belay_spinlock_release(&queue->lock);
  return was_paused;
}

static void resume_queue(void *queue) {
  if (unpause(queue)) belay_pool_post(&((ring_queue *)queue)->job);
}

static void resume_after_call(void *context);

// False if the resume has come already. After true the queue belongs to another thread.
static bool pause_queue(ring_queue *queue) {
  belay_spinlock_acquire(&queue->lock);
  const bool paused = !queue->resumed_early;
  queue->paused = paused;
  queue->resumed_early = false;
  belay_spinlock_release(&queue->lock);
  return paused;
}

// After a fault, stores and waits still happen: a flag that stayed up would let a later replay pass
// too early. A stopped queue drops the program's stores, but like any event's, not belay's own.
static belay_status use_word(ring_queue *queue, const belay_command *command) {
  const belay_word_command *word = &command->word;
  if (command->kind == BELAY_COMMAND_AWAIT)
    return word->access->await(word, &queue->base, (belay_resume){resume_queue, queue});
  if (command->kind == BELAY_COMMAND_STORE)
    return queue->skip_rule == BELAY_SKIP_ALWAYS && !word->own ? BELAY_OK
                                                               : word->access->store(word);
  uint64_t condition = 0;
  const belay_status status = word->access->load(word, &condition);
  queue->skip_count = condition == 0 ? word->value : 0;
  return status;
}

// True if the command goes on until resume_queue is called.
static bool begin(ring_queue *queue, const belay_command *command, belay_status *out_status) {
  if (BELAY_LIKELY(!belay_command_can_pause(command))) {
    *out_status = perform(queue, command);
    return false;
  }
  belay_observe_running(BELAY_ACTIVITY_COMMAND_BEGIN, command, NULL, BELAY_OK);
  if (command->kind == BELAY_COMMAND_WAIT) {
    const belay_queue_marker *marker = (const belay_queue_marker *)command->marker;
    queue->on_other_queue =
        (watcher){.position = marker->position, .resume = {resume_queue, queue}};
    return watch((ring_queue *)marker->queue, &queue->on_other_queue);
  }
  if (queue->engine->drain)
    belay_queue_note_fault(&queue->base, queue->engine->drain(queue->state));
  if (belay_command_has_word(command)) {
    *out_status = use_word(queue, command);
    return *out_status == BELAY_OK && command->kind == BELAY_COMMAND_AWAIT;
  }
  *out_status =
      command->host_call.dispatch(&command->host_call, (belay_resume){resume_after_call, queue});
  return *out_status == BELAY_OK;
}

static belay_status follow(ring_queue *queue, belay_queue_marker *marker) {
  belay_faults_follow(&queue->faults, &marker->faults);
  return queue->engine->follow ? queue->engine->follow(queue->state, marker) : BELAY_OK;
}

typedef enum outlook { GOES_ON, IS_IDLE, IS_DORMANT } outlook;

// Removes the head, and resumes those who waited for it. A dormant queue belongs to its waker.
static outlook complete(ring_queue *queue, record *head, belay_status status) {
  if (BELAY_UNLIKELY(head->list))
    belay_ref_release(head->list);
  else
    belay_command_deinit(&head->command);
  if (head->heap) free(head->heap);

  belay_spinlock_acquire(&queue->lock);
  note_fault(queue, status);
  queue->heap_bytes -= head->heap_bytes;
  queue->head += head->size_bytes;
  const bool has_more = queue->head != queue->tail;
  if (!has_more)
    queue->head = queue->tail = 0;  // so that a shallow queue stays in the same few cache lines
  else
    queue->head = skip_gap(queue, queue->head);
  const uint64_t position = atomic_load_explicit(&queue->completed, memory_order_relaxed) + 1;
  atomic_store_explicit(&queue->completed, position, memory_order_release);
  const bool dormant = has_more && queue->is_deferred && position >= queue->wanted;
  queue->dormant = dormant;
  watcher *due = queue->watchers;
  while (queue->watchers && queue->watchers->position <= position)
    queue->watchers = queue->watchers->next;
  const watcher *not_due = queue->watchers;
  belay_spinlock_release(&queue->lock);

  for (watcher *next = NULL; due != not_due; due = next) {
    next = due->next;  // a watcher ends as soon as it is resumed
    due->resume.call(due->resume.context);
  }
  return dormant ? IS_DORMANT : has_more ? GOES_ON : IS_IDLE;
}

// Runs a launch that can pause, from where it did. False if it has paused again.
static bool run_passage(ring_queue *queue, record *head, belay_status *out_status) {
  const belay_command *command = &head->command;
  const bool is_skipped = !queue->head_has_begun && skips(queue);
  if (!queue->head_has_begun)
    belay_observe_running(is_skipped ? BELAY_ACTIVITY_COMMAND_SKIP : BELAY_ACTIVITY_COMMAND_BEGIN,
                          command, NULL, BELAY_OK);
  queue->head_has_begun = true;
  while (!is_skipped && belay_passage_advance(head->passage, command, queue->engine, queue->state,
                                              (belay_resume){resume_queue, queue}, out_status))
    if (pause_queue(queue)) return false;
  queue->head_has_begun = false;
  belay_passage_destroy(head->passage);
  if (!is_skipped) belay_observe_running(BELAY_ACTIVITY_COMMAND_END, command, NULL, *out_status);
  return true;
}

// Runs the head, which can be fused, as one of the engine's fused launches. False if it is not one.
static bool run_fused(ring_queue *queue, belay_status *out_status) {
  if (queue->fused_count == 0) {
    if (!queue->engine->fuse || queue->is_deferred || skips(queue)) return false;
    belay_backlog backlog = belay_backlog_of(queue);
    queue->fused_count = queue->engine->fuse(queue->state, &backlog);
    if (queue->fused_count == 0) return false;
    queue->drops_fused = false;
  }
  --queue->fused_count;
  // Once one is skipped, so are the rest: they may be partly done, and cannot start again.
  queue->drops_fused |= skips(queue);
  if (!queue->drops_fused) *out_status = queue->engine->run_fused(queue->state);
  return true;
}

// Runs any other command. False if it has paused.
static bool run_command(ring_queue *queue, const belay_command *command, belay_status *out_status) {
  if ((queue->fused_count > 0 || belay_command_starts_fusing(command)) &&
      run_fused(queue, out_status))
    return true;
  if (!queue->head_has_begun && begin(queue, command, out_status)) {
    queue->head_has_begun = true;
    if (pause_queue(queue)) return false;
  }
  queue->head_has_begun = false;
  if (command->kind == BELAY_COMMAND_WAIT)
    *out_status = follow(queue, (belay_queue_marker *)command->marker);
  if (belay_command_can_pause(command))
    belay_observe_running(BELAY_ACTIVITY_COMMAND_END, command, NULL, *out_status);
  return true;
}

// Takes over the list's next command, unless it has no more. belay_queue_holdup reads the head only
// of a paused queue.
static bool advance_list(ring_queue *queue, record *head, belay_status status) {
  const belay_command_node *next = head->next_node;
  for (; queue->skip_count > 0; --queue->skip_count, next = next->next)
    belay_observe_running(BELAY_ACTIVITY_COMMAND_SKIP, &next->command, NULL, BELAY_OK);
  if (!next) return false;
  note_fault(queue, status);
  head->command = next->command;
  head->passage = next->passage;
  head->next_node = next->next;
  return true;
}

// Runs the first command. False if the queue no longer belongs to the caller.
static inline bool run_head(ring_queue *queue) {
  record *head = record_at(queue, queue->head);
  belay_status status = BELAY_OK;
  if (BELAY_UNLIKELY(head->passage) ? !run_passage(queue, head, &status)
                                    : !run_command(queue, &head->command, &status))
    return false;
  if (head->next_node && advance_list(queue, head, status)) return true;
  const outlook next = complete(queue, head, status);
  if (next == IS_IDLE) belay_ref_release(&queue->base.ref);
  return next == GOES_ON;
}

void belay_queue_run_job(belay_job *job, const belay_signal *waiter) {
  ring_queue *queue = (ring_queue *)((char *)job - offsetof(ring_queue, job));
  do {
    if (!run_head(queue)) return;
  } while (!belay_pool_should_yield(waiter));
  belay_pool_post(job);
}

// A callback's thread starts the next callback itself. By way of a worker, each would wait twice
// for a thread to get a core, which takes milliseconds on a busy machine.
static void resume_after_call(void *context) {
  ring_queue *queue = context;
  if (!unpause(queue)) return;
  while (record_at(queue, queue->head)->command.kind == BELAY_COMMAND_HOST_CALL)
    if (!run_head(queue)) return;
  belay_pool_post(&queue->job);
}

// Submitting.

// Holding the lock throughout keeps other threads' commands behind this one, at the price of a
// single atomic exchange.
static inline __attribute__((always_inline)) bool lock_if_idle(ring_queue *queue) {
  if (!is_idle(queue)) return false;
  belay_spinlock_acquire(&queue->lock);
  if (BELAY_LIKELY(is_idle(queue))) return true;
  belay_spinlock_release(&queue->lock);
  return false;
}

static inline __attribute__((always_inline)) bool run_if_idle(ring_queue *queue,
                                                              const belay_command *command) {
  if (!lock_if_idle(queue)) return false;
  const belay_float_mode mode = belay_float_mode_enter();
  note_fault(queue, perform(queue, command));
  belay_float_mode_leave(mode);
  belay_spinlock_release(&queue->lock);
  return true;
}

// Takes the lock, and gives room for a record. While there is none, helps to make some.
static record *lock_with_room(ring_queue *queue, size_t size_bytes, size_t heap_bytes) {
  for (;;) {
    belay_spinlock_acquire(&queue->lock);
    const size_t to_end_bytes = RING_BYTES - queue->tail % RING_BYTES;
    const size_t skipped_bytes = to_end_bytes < size_bytes ? to_end_bytes : 0;
    if (queue->tail - queue->head + skipped_bytes + size_bytes <= RING_BYTES &&
        (queue->heap_bytes == 0 || heap_bytes == 0 ||
         queue->heap_bytes + heap_bytes <= MAX_HEAP_BYTES)) {
      if (skipped_bytes > 0) *(size_t *)(queue->ring + queue->tail % RING_BYTES) = 0;
      queue->tail += skipped_bytes + size_bytes;
      queue->heap_bytes += heap_bytes;
      return record_at(queue, queue->tail - size_bytes);
    }
    // Waiting for half of the work, rather than for one command, makes these waits rare.
    const uint64_t halfway = (queue->completed + queue->submitted + 1) / 2;
    belay_spinlock_release(&queue->lock);
    wait_for(queue, halfway, BELAY_NO_DEADLINE);
  }
}

// Makes the record that lock_with_room gave the last, and gives its number.
static uint64_t publish_and_unlock(ring_queue *queue) {
  const bool was_idle = is_idle(queue);
  const uint64_t position = end_position(queue) + 1;
  atomic_store_explicit(&queue->submitted, position, memory_order_relaxed);
  if (was_idle) {
    belay_ref_retain(&queue->base.ref);
    queue->dormant = queue->is_deferred;
  }
  belay_spinlock_release(&queue->lock);
  if (was_idle && !queue->is_deferred) belay_pool_post(&queue->job);
  return position;
}

static belay_status enqueue(ring_queue *queue, const belay_command *command,
                            uint64_t *out_position) {
  BELAY_TRY(belay_pool_start());
  const size_t payload_bytes = belay_command_payload_bytes(command);
  record header = {.size_bytes = sizeof header + payload_bytes};
  if (payload_bytes > MAX_RING_PAYLOAD_BYTES) {
    header = (record){sizeof header, payload_bytes, .heap = malloc(payload_bytes)};
    if (!header.heap)
      return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate %zu bytes to queue a command",
                        payload_bytes);
  }
  const belay_status status =
      belay_command_is_collective(command)
          ? belay_passage_create(command->launch, &queue->base, &header.passage)
          : BELAY_OK;
  if (BELAY_UNLIKELY(status != BELAY_OK)) {
    free(header.heap);
    return status;
  }
  if (header.heap) belay_command_clone(command, header.heap, &header.command);

  record *added = lock_with_room(queue, header.size_bytes, header.heap_bytes);
  *added = header;
  if (!header.heap) belay_command_clone(command, added->payload, &added->command);
  *out_position = publish_and_unlock(queue);
  if (belay_command_is_urgent(command)) hurry(queue, *out_position);
  return BELAY_OK;
}

// Not inlined, so that brief work does not pay for this frame.
__attribute__((noinline)) belay_status belay_queue_add(belay_queue *base,
                                                       const belay_command *command) {
  uint64_t position = 0;
  return enqueue((ring_queue *)base, command, &position);
}

void belay_queue_add_list(belay_queue *base, belay_command_list *list) {
  ring_queue *queue = (ring_queue *)base;
  const belay_command_node *first = list->first;
  const belay_command_node *urgent = queue->is_deferred ? first : NULL;
  while (urgent && !belay_command_is_urgent(&urgent->command)) urgent = urgent->next;
  belay_ref_retain(&list->ref);
  *lock_with_room(queue, sizeof(record), 0) =
      (record){sizeof(record), .passage = first->passage, .next_node = first->next,
               .list = &list->ref, .command = first->command};
  const uint64_t position = publish_and_unlock(queue);
  if (urgent) hurry(queue, position);
}

belay_status belay_queue_add_brief(belay_queue *base, const belay_command *command) {
  ring_queue *queue = (ring_queue *)base;
  return !queue->is_deferred && run_if_idle(queue, command) ? BELAY_OK
                                                            : belay_queue_add(base, command);
}

bool belay_queue_enter(belay_queue *base) {
  ring_queue *queue = (ring_queue *)base;
  return !queue->is_deferred && !skips(queue) && lock_if_idle(queue);
}

void belay_queue_leave(belay_queue *base, belay_status status) {
  note_fault((ring_queue *)base, status);
  belay_spinlock_release(&((ring_queue *)base)->lock);
}

void belay_queue_note_fault(belay_queue *base, belay_status status) {
  if (status != BELAY_OK) belay_faults_note(belay_queue_faults(base), status, true);
}

bool belay_queue_wait(belay_queue *base, int64_t deadline_ns) {
  ring_queue *queue = (ring_queue *)base;
  return wait_for(queue, end_position(queue), deadline_ns);
}

bool *belay_queue_overflow_flag(void) { return overflow_flag; }

void belay_queue_hurry(belay_queue *base) {
  hurry((ring_queue *)base, end_position((ring_queue *)base));
}

// Markers.

static void destroy_marker(belay_ref *ref) {
  belay_ref_release(((belay_marker *)ref)->checker_clock);
  belay_ref_release(((belay_queue_marker *)ref)->event);
  belay_fault_point_deinit(&((belay_queue_marker *)ref)->faults);
  belay_ref_release(&((belay_queue_marker *)ref)->queue->ref);
  free(ref);
}

belay_status belay_marker_create(belay_queue *base, bool timed, belay_marker **out_marker) {
  belay_queue_marker *marker = calloc(1, sizeof *marker);
  if (!marker) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a marker");
  belay_ref_init(&marker->base.ref, destroy_marker);
  belay_ref_retain(&base->ref);
  ring_queue *queue = (ring_queue *)base;
  marker->queue = base;
  marker->position = end_position(queue);

  const belay_command stamp = {.kind = BELAY_COMMAND_STAMP, .marker = &marker->base};
  belay_status status = BELAY_OK;
  if (timed && !run_if_idle(queue, &stamp)) status = enqueue(queue, &stamp, &marker->position);
  if (status == BELAY_OK)
    *out_marker = &marker->base;
  else
    destroy_marker(&marker->base.ref);
  return status;
}

bool belay_marker_is_reached(belay_marker *base) {
  const belay_queue_marker *marker = (belay_queue_marker *)base;
  return has_reached((ring_queue *)marker->queue, marker->position);
}

void belay_marker_hurry(belay_marker *base) {
  const belay_queue_marker *marker = (belay_queue_marker *)base;
  hurry((ring_queue *)marker->queue, marker->position);
}

bool belay_marker_wait(belay_marker *base, int64_t deadline_ns) {
  const belay_queue_marker *marker = (belay_queue_marker *)base;
  return wait_for((ring_queue *)marker->queue, marker->position, deadline_ns);
}
