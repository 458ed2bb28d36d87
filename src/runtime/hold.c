// Holding every stream still for a moment.
#include "base/clock.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/stream.h"
#include "runtime/transfer.h"
#include "runtime/word.h"

enum { PAUSE_NS = 50000 };

// True if every stream was at rest, and `action` has been called.
static bool try_to_hold(belay_status (*action)(void *), void *context, belay_status *out_status) {
  belay_transfers_lock();
  belay_runtime_lock();
  const belay_stream *busy = belay_streams_first();
  while (busy && belay_queue_hold(busy->queue)) busy = busy->next;
  if (!busy) *out_status = action(context);
  for (const belay_stream *held = belay_streams_first(); held != busy; held = held->next)
    belay_queue_leave(held->queue, BELAY_OK);
  belay_runtime_unlock();
  belay_transfers_unlock();
  return !busy;
}

// A stream that is always given more work would never come to rest. No observer hears of this.
static belay_status close_gates(belay_own_word *gate) {
  const belay_command wait =
      belay_word_command_of(BELAY_COMMAND_AWAIT, gate, NULL, 1, ACL_STREAM_WAIT_VALUE_EQ);
  belay_status status = BELAY_OK;
  belay_queue *queue = NULL;
  aclrtStream handle = NULL;
  for (int32_t id = -1;
       status == BELAY_OK && (queue = belay_streams_next(BELAY_ALL_DEVICES, &id, &handle));
       belay_ref_release(&queue->ref))
    status = belay_queue_add(queue, &wait);
  return status;
}

// A collective may be waiting for work behind another stream's gate, so the gates open again after
// a while.
belay_status belay_streams_hold(belay_status (*action)(void *context), void *context) {
  belay_status status = BELAY_OK;
  bool is_done = try_to_hold(action, context, &status);
  for (int64_t patience_ns = BELAY_NS_PER_SECOND; !is_done && status == BELAY_OK;
       patience_ns *= 2) {
    belay_own_word *gate = belay_own_word_create();
    if (!gate) return BELAY_OUT_OF_MEMORY;
    status = close_gates(gate);
    const int64_t deadline_ns = belay_now_ns() + patience_ns;
    while (status == BELAY_OK && !is_done && belay_now_ns() < deadline_ns) {
      belay_sleep_ns(PAUSE_NS);
      is_done = try_to_hold(action, context, &status);
    }
    const belay_command open =
        belay_word_command_of(BELAY_COMMAND_STORE, gate, NULL, 1, ACL_STREAM_WAIT_VALUE_EQ);
    (void)belay_word_store(&open.word);
    belay_ref_release(&gate->ref);
  }
  return status;
}
