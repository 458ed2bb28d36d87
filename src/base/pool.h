// The worker pool: one set of threads that runs jobs (streams) and helps with parallel loops.
//
// For BELAY_THREADS of N there are N - 1 workers, and at least one. The last core is the program's:
// a thread that waits here does the same work as they do. An idle thread spins for a moment and
// then sleeps, and sleeps at once if more threads are awake than there are cores. Workers start on
// first use, and again in the child of a fork. Everything here is thread-safe.
#ifndef BELAY_BASE_POOL_H_
#define BELAY_BASE_POOL_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "belay/status.h"

#define BELAY_MAX_THREADS 1024

// Fails if BELAY_THREADS is wrong. The pool then uses its default.
belay_status belay_pool_check_setting(void);

// Fails if there is no worker and none can be started.
belay_status belay_pool_start(void);

// Says that `process_count` processes, such as the ranks of a job, run on this one's cores. Unless
// BELAY_THREADS is set, only this one's share of the threads work at once from then on. The largest
// count stands. It changes no result.
void belay_pool_share(int process_count);

// A flag that is raised once, for one waiting thread. A zeroed one is not raised.
typedef struct belay_signal {
  atomic_uint word;
} belay_signal;

// The waiter may end the signal's life as soon as it is raised.
void belay_signal_raise(belay_signal *signal);

typedef struct belay_job {
  // `waiter` is null on a worker. A long job polls belay_pool_should_yield, and posts itself again.
  void (*run)(struct belay_job *job, const belay_signal *waiter);
  struct belay_job *next;
  atomic_bool posted;
} belay_job;

// Has `job`, which is not posted, run once. The pool must be started.
void belay_pool_post(belay_job *job);

// Whether the calling thread has something better to do: a worker has other jobs to take turns
// with, and a waiter can return.
bool belay_pool_should_yield(const belay_signal *waiter);

// Waits for `signal`; false if the deadline comes first. Meanwhile the caller runs `job` whenever
// it is posted, and helps with loops, unless that could make it miss the deadline.
bool belay_pool_wait(belay_signal *signal, belay_job *job, int64_t deadline_ns);

// For parallel.c.

// 0 on a thread of the program, and from 1 on the workers.
int belay_pool_thread_index(void);

// Wakes up to `count` sleeping threads to help with a loop, as far as there are cores for them.
void belay_pool_recruit(int count);

// One pause in a wait that has spun since `*since_ns`, which starts as 0. False once the caller
// should sleep instead.
bool belay_pool_spin(unsigned iteration, int64_t *since_ns);

#endif  // BELAY_BASE_POOL_H_
