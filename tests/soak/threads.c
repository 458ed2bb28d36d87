// Eight threads on four devices run one random program, which a single thread has run before in
// plain C.
//
// Each step folds an operator's result into one of the shared registers, so no wrong bit is ever
// overwritten. Steps of different threads that touch the same register are ordered by events alone.
#include "support/threads.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "belay/cache.h"
#include "soak/exact.h"

enum {
  THREADS = 8,
  DEVICES = 4,
  REGISTERS_EACH = 3,
  REGISTERS = THREADS * REGISTERS_EACH,
  LONGEST_SIDE = 300,  // enough for parallel loops
  CAPACITY = LONGEST_SIDE * LONGEST_SIDE,
  REGISTER_BYTES = CAPACITY * sizeof(uint32_t),
  STEPS = 2000,
};

// How a step is issued. They combine freely, and none changes the result.
typedef enum manner {
  IS_CAPTURED = 1 << 0,
  USES_SIDE_STREAM = 1 << 1,
  USES_NEW_STREAM = 1 << 2,
  USES_NEW_MEMORY = 1 << 3,  // which is freed with the work still queued
  IS_REPEATABLE = 1 << 4,
  IS_COPIED = 1 << 5,
  IS_PROBED = 1 << 6,  // a callback compares the register with the model
  MANNER_COUNT = 7
} manner;

typedef enum ending { WAIT_STREAM, WAIT_EVENT, WAIT_DEVICE, POLL, CLEAR_CACHE, GO_ON } ending;

typedef struct worker {
  aclrtStream stream;
  aclrtStream side_stream;
  aclrtEvent event;
  frame own;
  uint32_t *probe;  // pinned
} worker;

typedef struct step {
  worker *owner;
  exact_call call;
  int x, y, target;
  int repeats;
  unsigned manners;
  ending ending;
  struct step *after[THREADS];  // the latest step of each other thread that must come first
  uint64_t hash;                // of what it leaves in the target

  aclrtEvent done;
  atomic_int is_issued;
} step;

static worker workers[THREADS];
static step steps[STEPS];
static uint32_t model[REGISTERS][CAPACITY];
static void *registers[REGISTERS];
static atomic_int probes_left;

static exact_call fold_of(const step *s) {
  return (exact_call){EXACT_ADD, 1, exact_count(s->call)};
}

static size_t result_bytes(const step *s) {
  return (size_t)exact_count(s->call) * sizeof(uint32_t);
}

// ---- The program and its model

static bool one_in(int64_t count) { return test_random_integer(1, count) == 1; }

static int draw_register(int thread) {
  const int64_t owner = one_in(8) ? test_random_integer(0, THREADS - 1) : thread;
  return (int)(owner * REGISTERS_EACH + test_random_integer(0, REGISTERS_EACH - 1));
}

static void draw_step(step *s, int thread) {
  *s = (step){.owner = &workers[thread]};
  // Few small shapes, so that threads share plans.
  s->call = exact_draw(one_in(12) ? LONGEST_SIDE : one_in(2) ? 40 : 3);
  s->x = draw_register(thread);
  s->y = draw_register(thread);
  s->target = draw_register(thread);
  s->repeats = one_in(4) ? 2 : 1;
  for (int bit = 0; bit < MANNER_COUNT; ++bit) s->manners |= (unsigned)one_in(5) << bit;
  s->ending = one_in(8) ? (ending)test_random_integer(0, GO_ON - 1) : GO_ON;
}

static void run_in_model(step *s) {
  static uint32_t result[CAPACITY];
  for (int i = 0; i < s->repeats; ++i) {
    exact_model(s->call, model[s->x], model[s->y], result);
    exact_model(fold_of(s), result, model[s->target], model[s->target]);
  }
  s->hash = XXH64(model[s->target], result_bytes(s), 0);
  probes_left += (s->manners & IS_PROBED) != 0;
}

static void must_follow(step *s, step *earlier) {
  if (!earlier || earlier->owner == s->owner) return;
  step **latest = &s->after[earlier->owner - workers];
  if (!*latest || *latest < earlier) *latest = earlier;
}

static void draw_program(void) {
  step *last_write[REGISTERS] = {0};
  step *last_use[REGISTERS][THREADS] = {0};
  for (step *s = steps; s < steps + STEPS; ++s) {
    const int thread = (int)test_random_integer(0, THREADS - 1);
    draw_step(s, thread);
    must_follow(s, last_write[s->x]);
    must_follow(s, last_write[s->y]);
    for (int other = 0; other < THREADS; ++other) must_follow(s, last_use[s->target][other]);
    last_write[s->target] = s;
    last_use[s->x][thread] = last_use[s->y][thread] = last_use[s->target][thread] = s;
    run_in_model(s);
  }
}

// ---- The same on belay

static void hand_over(const worker *self, aclrtStream from, aclrtStream to) {
  if (from == to) return;
  require_ok(aclrtRecordEvent(self->event, from));
  require_ok(aclrtStreamWaitEvent(to, self->event));
}

static void issue_work(const step *s, aclrtStream side, void *result) {
  const worker *self = s->owner;
  frame f = {.data = {registers[s->x], registers[s->y], [OUT] = result, self->own.data[OUT2]}};
  hand_over(self, self->stream, side);
  require_ok(exact_plan(&f, s->call));
  require_ok(frame_launch(&f, side, s->manners & IS_REPEATABLE ? 2 : 1));
  hand_over(self, side, self->stream);

  frame fold = {.data = {result, registers[s->target], [OUT] = registers[s->target]}};
  if (s->manners & IS_COPIED) {
    fold.data[X] = self->own.data[OUT3];
    require_ok(aclrtMemcpyAsync(fold.data[X], REGISTER_BYTES, result, result_bytes(s),
                                ACL_MEMCPY_DEVICE_TO_DEVICE, self->stream));
    require_ok(aclrtMemsetAsync(result, result_bytes(s), 0, result_bytes(s), self->stream));
  }
  exact_launch(&fold, fold_of(s), self->stream);
}

static void issue_repeats(const step *s, aclrtStream side, void *result) {
  aclrtStream stream = s->owner->stream;
  if (!(s->manners & IS_CAPTURED)) {
    for (int i = 0; i < s->repeats; ++i) issue_work(s, side, result);
    return;
  }
  aclmdlRI graph = NULL;
  require_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  issue_work(s, side, result);
  require_ok(aclmdlRICaptureEnd(stream, &graph));
  for (int i = 0; i < s->repeats; ++i) require_ok(aclmdlRIExecuteAsync(graph, stream));
  require_ok(aclmdlRIDestroy(graph));
}

static void check_probe(void *argument) {
  const step *s = argument;
  require(XXH64(s->owner->probe, result_bytes(s), 0) == s->hash);
  --probes_left;
}

static void end_step(const step *s) {
  aclrtEventRecordedStatus progress = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  switch (s->ending) {
    case WAIT_STREAM: require_ok(aclrtSynchronizeStream(s->owner->stream)); break;
    case WAIT_EVENT: require_ok(aclrtSynchronizeEvent(s->done)); break;
    case WAIT_DEVICE: require_ok(aclrtSynchronizeDevice()); break;
    case POLL:
      for (; progress != ACL_EVENT_RECORDED_STATUS_COMPLETE; usleep(50))
        require_ok(aclrtQueryEventStatus(s->done, &progress));
      break;
    case CLEAR_CACHE: belay_cache_clear(); break;
    case GO_ON: break;
  }
}

static void issue(step *s) {
  const worker *self = s->owner;
  for (int other = 0; other < THREADS; ++other) {
    if (!s->after[other]) continue;
    require(test_await(&s->after[other]->is_issued, 1));
    require_ok(aclrtStreamWaitEvent(self->stream, s->after[other]->done));
  }
  aclrtStream side = s->manners & USES_SIDE_STREAM ? self->side_stream : self->stream;
  if (s->manners & USES_NEW_STREAM) require_ok(aclrtCreateStream(&side));
  void *result =
      s->manners & USES_NEW_MEMORY ? soak_device_memory(result_bytes(s)) : self->own.data[OUT];
  issue_repeats(s, side, result);
  if (s->manners & USES_NEW_MEMORY) require_ok(aclrtFree(result));
  if (s->manners & IS_PROBED) {
    require_ok(aclrtMemcpyAsync(self->probe, REGISTER_BYTES, registers[s->target], result_bytes(s),
                                ACL_MEMCPY_DEVICE_TO_HOST, self->stream));
    require_ok(aclrtLaunchHostFunc(self->stream, check_probe, s));
  }
  require_ok(aclrtCreateEvent(&s->done));
  require_ok(aclrtRecordEvent(s->done, self->stream));
  s->is_issued = 1;
  if (s->manners & USES_NEW_STREAM) require_ok(aclrtDestroyStream(side));
  end_step(s);
}

static void *work(void *index) {
  worker *self = &workers[(intptr_t)index];
  require_ok(aclrtSetDevice((int32_t)((intptr_t)index % DEVICES)));
  for (int peer = 0; peer < DEVICES; ++peer) require_ok(aclrtDeviceEnablePeerAccess(peer, 0));
  require_ok(aclrtCreateStream(&self->stream));
  require_ok(aclrtCreateStream(&self->side_stream));
  require_ok(aclrtCreateEvent(&self->event));
  require_ok(aclrtMallocHost((void **)&self->probe, REGISTER_BYTES));
  self->own = exact_frame_create(CAPACITY);
  for (step *s = steps; s < steps + STEPS; ++s)
    if (s->owner == self) issue(s);
  require_ok(aclrtDestroyEvent(self->event));
  require_ok(aclrtDestroyStream(self->side_stream));
  require_ok(aclrtDestroyStream(self->stream));
  require_ok(aclrtFreeHost(self->probe));
  exact_frame_destroy(&self->own);
  return NULL;
}

static void run_round(void) {
  assert_ok(aclInit(NULL));
  for (int i = 0; i < REGISTERS; ++i) {
    assert_ok(aclrtSetDevice(i / REGISTERS_EACH % DEVICES));
    registers[i] = soak_device_memory(REGISTER_BYTES);
    assert_ok(aclrtMemcpy(registers[i], REGISTER_BYTES, model[i], REGISTER_BYTES,
                          ACL_MEMCPY_HOST_TO_DEVICE));
  }
  draw_program();
  test_on_threads(THREADS, work);
  assert_int_equal(probes_left, 0);
  for (int i = 0; i < REGISTERS; ++i) {
    assert_true(memcmp(registers[i], model[i], REGISTER_BYTES) == 0);
    assert_ok(aclrtFree(registers[i]));
  }
  for (step *s = steps; s < steps + STEPS; ++s) assert_ok(aclrtDestroyEvent(s->done));
  assert_ok(aclFinalize());
}

static void threads_match_the_model(void **state) {
  (void)state;
  for (int i = 0; i < REGISTERS * CAPACITY; ++i)
    model[i / CAPACITY][i % CAPACITY] = (uint32_t)test_random();
  const int64_t rounds = soak_depth(1, 15);
  for (int64_t i = 0; i < rounds; ++i) run_round();
  const belay_cache_counts cache = belay_cache_read_counts();
  assert_true(cache.hits > 0 && cache.evictions > 0);
  printf("%" PRId64 " steps; the cache had %" PRIu64 " hits and %" PRIu64 " evictions\n",
         rounds * STEPS, cache.hits, cache.evictions);
}

int main(int argc, char **argv) {
  soak_read_arguments(argc, argv);
  setenv("BELAY_DEVICE_COUNT", "4", 1);
  setenv("BELAY_THREADS", "4", 0);
  setenv("ACLNN_CACHE_LIMIT", "48", 0);
  const struct CMUnitTest tests[] = {cmocka_unit_test(threads_match_the_model)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
