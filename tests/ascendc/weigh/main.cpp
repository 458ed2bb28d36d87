// Calls aclnnWeighNV2 well and badly, and prints each outcome.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnn_weigh_nv2.h"

static char *memory;

// Two int32 values, with a gap between them.
static aclTensor *Pair(int slot, int32_t first, int32_t second, aclDataType dtype = ACL_INT32) {
  const int32_t values[] = {first, 0, second};
  const int64_t count = 2, stride = 2, storage = 3;
  aclrtMemcpy(memory + 64 * slot, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE);
  return aclCreateTensor(&count, 1, dtype, &stride, 0, ACL_FORMAT_ND, &storage, 1,
                         memory + 64 * slot);
}

static void Call(aclTensor *offset, aclTensor *total, std::vector<int64_t> weights,
                 const char *sign) {
  const aclTensor *members[] = {Pair(1, 1, 1), Pair(2, 2, 4), Pair(3, 3, 6)};
  aclTensorList *parts = aclCreateTensorList(members, 3);
  aclIntArray *array =
      weights.empty() ? nullptr : aclCreateIntArray(weights.data(), weights.size());
  uint64_t size = 0;
  aclOpExecutor *executor = nullptr;
  int32_t results[3] = {};
  int status = aclnnWeighNV2GetWorkspaceSize(parts, offset, total, array, const_cast<char *>(sign),
                                             &size, &executor);
  if (status == 0) status = aclnnWeighNV2(memory + 512, size, executor, nullptr);
  if (status == 0) status = aclrtSynchronizeDevice();
  if (status == 0) status = aclrtMemcpy(results, 12, memory, 12, ACL_MEMCPY_DEVICE_TO_HOST);
  if (status == 0)
    printf("0: %d %d\n", results[0], results[2]);
  else
    printf("%d: %s\n", status, aclGetRecentErrMsg());
  aclDestroyTensorList(parts);
  if (array) aclDestroyIntArray(array);
  if (offset) aclDestroyTensor(offset);
  aclDestroyTensor(total);
}

int main() {
  if (aclrtSetDevice(0) ||
      aclrtMalloc(reinterpret_cast<void **>(&memory), 17 << 20, ACL_MEM_MALLOC_HUGE_FIRST))
    return 1;
  Call(Pair(4, 4000, 5000), Pair(0, 1000, 2000), {1, 10, 100}, "plus");
  Call(nullptr, Pair(0, 11, 11), {}, nullptr);
  Call(nullptr, Pair(0, 0, 0), {1}, nullptr);
  Call(nullptr, Pair(0, 0, 0, ACL_FLOAT), {}, nullptr);
  return aclrtFree(memory);
}
