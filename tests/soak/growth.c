// A process that goes on using belay does not grow: it is compared after a fifth of each run and
// at its end. Two things do grow. A non-blocking callback keeps a small record until
// aclrtProcessReport takes it, and the checker keeps any block that was used after its free.
#include <inttypes.h>
#include <stdio.h>

#include "belay/cache.h"
#include "soak/exact.h"
#include "soak/families.h"
#include "support/gate.h"

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_mm.h"

// With 13 operators, that is twice as many plans as the cache holds.
enum { LONGEST_SIDE = 40, CAPACITY = LONGEST_SIDE * LONGEST_SIDE, CHILD_SECONDS = 3000 };

static aclrtStream stream;
static frame work;

static void start(void) {
  require_ok(aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream));
  work = exact_frame_create(CAPACITY);
}

// A thread gets its scratch with the first kernel that needs any, which chance could put off until
// the measuring has begun. So there is one worker, and polling leaves each kind of kernel to it.
static void start_warm(void) {
  setenv("BELAY_THREADS", "2", 1);
  start();
  gate held;
  close_gate(&held, stream);
  for (exact_kind kind = 0; kind < EXACT_KIND_COUNT; ++kind)
    exact_launch(&work, (exact_call){kind, LONGEST_SIDE, LONGEST_SIDE}, stream);
  held.open = 1;
  for (aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY; status != ACL_STREAM_STATUS_COMPLETE;
       usleep(100))
    require_ok(aclrtStreamQuery(stream, &status));
}

// Calls `turn` `count` times, and compares the end with the state after the first fifth. The plans
// that happen to be cached differ in size, which the allowance is for.
static void require_flat(const char *what, int64_t count, void (*turn)(int64_t number),
                         int64_t allowance_kib) {
  soak_usage warm = {0}, now = {0};
  for (int64_t i = 1; i <= count; ++i) {
    turn(i);
    if (i % (count / 5) != 0) continue;
    require_ok(aclrtSynchronizeStream(stream));
    now = soak_measure();
    if (i == count / 5) warm = now;
    printf("%9" PRId64 " %s: heap %" PRId64 " KiB, resident %" PRId64 " KiB, %" PRId64 " threads\n",
           i, what, now.heap_kib, now.resident_kib, now.threads);
    fflush(stdout);
  }
  require(now.heap_kib - warm.heap_kib <= allowance_kib);
  // The heap has holes, and a stream touches its ring only as it gets deep.
  require(now.resident_kib - warm.resident_kib <= allowance_kib + 4096);
  require(now.threads == warm.threads && now.files == warm.files);
}

static void do_nothing(void *unused) { (void)unused; }

// Everything else that a long run creates and destroys.
static void churn(int64_t number, exact_call call) {
  aclrtStream other = NULL;
  aclrtEvent event = NULL;
  aclmdlRI graph = NULL;
  require_ok(aclrtCreateStream(&other) || aclrtCreateEvent(&event));
  require_ok(aclrtRecordEvent(event, stream) || aclrtStreamWaitEvent(other, event));
  require_ok(aclmdlRICaptureBegin(other, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  // The checker never gives back a workspace that a graph uses after its free, so this one lasts.
  call.kind = EXACT_ADD;
  require_ok(exact_plan(&work, call));
  require_ok(work.phase_two(work.data[OUT3], CAPACITY, work.executor, other));
  require_ok(aclmdlRICaptureEnd(other, &graph) || aclmdlRIExecuteAsync(graph, other));
  require_ok(aclrtLaunchHostFunc(other, do_nothing, NULL) || aclrtSynchronizeStream(other));
  exact_verify(&work, call);

  void *memory = soak_device_memory((size_t)FAMILY_LINE_BYTES * SLOT_COUNT * FAMILY_LINES);
  frame f = family_frame(memory, FAMILY_LINE_BYTES, false);
  uint64_t hash = 0;
  require_ok(family_run(&f, (int)(number % family_count()), other, 2, &hash));
  require(FRAME_PLAN(&f, aclnnMm, frame_view(&f, X, ACL_FLOAT, DIMS(2, 3)),
                     frame_view(&f, Y, ACL_FLOAT, DIMS(4, 2)),
                     frame_view(&f, OUT, ACL_FLOAT, DIMS(2, 2)), 0) == ACLNN_ERR_PARAM_INVALID);
  require_ok(aclrtFree(memory) || aclmdlRIDestroy(graph) || aclrtDestroyEvent(event));
  require_ok(aclrtDestroyStream(other));
}

static void launch_another_shape(int64_t number) {
  enum { CHURN_PERIOD = 2000 };
  const exact_call call = exact_draw(LONGEST_SIDE);
  exact_launch(&work, call, stream);
  if (number % CHURN_PERIOD != 0) return;
  require_ok(aclrtSynchronizeStream(stream));
  exact_verify(&work, call);
  churn(number / CHURN_PERIOD, call);
}

static void launch_many_shapes(void) {
  if (!soak_depth(false, true)) setenv("ACLNN_CACHE_LIMIT", "500", 1);
  start_warm();
  require_flat("launches", soak_depth(50000, 10000000), launch_another_shape, 512);
  require(belay_cache_read_counts().evictions > 0);
}

// The other recorders write files, whose growth is their purpose.
static void launch_many_shapes_checked(void) {
  soak_use_checker();
  start_warm();
  require_flat("checked launches", 500000, launch_another_shape, 1024);
}

// Work is queued, and a stream and a capture are left open, for aclFinalize to deal with.
static void restart(int64_t number) {
  (void)number;
  const exact_call call = exact_draw(LONGEST_SIDE);
  aclrtStream capturing = NULL;
  require_ok(aclrtLaunchHostFunc(stream, do_nothing, NULL));
  exact_launch(&work, call, stream);
  require_ok(aclrtCreateStream(&capturing));
  require_ok(aclmdlRICaptureBegin(capturing, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  exact_launch(&work, call, capturing);
  require_ok(aclnnFinalize() || aclFinalize());
  exact_verify(&work, call);
  exact_frame_destroy(&work);
  start();
}

static void restart_many_times(void) {
  start_warm();
  require_flat("restarts", soak_depth(250, 5000), restart, 128);
}

// ---- Floods: a stream is held up, and the program goes on without ever waiting for it.

static struct {
  gate held;
  void (*turn)(void);
  int count;
  pid_t thread;
  atomic_int done;
  int accepted;
  int64_t grown_kib;
} flood;

// A thread that has only lost its core is not asleep.
static bool is_asleep(pid_t thread) {
  char path[64], state = 0;
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
  FILE *file = fopen(path, "re");
  const bool has_ended = !file || fscanf(file, "%*s %*s %c", &state) != 1;
  if (file) fclose(file);
  return has_ended || state == 'S';
}

static void *flood_or_watch(void *index) {
  if (index) {
    flood.thread = gettid();
    require_ok(aclrtSetDevice(0));
    for (; flood.done < flood.count; ++flood.done) flood.turn();
    return NULL;
  }
  require(test_await(&flood.done, 1000));
  for (; flood.accepted != flood.done || !is_asleep(flood.thread); usleep(50000))
    flood.accepted = flood.done;
  flood.grown_kib += soak_measure().heap_kib;
  flood.held.open = 1;
  return NULL;
}

static void require_push_back(const char *what, int64_t count, void (*turn)(void),
                              int64_t most_kib) {
  flood.turn = turn;
  flood.count = (int)count;
  close_gate(&flood.held, stream);
  flood.grown_kib = -soak_measure().heap_kib;
  test_on_threads(2, flood_or_watch);
  require_ok(aclrtSynchronizeStream(stream));
  printf("%" PRId64 " %s: the program was made to wait after %d, with %" PRId64 " KiB more heap\n",
         count, what, flood.accepted, flood.grown_kib);
  require(flood.accepted < count && flood.grown_kib <= most_kib);
}

static void add_one(void) {
  require_ok(FRAME_PLAN(&work, aclnnInplaceAdds, frame_view(&work, OUT, ACL_INT32, DIMS(1)),
                        frame_scalar(&work, 1), frame_scalar(&work, 1)));
  require_ok(frame_launch(&work, stream, 1));
}

static void flood_with_launches(void) {
  start();
  const int64_t count = soak_depth(100000, 1000000);
  int32_t *sum = work.data[OUT];
  *sum = 0;
  require_push_back("launches", count, add_one, 1024);
  require(*sum == count);
}

static void free_a_byte(void) { require_ok(aclrtFree(soak_device_memory(1))); }

// The limit is 256 MiB, to which malloc adds its padding.
static void flood_with_frees(void) {
  start();
  require_push_back("frees", soak_depth(70000, 1000000), free_a_byte, 320 << 10);
}

// ---- Each has a process to itself.

#define IN_CHILD(name, body)                         \
  static void name(void **state) {                   \
    (void)state;                                     \
    assert_true(soak_in_child(body, CHILD_SECONDS)); \
  }

IN_CHILD(changing_shapes_leave_memory_flat, launch_many_shapes)
IN_CHILD(restarts_leave_memory_flat, restart_many_times)
IN_CHILD(a_flood_of_launches_is_pushed_back, flood_with_launches)
IN_CHILD(a_flood_of_frees_is_pushed_back, flood_with_frees)

// The checker's quarantines take longer to fill than a quick run has.
static void the_checker_leaves_memory_flat(void **state) {
  (void)state;
  if (!soak_depth(false, true)) skip();
  assert_true(soak_in_child(launch_many_shapes_checked, CHILD_SECONDS));
}

int main(int argc, char **argv) {
  if (SOAK_IS_SANITIZED) return 77;  // it has an allocator, and a quarantine, of its own
  soak_read_arguments(argc, argv);
  const struct CMUnitTest tests[] = {cmocka_unit_test(changing_shapes_leave_memory_flat),
                                     cmocka_unit_test(the_checker_leaves_memory_flat),
                                     cmocka_unit_test(restarts_leave_memory_flat),
                                     cmocka_unit_test(a_flood_of_launches_is_pushed_back),
                                     cmocka_unit_test(a_flood_of_frees_is_pushed_back)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
