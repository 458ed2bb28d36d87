// The buffers that a TPipe or a pool lays out, and the queues that pass them between pipes. The
// number of a queue is that of its first buffer, and above it the era.
#include "ascendc/watch.h"

enum { CHIP_BUFFERS = 64 };

void belay_core_reset_pipe(void) {
  belay_core *core = belay_core_current();
  belay_core_barrier(BELAY_PIPE_ALL);
  memset(core->laid_bytes, 0, sizeof core->laid_bytes);
  core->buffer_count = core->laid_count = 0;
  ++core->era;
  for (int from = 0; from < CORE_PIPES; ++from)
    for (int to = 0; to < CORE_PIPES; ++to)
      core->events[from][to].reserved = core->events[from][to].queued = 0;
}

belay_core_tensor belay_core_place(belay_core_memory memory, uint32_t offset_bytes,
                                   uint32_t size_bytes) {
  const belay_core_tensor start = {belay_core_current()->memories[memory], size_bytes,
                                   .memory = (uint8_t)memory};
  return belay_core_offset(start, offset_bytes);
}

static uint32_t number_of(const belay_buffer *buffer) {
  return (uint32_t)buffer->whole.era << 8 | buffer->whole.buffer;
}

static belay_buffer *find(belay_core *core, uint32_t number) {
  const uint32_t index = number & UINT8_MAX;
  const bool exists = index > 0 && index <= core->buffer_count && number >> 8 == core->era;
  return exists ? &core->buffers[index] : NULL;
}

// Null for 0, which stands for the TPipe.
static belay_buffer *pool_of(belay_core *core, uint32_t number, belay_core_memory memory) {
  if (number == 0) return NULL;
  belay_buffer *pool = find(core, number);
  if (!pool || !pool->is_pool) belay_core_fault(core, "uses a pool that InitBufPool has not made");
  if (pool->whole.memory != memory)
    belay_core_fault(core, "needs %s, but its pool lies in %s", belay_memory_names[memory],
                     belay_memory_names[pool->whole.memory]);
  return pool;
}

static belay_buffer *add_entries(belay_core *core, uint32_t count) {
  if (count > CORE_BUFFERS - core->buffer_count)
    belay_core_fault(core, "makes more than %d buffers, and a kernel may have %d", CORE_BUFFERS,
                     CHIP_BUFFERS);
  belay_buffer *first = &core->buffers[core->buffer_count + 1];
  core->buffer_count += count;
  return memset(first, 0, count * sizeof *first);
}

// As on a chip, what does not fit faults only when its far end is used.
static belay_core_tensor take_room(belay_core *core, belay_buffer *pool, belay_core_memory memory,
                                   uint32_t size_bytes) {
  static const int64_t alignments[BELAY_CORE_MEMORY_COUNT] = {1, 32, 32, 512, 512, 64, 64};
  int64_t *laid_bytes = pool ? &pool->laid_bytes : &core->laid_bytes[memory];
  const int64_t first = *laid_bytes;
  const int64_t end = *laid_bytes += belay_round_up(size_bytes, alignments[memory]);
  const int64_t capacity = pool ? pool->whole.size_bytes : core->run->platform.memory_bytes[memory];
  const bool is_own = core->self.is_cube != (memory == BELAY_CORE_UB);
  if (is_own && first <= capacity && end > capacity)
    belay_watch_report(core, (belay_mistake){BELAY_RULE_KERNEL_BUFFER, .fix = "Use smaller tiles."},
                       "brings the buffers in %s to %" PRId64 " bytes, and %s has %" PRId64,
                       belay_memory_names[memory], end, pool ? "their pool" : "the chip", capacity);
  if (is_own) core->usage.peak_bytes[memory] = belay_max(core->usage.peak_bytes[memory], end);
  const int64_t start = pool ? pool->whole.address - core->memories[memory] : 0;
  return belay_core_place(memory, (uint32_t)(start + first), (uint32_t)(end - first));
}

static belay_buffer *set_entry(belay_core *core, belay_buffer *entry, belay_core_tensor whole) {
  whole.buffer = (uint8_t)(entry - core->buffers);
  whole.era = core->era;
  *entry = (belay_buffer){whole, .made = *core->at, .event = -1};
  return entry;
}

static belay_buffer *lay_buffer(belay_core *core, uint32_t pool_number, belay_core_memory memory,
                                uint32_t size_bytes) {
  belay_buffer *pool = pool_of(core, pool_number, memory);
  if (pool && pool->cursor == pool->count)
    belay_core_fault(core, "makes more than the %d buffers of its pool: raise its bufIDSize",
                     pool->count);
  if (!pool && core->laid_count++ == CHIP_BUFFERS)
    belay_watch_report(
        core, (belay_mistake){BELAY_RULE_KERNEL_BUFFER, .fix = "Share one TBuf between tensors."},
        "makes more than the %d buffers that a kernel may have", CHIP_BUFFERS);
  belay_buffer *entry = pool ? pool + ++pool->cursor : add_entries(core, 1);
  return set_entry(core, entry, take_room(core, pool, memory, size_bytes));
}

uint32_t belay_core_init_pool(const belay_core_line *at, uint32_t pool, belay_core_memory memory,
                              uint32_t size_bytes, uint32_t own, uint32_t most_buffers,
                              uint32_t shared) {
  belay_core *core = belay_core_at(at);
  const belay_buffer *under = pool_of(core, shared, memory);
  belay_buffer view = {.whole = under ? under->whole : (belay_core_tensor){0}};
  const belay_core_tensor whole =
      take_room(core, under ? &view : pool_of(core, pool, memory), memory, size_bytes);
  belay_buffer *entry = find(core, own);
  if (!entry || !entry->is_pool) entry = add_entries(core, 1 + most_buffers);
  set_entry(core, entry, whole)->is_pool = true;
  entry->count = (uint8_t)most_buffers;
  return number_of(entry);
}

void belay_core_reset_pool(uint32_t pool) {
  belay_core *core = belay_core_current();
  belay_buffer *found = find(core, pool);
  belay_core_barrier(BELAY_PIPE_ALL);
  if (!found || !found->is_pool) return;
  for (belay_buffer *each = found + 1; each <= found + found->cursor; ++each) {
    const belay_buffer *queue = find(core, each->queue);
    if (!queue || each->state != BELAY_BUFFER_FREED) continue;
    belay_core_drop_event(core, queue->consumer, queue->producer, each->event);
    each->event = -1;
  }
  found->cursor = 0;
  found->laid_bytes = 0;
}

uint32_t belay_core_init_buffer(const belay_core_line *at, uint32_t pool, belay_core_memory memory,
                                uint32_t size_bytes) {
  return number_of(lay_buffer(belay_core_at(at), pool, memory, size_bytes));
}

belay_core_tensor belay_core_buffer(uint32_t buffer) {
  if (!belay_core_find()) return (belay_core_tensor){0};
  belay_core *core = belay_core_current();
  const belay_buffer *found = find(core, buffer);
  if (found) return found->whole;
  return (belay_core_tensor){core->memories[BELAY_CORE_UB], .memory = BELAY_CORE_UB, .era = 1};
}

// ---- Queues

uint32_t belay_core_init_queue(const belay_core_line *at, uint32_t pool, belay_core_memory memory,
                               uint32_t count, uint32_t size_bytes, uint32_t depth,
                               belay_core_pipe producer, belay_core_pipe consumer) {
  belay_core *core = belay_core_at(at);
  if (count == 0) return 0;
  belay_buffer *first = lay_buffer(core, pool, memory, size_bytes);
  for (uint32_t i = 0; i < count; ++i) {
    belay_buffer *buffer = i == 0 ? first : lay_buffer(core, pool, memory, size_bytes);
    buffer->state = BELAY_BUFFER_IDLE;
    buffer->queue = number_of(first);
  }
  first->count = (uint8_t)count;
  first->depth = depth;
  first->producer = producer;
  first->consumer = consumer;
  return number_of(first);
}

static belay_buffer *queue_of(belay_core *core, uint32_t number) {
  belay_buffer *queue = find(core, number);
  if (!queue || queue->queue != number)
    belay_core_fault(core, "uses a queue that InitBuffer has given no buffers");
  return queue;
}

static belay_buffer *member_of(belay_core *core, uint32_t queue, belay_core_tensor tensor) {
  belay_buffer *buffer = find(core, (uint32_t)tensor.era << 8 | tensor.buffer);
  if (!buffer || buffer->queue != queue)
    belay_core_fault(core, "is given a tensor that is not from this queue");
  return buffer;
}

static void signal_pipe(belay_core *core, belay_buffer *buffer, belay_core_pipe from,
                        belay_core_pipe to, belay_buffer_state state) {
  buffer->state = state;
  buffer->event = belay_core_hold_event(core, from, to);
  if (!core->watch) return;
  buffer->changed = *core->at;
  buffer->clock = belay_order_publish(core, from);
}

static belay_core_tensor await_pipe(belay_core *core, belay_buffer *buffer, belay_core_pipe from,
                                    belay_core_pipe to) {
  belay_core_drop_event(core, from, to, buffer->event);
  buffer->event = -1;
  buffer->state = BELAY_BUFFER_HELD;
  if (core->watch) belay_order_acquire(core, to, &buffer->clock);
  return buffer->whole;
}

belay_core_tensor belay_core_alloc(const belay_core_line *at, uint32_t queue) {
  belay_core *core = belay_core_at(at);
  belay_buffer *first = queue_of(core, queue);
  for (int tried = 0; tried < first->count; ++tried) {
    belay_buffer *buffer = first + first->cursor;
    first->cursor = first->cursor + 1 == first->count ? 0 : first->cursor + 1;
    if (buffer->state >= BELAY_BUFFER_IDLE)
      return await_pipe(core, buffer, first->consumer, first->producer);
  }
  belay_core_fault(core, "finds none of its queue's %d buffers free: a FreeTensor is missing",
                   first->count);
}

void belay_core_free(const belay_core_line *at, uint32_t queue, belay_core_tensor tensor) {
  belay_core *core = belay_core_at(at);
  const belay_buffer *first = queue_of(core, queue);
  // The queue only says which pipes to order, so clients free through any that has the same ones.
  const belay_buffer *given = find(core, (uint32_t)tensor.era << 8 | tensor.buffer);
  const belay_buffer *owner = given ? find(core, given->queue) : NULL;
  if (owner && owner->producer == first->producer && owner->consumer == first->consumer)
    queue = given->queue;
  belay_buffer *buffer = member_of(core, queue, tensor);
  if (buffer->state == BELAY_BUFFER_FREED) {
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_KERNEL_BUFFER, "Free each tensor once.",
                                       "freed by", &buffer->changed},
                       "is given a tensor that is free already");
    return;
  }
  belay_core_drop_event(core, first->producer, first->consumer, buffer->event);
  signal_pipe(core, buffer, first->consumer, first->producer, BELAY_BUFFER_FREED);
}

bool belay_core_enqueue(const belay_core_line *at, uint32_t queue, belay_core_tensor tensor) {
  belay_core *core = belay_core_at(at);
  belay_buffer *first = queue_of(core, queue);
  belay_buffer *buffer = member_of(core, queue, tensor);
  if (first->enqueued >= first->depth) {
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_KERNEL_BUFFER, .fix = "DeQue first, or make the queue deeper."},
        "does nothing, since its queue of depth %u is full", first->depth);
    return false;
  }
  signal_pipe(core, buffer, first->producer, first->consumer, BELAY_BUFFER_ENQUEUED);
  *(first->enqueued++ == 0 ? &first->head : &core->buffers[first->tail].next) = tensor.buffer;
  first->tail = tensor.buffer;
  return true;
}

belay_core_tensor belay_core_dequeue(const belay_core_line *at, uint32_t queue) {
  belay_core *core = belay_core_at(at);
  belay_buffer *first = queue_of(core, queue);
  if (first->enqueued == 0) belay_core_fault(core, "finds its queue empty: an EnQue is missing");
  belay_buffer *buffer = &core->buffers[first->head];
  first->head = buffer->next;
  --first->enqueued;
  return await_pipe(core, buffer, first->producer, first->consumer);
}

void belay_core_queue_state(uint32_t queue, uint32_t *out_enqueued, uint32_t *out_free) {
  const belay_buffer *first = find(belay_core_current(), queue);
  *out_enqueued = first ? first->enqueued : 0;
  *out_free = 0;
  for (int i = 0; first && i < first->count; ++i) *out_free += first[i].state >= BELAY_BUFFER_IDLE;
}
