// Usage: mistakes [NAME faulty|correct]
//
// Each case makes one mistake if `faulty` is set, and is otherwise its correct twin. With no
// argument, the program lists the cases, each with the rule that must catch it.
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aclnnop/aclnn_div.h"
#include "aclnnop/aclnn_index_select.h"
#include "aclnnop/aclnn_masked_fill_scalar.h"
#include "belay/annotate.h"
#include "belay/info.h"
#include "check/scene.h"

bool faulty;
aclrtStream stream, side;
aclrtEvent event;
float *x, *y, *z, *pinned;
void *workspace, *side_workspace;

// The CPU reaches all memory, so only for a GPU does the checker refuse an operand in the wrong
// one.
static bool is_refused(void) { return faulty && strcmp(belay_device_in_use(0), "cpu") != 0; }

static void make_wait(aclrtStream waiter, aclrtStream other) {
  MUST(aclrtRecordEvent(event, other));
  MUST(aclrtStreamWaitEvent(waiter, event));
}

static void begin_capture(void) {
  MUST(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
}

static aclmdlRI end_capture(void) {
  aclmdlRI graph = NULL;
  MUST(aclmdlRICaptureEnd(stream, &graph));
  return graph;
}

// Phase one of y = x * x.
typedef struct product {
  aclTensor *self;
  aclTensor *out;
  uint64_t size;
  aclOpExecutor *executor;
} product;

static product prepare(void) {
  product p = {.self = describe(dense(x)), .out = describe(dense(y))};
  MUST(aclnnMulGetWorkspaceSize(p.self, p.self, p.out, &p.size, &p.executor));
  return p;
}

static int launch(product p) { return aclnnMul(workspace, p.size, p.executor, stream); }
static void release(product p) { MUST(aclDestroyTensor(p.self) | aclDestroyTensor(p.out)); }

// ---- out-of-bounds

static void short_block(void) {
  void *memory = zeroed(faulty ? 32 : BYTES);
  (void)square(dense(memory), dense(y), workspace, stream);
  finish();
  MUST(aclrtFree(memory));
}

static void far_offset(void) {
  matrix out = dense(y);
  out.offset = faulty ? INT64_C(1) << 40 : 0;
  MUST((square(dense(x), out, workspace, stream) != 0) != faulty);
}

static void long_copy(void) {
  static char host[1 << 16];
  (void)aclrtMemcpy(host, sizeof host, x, faulty ? sizeof host : BYTES, ACL_MEMCPY_DEVICE_TO_HOST);
}

static void past_a_piece(void) {
  MUST(belay_annotate_allocate(y, faulty ? BYTES / 2 : BYTES));
  MUST(square(dense(x), dense(y), workspace, stream));
}

static void past_a_mapping(void) {
  const size_t granule = 2 << 20;
  const aclrtPhysicalMemProp where = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
  const int count = faulty ? 1 : 2;
  aclrtDrvMemHandle handles[2];
  char *range = NULL;
  MUST(aclrtReserveMemAddress((void **)&range, 2 * granule, 0, NULL, 0));
  for (int i = 0; i < count; ++i) {
    MUST(aclrtMallocPhysical(&handles[i], granule, &where, 0));
    MUST(aclrtMapMem(range + i * granule, granule, 0, handles[i], 0));
  }
  (void)square(dense(x), dense(range + granule - 64), workspace, stream);
  finish();
  for (int i = 0; i < count; ++i)
    MUST(aclrtUnmapMem(range + i * granule) | aclrtFreePhysical(handles[i]));
  MUST(aclrtReleaseMemAddress(range));
}

// ---- use-after-free

static void free_while_queued(void) {
  void *input = zeroed(BYTES);
  MUST(square(dense(input), dense(y), workspace, stream));
  if (!faulty) finish();
  MUST(aclrtFree(input));
}

static void stale_pointer(void) {
  void *old = zeroed(8 << 20);
  MUST(aclrtFree(old));
  void *replacement = zeroed(8 << 20);
  MUST(square(dense(faulty ? old : replacement), dense(y), workspace, stream));
  finish();
  MUST(aclrtFree(replacement));
}

static void second_free(void) {
  void *memory = fresh(BYTES);
  MUST(aclrtFree(memory));
  if (faulty) (void)aclrtFree(memory);
}

static void replay_after_free(void) {
  void *table = zeroed(BYTES);
  begin_capture();
  MUST(square(dense(table), dense(y), workspace, stream));
  aclmdlRI graph = end_capture();
  if (faulty) MUST(aclrtFree(table));
  MUST(aclmdlRIExecuteAsync(graph, stream));
  finish();
  if (!faulty) MUST(aclrtFree(table));
  MUST(aclmdlRIDestroy(graph));
}

static void returned_piece(void) {
  MUST(belay_annotate_allocate(y, BYTES));
  if (faulty) MUST(belay_annotate_free(y));
  MUST(square(dense(x), dense(y), workspace, stream));
  if (!faulty) MUST(belay_annotate_free(y));
}

// ---- overlap

static void transposed_in_place(void) {
  const matrix whole = {x, 0, {4, 4}, {4, 1}};
  const matrix transposed = {x, 0, {4, 4}, {1, 4}};
  MUST(square(faulty ? transposed : whole, whole, workspace, stream));
}

static void interleaved(void) {
  matrix in = {x, faulty ? 2 : 1, {3, 4}, {8, 2}};
  matrix out = {x, 0, {3, 4}, {8, 2}};
  MUST(square(in, out, workspace, stream));
}

static void folded_output(void) {
  const matrix out = {y, 0, {4, 8}, {faulty ? 7 : 8, 1}};
  MUST(square(dense(x), out, workspace, stream));
}

// ---- workspace

static void null_workspace(void) {
  MUST(square(dense(x), dense(y), faulty ? NULL : workspace, stream));
}

static void cut_size(void) {
  product p = prepare();
  if (faulty) p.size = (uint8_t)p.size;
  MUST(launch(p));
  release(p);
}

static void workspace_on_operand(void) {
  char *pool = zeroed(WORKSPACE_BYTES);
  MUST(square(dense(pool), dense(y), faulty ? pool : pool + BYTES, stream));
  finish();
  MUST(aclrtFree(pool));
}

static void shared_workspace(void) {
  MUST(square(dense(x), dense(y), workspace, stream));
  MUST(square(dense(x), dense(z), faulty ? workspace : side_workspace, side));
}

// ---- stream-race

static void missing_event(void) {
  MUST(square(dense(x), dense(y), workspace, stream));
  if (!faulty) make_wait(side, stream);
  MUST(square(dense(y), dense(z), side_workspace, side));
}

static void alternate_columns(void) {
  MUST(square(every_other(x, 0), every_other(y, 0), workspace, stream));
  MUST(square(every_other(x, 0), every_other(y, faulty ? 0 : 1), side_workspace, side));
}

static void unordered_branches(void) {
  begin_capture();
  if (faulty) make_wait(side, stream);
  MUST(square(dense(x), dense(y), workspace, stream));
  if (!faulty) make_wait(side, stream);
  MUST(square(dense(y), dense(z), side_workspace, side));
  make_wait(stream, side);
  MUST(aclmdlRIDestroy(end_capture()));
}

// ---- host-race

static void early_refill(void) {
  queue_upload();
  if (!faulty) finish();
  pinned[3] = 1;
}

static void add_one(void *unused) {
  (void)unused;
  pinned[0] += 1;
}

// The queue itself may change a buffer between the submit of an upload and its run.
static void round_trip(void) {
  pinned[0] = 5;
  queue_upload();
  if (faulty) pinned[1] = 1;
  queue_download();
  MUST(aclrtLaunchHostFunc(stream, add_one, NULL));
  queue_upload();
  queue_download();
  finish();
  MUST(pinned[0] != 6);
}

// ---- missing-sync

static void early_download(void) {
  float host[4 * 8];
  float *out = fresh(BYTES);
  MUST(square(dense(x), dense(out), workspace, stream));
  if (!faulty) MUST(aclrtSynchronizeStream(stream));
  download(host, out);
  printf("%g\n", fabsf(host[0]));
  finish();
  MUST(aclrtFree(out));
}

static void polled_event(void) {
  MUST(square(dense(x), dense(y), workspace, stream));
  MUST(aclrtRecordEvent(event, stream));
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  while (!faulty && status != ACL_EVENT_RECORDED_STATUS_COMPLETE)
    MUST(aclrtQueryEventStatus(event, &status));
  download(pinned, y);
}

static void post(void *semaphore) { sem_post(semaphore); }

static void told_by_callback(void) {
  sem_t done;
  sem_init(&done, 0, 0);
  MUST(square(dense(x), dense(y), workspace, stream));
  if (!faulty) MUST(aclrtLaunchHostFunc(stream, post, &done) || sem_wait(&done));
  download(pinned, y);
  finish();
}

// ---- uninitialized

// The table is written only in part, which is no fault in a gather.
static void fresh_indices(void) {
  const int64_t count = 4;
  void *table = fresh(BYTES);
  void *indices = faulty ? fresh(BYTES) : zeroed(BYTES);
  MUST(aclrtMemset(table, BYTES, 0, BYTES / 4));
  product p = {.self = describe(dense(table)), .out = describe(dense(y))};
  aclTensor *index =
      aclCreateTensor(&count, 1, ACL_INT64, NULL, 0, ACL_FORMAT_ND, NULL, 0, indices);
  MUST(aclnnIndexSelectGetWorkspaceSize(p.self, 0, index, p.out, &p.size, &p.executor));
  MUST(aclnnIndexSelect(workspace, p.size, p.executor, stream));
  (void)aclrtSynchronizeStream(stream);
  release(p);
  MUST(aclDestroyTensor(index) | aclrtFree(table) | aclrtFree(indices));
}

static void unwritten_columns(void) {
  void *half = fresh(BYTES);
  MUST(square(every_other(x, 0), every_other(half, 0), workspace, stream));
  MUST(square(every_other(half, faulty ? 1 : 0), every_other(y, 0), workspace, stream));
  finish();
  MUST(aclrtFree(half));
}

static void recycled_piece(void) {
  MUST(belay_annotate_allocate(x, BYTES));
  if (!faulty) queue_upload();
  MUST(square(dense(x), dense(y), workspace, stream));
}

// ---- wrong-memory

static void malloc_tensor(void) {
  void *host = calloc(1, BYTES);
  MUST((square(dense(faulty ? host : x), dense(y), workspace, stream) != 0) != is_refused());
  finish();
  free(host);
}

static void wild_pointer(void) {
  MUST((square(dense(faulty ? (void *)4096 : x), dense(y), workspace, stream) != 0) != faulty);
}

static void wrong_kind(void) {
  MUST(aclrtMemcpy(y, BYTES, x, BYTES,
                   faulty ? ACL_MEMCPY_HOST_TO_DEVICE : ACL_MEMCPY_DEVICE_TO_DEVICE));
}

static void wrong_free(void) {
  void *memory = fresh(BYTES);
  if (faulty) (void)aclrtFreeHost(memory);
  MUST(aclrtFree(memory));
}

// ---- executor-reuse, between-phases and double-destroy

static void phase_two_in_a_loop(void) {
  const product p = prepare();
  if (!faulty) MUST(aclSetAclOpExecutorRepeatable(p.executor));
  for (int step = 0; step < 100; ++step) (void)launch(p);
  if (!faulty) MUST(aclDestroyAclOpExecutor(p.executor));
  release(p);
}

static void destroy_used_up(void) {
  const product p = prepare();
  MUST(launch(p));
  for (int step = 0; step < 50; ++step) MUST(square(dense(x), dense(y), workspace, stream));
  if (faulty) (void)aclDestroyAclOpExecutor(p.executor);
  release(p);
}

static void early_address(void) {
  void *address = NULL;
  const product p = prepare();
  if (faulty) MUST(aclGetRawTensorAddr(p.self, &address));
  MUST(launch(p));
  MUST(aclGetRawTensorAddr(p.self, &address));
  release(p);
}

static void list_then_member(void) {
  const aclTensor *member = describe(dense(x));
  MUST(aclDestroyTensorList(aclCreateTensorList(&member, 1)));
  if (faulty) (void)aclDestroyTensor(member);
}

static void member_then_list(void) {
  const aclTensor *member = describe(dense(x));
  aclTensorList *list = aclCreateTensorList(&member, 1);
  if (faulty) MUST(aclDestroyTensor(member));
  MUST(aclDestroyTensorList(list));
}

static void stream_twice(void) {
  aclrtStream extra = new_stream();
  MUST(aclrtDestroyStream(extra));
  if (faulty) (void)aclrtDestroyStream(extra);
}

// ---- wrong-context

static void *work(void *unused) {
  int32_t device = 0;
  if (aclrtGetDevice(&device) != 0 && !faulty) MUST(aclrtSetDevice(0));
  MUST(square(dense(x), dense(y), workspace, stream));
  return unused;
}

static void thread_without_device(void) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL));
}

static void foreign_stream(void) {
  MUST(aclrtSetDevice(faulty ? 1 : 0));
  MUST(aclrtMemsetAsync(y, BYTES, 0, BYTES, stream));
  MUST(aclrtSetDevice(0));
}

static void foreign_executor(void) {
  MUST(aclrtSetDevice(faulty ? 1 : 0));
  const product p = prepare();
  MUST(aclrtSetDevice(0));
  MUST(launch(p));
  release(p);
}

static void foreign_operand(void) {
  MUST(aclrtSetDevice(1));
  void *remote = fresh(BYTES);
  MUST(aclrtSetDevice(0));
  if (!faulty) MUST(aclrtDeviceEnablePeerAccess(1, 0));
  MUST((square(dense(x), dense(remote), workspace, stream) != 0) != is_refused());
  finish();
  MUST(aclrtFree(remote));
}

// ---- capture

static void wait_in_capture(void) {
  begin_capture();
  MUST(square(dense(x), dense(y), workspace, stream));
  if (faulty) (void)aclrtSynchronizeStream(stream);
  MUST(aclmdlRIDestroy(end_capture()));
}

static void copy_in_capture(void) {
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  begin_capture();
  if (!faulty) MUST(aclmdlRICaptureThreadExchangeMode(&mode));
  MUST((aclrtMemcpy(pinned, BYTES, x, BYTES, ACL_MEMCPY_DEVICE_TO_HOST) != 0) != faulty);
  aclmdlRI graph = NULL;
  if (aclmdlRICaptureEnd(stream, &graph) == 0) MUST(aclmdlRIDestroy(graph));
}

// ---- leak

static void list_per_step(void) {
  for (int step = 0; step < 1000; ++step) {
    aclTensorList *list = aclCreateTensorList(NULL, 0);
    if (!faulty) MUST(aclDestroyTensorList(list));
  }
}

static void kept_memory(void) {
  void *memory = fresh(BYTES);
  if (!faulty) MUST(aclrtFree(memory));
}

// The child does not answer for what its parent has made.
static void leak_in_a_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    kept_memory();
    exit(0);
  }
  MUST(waitpid(child, NULL, 0) != child);
}

// ---- nan

// Infinity that the program asks for is no finding, and nor is what follows from it.
static void zero_by_zero(void) {
  const int64_t dims[] = {4, 8};
  float lowest = -INFINITY;
  product p = {.self = describe(dense(x)), .out = describe(dense(y))};
  aclTensor *mask = aclCreateTensor(dims, 2, ACL_BOOL, NULL, 0, ACL_FORMAT_ND, NULL, 0, z);
  aclScalar *value = aclCreateScalar(&lowest, ACL_FLOAT);
  MUST(aclrtMemset(z, BYTES, faulty ? 0 : 1, BYTES));
  MUST(aclnnInplaceMaskedFillScalarGetWorkspaceSize(p.self, mask, value, &p.size, &p.executor));
  MUST(aclnnInplaceMaskedFillScalar(workspace, p.size, p.executor, stream));
  for (int step = 0; step < 2; ++step) {
    MUST(aclnnDivGetWorkspaceSize(p.self, p.self, p.out, &p.size, &p.executor));
    MUST(aclnnDiv(workspace, p.size, p.executor, stream));
  }
  release(p);
  MUST(aclDestroyTensor(mask) | aclDestroyScalar(value));
}

static const mistake cases[] = {
    CASE("out-of-bounds", short_block),
    CASE("out-of-bounds", far_offset),
    CASE("out-of-bounds", long_copy),
    CASE("out-of-bounds", past_a_piece),
    CASE("out-of-bounds", past_a_mapping),
    CASE("use-after-free", free_while_queued),
    CASE("use-after-free", stale_pointer),
    CASE("use-after-free", second_free),
    CASE("use-after-free", replay_after_free),
    CASE("use-after-free", returned_piece),
    CASE("overlap", transposed_in_place),
    CASE("overlap", interleaved),
    CASE("overlap", folded_output),
    CASE("workspace", null_workspace),
    CASE("workspace", cut_size),
    CASE("workspace", workspace_on_operand),
    CASE("workspace", shared_workspace),
    CASE("stream-race", missing_event),
    CASE("stream-race", alternate_columns),
    CASE("stream-race", unordered_branches),
    CASE("host-race", early_refill),
    CASE("host-race", round_trip),
    CASE("missing-sync", early_download),
    CASE("missing-sync", polled_event),
    CASE("missing-sync", told_by_callback),
    CASE("uninitialized", fresh_indices),
    CASE("uninitialized", unwritten_columns),
    CASE("uninitialized", recycled_piece),
    CASE("wrong-memory", malloc_tensor),
    CASE("wrong-memory", wild_pointer),
    CASE("wrong-memory", wrong_kind),
    CASE("wrong-memory", wrong_free),
    CASE("executor-reuse", phase_two_in_a_loop),
    CASE("executor-reuse", destroy_used_up),
    CASE("between-phases", early_address),
    CASE("double-destroy", list_then_member),
    CASE("double-destroy", member_then_list),
    CASE("double-destroy", stream_twice),
    CASE("wrong-context", thread_without_device),
    CASE("wrong-context", foreign_stream),
    CASE("wrong-context", foreign_executor),
    CASE("wrong-context", foreign_operand),
    CASE("capture", wait_in_capture),
    CASE("capture", copy_in_capture),
    CASE("leak", list_per_step),
    CASE("leak", kept_memory),
    CASE("leak", leak_in_a_child),
    CASE("nan", zero_by_zero),
    {0},
};

static void run(void (*body)(void)) {
  MUST(aclInit(NULL) | aclrtSetDevice(0) | aclrtCreateEvent(&event));
  stream = new_stream();
  side = new_stream();
  x = zeroed(BYTES);
  y = zeroed(BYTES);
  z = zeroed(BYTES);
  workspace = fresh(WORKSPACE_BYTES);
  side_workspace = fresh(WORKSPACE_BYTES);
  MUST(aclrtMallocHost((void **)&pinned, BYTES));
  memset(pinned, 0, BYTES);
  body();
  finish();
  MUST(aclrtFree(x) | aclrtFree(y) | aclrtFree(z) | aclrtFreeHost(pinned));
  MUST(aclrtFree(workspace) | aclrtFree(side_workspace) | aclrtDestroyEvent(event));
  MUST(aclrtDestroyStream(stream) | aclrtDestroyStream(side));
  MUST(aclFinalize());
}

int main(int argc, char **argv) {
  faulty = argc == 3 && strcmp(argv[2], "faulty") == 0;
  const mistake *const lists[] = {cases, content_mistakes, graph_mistakes, host_mistakes};
  for (size_t i = 0; i < BELAY_COUNT_OF(lists); ++i) {
    for (const mistake *each = lists[i]; each->name; ++each) {
      if (argc == 1) printf("%s %s\n", each->rule, each->name);
      if (argc != 3 || strcmp(argv[1], each->name) != 0) continue;
      run(each->run);
      return 0;
    }
  }
  return argc != 1;
}
