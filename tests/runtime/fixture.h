// What the runtime's tests share: a stream, and a program to launch.
#ifndef BELAY_TESTS_RUNTIME_FIXTURE_H_
#define BELAY_TESTS_RUNTIME_FIXTURE_H_

#include <string.h>

#include "acl/acl.h"
#include "runtime/submit.h"
#include "support/device.h"
#include "support/gate.h"

// Each test starts with a new runtime, on device 0 of 4, and with this stream.
static aclrtStream stream;

static inline int start_runtime(void **state) {
  (void)state;
  setenv("BELAY_DEVICE_COUNT", "4", 1);
  setenv("BELAY_DEVICE_MEMORY", "512M", 1);
  return aclInit(NULL) || aclrtSetDevice(0) || aclrtCreateStream(&stream);
}

static inline int stop_runtime(void **state) {
  (void)state;
  return aclFinalize();
}

#define runtime_test(test) cmocka_unit_test_setup_teardown(test, start_runtime, stop_runtime)

static inline aclrtStream new_stream(void) {
  aclrtStream created = NULL;
  assert_ok(aclrtCreateStream(&created));
  return created;
}

static inline aclrtEvent new_event(void) {
  aclrtEvent created = NULL;
  assert_ok(aclrtCreateEvent(&created));
  return created;
}

static inline void follow(aclrtStream follower, aclrtStream leader) {
  aclrtEvent event = new_event();
  assert_ok(aclrtRecordEvent(event, leader) | aclrtStreamWaitEvent(follower, event));
  assert_ok(aclrtDestroyEvent(event));
}

static inline void *new_memory(size_t size_bytes) {
  void *memory = NULL;
  assert_ok(aclrtMalloc(&memory, size_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

static inline size_t free_memory_bytes(void) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  assert_ok(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
  return free_bytes;
}

static inline bool is_idle(aclrtStream which) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_RESERVED;
  assert_ok(aclrtStreamQuery(which, &status));
  return status == ACL_STREAM_STATUS_COMPLETE;
}

// The program "append" sets *target = *source * 10 + digit, so a result spells the order in which
// its launches ran. A negative digit is a fault.
static inline belay_status append_run(const belay_call *call) {
  const int64_t digit = *(const int64_t *)call->inputs[0].data;
  if (digit < 0) return belay_fail(BELAY_KERNEL_FAULT, "digit is %d", (int)digit);
  *(uint64_t *)call->outputs[0].data =
      *(const uint64_t *)call->inputs[1].data * 10 + (uint64_t)digit;
  return BELAY_OK;
}

typedef enum work_size { TINY, LARGE } work_size;

static inline belay_program *append_program(work_size size) {
  static const belay_kernel kernel = {.name = "append", .run = append_run};
  static const belay_view views[] = {{.numel = 1, .dtype = ACL_INT64},
                                     {.numel = 1, .dtype = ACL_UINT64},
                                     {.numel = 1, .dtype = ACL_UINT64}};
  static const belay_place places[] = {{.buffer = BELAY_BUFFER_VALUES},
                                       {.buffer = BELAY_BUFFER_FIRST_BOUND},
                                       {.buffer = BELAY_BUFFER_FIRST_BOUND + 1}};
  static const belay_task task = {&kernel, "append", NULL, 2, 1, .views = views, .places = places};
  static belay_program programs[] = {
      [TINY] = {{1, NULL}, "append", &task, 1, BELAY_BUFFER_FIRST_BOUND + 2, .bytes = 24},
      [LARGE] = {{1, NULL}, "append", &task, 1, BELAY_BUFFER_FIRST_BOUND + 2, .bytes = 1e9}};
  return &programs[size];
}

static inline belay_status append_from(aclrtStream which, work_size size, uint64_t *target,
                                       uint64_t *source, int64_t digit) {
  void *buffers[] = {NULL, &digit, NULL, source, target};
  return belay_stream_submit(which,
                             &(belay_launch){append_program(size), buffers, sizeof digit, NULL, 0});
}

static inline belay_status append(aclrtStream which, work_size size, uint64_t *number,
                                  int64_t digit) {
  return append_from(which, size, number, number, digit);
}

// Launches one task, with no operands, that calls `run`.
typedef struct lone_task {
  belay_kernel kernel;
  belay_task task;
  belay_program program;
} lone_task;

static inline belay_status launch_lone(aclrtStream which, work_size size, lone_task *storage,
                                       belay_status (*run)(const belay_call *)) {
  *storage = (lone_task){{.name = "lone", .run = run},
                         {.kernel = &storage->kernel},
                         {{1, NULL}, "lone", &storage->task, 1, .bytes = size == TINY ? 0 : 1e9}};
  return belay_stream_submit(which, &(belay_launch){.program = &storage->program});
}

#endif  // BELAY_TESTS_RUNTIME_FIXTURE_H_
