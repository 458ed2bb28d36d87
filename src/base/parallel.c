// Parallel loops.
//
// A loop is cut into one share per thread. A thread claims ranges from its own share, which keeps
// the same items on the same core from one loop to the next, and then from the others. Nothing is
// handed to a thread that has not asked, so one that is asleep or descheduled delays nobody.
#include "belay/parallel.h"

#include <stdalign.h>
#include <string.h>

#include "base/arith.h"
#include "base/futex.h"
#include "base/loops.h"

enum { MAX_LOOPS = 32, MAX_SHARES = 64 };

// Writes to one cache line take turns, so helpers come and go by several doors.
enum { SHARES_PER_DOOR = 8, MAX_DOORS = MAX_SHARES / SHARES_PER_DOOR };

// A door's word: two flags, and above them the count of helpers that are inside or trying it.
enum { ADMITS = 1, OWNER_ASLEEP = 2, ONE_HELPER = 4 };

typedef struct door {
  alignas(64) atomic_uint word;
} door;

typedef struct share {
  alignas(64) atomic_int_least64_t next;  // in grains, as is `end`
  int64_t end;
} share;

// Loops live in static slots, so a helper may look at one that has just ended.
typedef struct loop {
  alignas(64) atomic_int status;  // this line is only read while the loop runs, unless it fails
  atomic_int door_count;
  belay_range_fn body;
  void *context;
  int64_t count;
  int64_t grain;
  int share_count;
  door doors[MAX_DOORS];
  share shares[MAX_SHARES];
  char message[BELAY_MESSAGE_CAPACITY];
} loop;

static loop loops[MAX_LOOPS];
static struct { alignas(64) atomic_uint slots; } taken_loops, open_loops;

static _Thread_local bool inside_loop;
static _Thread_local unsigned last_helped;

static unsigned slot_bit(const loop *target) { return 1U << (target - loops); }

bool belay_loops_open(void) { return open_loops.slots != 0; }

void belay_loops_forget(void) {
  taken_loops.slots = 0;
  open_loops.slots = 0;
  for (int i = 0; i < MAX_LOOPS; ++i)
    for (int j = 0; j < MAX_DOORS; ++j) loops[i].doors[j].word = 0;
}

// Claims half of what is left: few claims, and yet single grains at the end to even out the load.
// Relaxed order is enough, because joining and leaving the loop order its data.
static bool claim(share *from, int64_t *out_begin, int64_t *out_end) {
  int64_t begin = atomic_load_explicit(&from->next, memory_order_relaxed);
  do {
    if (begin >= from->end) return false;
    *out_end = begin + belay_ceil_div(from->end - begin, 2);
  } while (!atomic_compare_exchange_weak_explicit(&from->next, &begin, *out_end,
                                                  memory_order_relaxed, memory_order_relaxed));
  *out_begin = begin;
  return true;
}

static void run_range(loop *target, int64_t begin, int64_t end) {
  if (atomic_load_explicit(&target->status, memory_order_relaxed) != BELAY_OK) return;
  const int64_t last_begin = (end - 1) * target->grain;
  const belay_status status =
      target->body(target->context, begin * target->grain,
                   last_begin + belay_min(target->grain, target->count - last_begin));
  int expected = BELAY_OK;
  if (status != BELAY_OK && atomic_compare_exchange_strong(&target->status, &expected, (int)status))
    memcpy(target->message, belay_message(), sizeof target->message);
}

// A helper leaves after a range when others could use it, which is how loops share the workers.
static bool wanted_elsewhere(const loop *target, const belay_signal *waiter) {
  return (open_loops.slots & ~slot_bit(target)) != 0 || belay_pool_should_yield(waiter);
}

static void run_ranges(loop *target, bool is_owner, const belay_signal *waiter) {
  const int home = belay_pool_thread_index();
  for (int i = 0; i < target->share_count; ++i) {
    share *from = &target->shares[(home + i) % target->share_count];
    for (int64_t begin = 0, end = 0; claim(from, &begin, &end);) {
      run_range(target, begin, end);
      if (!is_owner && wanted_elsewhere(target, waiter)) return;
    }
    // Another thread has found every share empty, which spares this one a cache miss for each.
    if (!(open_loops.slots & slot_bit(target))) return;
  }
  open_loops.slots &= ~slot_bit(target);
}

void belay_loops_help(const belay_signal *waiter) {
  const unsigned slots = open_loops.slots;
  if (slots == 0) return;
  const unsigned later = slots & (~1U << last_helped);
  last_helped = (unsigned)__builtin_ctz(later ? later : slots);
  loop *target = &loops[last_helped];

  // The count may be that of an earlier loop in the slot. Any door that admits will do.
  const int door_count = atomic_load_explicit(&target->door_count, memory_order_relaxed);
  atomic_uint *word = &target->doors[belay_pool_thread_index() % door_count].word;
  // An addition cannot fail, where a crowd's compare-and-swaps would take quadratic time.
  const unsigned found = atomic_fetch_add(word, ONE_HELPER);
  if (found & ADMITS) {
    // Helpers wake each other, so that the owner pays for two wake-ups at most.
    if ((int)(found / ONE_HELPER) * door_count + 2 < target->share_count) belay_pool_recruit(2);
    inside_loop = true;
    run_ranges(target, false, waiter);
    inside_loop = false;
  }
  if (atomic_fetch_sub(word, ONE_HELPER) == (ONE_HELPER | OWNER_ASLEEP)) belay_futex_wake(word);
}

// Null if too many loops are running, in which case the workers are busy anyway.
static loop *take_slot(void) {
  for (unsigned taken = taken_loops.slots; taken != ~0U;) {
    const int index = __builtin_ctz(~taken);
    if (atomic_compare_exchange_weak(&taken_loops.slots, &taken, taken | 1U << index))
      return &loops[index];
  }
  return NULL;
}

static void close_door(atomic_uint *word) {
  unsigned seen = atomic_fetch_sub(word, ADMITS) - ADMITS;
  int64_t since_ns = 0;
  for (unsigned i = 0; seen >= ONE_HELPER && belay_pool_spin(i, &since_ns); ++i) seen = *word;
  if (seen < ONE_HELPER) return;
  for (seen = atomic_fetch_or(word, OWNER_ASLEEP) | OWNER_ASLEEP; seen >= ONE_HELPER; seen = *word)
    belay_futex_wait(word, seen, BELAY_NO_DEADLINE);
  *word &= ~(unsigned)OWNER_ASLEEP;
}

static belay_status run_shared(loop *target, int thread_count) {
  const int64_t grain_count = belay_ceil_div(target->count, target->grain);
  const int share_count = (int)belay_min(grain_count, belay_min(thread_count, MAX_SHARES));
  const int64_t grains_each = grain_count / share_count;
  const int64_t left_over = grain_count % share_count;
  int64_t next = 0;
  for (int i = 0; i < share_count; ++i) {
    atomic_store_explicit(&target->shares[i].next, next, memory_order_relaxed);
    next += grains_each + (i < left_over);
    target->shares[i].end = next;
  }
  target->share_count = share_count;
  atomic_store_explicit(&target->status, BELAY_OK, memory_order_relaxed);
  const int door_count = (int)belay_ceil_div(share_count, SHARES_PER_DOOR);
  atomic_store_explicit(&target->door_count, door_count, memory_order_relaxed);
  // A helper that joins acquires all of the above through its door.
  for (int i = 0; i < door_count; ++i) target->doors[i].word |= ADMITS;
  open_loops.slots |= slot_bit(target);
  belay_pool_recruit(share_count > 2 ? 2 : 1);

  run_ranges(target, true, NULL);
  for (int i = 0; i < door_count; ++i) close_door(&target->doors[i].word);
  const belay_status status = (belay_status)target->status;
  return status == BELAY_OK ? BELAY_OK : belay_fail(status, "%s", target->message);
}

belay_status belay_parallel_for(int64_t count, int64_t grain, belay_range_fn body, void *context) {
  if (count <= 0) return BELAY_OK;
  if (grain < 1) grain = 1;
  if (count <= grain || inside_loop) return body(context, 0, count);
  const int thread_count = belay_thread_count();
  loop *target = thread_count > 1 && belay_pool_start() == BELAY_OK ? take_slot() : NULL;
  if (!target) return body(context, 0, count);

  target->body = body;
  target->context = context;
  target->count = count;
  target->grain = grain;
  inside_loop = true;
  const belay_status status = run_shared(target, thread_count);
  inside_loop = false;
  taken_loops.slots &= ~slot_bit(target);
  return status;
}
