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
