// The programs that the tests record. The first argument chooses one. None calls aclFinalize.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "acl/acl.h"
#include "acl/acl_prof.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_softmax.h"
#include "belay/executor.h"
#include "support/program.h"

#define LAUNCH(stream, op, ...)                                \
  do {                                                         \
    uint64_t size = 0;                                         \
    aclOpExecutor *executor = NULL;                            \
    MUST(op##GetWorkspaceSize(__VA_ARGS__, &size, &executor)); \
    MUST(op(workspace, size, executor, stream));               \
  } while (0)

enum { WORKSPACE_BYTES = 1 << 20 };

static void *workspace;
static aclScalar *one;
static const char *operand;  // the second argument

static void *address_of(const aclTensor *tensor) {
  void *address = NULL;
  MUST(aclGetRawTensorAddr(tensor, &address));
  return address;
}

// Every byte of it is `byte`. It is a vector if `columns` is 0.
static aclTensor *new_tensor(aclDataType dtype, int64_t rows, int64_t columns, int byte) {
  const int64_t dims[] = {rows, columns};
  const size_t size_bytes = (size_t)(rows * (columns ? columns : 1)) * aclDataTypeSize(dtype);
  void *address = fresh(size_bytes);
  MUST(aclrtMemset(address, size_bytes, byte, size_bytes));
  const uint64_t rank = columns ? 2 : 1;
  return aclCreateTensor(dims, rank, dtype, NULL, 0, ACL_FORMAT_ND, dims, rank, address);
}

static void free_tensor(aclTensor *tensor) {
  MUST(aclrtFree(address_of(tensor)));
  MUST(aclDestroyTensor(tensor));
}

static void add_and_wait(long count) {
  aclrtStream stream = new_stream();
  aclTensor *x = new_tensor(ACL_FLOAT, 4, 4, 0);
  for (long i = 0; i < count; ++i) LAUNCH(stream, aclnnInplaceAdd, x, x, one);
  free_tensor(x);
  MUST(aclrtSynchronizeStream(stream));
}

static void do_nothing(void *unused) { (void)unused; }

// One stream multiplies three batches, and another takes each product on from there.
static void pipeline(void) {
  enum { SIZE = 192, BATCHES = 3 };
  aclrtStream first = new_stream();
  aclrtStream second = new_stream();
  aclTensor *x = new_tensor(ACL_FLOAT, SIZE, SIZE, 0);
  aclTensor *y = new_tensor(ACL_FLOAT, SIZE, SIZE, 0);
  aclTensor *products[BATCHES];
  for (int i = 0; i < BATCHES; ++i) products[i] = new_tensor(ACL_FLOAT, SIZE, SIZE, 0);
  for (int i = 0; i < BATCHES; ++i) {
    aclrtEvent ready = NULL;
    MUST(aclrtCreateEvent(&ready));
    LAUNCH(first, aclnnMatmul, x, x, products[i], 0);
    MUST(aclrtRecordEvent(ready, first));
    MUST(aclrtStreamWaitEvent(second, ready));
    LAUNCH(second, aclnnSoftmax, products[i], 1, y);
    MUST(aclrtDestroyEvent(ready));
  }
  MUST(aclrtLaunchHostFunc(second, do_nothing, NULL));
  MUST(aclrtSynchronizeStream(second));
  for (int i = 0; i < BATCHES; ++i) free_tensor(products[i]);
  free_tensor(x);
  free_tensor(y);
}

static void replay(void) {
  aclrtStream stream = new_stream();
  aclTensor *x = new_tensor(ACL_INT8, 2, 0, 1);
  aclmdlRI graph = NULL;
  MUST(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  LAUNCH(stream, aclnnInplaceAdd, x, x, one);
  MUST(aclmdlRICaptureEnd(stream, &graph));
  for (int i = 0; i < 3; ++i) MUST(aclmdlRIExecuteAsync(graph, stream));
  MUST(aclrtSynchronizeStream(stream));
}

static void fault(void) {
  aclrtStream stream = new_stream();
  aclTensor *x = new_tensor(ACL_FLOAT, 4, 0, 0);
  aclTensor *y = new_tensor(ACL_FLOAT, 4, 0, 0);
  aclTensor *index = new_tensor(ACL_INT32, 4, 0, 1);
  MUST(aclrtSetStreamFailureMode(stream, ACL_STOP_ON_FAILURE));
  LAUNCH(stream, aclnnIndexSelect, x, 0, index, y);
  LAUNCH(stream, aclnnInplaceAdd, x, x, one);
  MUST(aclrtSynchronizeStream(stream) != BELAY_KERNEL_FAULT);
}

static void *add_on_thread(void *unused) {
  MUST(aclrtSetDevice(0));
  add_and_wait(strtol(operand, NULL, 10));
  return unused;
}

static void threads(void) {
  pthread_t started[3];
  for (int i = 0; i < 3; ++i) MUST(pthread_create(&started[i], NULL, add_on_thread, NULL));
  for (int i = 0; i < 3; ++i) MUST(pthread_join(started[i], NULL));
}

// The parent has events in hand at each fork. The first child leaves without running destructors.
static void forks(void) {
  add_and_wait(3);
  aclTensor *x = new_tensor(ACL_FLOAT, 4, 4, 0);
  for (int i = 0; i < 2; ++i) {
    LAUNCH(NULL, aclnnInplaceAdd, x, x, one);
    const pid_t child = fork();
    if (child == 0) {
      add_and_wait(1 + i);
      (i == 0 ? _exit : exit)(0);
    }
    int status = 1;
    MUST(waitpid(child, &status, 0) != child || status != 0);
  }
}

static void killed(void) {
  add_and_wait(4);
  (void)raise(SIGKILL);
}

static void full_disk(void) {
  (void)signal(SIGXFSZ, SIG_IGN);
  MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, 200000}));
  add_and_wait(2000);
}

// As a daemon does. Its own file then takes the descriptor that the trace had.
static void closes_files(void) {
  add_and_wait(1);
  for (int descriptor = 3; descriptor < 64; ++descriptor) close(descriptor);
  FILE *own = fopen(operand, "we");
  add_and_wait(2);
  MUST(!own || fclose(own));
}

static belay_status pass_on(const belay_call *call) {
  memcpy(call->outputs[0].data, call->inputs[0].data,
         (size_t)call->inputs[0].numel * sizeof(float));
  return BELAY_OK;
}

// out = pass(pass(pass(sigmoid(x * x)))), in four tasks.
static belay_status plan_named(belay_executor *executor, const belay_value *values) {
  static belay_kernel kernel = {.run = pass_on};
  kernel.name = operand;
  const belay_tensor *x = values[0].tensor;
  x = belay_map(executor, belay_formula_find("mul"), ACL_FLOAT, x, x);
  x = belay_map(executor, belay_formula_find("sigmoid"), ACL_FLOAT, x);
  for (int i = 0; i < 3; ++i) {
    const belay_tensor *next = belay_temporary(executor, ACL_FLOAT, &values[0].tensor->shape);
    BELAY_TRY(belay_record(executor, &kernel, .inputs = BELAY_TENSORS(x),
                           .outputs = BELAY_TENSORS(next)));
    x = next;
  }
  return belay_assign(executor, values[1].tensor, x);
}

// An operator, its kernel, its argument and a dump, all with the name that the test gives.
static void named(void) {
  static belay_param params[] = {{.kind = BELAY_PARAM_TENSOR, .flags = BELAY_PARAM_READ},
                                 {"out", BELAY_PARAM_TENSOR, .flags = BELAY_PARAM_WRITTEN}};
  static belay_operator op = {.params = params, .param_count = 2, .plan = plan_named};
  op.name = params[0].name = operand;
  aclTensor *tensors[] = {new_tensor(ACL_FLOAT, 8, 8, 0), new_tensor(ACL_FLOAT, 8, 8, 0)};
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  MUST(belay_operator_prepare(&op, (belay_argument[]){{tensors[0]}, {tensors[1]}}, &size,
                              &executor));
  MUST(belay_operator_launch(&op, workspace, size, executor, NULL));
  MUST(aclDumpOpTensors(operand, operand, tensors, 1, 1, NULL));
  MUST(aclrtSynchronizeStream(NULL));
}

// Two additions are recorded, with marks that have the name which the test gives.
static void profiled(void) {
  static const char folder[] = "made/for/it";
  aclprofConfig *config = aclprofCreateConfig(&(uint32_t){0}, 1, ACL_AICORE_NONE, NULL,
                                              ACL_PROF_TASK_TIME | ACL_PROF_MSPROFTX);
  aclprofStepInfo *step = aclprofCreateStepInfo();
  void *stamp = aclprofCreateStamp();
  uint32_t range = 0;
  MUST(aclprofStart(config) != ACL_ERROR_PROF_NOT_RUN);
  MUST(aclprofInit(folder, strlen(folder)));
  add_and_wait(5);
  MUST(aclprofStart(config));
  MUST(aclprofStart(config) != ACL_ERROR_PROF_ALREADY_RUN);
  MUST(aclprofSetStampTraceMessage(stamp, operand, (uint32_t)strlen(operand)));
  MUST(aclprofRangeStart(stamp, &range));
  MUST(aclprofPush(stamp));
  add_and_wait(2);
  MUST(aclprofPop());
  MUST(aclprofPop() != ACL_ERROR_RT_PARAM_INVALID);
  MUST(aclprofRangeStop(range));
  MUST(aclprofMark(stamp));
  MUST(aclprofMarkEx(operand, strlen(operand), NULL));
  MUST(aclprofGetStepTimestamp(step, ACL_STEP_END, NULL));
  MUST(aclprofStop(config));
  add_and_wait(5);
  aclprofDestroyStamp(stamp);
  aclprofDestroyStepInfo(step);
  MUST(aclprofDestroyConfig(config) | aclprofFinalize());
}

// The scenarios leave their handles for the process's end.
__attribute__((visibility("default"))) const char *__asan_default_options(void);  // NOLINT
const char *__asan_default_options(void) { return "detect_leaks=0"; }             // NOLINT

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } scenarios[] = {{"pipeline", pipeline}, {"replay", replay},       {"fault", fault},
                   {"threads", threads},   {"forks", forks},         {"killed", killed},
                   {"named", named},       {"full_disk", full_disk}, {"closes_files", closes_files},
                   {"profiled", profiled}};
  operand = argc > 2 ? argv[2] : "";
  MUST(aclInit(access("acl.json", F_OK) == 0 ? "acl.json" : NULL));
  MUST(aclrtSetDevice(0));
  MUST(aclrtMalloc(&workspace, WORKSPACE_BYTES, ACL_MEM_MALLOC_HUGE_FIRST));
  one = aclCreateScalar(&(int32_t){1}, ACL_INT32);
  for (size_t i = 0; argc > 1 && i < BELAY_COUNT_OF(scenarios); ++i) {
    if (strcmp(argv[1], scenarios[i].name) != 0) continue;
    scenarios[i].run();
    return 0;
  }
  return 2;
}
