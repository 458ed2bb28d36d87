// Streams, events and callbacks.
#include <sys/syscall.h>

#include "runtime/fixture.h"

static uint64_t number;
static gate blocker;

static void test_a_launch_behind_a_blocked_callback_returns_before_it_runs(void **state) {
  (void)state;
  number = 0;
  close_gate(&blocker, stream);
  assert_ok(append(stream, TINY, &number, 1));
  assert_ok(append(stream, LARGE, &number, 2));
  assert_fails(aclrtSynchronizeStreamWithTimeout(stream, 5), 507046, "still has work");
  assert_fails(aclrtSynchronizeDeviceWithTimeout(0), 507046, "still has work");
  assert_false(is_idle(stream));
  assert_int_equal(number, 0);
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(number, 12);
}

static void test_blocked_streams_hold_up_no_other(void **state) {
  (void)state;
  gate gates[6];
  for (int i = 0; i < 6; ++i) close_gate(&gates[i], new_stream());
  number = 0;
  assert_ok(append(NULL, LARGE, &number, 3));
  assert_ok(aclrtSynchronizeStream(NULL));
  assert_int_equal(number, 3);
  for (int i = 0; i < 6; ++i) gates[i].open = 1;
  assert_ok(aclrtSynchronizeDevice());
}

static void test_destroying_waits_unless_forced(void **state) {
  (void)state;
  number = 0;
  assert_ok(append(stream, LARGE, &number, 1));
  assert_ok(aclrtDestroyStream(stream));
  assert_int_equal(number, 1);
  aclrtStream doomed = new_stream();
  close_gate(&blocker, doomed);
  assert_ok(append(doomed, TINY, &number, 2));
  assert_ok(aclrtDestroyStreamForce(doomed));
  blocker.open = 1;
  assert_ok(aclrtSynchronizeDevice());
  assert_int_equal(number, 1);
}

static void test_wrong_handles_are_always_recognised(void **state) {
  (void)state;
  assert_ok(aclrtDestroyStream(stream));
  for (int i = 0; i < 5000; ++i) {
    aclrtEvent reuses_the_slot = new_event();
    assert_fails(append(stream, TINY, &number, 1), 107017, "a stream that has been destroyed");
    assert_fails(aclrtSynchronizeStream(reuses_the_slot), 107017, "an event, but must be a stream");
    assert_ok(aclrtDestroyEvent(reuses_the_slot));
    assert_fails(aclrtDestroyEvent(reuses_the_slot), 107017, "an event that has been destroyed");
    assert_fails(aclrtSynchronizeStream((void *)(test_random() | 1)), 107017, "stream is 0x");
  }
  assert_fails(aclrtDestroyStream(NULL), 107000, "stream is null");
  assert_fails(aclrtCreateStream(NULL), 107000, "stream is null");
  assert_ok(aclrtCtxGetCurrentDefaultStream(&stream));
  assert_fails(aclrtDestroyStream(stream), 107000, "default");
}

static bool is_complete(aclrtEvent event) {
  aclrtEventRecordedStatus recorded;
  aclrtEventWaitStatus waited;
  aclrtEventStatus old;
  assert_ok(aclrtQueryEventStatus(event, &recorded));
  assert_ok(aclrtQueryEventWaitStatus(event, &waited));
  assert_ok(aclrtQueryEvent(event, &old));
  assert_true((int)recorded != (int)old && (int)waited == (int)old);  // complete is 1, 0 and 0
  return recorded == 1;
}

static void test_a_wait_keeps_the_record_that_it_saw(void **state) {
  (void)state;
  aclrtStream other = new_stream();
  aclrtEvent event = new_event();
  number = 0;
  close_gate(&blocker, stream);
  assert_ok(append(stream, TINY, &number, 1));
  assert_ok(aclrtRecordEvent(event, stream));
  assert_ok(aclrtStreamWaitEvent(other, event));
  assert_ok(append(other, TINY, &number, 2));
  assert_false(is_complete(event));
  assert_fails(aclrtSynchronizeEventWithTimeout(event, 1), 507047, "not complete");
  assert_ok(aclrtRecordEvent(event, NULL));
  if (test_is_on_gpu()) assert_ok(aclrtSynchronizeStream(NULL));  // the CPU records it at once
  assert_true(is_complete(event));
  assert_ok(aclrtDestroyEvent(event));
  assert_fails(aclrtSynchronizeStreamWithTimeout(other, 2), 507046, "still has work");
  open_gate_and_wait(&blocker, other);
  assert_int_equal(number, 12);
}

static void test_an_event_does_not_wait_for_later_work(void **state) {
  (void)state;
  aclrtEvent event = new_event();
  assert_ok(aclrtSynchronizeEvent(event));
  assert_ok(aclrtStreamWaitEvent(stream, event));
  assert_true(is_complete(event) && is_idle(stream));
  number = 0;
  blocker = (gate){0};
  assert_ok(append(stream, LARGE, &number, 6));
  assert_ok(aclrtRecordEvent(event, stream));
  assert_ok(aclrtLaunchHostFunc(stream, wait_at_gate, &blocker));
  assert_ok(aclrtSynchronizeEvent(event));
  assert_int_equal(number, 6);
  open_gate_and_wait(&blocker, stream);
  assert_ok(aclrtDestroyEvent(event));
}

static void test_events_time_the_work_between_them(void **state) {
  (void)state;
  aclrtEvent start = new_event();
  aclrtEvent end = new_event();
  float ms = -1;
  uint64_t start_us = 0;
  uint64_t end_us = 0;
  assert_ok(aclrtRecordEvent(start, stream));
  assert_ok(aclrtSynchronizeEvent(start));
  assert_fails(aclrtEventElapsedTime(&ms, start, end), 107006, "endEvent has no time");
  close_gate(&blocker, stream);
  assert_ok(aclrtRecordEvent(end, stream));
  assert_fails(aclrtEventElapsedTime(&ms, start, end), 507006, "endEvent is not complete");
  usleep(5000);
  open_gate_and_wait(&blocker, stream);
  assert_ok(aclrtEventElapsedTime(&ms, start, end));
  assert_ok(aclrtEventGetTimestamp(start, &start_us));
  assert_ok(aclrtEventGetTimestamp(end, &end_us));
  assert_true(ms >= 5);
  assert_float_equal(ms, (float)(end_us - start_us) / 1000, 0.01);
  assert_ok(aclrtResetEvent(end, stream));
  assert_fails(aclrtEventGetTimestamp(end, &end_us), 107006, "not recorded");
  assert_ok(aclrtDestroyEvent(start) | aclrtDestroyEvent(end));
  assert_fails(aclrtCreateEventExWithFlag(&end, ACL_EVENT_IPC | ACL_EVENT_SYNC), 107000, "alone");
}

static void append_nine(void *target) { *(uint64_t *)target = *(uint64_t *)target * 10 + 9; }

static void test_a_subscribed_thread_runs_callbacks_in_order(void **state) {
  (void)state;
  const uint64_t ids[] = {(uint64_t)pthread_self(), (uint64_t)syscall(SYS_gettid)};
  for (int i = 0; i < 2; ++i) {
    number = 0;
    assert_fails(aclrtLaunchCallback(append_nine, &number, ACL_CALLBACK_BLOCK, stream), 107015,
                 "aclrtSubscribeReport");
    assert_fails(aclrtProcessReport(0), 107012, "no stream");
    assert_ok(aclrtSubscribeReport(ids[i], stream));
    assert_fails(aclrtSubscribeReport(ids[1 - i], stream), 107011, "already");
    assert_fails(aclrtProcessReport(1), 507012, "no callback");
    assert_ok(append(stream, LARGE, &number, 1));
    assert_ok(aclrtLaunchCallback(append_nine, &number, ACL_CALLBACK_BLOCK, stream));
    assert_ok(append(stream, TINY, &number, 2));
    assert_ok(aclrtLaunchCallback(append_nine, &number, ACL_CALLBACK_NO_BLOCK, stream));
    assert_ok(append(stream, TINY, &number, 3));
    assert_ok(aclrtProcessReport(-1));
    assert_ok(aclrtSynchronizeStream(stream));
    assert_int_equal(number, 1923);
    assert_ok(aclrtProcessReport(-1));
    assert_int_equal(number, 19239);
    assert_fails(aclrtUnSubscribeReport(ids[1 - i], stream), 107011, "not subscribed");
    assert_ok(aclrtUnSubscribeReport(ids[i], stream));
  }
}

static void wait_for_own_stream(void *error) {
  *(aclError *)error = aclrtSynchronizeStream(stream);
}

static void test_a_callback_cannot_wait_for_itself(void **state) {
  (void)state;
  aclError error = 0;
  assert_ok(aclrtLaunchHostFunc(stream, wait_for_own_stream, &error));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(error, 107000);
  assert_fails(aclrtLaunchHostFunc(stream, NULL, NULL), 107000, "func is null");
}

static bool goes_on_without_the_lost_work(void) {
  return aclrtSynchronizeStream(stream) == 507000 && strstr(aclGetRecentErrMsg(), "forked") &&
         append(stream, LARGE, &number, 2) == BELAY_OK &&
         aclrtLaunchHostFunc(stream, append_nine, &number) == 0 && aclrtSynchronizeDevice() == 0 &&
         number == 29 && aclFinalize() == 0;
}

static bool is_refused_the_gpu(void) {
  return aclrtSynchronizeStream(stream) == 507000 && append(stream, LARGE, &number, 2) == 507000 &&
         aclrtMemset(&number, 8, 0, 8) == 507000 &&
         strstr(aclGetRecentErrMsg(), "child of a fork") && aclFinalize() == 0;
}

static void test_the_child_of_a_fork_can_use_its_streams(void **state) {
  (void)state;
  test_needs_fork();
  number = 0;
  close_gate(&blocker, stream);
  assert_ok(append(stream, LARGE, &number, 1));
  test_in_child(test_is_on_gpu() ? is_refused_the_gpu : goes_on_without_the_lost_work);
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(number, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_a_launch_behind_a_blocked_callback_returns_before_it_runs),
      runtime_test(test_blocked_streams_hold_up_no_other),
      runtime_test(test_destroying_waits_unless_forced),
      runtime_test(test_wrong_handles_are_always_recognised),
      runtime_test(test_a_wait_keeps_the_record_that_it_saw),
      runtime_test(test_an_event_does_not_wait_for_later_work),
      runtime_test(test_events_time_the_work_between_them),
      runtime_test(test_a_subscribed_thread_runs_callbacks_in_order),
      runtime_test(test_a_callback_cannot_wait_for_itself),
      runtime_test(test_the_child_of_a_fork_can_use_its_streams),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
