// Runs the operator, gives one member of its list a new address, and runs it again.
#include <array>
#include <cstdio>
#include <stdexcept>

#include "acl/acl.h"
#include "aclnn_add_n.h"

namespace {

constexpr int64_t kLength = 4;
using Row = std::array<float, kLength>;

void Must(int status) {
  if (status != 0) throw std::runtime_error(aclGetRecentErrMsg());
}

aclTensor *Describe(Row *row) {
  return aclCreateTensor(&kLength, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &kLength, 1, row);
}

Row Launch(aclOpExecutor *executor, void *workspace, uint64_t size, const Row *out) {
  Row result;
  Must(aclnnAddN(workspace, size, executor, nullptr));
  Must(aclrtSynchronizeStream(nullptr));
  Must(aclrtMemcpy(&result, sizeof result, out, sizeof result, ACL_MEMCPY_DEVICE_TO_HOST));
  std::printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);
  return result;
}

bool Run() {
  const std::array<Row, 5> host = {{{1, 2, 3, 4}, {10, 20, 30, 40}, {5, 6, 7, 8}, {0, 0, 0, 100}}};
  void *memory = nullptr;
  Must(aclrtMalloc(&memory, sizeof host, ACL_MEM_MALLOC_HUGE_FIRST));
  Must(aclrtMemcpy(memory, sizeof host, &host, sizeof host, ACL_MEMCPY_HOST_TO_DEVICE));
  Row *rows = static_cast<Row *>(memory);
  const std::array<aclTensor *, 3> members = {Describe(rows), Describe(rows + 1),
                                              Describe(rows + 2)};
  aclTensorList *list = aclCreateTensorList(members.data(), members.size());
  aclTensor *out = Describe(rows + 4);

  uint64_t size = 0;
  aclOpExecutor *executor = nullptr;
  void *workspace = nullptr;
  Must(aclnnAddNGetWorkspaceSize(list, 0.5, out, &size, &executor));
  Must(aclSetAclOpExecutorRepeatable(executor));
  if (size > 0) Must(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
  const Row first = Launch(executor, workspace, size, rows + 4);
  Must(aclSetDynamicInputTensorAddr(executor, 0, 1, list, rows + 3));
  const Row second = Launch(executor, workspace, size, rows + 4);

  Must(aclDestroyAclOpExecutor(executor) | aclDestroyTensorList(list) | aclDestroyTensor(out));
  if (workspace != nullptr) Must(aclrtFree(workspace));
  Must(aclrtFree(memory));
  return first == Row{8, 14, 20, 26} && second == Row{3, 4, 5, 56};
}

}  // namespace

int main() {
  try {
    Must(aclInit(nullptr));
    Must(aclrtSetDevice(0));
    const bool is_right = Run();
    Must(aclFinalize());
    return is_right ? 0 : 1;
  } catch (const std::exception &error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
