// No wake-up is lost because both sides write, then read, with sequential consistency: a thread
// lists itself as asleep and then looks for work, while work is published before its maker looks
// for sleepers. The atomics here have that default order unless they say otherwise.
#include "base/pool.h"

#include <pthread.h>
#include <stdalign.h>

#include "base/cores.h"
#include "base/float_mode.h"
#include "base/fork.h"
#include "base/futex.h"
#include "base/host.h"
#include "base/log.h"
#include "base/loops.h"
#include "base/settings.h"
#include "base/spinlock.h"
#include "belay/parallel.h"

enum { SIGNAL_RAISED = 1, SIGNAL_ASLEEP = 2 };

// Waking a thread takes tens of microseconds, so spinning must bridge the serial tasks between two
// loops and the gaps between launches. After the first part, a spinner offers its core to others.
enum { SPIN_ALONE_NS = 4000, SPIN_NS = 200000, PAUSES_PER_CLOCK_READ = 32 };

// Were every idle worker to count itself and watch for jobs, each loop would cost two writes to one
// cache line for each of them, and each job would bring them all to the lock. So only a few do.
enum { MAX_SEARCHERS = 2 };

typedef struct sleeper {
  struct sleeper *next;
  belay_signal *signal;
  bool is_worker;
} sleeper;

static struct {
  alignas(64) pthread_once_t once;
  int thread_count;
  atomic_int working_count;  // those that loops may wake: all, unless the cores are shared
  atomic_int core_count;     // the threads that may be awake before spinning does harm
  atomic_bool started;
  pthread_mutex_t start_mutex;
  int worker_count;
} setup = {.once = PTHREAD_ONCE_INIT, .start_mutex = PTHREAD_MUTEX_INITIALIZER};

// Spinning threads poll the first line, so what changes more often has lines of its own.
static struct pool_state {
  alignas(64) atomic_int job_count;
  alignas(64) atomic_int searching_count;  // workers that will see a new job without being woken
  alignas(64) atomic_int awake_count;      // workers and waiters
  atomic_int sleeper_count;
  alignas(64) belay_spinlock lock;  // for the rest
  belay_job *first_job;
  belay_job *last_job;
  sleeper *sleepers;
} pool;

static _Thread_local int thread_index;

static belay_status read_thread_count(int fallback, int64_t *out_count) {
  return belay_setting_integer("BELAY_THREADS", 1, BELAY_MAX_THREADS, fallback, out_count);
}

belay_status belay_pool_check_setting(void) {
  int64_t count = 0;
  return read_thread_count(1, &count);
}

static void forget_threads(void) {
  pool = (struct pool_state){0};
  setup.started = false;
  setup.worker_count = 0;
  pthread_mutex_init(&setup.start_mutex, NULL);
  belay_loops_forget();
}

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, forget_threads)

static void configure(void) {
  const int core_count = (int)belay_min(belay_host_core_count(), BELAY_MAX_THREADS);
  int64_t count = 0;
  (void)read_thread_count(core_count, &count);
  setup.working_count = setup.thread_count = (int)count;
  // On a single core, whatever a spinner waits for needs that core.
  setup.core_count = core_count > 1 ? (int)belay_min(count, core_count) : 0;
}

int belay_thread_count(void) {
  pthread_once(&setup.once, configure);
  return setup.thread_count;
}

void belay_pool_share(int process_count) {
  const int share = (int)belay_max(1, belay_thread_count() / process_count);
  if (share >= setup.working_count || belay_setting_is_set("BELAY_THREADS")) return;
  setup.working_count = share;
  setup.core_count = (int)belay_min(share, setup.core_count);
  belay_log(ACL_INFO, "%d of %d threads work at once, since %d processes share the cores", share,
            setup.thread_count, process_count);
}

int belay_pool_thread_index(void) { return thread_index; }

bool belay_pool_spin(unsigned iteration, int64_t *since_ns) {
  belay_cpu_relax();
  if (iteration % PAUSES_PER_CLOCK_READ != PAUSES_PER_CLOCK_READ - 1) return true;
  if (atomic_load_explicit(&pool.awake_count, memory_order_relaxed) > setup.core_count)
    return false;
  const int64_t now_ns = belay_now_ns();
  if (*since_ns == 0) *since_ns = now_ns;
  if (now_ns - *since_ns > SPIN_ALONE_NS) sched_yield();
  return now_ns - *since_ns < SPIN_NS;
}

// Only workers are belay's to move, and only while each thread that is awake could have a core.
static void check_in(void) {
  belay_cores_check_in(thread_index > 0 && setup.working_count <= setup.core_count);
}

// Sleeping and waking.

static bool is_raised(const belay_signal *signal) { return (signal->word & SIGNAL_RAISED) != 0; }

void belay_signal_raise(belay_signal *signal) {
  atomic_uint *word = &signal->word;
  if (atomic_fetch_or(word, SIGNAL_RAISED) & SIGNAL_ASLEEP) belay_futex_wake(word);
}

// The sleeper counts as awake from here on, so that it is woken only once however long it takes to
// get a core. Needs the lock.
static void unlist_sleeper(sleeper **link) {
  belay_signal *signal = (*link)->signal;
  *link = (*link)->next;
  --pool.sleeper_count;
  ++pool.awake_count;
  signal->word &= ~(unsigned)SIGNAL_ASLEEP;
}

static bool wake_one(bool must_be_worker) {
  if (pool.sleeper_count == 0) return false;
  atomic_uint *word = NULL;
  belay_spinlock_acquire(&pool.lock);
  sleeper **link = &pool.sleepers;
  while (*link && must_be_worker && !(*link)->is_worker) link = &(*link)->next;
  if (*link) {
    word = &(*link)->signal->word;
    unlist_sleeper(link);
  }
  belay_spinlock_release(&pool.lock);
  if (word) belay_futex_wake(word);
  return word != NULL;
}

void belay_pool_recruit(int count) {
  check_in();
  while (count-- > 0 && pool.awake_count < setup.working_count && wake_one(false)) continue;
}

// Sleeps until there may be work, `signal` is raised or the deadline comes.
static void sleep_until_needed(belay_signal *signal, bool is_worker, int64_t deadline_ns) {
  sleeper self = {.signal = signal, .is_worker = is_worker};
  belay_spinlock_acquire(&pool.lock);
  signal->word |= SIGNAL_ASLEEP;
  self.next = pool.sleepers;
  pool.sleepers = &self;
  ++pool.sleeper_count;
  --pool.awake_count;
  belay_spinlock_release(&pool.lock);

  belay_cores_check_out();
  if (!belay_loops_open() && !(is_worker && pool.job_count > 0))
    belay_futex_wait(&signal->word, SIGNAL_ASLEEP, deadline_ns);

  if (!(signal->word & SIGNAL_ASLEEP)) return;  // its waker has unlisted it
  belay_spinlock_acquire(&pool.lock);
  if (signal->word & SIGNAL_ASLEEP) {
    sleeper **link = &pool.sleepers;
    while (*link != &self) link = &(*link)->next;
    unlist_sleeper(link);
  }
  belay_spinlock_release(&pool.lock);
}

// Jobs.

static void staff_jobs(void) {
  if (pool.job_count > 0 && pool.searching_count == 0) wake_one(true);
}

void belay_pool_post(belay_job *job) {
  check_in();
  job->next = NULL;
  belay_spinlock_acquire(&pool.lock);
  *(pool.first_job ? &pool.last_job->next : &pool.first_job) = job;
  pool.last_job = job;
  atomic_store_explicit(&job->posted, true, memory_order_relaxed);
  ++pool.job_count;
  belay_spinlock_release(&pool.lock);
  staff_jobs();
}

// Takes `wanted`, or the oldest job for null. Null if another thread was quicker.
static belay_job *take_job(const belay_job *wanted) {
  belay_spinlock_acquire(&pool.lock);
  belay_job *previous = NULL;
  belay_job *job = pool.first_job;
  for (; job && wanted && job != wanted; job = job->next) previous = job;
  if (job) {
    *(previous ? &previous->next : &pool.first_job) = job->next;
    if (!job->next) pool.last_job = previous;
    atomic_store_explicit(&job->posted, false, memory_order_relaxed);
    --pool.job_count;
  }
  belay_spinlock_release(&pool.lock);
  return job;
}

bool belay_pool_should_yield(const belay_signal *waiter) {
  return waiter ? is_raised(waiter) : pool.job_count > 0;
}

// Workers.

// Spins until there may be work; false if none came. Those who are not counted glance at the jobs
// now and then, since nobody wakes a thread that is awake.
static bool search(void) {
  const bool is_counted = pool.searching_count < MAX_SEARCHERS;
  if (is_counted) ++pool.searching_count;
  bool found = true;
  int64_t since_ns = 0;
  for (unsigned i = 0; found && !belay_loops_open(); ++i) {
    if ((is_counted || i % PAUSES_PER_CLOCK_READ == 0) && pool.job_count > 0) break;
    found = belay_pool_spin(i, &since_ns);
  }
  if (is_counted) --pool.searching_count;
  return found;
}

static void *work(void *index) {
  thread_index = (int)(intptr_t)index;
  (void)belay_float_mode_enter();
  for (belay_signal never = {0};;) {
    check_in();
    belay_job *job = pool.job_count > 0 ? take_job(NULL) : NULL;
    if (job) {
      staff_jobs();  // several may have been left to this one searcher
      job->run(job, NULL);
    } else if (belay_loops_open()) {
      belay_loops_help(NULL);
    } else if (!search()) {
      sleep_until_needed(&never, true, BELAY_NO_DEADLINE);
    }
  }
  return NULL;
}

belay_status belay_pool_start(void) {
  if (BELAY_LIKELY(setup.started)) return BELAY_OK;
  const int wanted = (int)belay_max(1, belay_thread_count() - 1);
  belay_status status = BELAY_OK;
  pthread_mutex_lock(&setup.start_mutex);
  while (!setup.started && status == BELAY_OK && setup.worker_count < wanted) {
    ++pool.awake_count;
    status =
        belay_host_start_thread("belay-worker", work, (void *)(intptr_t)(setup.worker_count + 1));
    if (status == BELAY_OK)
      ++setup.worker_count;
    else
      --pool.awake_count;
  }
  if (setup.worker_count > 0) {
    setup.started = true;
    status = BELAY_OK;
  }
  pthread_mutex_unlock(&setup.start_mutex);
  return status;
}

// Waiters.

// A task cannot be interrupted, so a thread with little time left must not begin one.
static bool has_time_to_help(int64_t deadline_ns) {
  return deadline_ns == BELAY_NO_DEADLINE || deadline_ns - belay_now_ns() > BELAY_NS_PER_SECOND;
}

static void help_until_raised(belay_signal *signal, belay_job *job, int64_t deadline_ns) {
  const belay_float_mode mode = belay_float_mode_enter();
  ++pool.awake_count;
  int64_t since_ns = 0;
  for (unsigned i = 0; !is_raised(signal) && has_time_to_help(deadline_ns); ++i) {
    if (job && atomic_load_explicit(&job->posted, memory_order_relaxed) && take_job(job)) {
      job->run(job, signal);
    } else if (belay_loops_open()) {
      check_in();
      belay_loops_help(signal);
    } else if (belay_pool_spin(i, &since_ns)) {
      continue;
    } else {
      sleep_until_needed(signal, false, deadline_ns);
    }
    since_ns = 0;
  }
  --pool.awake_count;
  belay_float_mode_leave(mode);
}

bool belay_pool_wait(belay_signal *signal, belay_job *job, int64_t deadline_ns) {
  help_until_raised(signal, job, deadline_ns);
  while (!is_raised(signal) && belay_now_ns() < deadline_ns) {
    signal->word |= SIGNAL_ASLEEP;
    belay_futex_wait(&signal->word, SIGNAL_ASLEEP, deadline_ns);
  }
  return is_raised(signal);
}
