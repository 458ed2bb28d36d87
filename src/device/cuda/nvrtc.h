// The part of NVRTC that belay uses, as of CUDA 12.
#ifndef BELAY_DEVICE_CUDA_NVRTC_H_
#define BELAY_DEVICE_CUDA_NVRTC_H_

#include <stddef.h>

#include "device/cuda/loader.h"

#define BELAY_NVRTC_CONSTANTS(X) X(NVRTC_SUCCESS, 0)

#ifndef __NVRTC_H__
enum { BELAY_NVRTC_CONSTANTS(BELAY_CUDA_ENUMERATOR) };
typedef unsigned nvrtcResult;
typedef struct _nvrtcProgram *nvrtcProgram;
#endif

// clang-format off
#define BELAY_NVRTC_FUNCTIONS(X)                                                       \
  X(const char *, nvrtcGetErrorString, (nvrtcResult))                                  \
  X(nvrtcResult, nvrtcVersion, (int *, int *))                                         \
  X(nvrtcResult, nvrtcGetNumSupportedArchs, (int *))                                   \
  X(nvrtcResult, nvrtcGetSupportedArchs, (int *))                                      \
  X(nvrtcResult, nvrtcCreateProgram, (nvrtcProgram *, const char *, const char *, int, \
                                      const char *const *, const char *const *))       \
  X(nvrtcResult, nvrtcDestroyProgram, (nvrtcProgram *))                                \
  X(nvrtcResult, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *))        \
  X(nvrtcResult, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *))                     \
  X(nvrtcResult, nvrtcGetProgramLog, (nvrtcProgram, char *))                           \
  X(nvrtcResult, nvrtcGetCUBINSize, (nvrtcProgram, size_t *))                          \
  X(nvrtcResult, nvrtcGetCUBIN, (nvrtcProgram, char *))                                \
  X(nvrtcResult, nvrtcGetPTXSize, (nvrtcProgram, size_t *))                            \
  X(nvrtcResult, nvrtcGetPTX, (nvrtcProgram, char *))
// clang-format on

#endif  // BELAY_DEVICE_CUDA_NVRTC_H_
