// Capture and replay, and random programs over several streams against a sequential model.
#include "runtime/fixture.h"

static uint64_t number;

static void begin_capture(void) {
  number = 0;
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static aclmdlRI end_capture(void) {
  aclmdlRI graph = NULL;
  assert_ok(aclmdlRICaptureEnd(stream, &graph));
  return graph;
}

static void replay_and_destroy(aclmdlRI graph, int count) {
  gate blocker;
  close_gate(&blocker, stream);
  for (int i = 0; i < count; ++i) assert_ok(aclmdlRIExecuteAsync(graph, stream));
  assert_ok(aclmdlRIDestroy(graph));
  open_gate_and_wait(&blocker, stream);
}

static aclmdlRI capturing_into(aclrtStream which) {
  aclmdlRICaptureStatus status;
  aclmdlRI graph = &status;
  assert_ok(aclmdlRICaptureGetInfo(which, &status, &graph));
  assert_int_equal(status, graph != NULL);
  return graph;
}

static void count_call(void *count) { ++*(int *)count; }

static void test_capture_runs_nothing(void **state) {
  (void)state;
  int calls = 0;
  uint64_t *device = new_memory(16);
  assert_ok(aclrtMemset(device, 16, 0, 16));
  begin_capture();
  assert_ok(append(stream, TINY, &number, 1));
  assert_ok(append(stream, LARGE, &number, 2));
  assert_ok(aclrtMemsetAsync(device, 8, 1, 1, stream));
  assert_ok(aclrtMemcpyAsync(device + 1, 8, device, 8, ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
  assert_ok(aclrtLaunchHostFunc(stream, count_call, &calls));
  aclmdlRI graph = capturing_into(stream);
  assert_ptr_equal(end_capture(), graph);
  assert_ok(aclrtSynchronizeDevice());
  assert_true(number == 0 && test_peek(device) == 0 && test_peek(device + 1) == 0 && calls == 0);
  replay_and_destroy(graph, 3);
  assert_true(number == 121212 && test_peek(device + 1) == 1 && calls == 3);
  assert_fails(aclmdlRIExecuteAsync(graph, stream), 107017, "a graph that has been destroyed");
  assert_ok(aclrtFree(device));
}

static void test_events_bring_streams_into_a_capture(void **state) {
  (void)state;
  aclrtStream side = new_stream();
  aclrtEvent event = new_event();
  aclmdlRI graph = NULL;
  begin_capture();
  assert_ok(append(stream, TINY, &number, 1));
  assert_ok(aclrtRecordEvent(event, stream));
  assert_null(capturing_into(side));
  assert_ok(aclrtStreamWaitEvent(side, event));
  assert_ptr_equal(capturing_into(side), capturing_into(stream));
  assert_ok(append(side, TINY, &number, 2));
  assert_ok(aclrtRecordEvent(event, side));
  assert_ok(aclrtStreamWaitEvent(stream, event));
  assert_ok(append(stream, TINY, &number, 3));
  assert_fails(aclrtSynchronizeEvent(event), 107028, "recorded in a capture");
  assert_fails(aclmdlRICaptureEnd(side, &graph), 107036, "began it");
  graph = end_capture();
  assert_ok(aclrtStreamWaitEvent(side, event));
  assert_null(capturing_into(side));
  assert_int_equal(number, 0);
  replay_and_destroy(graph, 2);
  assert_int_equal(number, 123123);
  assert_ok(aclrtDestroyEvent(event));
}

static void test_a_graph_keeps_the_memory_that_it_uses(void **state) {
  (void)state;
  const size_t before_bytes = free_memory_bytes();
  begin_capture();
  uint64_t *table = new_memory(4 << 20);
  test_poke(table + 1000, 4);
  assert_ok(append_from(stream, TINY, &number, &table[1000], 2));
  aclmdlRI graph = end_capture();
  assert_ok(aclrtFree(table));
  assert_int_equal(free_memory_bytes(), before_bytes - (4 << 20));
  replay_and_destroy(graph, 1);
  assert_int_equal(number, 42);
  assert_int_equal(free_memory_bytes(), before_bytes);
}

static void test_only_pinned_memory_is_captured_and_it_is_read_at_replay(void **state) {
  (void)state;
  char *device = new_memory(1);
  char *pinned = NULL;
  char pageable = 'a';
  assert_ok(aclrtMallocHost((void **)&pinned, 1));
  *pinned = 'a';
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  assert_fails(aclrtMemcpyAsync(device, 1, &pageable, 1, ACL_MEMCPY_HOST_TO_DEVICE, stream), 107030,
               "src is pageable");
  assert_fails(aclrtMemcpy2dAsync(&pageable, 1, device, 1, 1, 1, ACL_MEMCPY_DEVICE_TO_HOST, stream),
               107030, "dst is pageable");
  assert_ok(aclrtMemcpyAsync(device, 1, pinned, 1, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  aclmdlRI graph = end_capture();
  *pinned = 'b';
  replay_and_destroy(graph, 1);
  assert_int_equal(test_peek(device), 'b');
  assert_ok(aclrtFree(device) | aclrtFreeHost(pinned));
}

static void test_a_replay_can_be_captured(void **state) {
  (void)state;
  begin_capture();
  assert_ok(append(stream, TINY, &number, 1));
  aclmdlRI inner = end_capture();
  begin_capture();
  assert_ok(aclmdlRIExecuteAsync(inner, stream));
  assert_ok(aclmdlRIDestroy(inner));
  assert_ok(append(stream, TINY, &number, 2));
  replay_and_destroy(end_capture(), 2);
  assert_int_equal(number, 1212);
}

static void test_a_blocking_replay_is_done_on_return(void **state) {
  (void)state;
  begin_capture();
  assert_ok(append(stream, LARGE, &number, 7));
  aclmdlRI graph = end_capture();
  assert_ok(aclmdlRIExecute(graph, -1));
  assert_int_equal(number, 7);
  assert_ok(aclmdlRIDestroy(graph));
}

// The thread that replays is the one that must run the callbacks, so the replay must not wait.
static void test_a_graph_may_be_longer_than_a_queue(void **state) {
  (void)state;
  enum { CALLBACKS = 20000 };
  int calls = 0;
  assert_ok(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
  begin_capture();
  for (int i = 0; i < CALLBACKS; ++i) {
    assert_ok(aclrtLaunchCallback(count_call, &calls, ACL_CALLBACK_BLOCK, stream));
    if (i % 5000 == 0) assert_ok(append(stream, TINY, &number, i ? i / 5000 : -1));
  }
  aclmdlRI graph = end_capture();
  alarm(120);
  assert_ok(aclmdlRIExecuteAsync(graph, stream) | aclmdlRIExecuteAsync(graph, stream));
  assert_ok(aclmdlRIDestroy(graph));
  for (int i = 0; i < 2 * CALLBACKS; ++i) assert_ok(aclrtProcessReport(-1));
  assert_fails(aclrtSynchronizeStream(stream), 507035, "digit is -1");
  alarm(0);
  assert_true(calls == 2 * CALLBACKS && number == 123123);
  assert_int_equal(append_program(TINY)->ref.count, 1);
}

static void test_misuse_is_refused(void **state) {
  (void)state;
  aclmdlRI graph = NULL;
  assert_fails(aclmdlRICaptureEnd(stream, &graph), 107029, "not capturing");
  assert_fails(aclmdlRICaptureBegin(stream, (aclmdlRICaptureMode)3), 107000, "mode is 3");
  begin_capture();
  assert_ok(append(stream, TINY, &number, 1));
  graph = capturing_into(stream);
  assert_fails(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL), 107027, "already");
  assert_fails(aclrtSynchronizeStream(stream), 107027, "end the capture");
  assert_fails(aclmdlRIExecuteAsync(graph, NULL), 107027, "still being captured");
  assert_fails(aclmdlRIDestroy(graph), 107027, "still being captured");
  assert_ok(aclrtDestroyStream(stream));
  assert_fails(aclmdlRIDestroy(graph), 107017, "destroyed");
  assert_int_equal(append_program(TINY)->ref.count, 1);
}

// Each thread appends to random cells on random streams. An event orders each use of a cell after
// the last one, so any result but the sequential one is an ordering bug.

enum { THREADS = 4, STREAMS = 3, CELLS = 5, ROUNDS = 30, STEPS = 60 };

typedef struct step {
  int stream, target, source, digit;
  work_size size;
} step;

static step scripts[THREADS][ROUNDS][STEPS];

static void do_nothing(void *argument) { (void)argument; }

// All streams start after the first, and the first ends after all.
static int issue_round(const step *steps, aclrtStream *streams, aclrtEvent event, uint64_t *cells) {
  int owners[CELLS] = {0};
  int error = aclrtRecordEvent(event, streams[0]);
  for (int i = 1; i < STREAMS; ++i) error |= aclrtStreamWaitEvent(streams[i], event);
  for (const step *next = steps; next < steps + STEPS; ++next) {
    const int used[] = {next->target, next->source};
    for (int i = 0; i < 2; ++i) {
      if (owners[used[i]] == next->stream) continue;
      error |= aclrtRecordEvent(event, streams[owners[used[i]]]);
      error |= aclrtStreamWaitEvent(streams[next->stream], event);
      owners[used[i]] = next->stream;
    }
    if (next == steps + STEPS / 2)
      error |= aclrtLaunchHostFunc(streams[next->stream], do_nothing, NULL);
    error |= (int)append_from(streams[next->stream], next->size, &cells[next->target],
                              &cells[next->source], next->digit);
  }
  for (int i = 1; i < STREAMS; ++i) {
    error |= aclrtRecordEvent(event, streams[i]);
    error |= aclrtStreamWaitEvent(streams[0], event);
  }
  return error;
}

static void *run_script(void *index) {
  aclrtStream streams[STREAMS];
  aclrtEvent event = NULL;
  uint64_t *cells = NULL;
  uint64_t model[CELLS] = {0};
  int error = aclrtSetDevice((int32_t)(intptr_t)index % 2);
  for (int i = 0; i < STREAMS; ++i) error |= aclrtCreateStream(&streams[i]);
  error |= aclrtCreateEvent(&event) | aclrtMalloc((void **)&cells, sizeof model, 0);
  error |= aclrtMemsetAsync(cells, sizeof model, 0, sizeof model, streams[0]);
  for (int round = 0; round < ROUNDS && !error; ++round) {
    const step *steps = scripts[(intptr_t)index][round];
    const bool captures = round % 4 == 1;
    aclmdlRI graph = NULL;
    if (captures) error |= aclmdlRICaptureBegin(streams[0], ACL_MODEL_RI_CAPTURE_MODE_RELAXED);
    error |= issue_round(steps, streams, event, cells);
    if (captures) error |= aclmdlRICaptureEnd(streams[0], &graph);
    if (captures) error |= aclmdlRIExecuteAsync(graph, streams[0]);
    if (captures) error |= aclmdlRIDestroy(graph);
    for (int i = 0; i < STEPS; ++i)
      model[steps[i].target] = model[steps[i].source] * 10 + (uint64_t)steps[i].digit;
    if (round % 3 != 2) continue;
    error |= round % 2 ? aclrtSynchronizeStream(streams[0]) : aclrtSynchronizeDevice();
    uint64_t seen[CELLS];
    error |= aclrtMemcpy(seen, sizeof seen, cells, sizeof seen, ACL_MEMCPY_DEVICE_TO_HOST);
    if (memcmp(seen, model, sizeof model) != 0) return "the cells differ from the model";
  }
  error |= aclrtFree(cells) | aclrtDestroyEvent(event);
  for (int i = 0; i < STREAMS; ++i) error |= aclrtDestroyStream(streams[i]);
  return error ? "a call failed" : NULL;
}

static void test_random_programs_match_the_sequential_model(void **state) {
  (void)state;
  for (int i = 0; i < THREADS * ROUNDS * STEPS; ++i)
    scripts[i / STEPS / ROUNDS][i / STEPS % ROUNDS][i % STEPS] = (step){
        (int)(test_random() % STREAMS), (int)(test_random() % CELLS), (int)(test_random() % CELLS),
        (int)(test_random() % 10), test_random() % 2 ? TINY : LARGE};
  test_on_threads(THREADS, run_script);
  assert_int_equal(append_program(LARGE)->ref.count, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_capture_runs_nothing),
      runtime_test(test_events_bring_streams_into_a_capture),
      runtime_test(test_a_graph_keeps_the_memory_that_it_uses),
      runtime_test(test_only_pinned_memory_is_captured_and_it_is_read_at_replay),
      runtime_test(test_a_replay_can_be_captured),
      runtime_test(test_a_blocking_replay_is_done_on_return),
      runtime_test(test_a_graph_may_be_longer_than_a_queue),
      runtime_test(test_misuse_is_refused),
      runtime_test(test_random_programs_match_the_sequential_model),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
