// Values and external events, and what a graph does with them: task groups and conditions.
#include "runtime/fixture.h"

static uint64_t number;

static uint64_t *new_word(uint64_t value) {
  uint64_t *word = new_memory(sizeof *word);
  test_poke(word, value);
  return word;
}

static aclrtEvent new_external_event(void) {
  aclrtEvent event = NULL;
  assert_ok(aclrtCreateEventWithFlag(&event, ACL_EVENT_EXTERNAL));
  return event;
}

static void assert_held(aclrtStream which) {
  assert_int_equal(aclrtSynchronizeStreamWithTimeout(which, 5), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
}

static void begin_capture(void) {
  number = 0;
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static aclmdlRI end_capture(aclrtStream which) {
  aclmdlRI graph = NULL;
  assert_ok(aclmdlRICaptureEnd(which, &graph));
  return graph;
}

static void test_each_test_of_a_value_holds_until_it_is_met(void **state) {
  (void)state;
  static const struct {
    uint32_t flag;
    uint64_t value, fails, passes;
  } cases[] = {{ACL_STREAM_WAIT_VALUE_GEQ, UINT64_C(1) << 40, 7, UINT64_MAX},
               {ACL_STREAM_WAIT_VALUE_EQ, 5, 6, 5},
               {ACL_STREAM_WAIT_VALUE_AND, 6, 9, 2},
               {ACL_STREAM_WAIT_VALUE_NOR, ~UINT64_C(4), 4, 3}};
  aclrtStream side = new_stream();
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    uint64_t *word = new_word(cases[i].fails);
    number = 0;
    assert_ok(aclrtValueWait(word, cases[i].value, cases[i].flag, stream));
    assert_ok(append(stream, TINY, &number, 2));
    assert_held(stream);
    assert_ok(append(side, LARGE, &number, 1) | aclrtValueWrite(word, cases[i].passes, 0, side));
    assert_ok(aclrtSynchronizeStream(stream));
    assert_true(number == 12 && test_peek(word) == cases[i].passes);
    assert_ok(aclrtFree(word));
  }
}

static void test_any_write_ends_a_wait_and_so_does_an_abort(void **state) {
  (void)state;
  uint64_t *word = new_word(0);
  assert_ok(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  assert_held(stream);
  assert_ok(aclrtMemsetAsync(word, 8, 1, 1, NULL) | aclrtSynchronizeStream(stream));

  number = 0;
  assert_ok(aclrtValueWait(word, 2, ACL_STREAM_WAIT_VALUE_EQ, stream));
  assert_ok(append(stream, TINY, &number, 1) | aclrtValueWrite(word, 3, 0, stream));
  assert_ok(aclrtStreamAbort(stream));
  assert_true(number == 0 && test_peek(word) == 1);
  assert_ok(aclrtFree(word));
}

static void test_a_held_stream_takes_no_thread_and_blocks_no_allocation(void **state) {
  (void)state;
  enum { STREAMS = 40 };
  uint64_t *word = new_word(0);
  number = 0;
  for (int i = STREAMS; i > 0; --i) {
    aclrtStream each = new_stream();
    assert_ok(aclrtValueWait(word, (uint64_t)i, ACL_STREAM_WAIT_VALUE_EQ, each));
    assert_ok(aclrtValueWrite(word, (uint64_t)i + 1, 0, each));
  }
  for (int i = 0; i < 3; ++i) assert_ok(aclrtFree(new_memory(200 << 20)));
  assert_ok(aclrtValueWrite(word, 1, 0, stream) | aclrtSynchronizeDevice());
  assert_int_equal(test_peek(word), STREAMS + 1);
  assert_ok(aclrtFree(word));
}

static void test_an_external_event_is_a_flag(void **state) {
  (void)state;
  aclrtEvent event = new_external_event();
  aclrtStream side = new_stream();
  number = 0;
  assert_ok(aclrtStreamWaitEvent(stream, event) | append(stream, TINY, &number, 2));
  assert_held(stream);
  assert_ok(append(side, LARGE, &number, 1) | aclrtRecordEvent(event, side));
  assert_ok(aclrtSynchronizeEvent(event));
  assert_ok(aclrtStreamWaitEvent(stream, event) | aclrtSynchronizeStream(stream));
  assert_int_equal(number, 12);
  assert_ok(aclrtResetEvent(event, stream) | aclrtStreamWaitEvent(stream, event));
  assert_held(stream);
  assert_ok(aclrtRecordEvent(event, side) | aclrtDestroyEvent(event));
  assert_ok(aclrtSynchronizeStream(stream));
}

static aclrtTaskGrp capture_group(aclrtEvent event, int64_t digit) {
  aclrtTaskGrp group = NULL;
  assert_ok(aclrtStreamWaitEvent(stream, event) | aclrtResetEvent(event, stream));
  assert_ok(aclmdlRICaptureTaskGrpBegin(stream) | append(stream, TINY, &number, digit));
  assert_ok(aclmdlRICaptureTaskGrpEnd(stream, &group));
  return group;
}

static void update(aclrtStream which, aclrtTaskGrp group, int64_t digit) {
  assert_ok(aclmdlRICaptureTaskUpdateBegin(which, group) | append(which, TINY, &number, digit));
  assert_ok(aclmdlRICaptureTaskUpdateEnd(which));
}

static void test_groups_are_updated_while_a_replay_waits(void **state) {
  (void)state;
  aclrtEvent events[] = {new_external_event(), new_external_event()};
  aclrtStream side = new_stream();
  uint64_t other = 0;
  begin_capture();
  aclrtTaskGrp first = capture_group(events[0], 9);
  assert_ok(append(stream, LARGE, &number, 0));
  // More than a queue holds.
  for (int i = 0; i < 20000; ++i) assert_ok(append(stream, TINY, &other, 0));
  aclrtTaskGrp second = capture_group(events[1], 8);
  aclmdlRI graph = end_capture(stream);
  for (int64_t step = 1; step < 5; ++step) {
    number = 0;
    assert_ok(aclmdlRIExecuteAsync(graph, stream));
    update(side, first, step);
    assert_ok(aclrtSynchronizeStream(side));
    assert_int_equal(number, 0);
    assert_ok(aclrtRecordEvent(events[0], side));
    if (step > 2) update(side, second, step + 1);
    assert_ok(aclrtRecordEvent(events[1], side));
    if (step == 4) assert_ok(aclmdlRIDestroy(graph));
    assert_ok(aclrtSynchronizeDevice());
    assert_int_equal(number, 100 * step + (step > 2 ? step + 1 : 8));
  }
  assert_fails(aclmdlRICaptureTaskUpdateBegin(side, first), 107017, "a task group that has been");
  assert_int_equal(append_program(TINY)->ref.count, 1);
  assert_ok(aclrtDestroyEvent(events[0]) | aclrtDestroyEvent(events[1]));
}

static void test_an_update_keeps_its_place_and_its_memory(void **state) {
  (void)state;
  aclrtStream side = new_stream();
  aclrtTaskGrp group = NULL;
  gate blocker;
  begin_capture();
  assert_ok(aclmdlRICaptureTaskGrpBegin(stream) | append(stream, TINY, &number, 1));
  assert_ok(aclmdlRICaptureTaskGrpEnd(stream, &group));
  aclmdlRI graph = end_capture(stream);
  close_gate(&blocker, side);
  update(side, group, 2);
  assert_ok(aclmdlRIExecute(graph, -1));
  open_gate_and_wait(&blocker, side);
  assert_ok(aclmdlRIExecute(graph, -1));
  assert_int_equal(number, 12);

  const size_t before_bytes = free_memory_bytes();
  for (uint64_t i = 0; i < 10; ++i) {
    uint64_t *table = new_memory(4 << 20);
    test_poke(table, i);
    assert_ok(aclmdlRICaptureTaskUpdateBegin(side, group));
    assert_ok(append_from(side, TINY, &number, table, 3) | aclmdlRICaptureTaskUpdateEnd(side));
    assert_ok(aclrtFree(table) | aclrtSynchronizeStream(side) | aclmdlRIExecute(graph, -1));
    assert_int_equal(number, 10 * i + 3);
    assert_true(before_bytes - free_memory_bytes() <= 8 << 20);
  }
  assert_ok(aclmdlRIDestroy(graph));
  assert_int_equal(free_memory_bytes(), before_bytes);
}

static void test_a_graph_may_wait_for_its_own_later_store(void **state) {
  (void)state;
  aclrtEvent event = new_external_event();
  aclrtStream side = new_stream();
  begin_capture();
  follow(side, stream);
  assert_ok(aclrtStreamWaitEvent(side, event) | aclrtResetEvent(event, side));
  assert_ok(append(side, TINY, &number, 2));
  assert_ok(append(stream, TINY, &number, 1) | aclrtRecordEvent(event, stream));
  follow(stream, side);
  assert_ok(append(stream, TINY, &number, 3));
  aclmdlRI graph = end_capture(stream);
  assert_ok(aclmdlRIExecute(graph, 10000) | aclmdlRIExecute(graph, 10000));
  assert_int_equal(number, 123123);
  assert_fails(aclrtSynchronizeEvent(event), 107028, "recorded in a capture");
  assert_ok(aclmdlRIDestroy(graph) | aclrtDestroyEvent(event));
}

static void begin_if(aclrtStream outer, aclrtStream inner, const uint64_t *predicate) {
  aclmdlRI graph = NULL;
  aclmdlRI body = NULL;
  aclmdlRICondTaskParams params = {NULL, ACL_MODEL_RI_COND_TYPE_IF, 1, &body};
  uint64_t *word = NULL;
  assert_ok(aclmdlRICaptureGetInfo(outer, NULL, &graph));
  assert_ok(
      aclmdlRICondHandleCreate(graph, 0, ACL_MODEL_RI_COND_HANDLE_ASSIGN_DEFAULT, &params.handle));
  assert_ok(aclmdlRICondHandleGetCondPtr(params.handle, &word));
  assert_ok(aclrtMemcpyAsync(word, 8, predicate, 1, ACL_MEMCPY_DEVICE_TO_DEVICE, outer));
  assert_ok(aclmdlRIAddCondTask(params, outer, 0));
  assert_ok(aclmdlRICaptureToModelRIBegin(inner, body, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static void test_conditions_nest(void **state) {
  (void)state;
  uint64_t *predicates[] = {new_word(0), new_word(0)};
  aclrtStream outer = new_stream();
  aclrtStream inner = new_stream();
  const size_t before_bytes = free_memory_bytes();
  begin_capture();
  begin_if(stream, outer, predicates[0]);
  assert_ok(append(outer, TINY, &number, 1));
  begin_if(outer, inner, predicates[1]);
  assert_ok(append(inner, LARGE, &number, 2));
  aclmdlRI body = end_capture(inner);
  end_capture(outer);
  assert_ok(append(stream, TINY, &number, 3));
  begin_if(stream, outer, predicates[1]);
  assert_ok(append(outer, TINY, &number, 4));
  end_capture(outer);
  aclmdlRI graph = end_capture(stream);
  static const uint64_t expected[] = {3, 13, 34, 1234};
  for (uint64_t i = 0; i < 8; ++i) {
    test_poke(predicates[0], i & 1);
    test_poke(predicates[1], i & 2);
    number = 0;
    assert_ok(aclmdlRIExecute(graph, -1));
    assert_int_equal(number, expected[i % 4]);
  }
  uint32_t ids[3] = {0};
  assert_ok(aclmdlRIGetId(graph, ids) | aclmdlRIGetId(body, ids + 1) |
            aclmdlRIGetId(graph, ids + 2));
  assert_true(ids[0] != ids[1] && ids[0] == ids[2]);
  assert_fails(aclmdlRIDestroy(body), 107000, "the body of a condition");
  assert_ok(aclmdlRIDestroy(graph));
  assert_int_equal(free_memory_bytes(), before_bytes);

  begin_capture();
  begin_if(stream, outer, predicates[0]);
  assert_fails(aclmdlRICaptureEnd(stream, &graph), 507903, "whose own capture had not ended");
  assert_ok(aclrtSynchronizeDevice() | aclrtFree(predicates[0]) | aclrtFree(predicates[1]));
}

static void test_misuse_is_refused(void **state) {
  (void)state;
  uint64_t *word = new_word(0);
  aclrtEvent event = new_event();
  aclrtTaskGrp group = NULL;
  aclmdlRI graph = NULL;
  assert_fails(aclrtValueWait(&number, 0, 0, stream), 107000, "device or pinned memory");
  assert_fails(aclrtValueWrite((char *)word + 4, 0, 0, stream), 107008, "a multiple of 8");
  assert_fails(aclrtValueWait(word, 0, 4, stream), 107000, "flag is 4");
  assert_fails(aclmdlRICaptureTaskGrpBegin(stream), 107029, "not capturing");
  assert_fails(aclmdlRICaptureTaskUpdateEnd(stream), 107000, "no update open");

  begin_capture();
  assert_fails(aclmdlRICaptureTaskGrpEnd(stream, &group), 107000, "no task group open");
  assert_ok(aclmdlRICaptureTaskGrpBegin(stream) | append(stream, TINY, &number, 1));
  assert_fails(aclmdlRICaptureTaskGrpBegin(stream), 507009, "another group");
  assert_fails(aclrtValueWrite(word, 0, 0, stream), 507009, "a value");
  assert_fails(aclrtRecordEvent(event, stream), 507009, "an event");
  assert_ok(aclmdlRICaptureTaskGrpEnd(stream, &group));
  assert_fails(aclmdlRICaptureTaskUpdateBegin(stream, group), 107027, "one that is not");
  graph = end_capture(stream);
  assert_ok(aclmdlRICaptureTaskUpdateBegin(stream, group) |
            aclrtMemsetAsync(word, 8, 1, 8, stream));
  assert_fails(aclmdlRICaptureTaskUpdateEnd(stream), 107000, "equal in number and kind");
  assert_ok(aclmdlRIExecute(graph, -1));
  assert_true(number == 1 && test_peek(word) == 0);
  assert_ok(aclmdlRICaptureTaskUpdateBegin(new_stream(), group) | aclmdlRIDestroy(graph));

  begin_capture();
  assert_ok(aclmdlRICaptureTaskGrpBegin(stream));
  assert_fails(aclmdlRICaptureEnd(stream, &graph), 507903, "left open");
  assert_ok(aclrtFree(word) | aclrtDestroyEvent(event));
}

int main(void) {
  setenv("BELAY_CHIP_LIMITS", "on", 1);
  const struct CMUnitTest tests[] = {
      runtime_test(test_each_test_of_a_value_holds_until_it_is_met),
      runtime_test(test_any_write_ends_a_wait_and_so_does_an_abort),
      runtime_test(test_a_held_stream_takes_no_thread_and_blocks_no_allocation),
      runtime_test(test_an_external_event_is_a_flag),
      runtime_test(test_groups_are_updated_while_a_replay_waits),
      runtime_test(test_an_update_keeps_its_place_and_its_memory),
      runtime_test(test_a_graph_may_wait_for_its_own_later_store),
      runtime_test(test_conditions_nest),
      runtime_test(test_misuse_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
