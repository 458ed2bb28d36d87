// A failure in queued work reaches the host, whichever way the host learns that the work is over.
#include <errno.h>
#include <stdio.h>

#include "runtime/fixture.h"

static uint64_t number;
static gate blocker;

static void test_the_next_wait_reports_the_first_fault_once(void **state) {
  (void)state;
  for (work_size size = TINY; size <= LARGE; ++size) {
    number = 0;
    assert_ok(append(stream, size, &number, -1));
    assert_ok(append(stream, size, &number, -2));
    assert_ok(append(stream, size, &number, 5));
    assert_ok(aclrtSynchronizeStream(NULL));
    assert_fails(aclrtSynchronizeStream(stream), 507035, "append: digit is -1");
    assert_string_equal(aclGetRecentErrMsg(), "aclrtSynchronizeStream: append: digit is -1");
    assert_ok(aclrtSynchronizeStream(stream));
    assert_int_equal(number, 5);
  }
}

static void test_device_and_event_waits_report_faults_too(void **state) {
  (void)state;
  assert_ok(append(stream, LARGE, &number, -3));
  assert_fails(aclrtSynchronizeDevice(), 507035, "digit is -3");
  aclrtEvent event = new_event();
  assert_ok(append(stream, LARGE, &number, -4));
  assert_ok(aclrtRecordEvent(event, stream));
  assert_fails(aclrtSynchronizeEvent(event), 507035, "digit is -4");
  assert_ok(aclrtSynchronizeDevice());
  assert_ok(aclrtDestroyEvent(event));
}

static void test_stop_on_failure_skips_work_until_the_report(void **state) {
  (void)state;
  number = 0;
  aclrtStreamAttrValue value = {0};
  assert_ok(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
  assert_ok(aclrtGetStreamAttribute(stream, ACL_STREAM_ATTR_FAILURE_MODE, &value));
  assert_int_equal(value.failureMode, ACL_STOP_ON_FAILURE);
  assert_ok(append(stream, LARGE, &number, -1));
  assert_ok(append(stream, TINY, &number, 8));
  assert_fails(aclrtSynchronizeStream(stream), 507035, "digit is -1");
  assert_ok(append(stream, TINY, &number, 9));
  if (test_is_on_gpu()) assert_ok(aclrtSynchronizeStream(stream));  // the CPU runs it at once
  assert_int_equal(number, 9);
  assert_fails(aclrtSetStreamFailureMode(stream, 2), 107000, "failure mode is 2");
}

static void test_a_fault_reaches_the_streams_that_wait_for_it(void **state) {
  (void)state;
  aclrtStream first = new_stream();
  aclrtStream second = new_stream();
  // The event is reached before the wait is queued, and after.
  for (int is_held = 0; is_held < 2; ++is_held) {
    if (is_held) close_gate(&blocker, first);
    assert_ok(append(first, TINY, &number, -1));
    follow(second, first);
    follow(stream, second);
    follow(first, stream);
    blocker.open = 1;
    assert_fails(aclrtSynchronizeStream(stream), 507035, "waited for, append: digit is -1");
    assert_ok(aclrtSynchronizeDevice());
  }
}

static void test_a_fault_after_the_event_stays_on_its_stream(void **state) {
  (void)state;
  aclrtStream side = new_stream();
  aclrtEvent event = new_event();
  assert_ok(aclrtRecordEvent(event, side));
  assert_ok(append(side, TINY, &number, -1));
  assert_ok(aclrtStreamWaitEvent(stream, event));
  assert_ok(aclrtSynchronizeEvent(event) | aclrtSynchronizeStream(stream));
  assert_fails(aclrtSynchronizeStream(side), 507035, "digit is -1");
  assert_ok(aclrtDestroyEvent(event));
}

static void test_one_fault_does_not_hide_another(void **state) {
  (void)state;
  aclrtStream sides[] = {new_stream(), new_stream()};
  for (int i = 0; i < 2; ++i) {
    assert_ok(append(sides[i], TINY, &number, -1 - i));
    follow(stream, sides[i]);
  }
  assert_ok(append(stream, TINY, &number, -3));
  assert_fails(aclrtSynchronizeStream(sides[0]), 507035, "digit is -1");
  assert_fails(aclrtSynchronizeStream(stream), 507035, "digit is -2; also, append: digit is -3");
  assert_ok(aclrtSynchronizeDevice());
}

static void test_a_replay_brings_the_fault_of_its_side_stream(void **state) {
  (void)state;
  aclrtStream side = new_stream();
  aclmdlRI graph = NULL;
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  follow(side, stream);
  assert_ok(append(side, TINY, &number, -1));
  follow(stream, side);
  assert_ok(aclmdlRICaptureEnd(stream, &graph));
  assert_ok(aclmdlRIExecuteAsync(graph, stream) | aclmdlRIDestroy(graph));
  assert_fails(aclrtSynchronizeStream(stream), 507035, "digit is -1");
}

static void test_polling_tells_of_a_fault_and_leaves_it(void **state) {
  (void)state;
  aclrtEvent event = new_event();
  assert_ok(append(stream, LARGE, &number, -1));
  assert_ok(aclrtRecordEvent(event, stream));
  aclrtEventRecordedStatus recorded = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  aclError error = 0;
  while (!error && !recorded) error = aclrtQueryEventStatus(event, &recorded);
  assert_fails(error, 507035, "digit is -1");
  for (error = 0; !error && status != ACL_STREAM_STATUS_COMPLETE;)
    error = aclrtStreamQuery(stream, &status);
  assert_fails(error, 507035, "digit is -1");
  assert_fails(aclrtSynchronizeStream(stream), 507035, "digit is -1");
  assert_ok(aclrtQueryEventStatus(event, &recorded) | aclrtDestroyEvent(event));
}

static void test_a_pageable_download_is_a_wait(void **state) {
  (void)state;
  uint64_t *device = new_memory(8);
  uint64_t host = 0;
  assert_ok(append(stream, LARGE, device, -1));
  assert_fails(aclrtMemcpyAsync(&host, 8, device, 8, ACL_MEMCPY_DEVICE_TO_HOST, stream), 507035,
               "digit is -1");
  assert_ok(aclrtFree(device));
}

static void test_ending_a_stream_reports_its_fault(void **state) {
  (void)state;
  assert_ok(append(stream, LARGE, &number, -1));
  assert_fails(aclrtDestroyStream(stream), 507035, "digit is -1");
  assert_fails(aclrtSynchronizeStream(stream), 107017, "destroyed");
  aclrtContext context = NULL;
  assert_ok(aclrtCreateContext(&context, 0));
  assert_ok(append(NULL, LARGE, &number, -2));
  assert_fails(aclrtDestroyContext(context), 507035, "digit is -2");
  assert_ok(aclrtSetDevice(0));
  assert_ok(append(NULL, LARGE, &number, -3));
  assert_fails(aclFinalize(), 507035, "digit is -3");
}

static void test_the_message_keeps_the_first_failure_of_a_chain(void **state) {
  (void)state;
  void *memory = NULL;
  (void)aclGetRecentErrMsg();
  assert_int_not_equal(aclrtMalloc(&memory, 0, ACL_MEM_MALLOC_HUGE_FIRST), 0);
  assert_int_not_equal(aclrtMemset(memory, 8, 0, 8), 0);
  assert_fails(aclrtFree(memory), 107000, "aclrtFree: devPtr is null");
  assert_non_null(strstr(aclGetRecentErrMsg(), "aclrtMalloc: size is 0"));
  assert_fails(aclrtSetDevice(9), 107001, "deviceId is 9");
  assert_null(strstr(aclGetRecentErrMsg(), "aclrtMalloc"));
}

static void *refuse_as_torch_npu(void *unused) {
  (void)unused;
  (void)pthread_setname_np(pthread_self(), "acl_thread");
  const aclError error = aclrtMemsetAsync(NULL, 8, 0, 8, stream);
  return error ? "a failure would end the thread" : NULL;
}

static void test_a_refusal_on_torch_npus_thread_fails_in_stream_order(void **state) {
  (void)state;
  number = 0;
  assert_ok(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
  close_gate(&blocker, stream);
  assert_ok(append(stream, TINY, &number, 1));
  test_on_threads(1, refuse_as_torch_npu);
  assert_ok(append(stream, TINY, &number, 2));
  blocker.open = 1;
  assert_fails(aclrtSynchronizeStream(stream), 107000, "aclrtMemsetAsync: devPtr is null");
  assert_int_equal(number, 1);
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  test_on_threads(1, refuse_as_torch_npu);
  assert_fails(aclmdlRICaptureEnd(stream, &(aclmdlRI){0}), 507903, "devPtr is null");
}

static void test_a_free_that_waits_reports_and_still_frees(void **state) {
  (void)state;
  const size_t before_bytes = free_memory_bytes();
  uint64_t *device = new_memory(8);
  void *pinned = NULL;
  assert_ok(append(stream, LARGE, device, -1));
  assert_fails(aclrtFreeWithDevSync(device), 507035, "digit is -1");
  assert_int_equal(free_memory_bytes(), before_bytes);
  assert_ok(aclrtMallocHost(&pinned, 8));
  assert_ok(append(stream, LARGE, &number, -2));
  assert_fails(aclrtFreeHostWithDevSync(pinned), 507035, "digit is -2");
}

// The program as it is run by the test below.
static int fail_and_exit(void) { return start_runtime(NULL) || append(stream, TINY, &number, -1); }

static void test_a_fault_that_nothing_waited_for_is_printed_at_exit(void **state) {
  (void)state;
  test_needs_fork();
  if (test_is_on_gpu()) skip();  // the work may not have run by then
  FILE *log = tmpfile();
  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(log), STDERR_FILENO);
    _exit(execl(program_invocation_name, program_invocation_name, "exit", NULL));
  }
  assert_int_equal(waitpid(child, NULL, 0), child);
  char text[1024] = "";
  assert_true(pread(fileno(log), text, sizeof text - 1, 0) > 0);
  assert_non_null(strstr(text, "no wait reported it: append: digit is -1"));
  (void)fclose(log);
}

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) return fail_and_exit();
  const struct CMUnitTest tests[] = {
      runtime_test(test_the_next_wait_reports_the_first_fault_once),
      runtime_test(test_device_and_event_waits_report_faults_too),
      runtime_test(test_stop_on_failure_skips_work_until_the_report),
      runtime_test(test_a_fault_reaches_the_streams_that_wait_for_it),
      runtime_test(test_a_fault_after_the_event_stays_on_its_stream),
      runtime_test(test_one_fault_does_not_hide_another),
      runtime_test(test_a_replay_brings_the_fault_of_its_side_stream),
      runtime_test(test_polling_tells_of_a_fault_and_leaves_it),
      runtime_test(test_a_pageable_download_is_a_wait),
      runtime_test(test_ending_a_stream_reports_its_fault),
      runtime_test(test_the_message_keeps_the_first_failure_of_a_chain),
      runtime_test(test_a_refusal_on_torch_npus_thread_fails_in_stream_order),
      runtime_test(test_a_free_that_waits_reports_and_still_frees),
      runtime_test(test_a_fault_that_nothing_waited_for_is_printed_at_exit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
