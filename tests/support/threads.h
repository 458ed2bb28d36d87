// Helpers for tests of concurrency. Waits have a generous limit, so a hang becomes a failure.
#ifndef BELAY_TESTS_SUPPORT_THREADS_H_
#define BELAY_TESTS_SUPPORT_THREADS_H_

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/test.h"

// Polls until `*counter` is at least `value`. False after about half a minute.
static inline bool test_await(const atomic_int *counter, int value) {
  for (int i = 0; i < 300000 && *counter < value; ++i) usleep(100);
  return *counter >= value;
}

// Calls `body` on `count` threads at once, each with its index. It must not use cmocka, and
// returns null for success or else a description of what went wrong.
static inline void test_on_threads(int count, void *(*body)(void *index)) {
  pthread_t threads[64];
  void *results[64];
  for (intptr_t i = 0; i < count; ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, body, (void *)i), 0);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], &results[i]);
  for (int i = 0; i < count; ++i)
    if (results[i]) fail_msg("thread %d: %s", i, (const char *)results[i]);
}

#if defined(__SANITIZE_THREAD__)
#define TEST_FORK_OBSTACLE "ThreadSanitizer"
#elif defined(TEST_IS_EMULATED)
#define TEST_FORK_OBSTACLE "qemu-user"
#endif

static inline void test_needs_fork(void) {
#if defined(TEST_FORK_OBSTACLE)
  print_message("skipped: %s cannot start a thread once a process with threads has forked\n",
                TEST_FORK_OBSTACLE);
  skip();
#endif
}

// Asserts that `body` gives true in the child of a fork.
static inline void test_in_child(bool (*body)(void)) {
  test_needs_fork();
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(body() ? 0 : 1);
  }
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

#endif  // BELAY_TESTS_SUPPORT_THREADS_H_
