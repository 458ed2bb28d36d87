#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "belay/parallel.h"
#include "support/threads.h"

static int thread_count;

// The pool's threads: all of them, or those that are running or ready to.
static int count_threads(bool runnable_only) {
  int count = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (const struct dirent *task; (task = readdir(tasks));) {
    char text[512];
    (void)snprintf(text, sizeof text, "/proc/self/task/%s/stat", task->d_name);
    FILE *file = task->d_name[0] == '.' ? NULL : fopen(text, "r");
    if (!file) continue;
    if (fgets(text, sizeof text, file) && strstr(text, "(belay-worker)"))
      count += !runnable_only || strstr(text, ") R ");
    (void)fclose(file);
  }
  closedir(tasks);
  return count;
}

typedef struct tally {
  int64_t grain;
  unsigned char visits[5000];
} tally;

static belay_status visit(void *context, int64_t begin, int64_t end) {
  tally *loop = context;
  if (begin % loop->grain != 0 || begin >= end) return belay_fail(BELAY_INTERNAL, "a bad range");
  for (int64_t i = begin; i < end; ++i) ++loop->visits[i];
  return BELAY_OK;
}

static bool visits_each_once(int64_t count, int64_t grain) {
  tally loop = {.grain = grain};
  bool good = belay_parallel_for(count, grain, visit, &loop) == BELAY_OK;
  for (int64_t i = 0; i < (int64_t)sizeof loop.visits; ++i) good &= loop.visits[i] == (i < count);
  return good;
}

static void test_threads_start_on_first_use(void **state) {
  (void)state;
  assert_int_equal(belay_thread_count(), thread_count);
  assert_true(visits_each_once(8, 8));
  assert_int_equal(count_threads(false), 0);
  assert_true(visits_each_once(9, 8));
  assert_int_equal(count_threads(false), thread_count - 1);
}

static void test_every_item_is_done_once(void **state) {
  (void)state;
  for (int i = 0; i < 1000; ++i)
    assert_true(visits_each_once(test_random_integer(0, i % 2 ? 12 : 5000),
                                 test_random_integer(1, i % 3 ? 3 : 700)));
}

static belay_status add_length(void *total, int64_t begin, int64_t end) {
  *(atomic_int_least64_t *)total += end - begin;
  return BELAY_OK;
}

static void test_the_largest_count_does_not_overflow(void **state) {
  (void)state;
  atomic_int_least64_t total = 0;
  assert_ok(belay_parallel_for(INT64_MAX, INT64_MAX / 3 + 5, add_length, &total));
  assert_true(total == INT64_MAX);
}

static belay_status meet(void *arrived, int64_t begin, int64_t end) {
  *(atomic_int *)arrived += (int)(end - begin);
  return test_await(arrived, thread_count) ? BELAY_OK : belay_fail(BELAY_INTERNAL, "nobody came");
}

static bool all_threads_meet(void) {
  atomic_int arrived = 0;
  return belay_parallel_for(thread_count, 1, meet, &arrived) == BELAY_OK;
}

static void test_idle_workers_sleep_and_all_wake(void **state) {
  (void)state;
  for (int round = 0; round < 5; ++round) {
    assert_true(all_threads_meet());
    int polls = 0;
    while (count_threads(true) > 0 && ++polls < 30000) usleep(1000);
    assert_true(polls < 30000);
  }
}

static belay_status fail_on_a_worker(void *arrived, int64_t begin, int64_t end) {
  BELAY_TRY(meet(arrived, begin, end));
  return belay_pool_thread_index() == 0 ? BELAY_OK
                                        : belay_fail(BELAY_KERNEL_FAULT, "from a worker");
}

static void test_a_workers_failure_reaches_the_caller(void **state) {
  (void)state;
  atomic_int arrived = 0;
  assert_fails(belay_parallel_for(thread_count, 1, fail_on_a_worker, &arrived), BELAY_KERNEL_FAULT,
               "from a worker");
  assert_true(visits_each_once(100, 1));
}

static belay_status expect_whole(void *context, int64_t begin, int64_t end) {
  (void)context;
  return begin == 0 && end == 100 ? BELAY_OK : belay_fail(BELAY_INTERNAL, "it was split");
}

static belay_status nest(void *context, int64_t begin, int64_t end) {
  (void)begin;
  (void)end;
  return belay_parallel_for(100, 1, expect_whole, context);
}

static void test_an_inner_loop_stays_on_its_thread(void **state) {
  (void)state;
  assert_ok(belay_parallel_for(64, 1, nest, NULL));
}

static void *run_loops(void *index) {
  for (int i = 0; i < 40; ++i)
    if (!visits_each_once(1000 + i, 1 + (intptr_t)index)) return "an item was missed or repeated";
  return NULL;
}

static void test_many_threads_run_loops_at_once(void **state) {
  (void)state;
  test_on_threads(40, run_loops);
}

static atomic_int held_count;
static atomic_int released;

static belay_status hold(void *context, int64_t begin, int64_t end) {
  (void)context;
  held_count += (int)(end - begin);
  return test_await(&released, 1) ? BELAY_OK : BELAY_INTERNAL;
}

static void *hold_or_pass(void *index) {
  if (!index)
    return belay_parallel_for(thread_count, 1, hold, NULL) == BELAY_OK ? NULL : "never released";
  const bool passed = test_await(&held_count, thread_count) && visits_each_once(1000, 1);
  released = 1;
  return passed ? NULL : "the second loop did not finish";
}

static void test_stuck_workers_do_not_stall_another_loop(void **state) {
  (void)state;
  test_on_threads(2, hold_or_pass);
}

static void test_the_pool_restarts_after_fork(void **state) {
  (void)state;
  assert_true(all_threads_meet());
  test_in_child(all_threads_meet);
}

static void test_a_wrong_setting_is_named(void **state) {
  (void)state;
  setenv("BELAY_THREADS", "0", 1);
  assert_fails(belay_pool_check_setting(), 107000, "BELAY_THREADS is \"0\", but must be");
}

static int run_on(const char *count) {
  setenv("BELAY_THREADS", count, 1);
  thread_count = (int)strtol(count, NULL, 10);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_threads_start_on_first_use),
      cmocka_unit_test(test_every_item_is_done_once),
      cmocka_unit_test(test_the_largest_count_does_not_overflow),
      cmocka_unit_test(test_idle_workers_sleep_and_all_wake),
      cmocka_unit_test(test_a_workers_failure_reaches_the_caller),
      cmocka_unit_test(test_an_inner_loop_stays_on_its_thread),
      cmocka_unit_test(test_many_threads_run_loops_at_once),
      cmocka_unit_test(test_stuck_workers_do_not_stall_another_loop),
      cmocka_unit_test(test_the_pool_restarts_after_fork),
      cmocka_unit_test(test_a_wrong_setting_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

// A process cannot change its thread count. The child has more threads than a loop has shares.
int main(void) {
  const pid_t child = fork();
  if (child == 0) return run_on("67");
  int status = -1;
  return waitpid(child, &status, 0) != child || status != 0 || run_on("4");
}
