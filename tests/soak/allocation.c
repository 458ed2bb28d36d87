// Refuses each request for memory or a thread in turn, alone and together with all that follow it.
//
// A scene is a small correct program. A call of it that fails must give the code for exhaustion and
// a message, and is then made again with nothing refused. So every run goes on to its end, where it
// must have the usual results and have given everything back.
// Refusals inside LAPACK are not tried.
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "acl/acl_op_compiler.h"
#include "belay/status.h"
#include "soak/exact.h"
#include "soak/families.h"
#include "soak/faults.h"

#include "aclnnop/aclnn_neg.h"

enum { NO_MEMORY = ACL_ERROR_RT_MEMORY_ALLOCATION, MIB = 1 << 20, CHILD_SECONDS = 300 };

// One run of a scene, in memory that children share.
static struct run {
  int scene;
  fault_plan faults;
  bool has_failed;          // a call reported the refusal
  uint64_t hash;            // of an operator's results
  int64_t shared_requests;  // those before the scene proper, which only the first scene sweeps
  int64_t leak_runs;
} * run;

static bool uses_tools;
enum { PATH_BYTES = 64 };
static char config_path[PATH_BYTES], dump_config_path[PATH_BYTES];
static char tally_path[PATH_BYTES];  // where the checker marks each finding for `belay run`
static aclrtStream stream;

static bool has_refused(void) { return run->faults.requests > run->faults.first; }

static bool must_retry(int status, const char *call, int line) {
  if (status == 0) return false;
  faults_follow(NULL);
  const bool is_explained = *belay_message() != '\0';
  if (status != NO_MEMORY || !is_explained || !has_refused() || run->has_failed)
    soak_stop(call, status, __FILE__, line);
  return run->has_failed = true;
}

#define STEP(call) \
  for (belay_message_set("%s", ""); must_retry((int)(call), #call, __LINE__);) continue

// For a call that gives a handle, or null.
#define MAKE(handle, call) STEP(((handle) = (call)) ? 0 : NO_MEMORY)

// Queued work reports a refusal at the next wait.
static int then_wait(int status) {
  const int fault = aclrtSynchronizeStream(stream);
  return status != 0 ? status : fault;
}

static void *new_memory(size_t size_bytes) {
  void *memory = NULL;
  STEP(aclrtMalloc(&memory, size_bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

static void require_bytes(const void *memory, size_t size_bytes, int value) {
  const unsigned char *bytes = memory;
  require(bytes[0] == value && memcmp(bytes, bytes + 1, size_bytes - 1) == 0);
}

// ---- Scenes

static void contexts_and_events(void) {
  aclrtContext context = NULL;
  aclrtStream other = NULL;
  aclrtEvent begin = NULL, end = NULL;
  float elapsed_ms = -1;
  STEP(aclrtCreateContext(&context, 1));
  STEP(aclrtCreateStream(&other));
  STEP(aclrtCreateEvent(&begin));
  STEP(aclrtCreateEvent(&end));
  void *memory = new_memory(MIB);
  STEP(aclrtRecordEvent(begin, other));
  STEP(aclrtMemsetAsync(memory, MIB, 1, MIB, other));
  STEP(aclrtRecordEvent(end, other));
  STEP(aclrtStreamWaitEvent(NULL, end));
  STEP(aclrtMemsetAsync(memory, MIB, 2, MIB, NULL));
  STEP(aclrtSynchronizeEvent(end));
  STEP(aclrtSynchronizeDevice());
  STEP(aclrtEventElapsedTime(&elapsed_ms, begin, end));
  require(elapsed_ms >= 0);
  require_bytes(memory, MIB, 2);
  require_ok(aclrtDestroyEvent(begin) | aclrtDestroyEvent(end) | aclrtFree(memory));
  require_ok(aclrtDestroyStream(other));
  require_ok(aclrtDestroyContext(context));
}

static void count_call(void *count) { ++*(int *)count; }

static void callbacks(void) {
  int count = 0;
  STEP(then_wait(aclrtLaunchHostFunc(stream, count_call, &count)));
  STEP(aclrtSubscribeReport((uint64_t)pthread_self(), stream));
  STEP(then_wait(aclrtLaunchCallback(count_call, &count, ACL_CALLBACK_NO_BLOCK, stream)));
  STEP(aclrtProcessReport(0));
  STEP(aclrtUnSubscribeReport((uint64_t)pthread_self(), stream));
  require(count == 2);
}

// The first memset keeps the stream busy, so the upload is staged and the free is put off.
static void copies_and_frees(void) {
  enum { BUSY_BYTES = 4 * MIB };
  static char pageable[MIB / 4];
  void *pinned = NULL;
  STEP(aclrtMallocHost(&pinned, sizeof pageable));
  void *large = new_memory(BUSY_BYTES), *small = new_memory(sizeof pageable);
  memset(pageable, 3, sizeof pageable);
  STEP(aclrtMemsetAsync(large, BUSY_BYTES, 1, BUSY_BYTES, stream));
  STEP(aclrtMemcpyAsync(small, sizeof pageable, pageable, sizeof pageable,
                        ACL_MEMCPY_HOST_TO_DEVICE, stream));
  STEP(aclrtMemcpyAsync(pinned, sizeof pageable, small, sizeof pageable, ACL_MEMCPY_DEVICE_TO_HOST,
                        stream));
  require_ok(aclrtFree(large) | aclrtFree(small));
  STEP(aclrtSynchronizeStream(stream));
  require_bytes(pinned, sizeof pageable, 3);
  require_ok(aclrtFreeHost(pinned));
}

static void virtual_memory(void) {
  enum { GRANULE = 2 * MIB };
  const aclrtPhysicalMemProp on_device = {.location.type = ACL_MEM_LOCATION_TYPE_DEVICE};
  aclrtDrvMemHandle physical = NULL;
  char *range = NULL;
  STEP(aclrtReserveMemAddress((void **)&range, 2 * GRANULE, 0, NULL, 0));
  STEP(aclrtMallocPhysical(&physical, GRANULE, &on_device, 0));
  STEP(aclrtMapMem(range, GRANULE, 0, physical, 0));
  STEP(aclrtMemsetAsync(range, GRANULE, 4, GRANULE, stream));
  STEP(aclrtUnmapMem(range));
  STEP(aclrtMapMem(range + GRANULE, GRANULE, 0, physical, 0));
  require_bytes(range + GRANULE, GRANULE, 4);
  STEP(aclrtUnmapMem(range + GRANULE));
  require_ok(aclrtFreePhysical(physical) | aclrtReleaseMemAddress(range));
}

static int plan_and_launch(frame *f, exact_call call, aclrtStream on) {
  const int status = exact_plan(f, call);
  return status != 0 ? status : frame_launch(f, on, 1);
}

static void capture(void) {
  const exact_call call = {EXACT_SORT, 30, 40};
  const size_t size_bytes = (size_t)exact_count(call) * sizeof(int64_t);
  frame f = {0};
  for (slot each = X; each < SLOT_COUNT; ++each) f.data[each] = new_memory(size_bytes);
  aclrtStream side = NULL;
  aclrtEvent event = NULL;
  aclmdlRI graph = NULL;
  STEP(aclrtCreateStream(&side));
  STEP(aclrtCreateEvent(&event));
  STEP(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
  STEP(aclrtMemsetAsync(f.data[X], size_bytes, 9, size_bytes, stream));
  STEP(aclrtMemsetAsync(f.data[X], size_bytes, 200, 100, stream));
  STEP(aclrtRecordEvent(event, stream));
  STEP(aclrtStreamWaitEvent(side, event));
  STEP(plan_and_launch(&f, call, side));
  STEP(aclrtRecordEvent(event, side));
  STEP(aclrtStreamWaitEvent(stream, event));
  STEP(aclmdlRICaptureEnd(stream, &graph));
  STEP(then_wait(aclmdlRIExecuteAsync(graph, stream)));
  faults_follow(NULL);
  exact_verify(&f, call);
  if (!run->has_failed) faults_follow(&run->faults);
  exact_frame_destroy(&f);
  require_ok(aclmdlRIDestroy(graph) | aclrtDestroyEvent(event) | aclrtDestroyStream(side));
}

// They are too long for the room inside a descriptor.
static void long_descriptors(void) {
  enum { LENGTH = 40 };
  static const int64_t values[LENGTH] = {7};
  const aclScalar *scalars[LENGTH];
  aclScalarList *list = NULL;
  aclIntArray *array = NULL;
  aclTensor *tensor = NULL;
  int64_t *dims = NULL;
  uint64_t rank = 0;
  for (int i = 0; i < LENGTH; ++i) MAKE(scalars[i], aclCreateScalar(&i, ACL_INT32));
  MAKE(list, aclCreateScalarList(scalars, LENGTH));
  MAKE(array, aclCreateIntArray(values, LENGTH));
  MAKE(tensor, aclCreateTensor(values, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL));
  STEP(aclGetViewShape(tensor, &dims, &rank));
  require(rank == 1 && dims[0] == 7);
  belay_dims_free(dims);
  require_ok(aclDestroyScalarList(list) | aclDestroyIntArray(array) | aclDestroyTensor(tensor));
}

static void rebinding(void) {
  static const int64_t count = 64;
  unsigned char *memory = new_memory(3 * count);
  aclTensor *x = NULL, *out = NULL;
  aclOpExecutor *executor = NULL;
  uint64_t workspace_size = 0;
  STEP(aclrtMemset(memory, count, 1, count));
  MAKE(x, aclCreateTensor(&count, 1, ACL_INT8, NULL, 0, ACL_FORMAT_ND, NULL, 0, memory));
  MAKE(out, aclCreateTensor(&count, 1, ACL_INT8, NULL, 0, ACL_FORMAT_ND, NULL, 0, memory + count));
  STEP(aclnnNegGetWorkspaceSize(x, out, &workspace_size, &executor));
  STEP(aclSetAclOpExecutorRepeatable(executor));
  void *workspace = new_memory(workspace_size + 1);
  STEP(then_wait(aclnnNeg(workspace, workspace_size, executor, stream)));
  STEP(aclSetInputTensorAddr(executor, 0, x, memory + count));
  STEP(aclSetOutputTensorAddr(executor, 0, out, memory + 2 * count));
  STEP(then_wait(aclnnNeg(workspace, workspace_size, executor, stream)));
  require_bytes(memory + count, count, 255);
  require_bytes(memory + 2 * count, count, 1);
  require_ok(aclDestroyAclOpExecutor(executor) | aclDestroyTensor(x) | aclDestroyTensor(out));
  require_ok(aclrtFree(workspace) | aclrtFree(memory));
}

static void dump_rules(void) {
  STEP(aclmdlInitDump());
  STEP(aclmdlSetDump(dump_config_path));
  STEP(aclmdlFinalizeDump());
}

static void legacy_identity(void) {
  static const int64_t count = 64;
  char *memory = new_memory(2 * count);
  const aclTensorDesc *desc = NULL;
  const aclDataBuffer *source = NULL;
  aclDataBuffer *target = NULL;
  aclopAttr *attr = NULL;
  STEP(aclSetCompileopt(ACL_OP_JIT_COMPILE, "disable"));
  STEP(aclrtMemset(memory, count, 5, count));
  MAKE(desc, aclCreateTensorDesc(ACL_INT8, 1, &count, ACL_FORMAT_ND));
  MAKE(source, aclCreateDataBuffer(memory, count));
  MAKE(target, aclCreateDataBuffer(memory + count, count));
  MAKE(attr, aclopCreateAttr());
  STEP(then_wait(aclopCompileAndExecute("Identity", 1, &desc, &source, 1, &desc, &target, attr,
                                        ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream)));
  require_bytes(memory, 2 * count, 5);
  aclopDestroyAttr(attr);
  aclDestroyTensorDesc(desc);
  require_ok(aclDestroyDataBuffer(source) | aclDestroyDataBuffer(target) | aclrtFree(memory));
}

// The second call is answered by the cache, and its executor is repeatable.
static void an_operator(int which) {
  void *memory = new_memory((size_t)FAMILY_LINE_BYTES * SLOT_COUNT * FAMILY_LINES);
  frame f = family_frame(memory, FAMILY_LINE_BYTES, which % 2);
  uint64_t first = 0, second = 0;
  STEP(family_run(&f, which, stream, 1, &first));
  STEP(family_run(&f, which, stream, 2, &second));
  run->hash = first + 3 * second;
  require_ok(aclrtFree(memory));
}

// An operator of each family follows these.
static void (*const runtime_scenes[])(void) = {contexts_and_events, callbacks,  copies_and_frees,
                                               virtual_memory,      capture,    long_descriptors,
                                               rebinding,           dump_rules, legacy_identity};
enum { RUNTIME_SCENES = BELAY_COUNT_OF(runtime_scenes) };

static void play_scene(void) {
  const int64_t mapped_bytes = faults_mapped_bytes();
  faults_follow(&run->faults);
  STEP(aclInit(config_path));
  STEP(aclnnInit(config_path));
  STEP(aclrtCreateStream(&stream));  // on the file's default device
  run->shared_requests = run->scene > 0 ? run->faults.requests : 0;
  if (run->scene < RUNTIME_SCENES)
    runtime_scenes[run->scene]();
  else
    an_operator(run->scene - RUNTIME_SCENES);
  require_ok(aclrtDestroyStream(stream));
  for (int device = 0; device < 2; ++device) {
    size_t free_bytes = 0, total_bytes = 1;
    STEP(aclrtSetDevice(device));
    require_ok(aclrtGetMemInfo(ACL_HBM_MEM, &free_bytes, &total_bytes));
    require(free_bytes == total_bytes);
  }
  require_ok(aclnnFinalize() | aclFinalize());
  // The checker holds on to freed memory.
  require(uses_tools || faults_mapped_bytes() == mapped_bytes);
}

// ---- Sweeps

static void prepare_run(int64_t first, bool lasts) {
  run->faults = (fault_plan){.first = first, .lasts = lasts};
  run->has_failed = false;
  assert_int_equal(truncate(tally_path, 0), 0);
}

// Moves on to the next scene to play, from -1. At the quick depth those are one of the runtime's
// and one operator, by the seed. The tools and the search for leaks are slow, so they get some
// operators.
static bool next_scene(void) {
  const int end = RUNTIME_SCENES + family_count();
  const bool is_sampled = run->scene >= RUNTIME_SCENES - 1 && (uses_tools || SOAK_IS_SANITIZED);
  if (soak_depth(false, true))
    run->scene += (int)test_random_integer(1, is_sampled ? 16 : 1);
  else if (run->scene < 0)
    run->scene = (int)test_random_integer(0, RUNTIME_SCENES - 1);
  else
    run->scene =
        run->scene < RUNTIME_SCENES ? (int)test_random_integer(RUNTIME_SCENES, end - 1) : end;
  return run->scene < end;
}

// Requests are still refused during exit, when the tools write their reports.
static void play_in_new_process(void) {
  if (uses_tools) soak_use_tools();
  setenv("BELAY_CHECK_TALLY", tally_path, 1);
  play_scene();
}

static bool fails_the_check(void) {
  struct stat tally;
  assert_int_equal(stat(tally_path, &tally), 0);
  return tally.st_size > 0;
}

// A checker that has said that it stops reports nothing more.
static bool has_findings(void) {
  char rule[16] = "";
  FILE *tally = fopen(tally_path, "re");
  assert_non_null(tally);
  const bool has_stopped = fscanf(tally, "belay: %15[^:]", rule) == 1 && !strcmp(rule, "unchecked");
  assert_int_equal(fclose(tally), 0);
  return fails_the_check() && !has_stopped;
}

// A new process for each run, so that the requests of first use are refused too. Under
// AddressSanitizer, each also ends with a search for leaks.
static void sweep_new_processes(void) {
  int64_t refused[FAULT_KIND_COUNT] = {0}, runs = 0, failures = 0;
  for (run->scene = -1; next_scene();) {
    prepare_run(INT64_MAX, false);
    assert_true(soak_in_child(play_in_new_process, CHILD_SECONDS));
    const uint64_t expected = run->hash;
    const int64_t requests = run->faults.requests;
    for (int64_t i = 2 * run->shared_requests; i < 2 * requests;
         i += test_random_integer(1, soak_depth(9, 1))) {
      prepare_run(i / 2, i % 2);
      if (!soak_in_child(play_in_new_process, CHILD_SECONDS) || run->hash != expected ||
          has_findings())
        fail_msg("scene %d went wrong with request %" PRId64 "%s refused", run->scene, i / 2,
                 i % 2 ? " and the rest" : "");
      for (int kind = 0; kind < FAULT_KIND_COUNT; ++kind)
        refused[kind] += run->faults.refused[kind];
      runs += has_refused();
      failures += run->has_failed;
    }
  }
  printf("%" PRId64 " runs refused %" PRId64 " allocations, %" PRId64 " mappings and %" PRId64
         " threads; %" PRId64 " got an error, and the rest a fallback\n",
         runs, refused[FAULT_HEAP], refused[FAULT_MAPPING], refused[FAULT_THREAD], failures);
  assert_true(runs > 0);
}

static void each_refusal_is_survived(void **state) {
  (void)state;
  uses_tools = false;
  sweep_new_processes();
}

static void each_refusal_is_survived_under_the_tools(void **state) {
  (void)state;
  uses_tools = true;
  sweep_new_processes();
}

static void destroy_twice(void) {
  soak_use_checker();
  setenv("BELAY_CHECK_TALLY", tally_path, 1);
  require_ok(aclInit(config_path));
  require_ok(aclrtCreateStream(&stream));
  require_ok(aclrtDestroyStream(stream));
  // The first finding loads libdw, and glibc aborts if it cannot give that thread-local storage.
  require(aclrtDestroyStream(stream) != ACL_SUCCESS && truncate(tally_path, 0) == 0);
  faults_follow(&run->faults);
  require(aclrtDestroyStream(stream) != ACL_SUCCESS);
  faults_follow(NULL);
}

// Memory is short while the checker starts and fills its books, and back for the mistake.
static void destroy_twice_after_a_shortage(void) {
  soak_use_checker();
  setenv("BELAY_CHECK_TALLY", tally_path, 1);
  faults_follow(&run->faults);
  STEP(aclInit(config_path));
  STEP(aclrtMemset(new_memory(MIB), MIB, 1, MIB / 2));
  faults_follow(NULL);
  require_ok(aclrtCreateStream(&stream));
  require_ok(aclrtDestroyStream(stream));
  require(aclrtDestroyStream(stream) != ACL_SUCCESS);
  _exit(0);  // before the leak is reported
}

// Its text may be lost, but the mistake still sets the exit status of `belay run`.
static void sweep_mistake(void (*mistake)(void)) {
  prepare_run(INT64_MAX, false);
  assert_true(soak_in_child(mistake, CHILD_SECONDS));
  const int64_t requests = run->faults.requests;
  assert_true(requests > 0 && has_findings());
  for (int64_t i = 0; i < 2 * requests; ++i) {
    prepare_run(i / 2, i % 2);
    if (!soak_in_child(mistake, CHILD_SECONDS) || !fails_the_check())
      fail_msg("the finding was lost with request %" PRId64 "%s refused", i / 2,
               i % 2 ? " and the rest" : "");
  }
}

static void a_finding_counts_with_no_memory_to_report_it(void **state) {
  (void)state;
  sweep_mistake(destroy_twice);
}

static void a_checker_that_has_stopped_passes_nothing(void **state) {
  (void)state;
  sweep_mistake(destroy_twice_after_a_shortage);
}

// How many more blocks are allocated after refusing each request of the scene in turn.
static int64_t sweep_in_place(void) {
  const int64_t before = faults_live_blocks();
  for (int64_t i = 0; i == 0 || has_refused(); ++i, ++run->leak_runs) {
    prepare_run(i / 2, i % 2);
    play_scene();
  }
  faults_follow(NULL);
  usleep(2000);  // a worker may be about to drop the last reference to a queue
  return faults_live_blocks() - before;
}

// Pools grow for a while and then stop. A leak, reachable or not, grows at every sweep.
static void sweep_until_steady(void) {
  enum { MOST_SWEEPS = 20 };
  const int64_t files = soak_measure().files;
  int64_t growth = 1;
  for (int sweeps = 0; growth != 0; ++sweeps) {
    require(sweeps < MOST_SWEEPS);
    growth = sweep_in_place();
    fprintf(stderr, "sweep %d left %" PRId64 " more blocks\n", sweeps, growth);
  }
  require(soak_measure().files == files);
}

static void no_refusal_leaks(void **state) {
  (void)state;
  if (SOAK_IS_SANITIZED) skip();
  uses_tools = false;
  for (run->scene = -1; next_scene();)
    if (!soak_in_child(sweep_until_steady, CHILD_SECONDS)) fail_msg("scene %d leaks", run->scene);
  printf("%" PRId64 " runs left no block behind\n", run->leak_runs);
}

static void write_file(char *out_path, const char *name, const char *text) {
  snprintf(out_path, PATH_BYTES, "%s/%s", soak_folder(), name);
  FILE *file = fopen(out_path, "we");
  require(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int set_up(void **state) {
  run = mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (run == MAP_FAILED || soak_make_folder(state) != 0) return 1;
  write_file(config_path, "acl.json", "{\"default_device\": \"0\"}");
  write_file(tally_path, "tally", "");
  char rules[2 * PATH_BYTES];
  snprintf(rules, sizeof rules, "{\"dump\": {\"dump_path\": \"%s\"}}", soak_folder());
  write_file(dump_config_path, "dump.json", rules);
  return 0;
}

int main(int argc, char **argv) {
#if defined(__SANITIZE_THREAD__)
  return 77;
#endif
  soak_read_arguments(argc, argv);
  setenv("BELAY_DEVICE_COUNT", "2", 1);
  setenv("BELAY_DEVICE_MEMORY", "1G", 1);
  setenv("BELAY_THREADS", "3", 1);
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_refusal_is_survived),
                                     cmocka_unit_test(each_refusal_is_survived_under_the_tools),
                                     cmocka_unit_test(a_finding_counts_with_no_memory_to_report_it),
                                     cmocka_unit_test(a_checker_that_has_stopped_passes_nothing),
                                     cmocka_unit_test(no_refusal_leaks)};
  return cmocka_run_group_tests(tests, set_up, soak_remove_folder);
}
