// The costs of belay's own calls, through the public interface.
#include <stdlib.h>

#include "aclnnop/aclnn_add.h"
#include "belay/cache.h"
#include "belay/operator.h"
#include "bench.h"
#include "device.h"

enum { SHORTEST = 128, LONGEST = 32768, LONGEST_LIFE = 64 };

static struct {
  aclrtStream stream;
  float *memory;
  aclTensor *x, *y, *sum, *longest;
  aclScalar *alpha;
} the;

static aclTensor *vector_at(int64_t first, int64_t count) {
  return aclCreateTensor(&count, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &count, 1,
                         the.memory + first);
}

static bool start(void) {
  if (the.stream) return true;
  float terms[2 * BENCH_ADD_ELEMENTS];
  for (int i = 0; i < 2 * BENCH_ADD_ELEMENTS; ++i) terms[i] = 1;
  if (failed(aclInit(NULL)) || failed(aclrtSetDevice(0)) ||
      failed(aclrtCreateStream(&the.stream)) ||
      failed(aclrtMalloc((void **)&the.memory, LONGEST * sizeof(float), ACL_MEM_MALLOC_HUGE_FIRST)))
    return false;
  the.x = vector_at(0, BENCH_ADD_ELEMENTS);
  the.y = vector_at(BENCH_ADD_ELEMENTS, BENCH_ADD_ELEMENTS);
  the.sum = vector_at(SHORTEST, BENCH_ADD_ELEMENTS);
  the.longest = vector_at(0, LONGEST);
  the.alpha = aclCreateScalar(terms, ACL_FLOAT);
  return !failed(
      aclrtMemcpy(the.memory, sizeof terms, terms, sizeof terms, ACL_MEMCPY_HOST_TO_DEVICE));
}

aclrtStream bench_stream(void) { return start() ? the.stream : NULL; }

int64_t bench_add(int64_t repeats, int64_t count) {
  if (!start() || failed(aclrtMemset(the.memory + SHORTEST, sizeof(float), 0, sizeof(float))))
    return -1;
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  for (int64_t i = 0; i < count; ++i) {
    if (!repeats || i == 0) {
      if (failed(aclnnAddGetWorkspaceSize(the.x, the.y, the.alpha, the.sum, &size, &executor)) ||
          (repeats && failed(aclSetAclOpExecutorRepeatable(executor))))
        return -1;
    }
    if (failed(aclnnAdd(NULL, size, executor, the.stream))) return -1;
  }
  float first = 0;
  if (failed(aclrtSynchronizeStream(the.stream)) ||
      (repeats && failed(aclDestroyAclOpExecutor(executor))) ||
      failed(aclrtMemcpy(&first, sizeof first, the.memory + SHORTEST, sizeof first,
                         ACL_MEMCPY_DEVICE_TO_HOST)))
    return -1;
  return first == 2 ? 0 : -1;
}

// `x` at another length: its start, or its first element repeated.
static const belay_tensor *fitted(belay_executor *ex, const belay_tensor *x, int64_t length) {
  if (x->shape.dims[0] == length) return x;
  const int64_t stride = x->shape.dims[0] > length;
  return belay_as_strided(ex, x, BELAY_SHAPE(length), &stride, 0);
}

// Each node adds the one before it to another of the last LONGEST_LIFE. Half of them keep the
// length of the one before, and so can fuse with it.
static belay_status plan_random_graph(belay_executor *ex, const belay_value *arguments) {
  const belay_formula *add = belay_formula_find("add");
  const belay_tensor *recent[LONGEST_LIFE];
  const belay_tensor *last = arguments[0].tensor;
  for (int i = 0; i < LONGEST_LIFE; ++i) recent[i] = last;
  unsigned seed = 1;
  for (int64_t node = 0; last && node < arguments[1].integer; ++node) {
    const int64_t length =
        rand_r(&seed) / 16 % 2 ? last->shape.dims[0] : SHORTEST << (rand_r(&seed) / 16 % 9);
    const belay_tensor *other = recent[rand_r(&seed) / 16 % LONGEST_LIFE];
    last = belay_map(ex, add, ACL_FLOAT, fitted(ex, last, length), fitted(ex, other, length));
    recent[node % LONGEST_LIFE] = last;
  }
  return last ? belay_assign(ex, arguments[0].tensor, fitted(ex, last, LONGEST))
              : belay_executor_status(ex);
}

int64_t bench_plan(int64_t nodes, int64_t count) {
  static const belay_param params[] = {
      {.name = "self", .kind = BELAY_PARAM_TENSOR, .flags = BELAY_PARAM_READ | BELAY_PARAM_WRITTEN},
      {.name = "nodes", .kind = BELAY_PARAM_INTEGER}};
  static const belay_operator op = {
      .name = "random graph", .params = params, .param_count = 2, .plan = plan_random_graph};
  if (!start()) return -1;
  const belay_argument arguments[] = {{.handle = the.longest}, {.integer = nodes}};
  for (belay_cache_clear(); count > 0; --count, belay_cache_clear()) {
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    if (failed(belay_operator_prepare(&op, arguments, &size, &executor)) ||
        failed(aclDestroyAclOpExecutor(executor)))
      return -1;
  }
  return 0;
}
