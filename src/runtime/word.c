// A stream that waits for a word gives its thread back. A store resumes it at once. Since anything
// else may write the word too, a thread looks now and then, for as long as a stream waits.
#include "runtime/word.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/host.h"
#include "device/observer.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

enum { FIRST_PAUSE_NS = 20000, LAST_PAUSE_NS = 1000000 };

typedef struct waiter {
  struct waiter *next;
  belay_word_command wait;
  belay_queue *queue;
  belay_resume resume;
} waiter;

static struct waiters {
  pthread_mutex_t mutex;
  pthread_cond_t added;
  waiter *first;
  bool has_thread;
  int64_t pause_ns;
} waiters = {.mutex = PTHREAD_MUTEX_INITIALIZER, .added = PTHREAD_COND_INITIALIZER};

void belay_words_forget(void) {
  waiters = (struct waiters){.mutex = PTHREAD_MUTEX_INITIALIZER, .added = PTHREAD_COND_INITIALIZER};
}

static bool is_on_host(const belay_word_command *command) {
  return command->own || belay_runtime.backend->shares_host_memory;
}

static belay_status copy_word(void *to, const void *from) {
  return belay_runtime.backend->transfer(&(belay_command){
      .kind = BELAY_COMMAND_COPY, .copy = belay_copy_of(to, from, sizeof(uint64_t))});
}

// Any write may end a wait, also a plain one, so this read races by design.
__attribute__((no_sanitize("thread"))) static belay_status load(const belay_word_command *command,
                                                                uint64_t *out_word) {
  if (!is_on_host(command)) return copy_word(out_word, command->address);
  *out_word = __atomic_load_n(command->address, __ATOMIC_ACQUIRE);
  return BELAY_OK;
}

static bool may_go_on(const waiter *self) {
  if (belay_queue_is_stopped(self->queue)) return true;
  uint64_t word = 0;
  const belay_status status = load(&self->wait, &word);
  belay_queue_note_fault(self->queue, status);
  return status != BELAY_OK || belay_word_passes(&self->wait, word);
}

// Looks at those who wait for `address`, or for null at all. Needs the mutex.
static void resume_waiters(const uint64_t *address) {
  for (waiter **link = &waiters.first; *link;) {
    waiter *self = *link;
    if ((address && self->wait.address != address) || !may_go_on(self)) {
      link = &self->next;
      continue;
    }
    *link = self->next;
    self->resume.call(self->resume.context);
    free(self);
  }
}

static void *poll_words(void *unused) {
  (void)unused;
  for (;;) {
    pthread_mutex_lock(&waiters.mutex);
    resume_waiters(NULL);
    while (!waiters.first) pthread_cond_wait(&waiters.added, &waiters.mutex);
    const int64_t pause_ns = waiters.pause_ns;
    waiters.pause_ns = belay_min(2 * pause_ns, LAST_PAUSE_NS);
    pthread_mutex_unlock(&waiters.mutex);
    // The writer may be work that nothing else is known to depend on.
    if (pause_ns == LAST_PAUSE_NS && belay_observed_conduct.defers_work) belay_streams_hurry();
    belay_sleep_ns(pause_ns);
  }
  return NULL;
}

// Needs the mutex.
static belay_status add_waiter(waiter wanted) {
  if (!waiters.has_thread) BELAY_TRY(belay_host_start_thread("belay-values", poll_words, NULL));
  waiters.has_thread = true;
  waiter *added = malloc(sizeof *added);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a wait for a value");
  *added = wanted;
  added->next = waiters.first;
  waiters.first = added;
  waiters.pause_ns = FIRST_PAUSE_NS;
  pthread_cond_signal(&waiters.added);
  return BELAY_OK;
}

static belay_status await(const belay_word_command *command, belay_queue *queue,
                          belay_resume resume) {
  const waiter self = {NULL, *command, queue, resume};
  pthread_mutex_lock(&waiters.mutex);
  const bool passes = may_go_on(&self);
  const belay_status status = passes ? BELAY_OK : add_waiter(self);
  pthread_mutex_unlock(&waiters.mutex);
  if (passes) resume.call(resume.context);
  return status;
}

// Another process may be raising the word too.
static void store_on_host(const belay_word_command *command) {
  uint64_t word = __atomic_load_n(command->address, __ATOMIC_RELAXED);
  while ((command->test != ACL_STREAM_WAIT_VALUE_GEQ || word < command->value) &&
         !__atomic_compare_exchange_n(command->address, &word, command->value, true,
                                      __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;
}

// Under the mutex, so that no waiter misses a value that the next store replaces.
belay_status belay_word_store(const belay_word_command *command) {
  belay_status status = BELAY_OK;
  pthread_mutex_lock(&waiters.mutex);
  if (is_on_host(command))
    store_on_host(command);
  else
    status = copy_word(command->address, &command->value);
  resume_waiters(command->address);
  pthread_mutex_unlock(&waiters.mutex);
  return status;
}

bool belay_word_wait(const belay_word_command *wait, int64_t deadline_ns) {
  uint64_t word = 0;
  for (int64_t pause_ns = FIRST_PAUSE_NS;
       load(wait, &word) == BELAY_OK && !belay_word_passes(wait, word);
       pause_ns = belay_min(2 * pause_ns, LAST_PAUSE_NS)) {
    if (belay_now_ns() >= deadline_ns) return false;
    belay_sleep_ns(pause_ns);
  }
  return true;
}

bool belay_words_hold_a_stream(void) {
  pthread_mutex_lock(&waiters.mutex);
  const bool holds = waiters.first != NULL;
  pthread_mutex_unlock(&waiters.mutex);
  return holds;
}

belay_command belay_word_command_of(belay_command_kind kind, belay_own_word *own, uint64_t *address,
                                    uint64_t value, uint32_t test) {
  static const belay_word_access access = {load, belay_word_store, await};
  return (belay_command){.kind = kind,
                         .word = {&access, own, own ? own->address : address, value, test}};
}

static void destroy_own_word(belay_ref *ref) {
  belay_ref_release(((belay_own_word *)ref)->checker_state);
  free(ref);
}

belay_own_word *belay_own_word_create(void) {
  belay_own_word *word = calloc(1, sizeof *word + sizeof(uint64_t));
  if (!word) return belay_fail(NULL, "cannot allocate a word");
  belay_ref_init(&word->ref, destroy_own_word);
  word->address = (uint64_t *)(word + 1);
  return word;
}

// Entry points.

static belay_status enqueue(belay_command_kind kind, void *devAddr, uint64_t value, uint32_t test,
                            aclrtStream stream) {
  belay_stream *found = NULL;
  BELAY_TRY(belay_stream_find(stream, &found));
  BELAY_TRY(BELAY_NOT_NULL(devAddr));
  if ((uintptr_t)devAddr % sizeof(uint64_t) != 0)
    return belay_fail((belay_status)ACL_ERROR_RT_ADDR_UNALIGNED,
                      "devAddr is %p, but must be a multiple of 8", devAddr);
  BELAY_TRY(belay_block_check_range("devAddr", devAddr, sizeof(uint64_t)));
  const belay_command command = belay_word_command_of(kind, NULL, devAddr, value, test);
  return belay_stream_enqueue(found, &command);
}

aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
  BELAY_API_TRY(BELAY_IN_RANGE(flag, 0, 0));
  return BELAY_API_RESULT_ON(
      stream, enqueue(BELAY_COMMAND_STORE, devAddr, value, ACL_STREAM_WAIT_VALUE_EQ, stream));
}

aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
  BELAY_API_TRY(BELAY_IN_RANGE(flag, ACL_STREAM_WAIT_VALUE_GEQ, ACL_STREAM_WAIT_VALUE_NOR));
  return BELAY_API_RESULT_ON(stream, enqueue(BELAY_COMMAND_AWAIT, devAddr, value, flag, stream));
}
