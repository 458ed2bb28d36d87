#include "harness.h"

#include <nvrtc.h>
#include <stdlib.h>
#include <string.h>

void harness_assert(CUresult status, CUresult expected, const char *fragment, const char *call,
                    const char *file, int line) {
  if (status == expected && strstr(cuda_sim_last_message(), fragment)) return;
  print_error("%s gave %d, not %d with \"%s\": %s\n", call, status, expected, fragment,
              cuda_sim_last_message());
  _fail(file, line);
}

int harness_open(void **state) {
  (void)state;
  setenv("CUDA_SIM_DELAY_US", "1e9", 1);
  CUcontext context;
  return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context);
}

int harness_close(void **state) {
  (void)state;
  return cuDevicePrimaryCtxRelease(0) != CUDA_SUCCESS;
}

void harness_reopen(void) { assert_false(harness_close(NULL) || harness_open(NULL)); }

CUmodule harness_compile(const char *source, const char *option) {
  const char *options[] = {"--gpu-architecture=compute_90", "-I", CUDA_INCLUDE_DIR,
                           "-DKERNEL=extern \"C\" __global__ void", option};
  nvrtcProgram program;
  assert_false(nvrtcCreateProgram(&program, source, "check.cu", 0, NULL, NULL));
  const bool failed = nvrtcCompileProgram(program, COUNT(options) - !option, options);
  size_t size_bytes;
  assert_false((failed ? nvrtcGetProgramLogSize : nvrtcGetPTXSize)(program, &size_bytes));
  char *text = malloc(size_bytes);
  assert_false((failed ? nvrtcGetProgramLog : nvrtcGetPTX)(program, text));
  nvrtcDestroyProgram(&program);
  if (failed) fail_msg("%s", text);
  CUmodule module;
  assert_cuda(cuModuleLoadData(&module, text));
  free(text);
  return module;
}

CUfunction harness_kernel(CUmodule module, const char *name) {
  CUfunction function;
  assert_cuda(cuModuleGetFunction(&function, module, name));
  return function;
}

CUdeviceptr harness_upload(const void *data, size_t size_bytes) {
  CUdeviceptr address;
  assert_cuda(cuMemAlloc(&address, size_bytes));
  if (data) assert_cuda(cuMemcpyHtoD(address, data, size_bytes));
  return address;
}

CUresult harness_run(CUmodule module, const char *name, unsigned blocks, unsigned threads,
                     void **arguments) {
  const CUresult status = cuLaunchKernel(harness_kernel(module, name), blocks, 1, 1, threads, 1, 1,
                                         0, NULL, arguments, NULL);
  return status ? status : cuCtxSynchronize();
}
