// Each mistake of a kernel, or of its launch, is caught and named.
#include <stdlib.h>
#include <string.h>

#include "harness.h"

// clang-format off
static const char source[] = SOURCE(
  KERNEL load(const float4 *p, float *out) { float4 v = p[threadIdx.x]; *out = v.x + v.w; }
  KERNEL store(int *p) { p[threadIdx.x] = 1; }
  KERNEL shared(int *out, int shift) {
    __shared__ int s[64];
    s[threadIdx.x + shift] = 1;
    __syncthreads();
    out[threadIdx.x] = s[threadIdx.x];
  }
  KERNEL local(int *out, int index) { volatile int a[8]; a[*out & 7] = 1; *out = a[index]; }
  KERNEL reverse(int *out, int partner, int late) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    if (late) __syncthreads();
    out[threadIdx.x] = s[threadIdx.x ^ partner];
    if (late) s[threadIdx.x] = 0;
  }
  KERNEL barrier(int *out, int count) { if (threadIdx.x >= count) return; __syncthreads(); *out = 1; }
  KERNEL shuffle(int *out, int count, unsigned members) {
    if (threadIdx.x < count) *out = __shfl_sync(members, threadIdx.x, 0);
  }
  KERNEL trap() { if (blockIdx.x == 2 && threadIdx.x == 37) __trap(); }
  KERNEL __launch_bounds__(64) dynamic(int *out) {
    extern __shared__ int s[];
    *out = s[13000];
  });
// clang-format on

static CUmodule module;
static CUdeviceptr buffer;  // of 64 ints

static int set_up(void **state) {
  if (harness_open(state)) return 1;
  module = harness_compile(source, NULL);
  buffer = harness_upload(NULL, 256);
  return harness_close(state);
}

#define RUN(name, threads, ...) harness_run(module, name, 1, threads, ARGUMENTS(__VA_ARGS__))
#define assert_faults(call, code, fragment)  \
  do {                                       \
    assert_cuda_fails(call, code, fragment); \
    harness_reopen();                        \
  } while (0)

static void global_accesses(void **state) {
  (void)state;
  assert_cuda(RUN("store", 64, &buffer));
  assert_faults(RUN("store", 65, &buffer), CUDA_ERROR_ILLEGAL_ADDRESS, "0 bytes after the 256");
  assert_faults(RUN("store", 1, &(CUdeviceptr){buffer - 4}), CUDA_ERROR_ILLEGAL_ADDRESS, "before");
  assert_faults(RUN("load", 2, &(CUdeviceptr){buffer + 8}, &buffer), CUDA_ERROR_MISALIGNED_ADDRESS,
                "ld.global.v4");
  int pageable;
  assert_faults(RUN("store", 1, &(int *){&pageable}), CUDA_ERROR_ILLEGAL_ADDRESS, "no device or");
  CUdeviceptr small = harness_upload(NULL, 12);
  assert_faults(RUN("load", 1, &small, &buffer), CUDA_ERROR_ILLEGAL_ADDRESS, "0 in 12 bytes");
  assert_cuda(cuMemFree(small));
  assert_faults(RUN("store", 1, &small), CUDA_ERROR_ILLEGAL_ADDRESS, "global write of 4 bytes");
}

static void another_devices_memory_needs_peer_access(void **state) {
  (void)state;
  CUcontext other;
  assert_cuda(cuDevicePrimaryCtxRetain(&other, 1));
  assert_cuda(cuCtxPushCurrent(other));
  CUdeviceptr remote = harness_upload(NULL, 4);
  assert_cuda_fails(RUN("store", 1, &remote), CUDA_ERROR_INVALID_HANDLE, "loaded on device 0");
  assert_cuda(cuCtxPopCurrent(NULL));
  assert_faults(RUN("store", 1, &remote), CUDA_ERROR_ILLEGAL_ADDRESS, "no peer access");
  assert_cuda(cuCtxEnablePeerAccess(other, 0));
  assert_cuda(RUN("store", 1, &remote));
}

static void shared_and_local_accesses(void **state) {
  (void)state;
  assert_cuda(RUN("shared", 64, &buffer, &(int){0}));
  assert_faults(RUN("shared", 64, &buffer, &(int){1}), CUDA_ERROR_ILLEGAL_ADDRESS, "thread (63,");
  assert_faults(RUN("shared", 64, &buffer, &(int){-1}), CUDA_ERROR_ILLEGAL_ADDRESS, "offset -4");
  assert_cuda(RUN("local", 1, &buffer, &(int){7}));
  assert_faults(RUN("local", 1, &buffer, &(int){8}), CUDA_ERROR_ILLEGAL_ADDRESS, "local read");
}

// Twice each, as warps run in either order.
static void races(void **state) {
  (void)state;
  for (int i = 0; i < 8; ++i) {
    int partner = i & 2 ? 32 : 1, late = i / 4;
    assert_faults(RUN("reverse", 64, &buffer, &partner, &late), CUDA_ERROR_LAUNCH_FAILED, "race");
  }
  assert_cuda(RUN("reverse", 64, &buffer, &(int){0}, &(int){0}));
}

static void threads_that_never_come(void **state) {
  (void)state;
  const CUresult failed = CUDA_ERROR_LAUNCH_FAILED;
  assert_cuda(RUN("barrier", 50, &buffer, &(int){50}));
  assert_faults(RUN("barrier", 64, &buffer, &(int){32}), failed, "1 of the block's 2 warps");
  assert_faults(RUN("barrier", 32, &buffer, &(int){8}), failed, "lanes 0xffffff00");
  assert_cuda(RUN("shuffle", 32, &buffer, &(int){16}, &(int){0xffff}));
  assert_faults(RUN("shuffle", 32, &buffer, &(int){16}, &(int){-1}), failed, "lanes 0xffff0000");
  assert_faults(RUN("shuffle", 32, &buffer, &(int){16}, &(int){0xff}),
                CUDA_ERROR_ILLEGAL_INSTRUCTION, "its own member mask");
}

static void a_fault_is_sticky(void **state) {
  (void)state;
  assert_cuda_fails(harness_run(module, "trap", 4, 64, NULL), CUDA_ERROR_LAUNCH_FAILED,
                    "kernel trap, block (2,0,0), thread (37,0,0)");
  CUdeviceptr address;
  assert_cuda_fails(cuMemAlloc(&address, 4), CUDA_ERROR_LAUNCH_FAILED, "trapped");
  assert_cuda_fails(cuStreamQuery(NULL), CUDA_ERROR_LAUNCH_FAILED, "trapped");
}

static void launch_limits(void **state) {
  (void)state;
  const CUresult invalid = CUDA_ERROR_INVALID_VALUE;
  CUfunction f = harness_kernel(module, "dynamic");
  void **in = ARGUMENTS(&buffer);
  assert_cuda_fails(cuLaunchKernel(f, 0, 1, 1, 1, 1, 1, 0, NULL, in, NULL), invalid, "grid");
  assert_cuda_fails(cuLaunchKernel(f, 1, 65536, 1, 1, 1, 1, 0, NULL, in, NULL), invalid, "grid");
  assert_cuda_fails(cuLaunchKernel(f, 1, 1, 1, 33, 2, 1, 0, NULL, in, NULL), invalid, "1 to 64");
  assert_cuda_fails(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 60000, NULL, in, NULL), invalid, "49152");
  assert_cuda(cuFuncSetAttribute(f, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
  int blocks;
  assert_cuda(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, f, 64, 60000));
  assert_int_equal(blocks, 3);

  size_t size_bytes = 4;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &size_bytes, CU_LAUNCH_PARAM_END};
  assert_cuda_fails(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra), invalid, "given 4");
  size_bytes = 8;
  assert_cuda(cuMemsetD32(buffer, 0, 1));
  assert_cuda(cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 60000, NULL, NULL, extra));
  int junk;
  assert_cuda(cuMemcpyDtoH(&junk, buffer, sizeof junk));
  assert_int_equal(junk, -1);
}

static void modules_that_cannot_run(void **state) {
  (void)state;
#define PTX(target, body)                                                                     \
  ".version 9.0\n.target " target "\n.address_size 64\n.entry k() {\n.reg .b32 %r<2>;\n" body \
  "\n"                                                                                        \
  "}"
  const CUresult invalid = CUDA_ERROR_INVALID_PTX;
  CUmodule loaded;
  assert_cuda_fails(cuModuleLoadData(&loaded, PTX("sm_90", "szext.wrap.s32 %r0, %r1, 3;")), invalid,
                    "instruction szext.wrap.s32");
  assert_cuda_fails(cuModuleLoadData(&loaded, PTX("sm_90", "prmt.b32.f4e %r0, %r1, %r1, 3;")),
                    invalid, "line 6");
  assert_cuda_fails(cuModuleLoadData(&loaded, PTX("sm_100", "")), invalid, "sm_100");
  assert_cuda_fails(cuModuleLoadData(&loaded, "\177ELF"), CUDA_ERROR_NO_BINARY_FOR_GPU, "");
  // Cut anywhere in its kernel, a module is refused.
  char text[] = PTX("sm_90", "L: @!%r0 bra L;");
  for (char *end = text + sizeof text - 1; end > strstr(text, "k("); --end) {
    *end = 0;
    assert_int_equal(cuModuleLoadData(&loaded, text), invalid);
    if (end[-1] == '(') break;
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {CUDA_TEST(global_accesses),
                                     CUDA_TEST(another_devices_memory_needs_peer_access),
                                     CUDA_TEST(shared_and_local_accesses),
                                     CUDA_TEST(races),
                                     CUDA_TEST(threads_that_never_come),
                                     CUDA_TEST(a_fault_is_sticky),
                                     CUDA_TEST(launch_limits),
                                     CUDA_TEST(modules_that_cannot_run)};
  return cmocka_run_group_tests(tests, set_up, NULL);
}
