#include <sched.h>
#include <string.h>

#include "base/cores.h"
#include "support/threads.h"

static cpu_set_t allowed, shared;

// Arrives on the shared core, though it is allowed on all. Gives whether it has left.
static void *arrive(void *may_move) {
  cpu_set_t after;
  if (sched_setaffinity(0, sizeof shared, &shared) ||
      sched_setaffinity(0, sizeof allowed, &allowed))
    return NULL;
  belay_cores_check_in(may_move != NULL);
  const bool has_left = !CPU_ISSET(sched_getcpu(), &shared);
  belay_cores_check_out();
  if (sched_getaffinity(0, sizeof after, &after) || !CPU_EQUAL(&after, &allowed)) return NULL;
  return has_left ? "left" : "stayed";
}

// The kernel may move a thread at any time too, so only most arrivals are sure to go one way.
static bool most_leave(bool may_move) {
  enum { ARRIVALS = 41 };
  int count = 0;
  for (int i = 0; i < ARRIVALS; ++i) {
    pthread_t thread;
    void *result = NULL;
    belay_cores_check_in(false);
    assert_int_equal(pthread_create(&thread, NULL, arrive, may_move ? &count : NULL), 0);
    assert_int_equal(pthread_join(thread, &result), 0);
    assert_non_null(result);
    count += strcmp(result, "left") == 0;
  }
  return count > ARRIVALS / 2;
}

static void test_only_a_worker_leaves_a_taken_core_and_it_keeps_its_affinity(void **state) {
  (void)state;
  assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) skip();
  CPU_SET(sched_getcpu(), &shared);
  assert_int_equal(sched_setaffinity(0, sizeof shared, &shared), 0);
  assert_true(most_leave(true));
  assert_false(most_leave(false));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_only_a_worker_leaves_a_taken_core_and_it_keeps_its_affinity)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
