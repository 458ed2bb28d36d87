// How the CPU device runs what is submitted: where, when, and at what cost.
#include <fenv.h>

#include "base/pool.h"
#include "runtime/fixture.h"

#if defined(__GLIBC__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define COUNTS_ALLOCATIONS true
static atomic_int allocation_count;
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);

void *malloc(size_t size) {
  ++allocation_count;
  return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size) {
  ++allocation_count;
  return __libc_calloc(nmemb, size);
}
#else
#define COUNTS_ALLOCATIONS false
static atomic_int allocation_count;
#endif

static void test_tiny_work_on_an_idle_stream_runs_at_once(void **state) {
  (void)state;
  uint64_t number = 0;
  assert_ok(append(stream, LARGE, &number, 1));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_ok(append(stream, TINY, &number, 2));
  assert_int_equal(number, 12);
}

static void test_work_runs_with_nobody_waiting(void **state) {
  (void)state;
  uint64_t number = 0;
  for (int round = 0; round < 5; ++round) {
    usleep(2000);  // lets the worker fall asleep
    assert_ok(append(stream, LARGE, &number, 7));
    for (int polls = 0; !is_idle(stream) && polls < 300000; ++polls) usleep(100);
    assert_true(is_idle(stream));
  }
  assert_int_equal(number, 77777);
}

static gate worker_gate;

static belay_status occupy(const belay_call *call) {
  (void)call;
  wait_at_gate(&worker_gate);
  return BELAY_OK;
}

// Takes the only worker, until worker_gate opens.
static aclrtStream occupy_worker(void) {
  static lone_task task;
  aclrtStream busy = new_stream();
  worker_gate = (gate){0};
  assert_ok(launch_lone(busy, LARGE, &task, occupy));
  assert_true(test_await(&worker_gate.reached, 1));
  return busy;
}

static void test_a_waiter_runs_its_own_stream(void **state) {
  (void)state;
  aclrtStream busy = occupy_worker();
  uint64_t number = 0;
  assert_ok(append(stream, LARGE, &number, 4));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(number, 4);
  open_gate_and_wait(&worker_gate, busy);
}

static belay_status meet(void *arrived, int64_t begin, int64_t end) {
  *(atomic_int *)arrived += (int)(end - begin);
  return test_await(arrived, 2) ? BELAY_OK : belay_fail(BELAY_KERNEL_FAULT, "nobody came");
}

static belay_status need_two_threads(const belay_call *call) {
  (void)call;
  atomic_int arrived = 0;
  worker_gate.reached = 1;
  usleep(2000);  // lets the waiter fall asleep
  return belay_parallel_for(2, 1, meet, &arrived);
}

static void test_a_waiter_helps_with_the_workers_loop(void **state) {
  (void)state;
  lone_task task;
  worker_gate = (gate){0};
  assert_ok(launch_lone(stream, LARGE, &task, need_two_threads));
  assert_true(test_await(&worker_gate.reached, 1));
  assert_ok(aclrtSynchronizeStream(stream));
}

static void test_streams_take_turns_on_a_worker(void **state) {
  (void)state;
  aclrtStream busy = occupy_worker();
  aclrtStream other = new_stream();
  uint64_t order = 0;
  for (int i = 0; i < 3; ++i) assert_ok(append(stream, LARGE, &order, 1));
  for (int i = 0; i < 3; ++i) assert_ok(append(other, LARGE, &order, 2));
  worker_gate.open = 1;
  while (!is_idle(stream) || !is_idle(other) || !is_idle(busy)) usleep(100);
  assert_int_equal(order, 121212);
}

static belay_status expect_default_mode(const belay_call *call) {
  (void)call;
  volatile float one = 1.0F;
  volatile float sum = one + 0x1p-30F;
  volatile float denormal = one * 0x1p-140F;
  if (denormal == 0) return belay_fail(BELAY_KERNEL_FAULT, "it flushed a denormal");
  return sum == 1.0F ? BELAY_OK : belay_fail(BELAY_KERNEL_FAULT, "it rounded up");
}

static void round_upward(void) { fesetround(FE_UPWARD); }

// As loading a library that was built with -ffast-math does.
static void flush_denormals(void) {
  fenv_t mode;
  fegetenv(&mode);
#if defined(__aarch64__)
  mode.__fpcr |= 1U << 24;
#else
  mode.__mxcsr |= 0x8040;
#endif
  fesetenv(&mode);
}

static void expect_kernels_to_escape(void (*change_mode)(void)) {
  lone_task tiny;
  lone_task large;
  aclrtStream busy = occupy_worker();
  change_mode();
  assert_ok(launch_lone(stream, TINY, &tiny, expect_default_mode));
  assert_ok(launch_lone(stream, LARGE, &large, expect_default_mode));
  const aclError error = aclrtSynchronizeStream(stream);
  const belay_status own_mode = expect_default_mode(NULL);
  fesetenv(FE_DFL_ENV);
  open_gate_and_wait(&worker_gate, busy);
  assert_ok(error);
  assert_int_equal(own_mode, BELAY_KERNEL_FAULT);
}

static void test_kernels_get_the_default_floating_point_mode(void **state) {
  (void)state;
  expect_kernels_to_escape(round_upward);
  expect_kernels_to_escape(flush_denormals);
}

enum { FLOOD = 30000 };
static atomic_int flood_count;
static uint64_t flood_number;
static gate flood_gate;

static void *flood_or_release(void *index) {
  if (!index) {
    for (; flood_count < FLOOD; ++flood_count)
      if (append(stream, TINY, &flood_number, flood_count % 10) != BELAY_OK)
        return "a submit failed";
    return NULL;
  }
  int seen = 0;
  if (test_await(&flood_count, 4000))
    for (; seen != flood_count; usleep(20000)) seen = flood_count;
  flood_gate.open = 1;
  return seen >= 4000 && seen < FLOOD ? NULL : "the queue's depth is out of bounds";
}

static void test_a_full_queue_pushes_back(void **state) {
  (void)state;
  close_gate(&flood_gate, stream);
  test_on_threads(2, flood_or_release);
  assert_ok(aclrtSynchronizeStream(stream));
  uint64_t expected = 0;
  for (int i = 0; i < FLOOD; ++i) expected = expected * 10 + (uint64_t)(i % 10);
  assert_int_equal(flood_number, expected);
}

static void test_warm_launches_allocate_nothing(void **state) {
  (void)state;
  if (!COUNTS_ALLOCATIONS) skip();
  uint64_t number = 0;
  assert_ok(append(stream, LARGE, &number, 1));
  assert_ok(aclrtSynchronizeStream(stream));
  const int before = allocation_count;
  assert_true(before > 0);
  for (int i = 0; i < 20000; ++i) assert_ok(append(stream, i % 2 ? TINY : LARGE, &number, 1));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(allocation_count, before);
}

static belay_status sum_inputs(const belay_call *call) {
  int64_t *total = call->outputs[0].data;
  for (int32_t i = 0; i < call->input_count; ++i) *total += *(const int64_t *)call->inputs[i].data;
  return BELAY_OK;
}

static void note_destroyed(belay_ref *ref) { ref->destroy = NULL; }

static void test_a_queued_launch_owns_what_it_needs(void **state) {
  (void)state;
  enum { INPUTS = 5000 };  // too many values for the ring, and too many views for the stack
  static belay_view views[INPUTS + 1];
  static belay_place places[INPUTS + 1];
  static int64_t values[INPUTS];
  for (int i = 0; i < INPUTS; ++i) {
    places[i] = (belay_place){.buffer = BELAY_BUFFER_VALUES, .offset_bytes = i * 8};
    values[i] = i;
  }
  places[INPUTS] = (belay_place){.buffer = BELAY_BUFFER_FIRST_BOUND};
  const belay_kernel kernel = {.name = "sum", .run = sum_inputs};
  const belay_task task = {.kernel = &kernel,
                           .name = "sum",
                           .input_count = INPUTS,
                           .output_count = 1,
                           .views = views,
                           .places = places};
  belay_program program = {{1, note_destroyed},          "sum",     &task, 1,
                           BELAY_BUFFER_FIRST_BOUND + 1, .bytes = 8};
  belay_ref cell = {1, note_destroyed};
  belay_ref *retained[] = {&cell};
  int64_t total = 0;
  void *buffers[] = {NULL, values, NULL, &total};

  gate blocker;
  close_gate(&blocker, stream);
  assert_ok(
      belay_stream_submit(stream, &(belay_launch){&program, buffers, sizeof values, retained, 1}));
  memset(values, 0, sizeof values);
  memset((void *)buffers, 0, sizeof buffers);
  retained[0] = NULL;
  belay_ref_release(&program.ref);
  belay_ref_release(&cell);
  assert_true(program.ref.destroy && cell.destroy);
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(total, INPUTS * (INPUTS - 1) / 2);
  assert_true(!program.ref.destroy && !cell.destroy);
}

int main(void) {
  setenv("BELAY_THREADS", "2", 1);
  const struct CMUnitTest tests[] = {
      runtime_test(test_tiny_work_on_an_idle_stream_runs_at_once),
      runtime_test(test_work_runs_with_nobody_waiting),
      runtime_test(test_a_waiter_runs_its_own_stream),
      runtime_test(test_a_waiter_helps_with_the_workers_loop),
      runtime_test(test_streams_take_turns_on_a_worker),
      runtime_test(test_kernels_get_the_default_floating_point_mode),
      runtime_test(test_a_full_queue_pushes_back),
      runtime_test(test_warm_launches_allocate_nothing),
      runtime_test(test_a_queued_launch_owns_what_it_needs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
