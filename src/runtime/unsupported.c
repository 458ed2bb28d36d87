// Functions that torch-npu binds when it loads, for features that belay lacks. Each says so.
#include "base/clock.h"
#include "runtime/api.h"

#define NO_BINARIES "belay cannot run kernel binaries built for an NPU"
#define NO_PROFILER "belay profiles its own tasks, and takes no reports of others"

// These are in none of belay's headers. They read no argument, so they need not declare any.
#define UNSUPPORTED(name, reason)         \
  ACL_FUNC_VISIBILITY int32_t name(void); \
  int32_t name(void) { return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED, reason); }

UNSUPPORTED(rtDevBinaryRegister, NO_BINARIES)
UNSUPPORTED(rtFunctionRegister, NO_BINARIES)
UNSUPPORTED(rtKernelLaunch, NO_BINARIES)
UNSUPPORTED(rtGetC2cCtrlAddr, NO_BINARIES)
UNSUPPORTED(aclrtBinaryLoadFromData, NO_BINARIES)
UNSUPPORTED(aclrtGetFunctionAddr, NO_BINARIES)
UNSUPPORTED(MsprofRegisterCallback, NO_PROFILER)
UNSUPPORTED(MsprofReportAdditionalInfo, NO_PROFILER)
UNSUPPORTED(MsprofReportApi, NO_PROFILER)
UNSUPPORTED(MsprofReportCompactInfo, NO_PROFILER)

// These two have no way to return a code. Their results go only into the reports refused above.
ACL_FUNC_VISIBILITY uint64_t MsprofSysCycleTime(void);
uint64_t MsprofSysCycleTime(void) { return (uint64_t)belay_now_ns(); }

ACL_FUNC_VISIBILITY uint64_t MsprofGetHashId(void);
uint64_t MsprofGetHashId(void) {
  (void)BELAY_API_FAIL(BELAY_RT_UNSUPPORTED, NO_PROFILER);
  return UINT64_MAX;
}

// torch-npu's profiler asks this of the driver. With version 0 it takes the host's clock, as
// belay's recordings do.
ACL_FUNC_VISIBILITY int32_t halGetAPIVersion(int32_t *version);
int32_t halGetAPIVersion(int32_t *version) {
  BELAY_API_TRY(BELAY_NOT_NULL(version));
  *version = 0;
  return ACL_SUCCESS;
}

// For the functions of libaclnn_ops_infer.so: see cmake/thin_libraries.cmake.
ACL_FUNC_VISIBILITY int belay_private_refuse_operator(const char *function, const char *name);
int belay_private_refuse_operator(const char *function, const char *name) {
  return belay_api_failed(function,
                          belay_fail(BELAY_RT_UNSUPPORTED,
                                     "belay does not implement the operator %s, and nothing is "
                                     "wrong with the installation; `belay ops` lists those it has",
                                     name));
}
