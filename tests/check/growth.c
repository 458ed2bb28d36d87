// Usage: check_growth [NAME COUNT]
//
// Correct programs that pile up one kind of thing, for bench/check_growth.py. With no argument, it
// lists them.
#include <string.h>

#include "aclnnop/aclnn_stack.h"
#include "belay/api.h"
#include "check/steps.h"

enum { BYTES = 128 };

static aclrtStream stream, side;
static char *memory, *pinned;
static void *workspace;
static size_t count;

static matrix piece(size_t index) { return (matrix){memory + index * BYTES, 0, {4, 8}, {8, 1}}; }

static void queued_copies(void) {
  for (size_t i = 0; i < count; ++i) {
    char *host = pinned + 2 * i * BYTES;
    MUST(aclrtMemcpyAsync(memory, BYTES, host, BYTES, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    MUST(aclrtMemcpyAsync(host + BYTES, BYTES, memory, BYTES, ACL_MEMCPY_DEVICE_TO_HOST, stream));
  }
}

static void two_streams(void) {
  for (size_t i = 0; i < 2 * count; ++i)
    MUST(aclrtMemsetAsync(memory + i * BYTES, BYTES, 0, BYTES / 2, i % 2 ? side : stream));
}

static void graphs(void) {
  aclmdlRI *all = calloc(count, sizeof *all);
  MUST(!all);
  for (size_t i = 0; i < count; ++i) {
    MUST(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
    MUST(aclrtMemcpyAsync(memory, BYTES, pinned + i * BYTES, BYTES, ACL_MEMCPY_HOST_TO_DEVICE,
                          stream));
    MUST(square(piece(0), piece(i + 1), workspace, stream));
    MUST(aclmdlRICaptureEnd(stream, &all[i]));
  }
  for (size_t i = 0; i < count; ++i) MUST(aclmdlRIExecuteAsync(all[i], stream));
  MUST(aclrtSynchronizeStream(stream));
  for (size_t i = 0; i < count; ++i) MUST(aclmdlRIDestroy(all[i]));
  free((void *)all);
}

// Each block is used and waited for, while all the earlier ones live.
static void blocks(void) {
  void **all = calloc(count, sizeof *all);
  MUST(!all);
  for (size_t i = 0; i < count; ++i) {
    all[i] = fresh(BYTES);
    MUST(square(piece(0), (matrix){all[i], 0, {4, 8}, {8, 1}}, workspace, stream));
    MUST(aclrtSynchronizeStream(stream));
  }
  for (size_t i = 0; i < count; ++i) MUST(aclrtFree(all[i]));
  free((void *)all);
}

static void one_tensor_stacked(void) {
  const aclTensor **members = calloc(count, sizeof(aclTensor *));
  MUST(!members);
  for (size_t i = 0; i < count; ++i) members[i] = describe(piece(0));
  aclTensorList *list = aclCreateTensorList(members, count);
  const int64_t dims[] = {(int64_t)count, 4, 8};
  aclTensor *out =
      aclCreateTensor(dims, 3, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, memory + BYTES);
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  MUST(aclnnStackGetWorkspaceSize(list, 0, out, &size, &executor));
  MUST(aclnnStack(workspace, size, executor, stream));
  MUST(aclDestroyTensorList(list) | aclDestroyTensor(out));
  free((void *)members);
}

static const struct {
  const char *name;
  void (*run)(void);
} programs[] = {{"queued_copies", queued_copies},
                {"two_streams", two_streams},
                {"graphs", graphs},
                {"blocks", blocks},
                {"one_tensor_stacked", one_tensor_stacked}};

static void run(void (*body)(void)) {
  MUST(aclrtSetDevice(0));
  stream = new_stream();
  side = new_stream();
  memory = zeroed(2 * count * BYTES);
  workspace = fresh(4096);
  MUST(aclrtMallocHost((void **)&pinned, 2 * count * BYTES));
  body();
  MUST(aclrtSynchronizeDevice());
  MUST(aclrtFree(memory) | aclrtFree(workspace) | aclrtFreeHost(pinned));
  MUST(aclrtDestroyStream(stream) | aclrtDestroyStream(side));
}

int main(int argc, char **argv) {
  count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
  for (size_t i = 0; i < BELAY_COUNT_OF(programs); ++i) {
    if (argc == 1) puts(programs[i].name);
    if (count == 0 || strcmp(argv[1], programs[i].name) != 0) continue;
    run(programs[i].run);
    return 0;
  }
  return argc != 1;
}
