// What hardware refuses of the runtime, each beside the corrected program.
#include <stdio.h>

#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_mul.h"
#include "base/chip.h"
#include "runtime/fixture.h"

static uint64_t number;
static uint64_t *device;
static char finding[BELAY_MESSAGE_CAPACITY];

static void hear(const belay_chip_finding *heard) {
  (void)snprintf(finding, sizeof finding, "%s", heard->sentence);
}

// That a finding with `fragment` has come since the last call, or for null that none has.
static void assert_finding(const char *fragment) {
  if (fragment ? !strstr(finding, fragment) : *finding != '\0')
    fail_msg("the finding is \"%s\"", finding);
  *finding = '\0';
}

static void become(const char *chip, const char *limits) {
  assert_ok(aclFinalize());
  setenv("BELAY_SOC", chip, 1);
  setenv("BELAY_CHIP_LIMITS", limits, 1);
  assert_ok(start_runtime(NULL));
  belay_chip_listen(hear);
  *finding = '\0';
  if (!device) device = new_memory(64);
}

static void begin(aclmdlRICaptureMode mode) { assert_ok(aclmdlRICaptureBegin(stream, mode)); }

static aclError end(void) {
  aclmdlRI graph = &graph;
  const aclError error = aclmdlRICaptureEnd(stream, &graph);
  if (error) assert_null(graph);
  return error ? error : aclmdlRIDestroy(graph);
}

// ---- Capture

static aclError move_at_once(int way) {
  uint64_t host = 0;
  switch (way) {
    case 0: return aclrtMemcpy(device, 8, &host, 8, ACL_MEMCPY_HOST_TO_DEVICE);
    case 1: return aclrtMemcpy2d(&host, 8, device, 8, 8, 1, ACL_MEMCPY_DEVICE_TO_HOST);
    case 2: return aclrtMemset(device, 8, 0, 8);
    default: return aclrtMemcpyAsync(device, 8, &host, 8, ACL_MEMCPY_HOST_TO_DEVICE, new_stream());
  }
}

static void test_moving_memory_at_once_fails_the_call_and_the_capture(void **state) {
  (void)state;
  become("A2", "on");
  for (int way = 0; way < 4; ++way) {
    aclmdlRICaptureStatus status;
    begin(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    assert_fails(move_at_once(way), 107030, "this thread is capturing a graph in GLOBAL mode");
    assert_ok(aclmdlRICaptureGetInfo(stream, &status, NULL));
    assert_int_equal(status, ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED);
    assert_fails(append(stream, TINY, &number, 1), 507903, "because of aclrtMem");
    assert_fails(end(), 507903, "GLOBAL mode");
    assert_ok(move_at_once(way));
  }
  become("A2", "off");
  begin(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  assert_ok(move_at_once(0));
  assert_ok(end());
}

static aclmdlRICaptureMode mover_mode;
static aclError mover_error;

static void *move_in_mode(void *unused) {
  (void)unused;
  aclmdlRICaptureMode mode = mover_mode;
  mover_error = aclrtSetDevice(0) | aclmdlRICaptureThreadExchangeMode(&mode);
  mover_error |= move_at_once(0);
  mover_error |= aclmdlRICaptureThreadExchangeMode(&mode);
  return mode == mover_mode ? NULL : "the mode did not come back";
}

static void test_the_two_modes_decide_which_threads_are_bound(void **state) {
  (void)state;
  // By the capture's mode and the thread's: 'b' binds both its own thread and others, 'o' its own.
  static const char bound[3][4] = {"bo-", "bo-", "---"};
  become("A2", "on");
  for (int i = 0; i < 3 * 3 * 2; ++i) {
    const bool is_own = i % 2;
    mover_mode = (aclmdlRICaptureMode)(i / 2 % 3);
    begin((aclmdlRICaptureMode)(i / 6));
    if (is_own)
      assert_null(move_in_mode(NULL));
    else
      test_on_threads(1, move_in_mode);
    const char rule = bound[i / 6][mover_mode];
    const bool fails = rule == 'b' || (rule == 'o' && is_own);
    assert_int_equal(mover_error, fails ? 107030 : 0);
    assert_int_equal(end(), fails ? 507903 : 0);
  }
}

static void test_nothing_that_is_capturing_can_be_waited_for(void **state) {
  (void)state;
  become("A2", "on");
  aclrtStreamStatus status;
  begin(ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
  assert_fails(aclrtSynchronizeStream(stream), 107027, "end the capture");
  assert_fails(aclrtStreamQuery(stream, &status), 107027, "end the capture");
  assert_fails(aclrtSynchronizeDevice(), 107027, "of device 0 is capturing");
  assert_ok(aclrtSetDevice(1));
  assert_ok(aclrtSynchronizeDevice());
  assert_ok(aclrtSetDevice(0));
  assert_ok(end());
  assert_ok(aclrtStreamQuery(stream, &status) | aclrtSynchronizeDevice());
}

static void test_the_default_stream_has_no_part_in_a_capture(void **state) {
  (void)state;
  become("A2", "on");
  aclrtEvent event = new_event();
  assert_fails(aclmdlRICaptureBegin(NULL, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 107031, "default");
  begin(ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
  assert_fails(append(NULL, TINY, &number, 1), 107031, "default");
  assert_fails(aclrtRecordEvent(event, NULL), 107031, "default");
  assert_fails(aclrtStreamWaitEvent(NULL, event), 107031, "default");
  assert_ok(append(new_stream(), TINY, &number, 1));
  assert_ok(end());
  assert_ok(append(NULL, TINY, &number, 1) | aclrtDestroyEvent(event));
}

// In `script`, a digit is work on that stream, and "a>b" makes b wait for a. Stream 0 captures.
static aclError capture_script(const char *script) {
  aclrtStream streams[] = {stream, new_stream(), new_stream()};
  begin(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  for (const char *next = script; *next; next += next[1] == '>' ? 3 : 1) {
    if (next[1] == '>')
      follow(streams[next[2] - '0'], streams[*next - '0']);
    else if (*next != ' ')
      assert_ok(append(streams[*next - '0'], TINY, &number, 1));
  }
  return end();
}

static void test_side_streams_must_be_joined_back(void **state) {
  (void)state;
  become("A3", "on");
  assert_fails(capture_script("0>1 1"), 107025, "has not waited for");
  assert_ok(capture_script("0>1 1 1>0"));
  assert_fails(capture_script("0>1 1 1>0 1"), 107025, "has not waited for");
  assert_fails(capture_script("0>1 0>2 1 2>0 1>2"), 107025, "has not waited for");
  assert_ok(capture_script("0>1 0>2 1 1>2 2>0"));
  assert_ok(capture_script("0 0>1"));
}

static void test_the_first_generation_has_no_capture(void **state) {
  (void)state;
  become("910A", "on");
  assert_fails(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 200001, "910A");
  become("310P", "on");
  begin(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
  assert_ok(end());
}

// ---- Streams, events and devices

static void test_contexts_streams_and_graphs_share_the_chips_streams(void **state) {
  (void)state;
  static const struct {
    const char *chip;
    int graph_count;  // beside a context, and three streams
  } cases[] = {{"A2", 1984 - 1 - 3}, {"310P", 1024 - 2 - 3}};
  static aclmdlRI graphs[2048];
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    become(cases[i].chip, "on");
    aclrtStream side = new_stream();
    aclrtStream spare = new_stream();
    aclrtContext context = NULL;
    int count = 0;
    while (aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL) == 0 && count < 2048)
      assert_ok(aclmdlRICaptureEnd(stream, &graphs[count++]));
    assert_int_equal(count, cases[i].graph_count);
    assert_fails(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 207008, "streams");
    assert_fails(aclrtCreateStream(&(aclrtStream){0}), 207008, "graphs that are not destroyed");
    assert_fails(aclrtCreateContext(&context, 0), 207008, "device 0");
    assert_ok(aclrtDestroyStream(spare));
    aclrtEvent event = new_event();
    begin(ACL_MODEL_RI_CAPTURE_MODE_GLOBAL);
    assert_ok(aclrtRecordEvent(event, stream));
    assert_fails(aclrtStreamWaitEvent(side, event), 207005, "streams");
    assert_ok(aclmdlRIDestroy(graphs[--count]));
    assert_ok(aclrtStreamWaitEvent(side, event));
    assert_ok(end() | aclrtDestroyEvent(event));
    assert_ok(aclrtSetDevice(1));
    new_stream();
    while (count > 0) assert_ok(aclmdlRIDestroy(graphs[--count]));
  }
}

static void test_events_that_order_streams_are_counted(void **state) {
  (void)state;
  static aclrtEvent events[1023];
  aclrtEvent extra = NULL;
  become("310P", "on");
  for (int i = 0; i < 1023; ++i) events[i] = new_event();
  assert_fails(aclrtCreateEventWithFlag(&extra, ACL_EVENT_SYNC), 207007, "1024 events");
  assert_ok(aclrtCreateEventExWithFlag(&extra, ACL_EVENT_SYNC));
  assert_ok(aclrtDestroyEvent(extra) | aclrtDestroyEvent(events[0]));
  events[0] = new_event();
  for (int i = 0; i < 1023; ++i) assert_ok(aclrtDestroyEvent(events[i]));
}

static void test_an_events_flag_and_form_limit_its_uses(void **state) {
  (void)state;
  become("A2", "on");
  aclrtEvent ex = NULL;
  aclrtEvent timer = NULL;
  aclrtEvent plain = new_event();
  assert_ok(aclrtCreateEventExWithFlag(&ex, ACL_EVENT_SYNC));
  assert_ok(aclrtCreateEventWithFlag(&timer, ACL_EVENT_TIME_LINE));
  assert_fails(aclrtResetEvent(ex, stream), 200001, "needs no reset");
  assert_fails(aclrtQueryEvent(ex, &(aclrtEventStatus){0}), 200001, "aclrtQueryEventStatus");
  assert_fails(aclrtQueryEventWaitStatus(ex, &(aclrtEventWaitStatus){0}), 200001, "ExWithFlag");
  assert_ok(aclrtQueryEventStatus(ex, &(aclrtEventRecordedStatus){0}));
  assert_ok(aclrtStreamWaitEvent(stream, ex) | aclrtResetEvent(plain, stream));
  assert_finding(NULL);
  assert_ok(aclrtStreamWaitEvent(stream, timer));
  assert_finding("flag 0x8, but must have ACL_EVENT_SYNC");
  assert_ok(aclrtDestroyEvent(ex) | aclrtDestroyEvent(timer) | aclrtDestroyEvent(plain));
}

static void test_a_stream_is_destroyed_from_its_own_device(void **state) {
  (void)state;
  become("A2", "on");
  assert_ok(aclrtSetDevice(1));
  assert_fails(aclrtDestroyStream(stream), 107003, "on device 0, which must be current");
  assert_fails(aclrtDestroyStreamForce(stream), 107003, "another, on device 1");
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtDestroyStream(stream));
  assert_finding(NULL);
}

static void test_no_queued_copy_stays_within_the_host(void **state) {
  (void)state;
  uint64_t host[2] = {1, 0};
  become("A2", "on");
  assert_fails(aclrtMemcpyAsync(host + 1, 8, host, 8, ACL_MEMCPY_HOST_TO_HOST, stream), 207000,
               "only aclrtMemcpy");
  assert_int_equal(host[1], 0);
  assert_ok(aclrtMemcpy(host + 1, 8, host, 8, ACL_MEMCPY_HOST_TO_HOST));
  assert_int_equal(host[1], 1);
}

static void test_the_executor_of_a_copy_may_not_be_repeatable(void **state) {
  (void)state;
  become("A2", "on");
  static const int64_t one = 1;
  aclTensor *x = aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, device);
  aclTensor *y = aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, device + 1);
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  assert_ok(aclnnInplaceMulGetWorkspaceSize(x, y, &size, &executor));
  assert_ok(aclSetAclOpExecutorRepeatable(executor));
  assert_ok(aclDestroyAclOpExecutor(executor));
  assert_finding(NULL);
  assert_ok(aclnnInplaceCopyGetWorkspaceSize(x, y, &size, &executor));
  assert_ok(aclSetAclOpExecutorRepeatable(executor));
  assert_finding("executor is of aclnnInplaceCopy");
  assert_ok(aclDestroyAclOpExecutor(executor) | aclDestroyTensor(x) | aclDestroyTensor(y));
}

static void test_resets_are_counted_against_sets(void **state) {
  (void)state;
  become("A2", "on");
  int32_t active = -1;
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtResetDevice(0));
  assert_ok(append(stream, TINY, &number, 1) | append(NULL, TINY, &number, 1));
  assert_finding(NULL);
  assert_ok(append(stream, LARGE, &number, -1));
  assert_fails(aclrtResetDevice(0), 507035, "digit is -1");
  assert_ok(aclrtGetPrimaryCtxState(0, NULL, &active));
  assert_int_equal(active, 0);
  assert_ok(aclrtSynchronizeDevice());
  assert_finding("this thread's context ended");
  assert_ok(aclrtSetDevice(0));
  assert_ok(append(new_stream(), TINY, &number, 1) | append(NULL, TINY, &number, 1));
  assert_finding(NULL);
  assert_ok(aclrtDestroyStream(stream));
  assert_finding("stream ended");
}

static void test_a_forced_reset_ends_the_primary_context(void **state) {
  (void)state;
  become("A2", "on");
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtResetDeviceForce(0));
  assert_fails(aclrtSynchronizeStream(stream), 107017, "destroyed");
  assert_fails(aclrtGetMemInfo(ACL_HBM_MEM, &(size_t){0}, &(size_t){0}), 107002, "aclrtSetDevice");
  assert_fails(aclrtResetDevice(0), 107002, "since aclrtResetDeviceForce");
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtResetDevice(0));
}

static aclError waiter_error;

static void *abort_or_wait(void *index) {
  static gate blocker;
  static atomic_int is_closed;
  if (index == 0) {
    (void)aclrtLaunchHostFunc(stream, wait_at_gate, &blocker);
    (void)append(stream, TINY, &number, 1);
    is_closed = 1;
    // Until the abort has begun, the wait runs out of time.
    while ((waiter_error = aclrtSynchronizeStreamWithTimeout(stream, 1)) == 507046) continue;
    blocker.open = 1;
    return NULL;
  }
  return test_await(&is_closed, 1) && aclrtStreamAbort(stream) == 0 ? NULL : "the abort failed";
}

static void test_an_abort_drops_queued_work_and_tells_those_who_wait(void **state) {
  (void)state;
  become("A2", "on");
  number = 0;
  test_on_threads(2, abort_or_wait);
  assert_int_equal(waiter_error, 107023);
  assert_ok(append(stream, TINY, &number, 2));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(number, 2);
}

static void test_the_profile_answers_questions_about_the_chip(void **state) {
  (void)state;
  static const struct {
    const char *chip, *name;
    int64_t cube_cores, vector_cores;
    int32_t is_new;
  } cases[] = {{"A2", "Ascend910B3", 24, 48, 1}, {"310P", "Ascend310P3", 10, 8, 0}};
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    become(cases[i].chip, "on");
    int64_t cores[2];
    int32_t answers[2];
    aclrtFloatOverflowMode mode;
    const aclCannAttr *list = NULL;
    size_t count = 0;
    assert_string_equal(aclrtGetSocName(), cases[i].name);
    assert_ok(aclGetDeviceCapability(0, ACL_DEVICE_INFO_AI_CORE_NUM, &cores[0]));
    assert_ok(aclGetDeviceCapability(0, ACL_DEVICE_INFO_VECTOR_CORE_NUM, &cores[1]));
    assert_true(cores[0] == cases[i].cube_cores && cores[1] == cases[i].vector_cores);
    assert_ok(aclGetCannAttribute(ACL_CANN_ATTR_INF_NAN, &answers[0]));
    assert_ok(aclGetCannAttribute(ACL_CANN_ATTR_BF16, &answers[1]));
    assert_true(answers[0] == cases[i].is_new && answers[1] == cases[i].is_new);
    assert_ok(aclGetCannAttributeList(&list, &count));
    assert_int_equal(list[count - 1],
                     cases[i].is_new ? ACL_CANN_ATTR_BF16 : ACL_CANN_ATTR_JIT_COMPILE);
    assert_ok(aclrtGetDeviceSatMode(&mode));
    assert_int_equal(mode == ACL_RT_OVERFLOW_MODE_INFNAN, cases[i].is_new);
    assert_int_equal(aclrtSetDeviceSatMode(ACL_RT_OVERFLOW_MODE_INFNAN),
                     cases[i].is_new ? 0 : 200001);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_moving_memory_at_once_fails_the_call_and_the_capture),
      runtime_test(test_the_two_modes_decide_which_threads_are_bound),
      runtime_test(test_nothing_that_is_capturing_can_be_waited_for),
      runtime_test(test_the_default_stream_has_no_part_in_a_capture),
      runtime_test(test_side_streams_must_be_joined_back),
      runtime_test(test_the_first_generation_has_no_capture),
      runtime_test(test_contexts_streams_and_graphs_share_the_chips_streams),
      runtime_test(test_events_that_order_streams_are_counted),
      runtime_test(test_an_events_flag_and_form_limit_its_uses),
      runtime_test(test_a_stream_is_destroyed_from_its_own_device),
      runtime_test(test_no_queued_copy_stays_within_the_host),
      runtime_test(test_the_executor_of_a_copy_may_not_be_repeatable),
      runtime_test(test_resets_are_counted_against_sets),
      runtime_test(test_a_forced_reset_ends_the_primary_context),
      runtime_test(test_an_abort_drops_queued_work_and_tells_those_who_wait),
      runtime_test(test_the_profile_answers_questions_about_the_chip),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
