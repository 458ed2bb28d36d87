// Running a lambda as a kernel, and moving vectors in and out of its memories.
#ifndef BELAY_TESTS_ASCENDC_CORES_H_
#define BELAY_TESTS_ASCENDC_CORES_H_

#include <functional>
#include <vector>

#include "ascendc/tikicpulib.h"
#include "support/test.h"

using namespace AscendC;

struct Cores {
  int cube, vector;
};

// Assertions must stay outside `body`, which has a stack of its own.
inline belay_status TryKernel(const std::function<void()> &body, int blocks = 1,
                              Cores cores = {0, 1}) {
  const belay_core_kernel kernel = {"test", nullptr, cores.cube, cores.vector, 0, false};
  void (*enter)(const std::function<void()> *) = [](const auto *function) { (*function)(); };
  return belay::ascendc::Start(
      [](const belay_core_call *call) { return belay_core_debug_run(call, 0); }, &kernel, enter,
      blocks, &body);
}

#define RunKernel(...) assert_ok(TryKernel(__VA_ARGS__))
#define AssertFaults(fragment, ...) \
  assert_fails(TryKernel(__VA_ARGS__), BELAY_KERNEL_FAULT, fragment)

// Global memory with these values.
template <class T>
struct Global : GlobalTensor<T> {
  explicit Global(const std::vector<T> &values) : count(values.size()) {
    this->SetGlobalBuffer(static_cast<T *>(GmAlloc(count * sizeof(T))), count);
    std::copy(values.begin(), values.end(), this->GetPhyAddr());
  }
  Global(const Global &) = delete;
  ~Global() { GmFree(this->GetPhyAddr()); }
  std::vector<T> Values() const { return {this->GetPhyAddr(), this->GetPhyAddr() + count}; }
  size_t count;
};

// A tensor in the 32 KiB of UB that have this number, with these values.
template <class T>
LocalTensor<T> Local(int number, const std::vector<T> &values = {}) {
  const LocalTensor<T> tensor(TPosition::VECCALC, number << 15, (1 << 15) / sizeof(T));
  for (size_t i = 0; i < values.size(); ++i) tensor.SetValue(i, values[i]);
  return tensor;
}

template <class T>
std::vector<T> Read(const LocalTensor<T> &tensor, size_t count) {
  std::vector<T> values(count);
  for (size_t i = 0; i < count; ++i) values[i] = tensor.GetValue(i);
  return values;
}

// Small integers, on which every type is exact.
template <class T>
std::vector<T> Random(size_t count, int low = -8, int high = 8) {
  std::vector<T> values(count);
  for (T &value : values) value = static_cast<T>(test_random_integer(low, high));
  return values;
}

template <class T>
void AssertSame(const std::vector<T> &actual, const std::vector<T> &expected, const char *file,
                int line) {
  assert_int_equal(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    if (actual[i] != expected[i])
      fail_msg("%s:%d: element %zu is %.10g, not %.10g", file, line, i,
               static_cast<double>(actual[i]), static_cast<double>(expected[i]));
}
#define AssertValues(actual, ...) AssertSame(actual, __VA_ARGS__, __FILE__, __LINE__)

#endif  // BELAY_TESTS_ASCENDC_CORES_H_
