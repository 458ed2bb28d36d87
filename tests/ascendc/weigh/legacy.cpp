// Calls WeighNV2 by its type, well and badly, and prints each outcome.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "acl/acl_op_compiler.h"

static int32_t (*memory)[16];

// Each operand is a slot of `memory`, or -1 for one that is left out. The result is in `result`.
static void Call(const char *type, std::vector<int> slots, int result, aclopAttr *attr) {
  const int64_t count = 2;
  std::vector<aclTensorDesc *> descs;
  std::vector<aclDataBuffer *> buffers;
  slots.push_back(result);
  for (const int slot : slots) {
    descs.push_back(
        aclCreateTensorDesc(slot < 0 ? ACL_DT_UNDEFINED : ACL_INT32, 1, &count, ACL_FORMAT_ND));
    buffers.push_back(aclCreateDataBuffer(slot < 0 ? nullptr : memory[slot], slot < 0 ? 0 : 8));
  }
  int32_t values[2] = {};
  int status = aclopCompileAndExecuteV2(type, static_cast<int>(slots.size()) - 1, descs.data(),
                                        buffers.data(), 1, &descs.back(), &buffers.back(), attr,
                                        ACL_ENGINE_SYS, ACL_COMPILE_SYS, nullptr, nullptr);
  if (status == 0) status = aclrtMemcpy(values, 8, memory[result], 8, ACL_MEMCPY_DEVICE_TO_HOST);
  if (status == 0)
    printf("0: %d %d\n", values[0], values[1]);
  else
    printf("%d: %s\n", status, aclGetRecentErrMsg());
  for (aclTensorDesc *desc : descs) aclDestroyTensorDesc(desc);
  for (aclDataBuffer *buffer : buffers) aclDestroyDataBuffer(buffer);
}

int main() {
  const int32_t values[6][16] = {{1000, 2000}, {1, 1}, {2, 4}, {3, 6}, {4000, 5000}};
  if (aclrtSetDevice(0) ||
      aclrtMalloc(reinterpret_cast<void **>(&memory), sizeof values, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMemcpy(memory, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE))
    return 1;
  aclopAttr *attr = aclopCreateAttr();
  const int64_t weights[] = {100, 10, 1};
  aclopSetAttrListInt(attr, "weights", 3, weights);
  aclopSetAttrString(attr, "sign", "plus");
  Call("WeighNV2", {1, 2, 3, 4, 0}, 5, attr);
  Call("WeighNV2", {1, 2, 3, -1, 0}, 0, nullptr);
  Call("WeighNV2", {1, 2, 3, 4, -1}, 0, attr);
  Call("WeighNV2", {1, 0}, 0, attr);
  aclopSetAttrInt(attr, "sign", 1);
  Call("WeighNV2", {1, 2, 3, 4, 0}, 0, attr);
  Call("WeighNV3", {0}, 0, attr);
  aclopDestroyAttr(attr);
  return aclrtFree(memory);
}
