// What the simulator's tests share: a context, NVRTC, and copies.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_CHECKS_HARNESS_H_
#define BELAY_TESTS_CUDA_SIMULATOR_CHECKS_HARNESS_H_

#include "simulator.h"
#include "support/test.h"

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define SOURCE(...) #__VA_ARGS__
#define EXPANDED_SOURCE(...) SOURCE(__VA_ARGS__)
#define ARGUMENTS(...) ((void *[]){__VA_ARGS__})

// Asserts that `call` gives `code`, and leaves a message that contains `fragment`.
#define assert_cuda_fails(call, code, fragment) \
  harness_assert((call), (code), (fragment), #call, __FILE__, __LINE__)
#define assert_cuda(call) harness_assert((call), CUDA_SUCCESS, "", #call, __FILE__, __LINE__)
void harness_assert(CUresult status, CUresult expected, const char *fragment, const char *call,
                    const char *file, int line);

// A test with device 0's context, which is fresh, and whose streams run nothing unasked.
#define CUDA_TEST(name) cmocka_unit_test_setup_teardown(name, harness_open, harness_close)
int harness_open(void **state);
int harness_close(void **state);
// Clears a sticky error.
void harness_reopen(void);

// Compiles CUDA C++ in which KERNEL opens a kernel, with one more option or null.
CUmodule harness_compile(const char *source, const char *option);
CUfunction harness_kernel(CUmodule module, const char *name);

// A new allocation holding `data`, or junk if that is null.
CUdeviceptr harness_upload(const void *data, size_t size_bytes);

// Launches on the default stream, and waits.
CUresult harness_run(CUmodule module, const char *name, unsigned blocks, unsigned threads,
                     void **arguments);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_CHECKS_HARNESS_H_
