// A process may fork or exit at any moment, whatever its other threads are doing in belay.
#include <inttypes.h>
#include <stdio.h>

#include "belay/cache.h"
#include "belay/launcher.h"
#include "soak/exact.h"
#include "support/gate.h"

#include "aclnnop/aclnn_eye.h"
#include "aclnnop/aclnn_inverse.h"

enum { LONGEST_SIDE = 300, CAPACITY = LONGEST_SIDE * LONGEST_SIDE, CALLS = 64, HANG_SECONDS = 60 };

static exact_call calls[CALLS];
static bool uses_tools;
static useconds_t delay_us;
static atomic_int busy_count;
static _Atomic(aclrtStream) busy_stream;

static void do_nothing(void *unused) { (void)unused; }

static aclrtStream new_stream(void) {
  aclrtStream stream = NULL;
  require_ok(aclrtSetDevice(0));
  require_ok(aclrtCreateStream(&stream));
  return stream;
}

// ---- Between them, these turns take every lock that belay has.

static void use_runtime(frame *f, aclrtStream stream, int turn) {
  aclrtEvent event = NULL;
  exact_launch(f, calls[turn % CALLS], stream);
  require_ok(aclrtCreateEvent(&event) || aclrtRecordEvent(event, stream));
  require_ok(aclrtLaunchHostFunc(stream, do_nothing, NULL) || aclrtFree(soak_device_memory(64)));
  if (turn % 4 == 0) require_ok(aclrtSynchronizeEvent(event));
  require_ok(aclrtDestroyEvent(event));
}

// Phase one alone spends much of its time under the locks of the cache and the descriptors.
static void use_executor(frame *f, aclrtStream stream, int turn) {
  (void)stream;
  require_ok(exact_plan(f, (exact_call){turn % 2 ? EXACT_CAT : EXACT_ROLL, 2, 2 + turn % 3}));
  require_ok(aclDestroyAclOpExecutor(f->executor));
  require(belay_op_type_register("Soak") != 0 && belay_cache_read_counts().misses > 0);
}

// False if the machine has no LAPACK.
static bool invert(frame *f, aclrtStream stream, int64_t size) {
  require_ok(
      FRAME_PLAN(f, aclnnEye, size, size, frame_view(f, OUT2, ACL_DOUBLE, DIMS(size, size))));
  require_ok(frame_launch(f, stream, 1));
  const int status = FRAME_PLAN(f, aclnnInverse, frame_view(f, OUT2, ACL_DOUBLE, DIMS(size, size)),
                                frame_view(f, OUT3, ACL_DOUBLE, DIMS(size, size)));
  if (status == ACLNN_ERR_INNER_FIND_KERNEL_ERROR) return false;
  require_ok(status);
  require_ok(frame_launch(f, stream, 1));
  return true;
}

static void use_lapack(frame *f, aclrtStream stream, int turn) {
  if (!invert(f, stream, LONGEST_SIDE) || turn % 8 == 7) (void)aclrtSynchronizeStream(stream);
}

typedef struct occupation {
  void (*turn)(frame *f, aclrtStream stream, int number);
} occupation;

static const occupation runtime = {use_runtime}, executor = {use_executor}, lapack = {use_lapack};

static void *keep_busy(void *argument) {
  const occupation *job = argument;
  aclrtStream stream = new_stream();
  frame f = exact_frame_create(CAPACITY);
  for (int turn = 0;; turn = (turn + 1) % (1 << 20)) {
    job->turn(&f, stream, turn);
    if (turn > 0) continue;
    busy_stream = stream;
    ++busy_count;
  }
  return NULL;
}

static void start_busy_thread(const occupation *job) {
  pthread_t thread;
  require_ok(pthread_create(&thread, NULL, keep_busy, (void *)job) || pthread_detach(thread));
}

// ---- Fork

static bool child_inverts;

// It takes over a stream whose owner is gone, and whose unfinished work is reported once.
static void carry_on_in_child(void) {
  aclrtStream stream = busy_stream ? busy_stream : new_stream();
  require_ok(aclrtSetDevice(0));
  const int lost = aclrtSynchronizeStream(stream);
  require(lost == 0 || lost == ACL_ERROR_RT_INTERNAL_ERROR);
  frame f = exact_frame_create(CAPACITY);
  use_executor(&f, stream, 0);
  use_executor(&f, stream, 1);
  const int turn = getpid() % CALLS;
  use_runtime(&f, stream, turn);
  const bool has_inverted = child_inverts && invert(&f, stream, LONGEST_SIDE);
  require_ok(aclrtSynchronizeStream(stream));
  exact_verify(&f, calls[turn]);
  require(!has_inverted || *(double *)f.data[OUT3] == 1);
  require_ok(aclnnFinalize() || aclFinalize());
}

// The first fork comes while the threads are still starting belay.
static void fork_among_busy_threads(void) {
  start_busy_thread(&runtime);
  start_busy_thread(&executor);
  start_busy_thread(&executor);
  usleep(delay_us);
  for (int i = 0; i < 8; ++i) require(soak_in_child(carry_on_in_child, HANG_SECONDS));
}

// No fork comes while LAPACK is being loaded, which the C library does not allow for.
static void fork_during_factorizations(void) {
  start_busy_thread(&lapack);
  require(test_await(&busy_count, 1));
  child_inverts = true;
  usleep(delay_us);
  for (int i = 0; i < 2; ++i) require(soak_in_child(carry_on_in_child, HANG_SECONDS));
}

// ---- Exit

static ssize_t write_slowly(void *cookie, const char *text, size_t size_bytes) {
  (void)cookie, (void)text;
  usleep(20000);
  return (ssize_t)size_bytes;
}

static void exit_with_work_everywhere(void) {
  // Files are flushed after every library's destructor, so this lets the work go on past those.
  FILE *slow = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly});
  require(slow && fputc('.', slow) != EOF);
  static gate never_opened;
  start_busy_thread(&runtime);
  start_busy_thread(&executor);
  start_busy_thread(&lapack);
  aclrtStream held = new_stream(), capturing = new_stream();
  frame f = exact_frame_create(CAPACITY);
  require_ok(aclrtLaunchHostFunc(held, wait_at_gate, &never_opened));
  require_ok(aclmdlRICaptureBegin(capturing, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  for (int i = 0; i < CALLS; ++i) exact_launch(&f, calls[i], i % 8 ? held : capturing);
  require(test_await(&busy_count, 3));
  usleep(delay_us);
}

// ---- Each trial is a new process, and every other one runs under the tools.

static void (*trial)(void);

static void run_trial(void) {
  if (uses_tools) soak_use_tools();
  trial();
}

static void run_trials(void (*body)(void), int64_t count) {
  trial = body;
  for (int64_t i = 0; i < count; ++i) {
    for (int c = 0; c < CALLS; ++c) calls[c] = exact_draw(c % 8 ? 8 : LONGEST_SIDE);
    delay_us = (useconds_t)test_random_integer(0, 3000);
    uses_tools = i % 2;
    if (!soak_in_child(run_trial, 2 * HANG_SECONDS)) fail_msg("trial %" PRId64 " failed", i);
  }
  printf("%" PRId64 " trials\n", count);
}

static void a_fork_among_busy_threads_leaves_a_working_child(void **state) {
  (void)state;
  test_needs_fork();
  run_trials(fork_among_busy_threads, soak_depth(2, 100));
}

static void a_fork_during_a_factorization_does_too(void **state) {
  (void)state;
  test_needs_fork();
  run_trials(fork_during_factorizations, soak_depth(1, 20));
}

static void exit_needs_no_wait(void **state) {
  (void)state;
  run_trials(exit_with_work_everywhere, soak_depth(2, 100));
}

int main(int argc, char **argv) {
  if (SOAK_IS_SANITIZED) return 77;  // its own locks do not survive such a fork
  soak_read_arguments(argc, argv);
  setenv("BELAY_THREADS", "3", 0);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_fork_among_busy_threads_leaves_a_working_child),
      cmocka_unit_test(a_fork_during_a_factorization_does_too),
      cmocka_unit_test(exit_needs_no_wait)};
  return cmocka_run_group_tests(tests, soak_make_folder, soak_remove_folder);
}
