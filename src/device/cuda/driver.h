// The part of the CUDA driver API that belay uses, as of CUDA 12.
#ifndef BELAY_DEVICE_CUDA_DRIVER_H_
#define BELAY_DEVICE_CUDA_DRIVER_H_

#include <stddef.h>

#include "device/cuda/loader.h"

#define BELAY_DRIVER_CONSTANTS(X)                              \
  X(CUDA_SUCCESS, 0)                                           \
  X(CUDA_ERROR_INVALID_VALUE, 1)                               \
  X(CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
  X(CUDA_ERROR_DEINITIALIZED, 4)                               \
  X(CUDA_ERROR_INVALID_CONTEXT, 201)                           \
  X(CUDA_ERROR_NOT_READY, 600)                                 \
  X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                           \
  X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)               \
  X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  X(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                     \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
  X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
  X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                    \
  X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)        \
  X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                       \
  X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                    \
  X(CU_MEMORYTYPE_HOST, 1)                                     \
  X(CU_MEMORYTYPE_DEVICE, 2)                                   \
  X(CU_MEMORYTYPE_UNIFIED, 4)                                  \
  X(CU_MEMHOSTALLOC_PORTABLE, 1)                               \
  X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                              \
  X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                          \
  X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                            \
  X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                     \
  X(CU_STREAM_NON_BLOCKING, 1)                                 \
  X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                         \
  X(CU_EVENT_DISABLE_TIMING, 2)

// NVIDIA's header, where a test has included it, gives the same.
#ifndef CUDA_VERSION
enum { BELAY_DRIVER_CONSTANTS(BELAY_CUDA_ENUMERATOR) };

typedef unsigned CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;

typedef struct CUDA_MEMCPY2D {
  size_t srcXInBytes, srcY;
  unsigned srcMemoryType;
  const void *srcHost;
  CUdeviceptr srcDevice;
  void *srcArray;
  size_t srcPitch;
  size_t dstXInBytes, dstY;
  unsigned dstMemoryType;
  void *dstHost;
  CUdeviceptr dstDevice;
  void *dstArray;
  size_t dstPitch;
  size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

typedef struct CUmemLocation {
  unsigned type;
  int id;
} CUmemLocation;

typedef struct CUmemAllocationProp {
  unsigned type;
  unsigned requestedHandleTypes;
  CUmemLocation location;
  void *win32HandleMetaData;
  unsigned char allocFlags[8];
} CUmemAllocationProp;

typedef struct CUmemAccessDesc {
  CUmemLocation location;
  unsigned flags;
} CUmemAccessDesc;
#endif

_Static_assert(sizeof(CUDA_MEMCPY2D) == 128 && offsetof(CUDA_MEMCPY2D, dstDevice) == 88, "layout");
_Static_assert(sizeof(CUmemAllocationProp) == 32 && sizeof(CUmemAccessDesc) == 12, "layout");

// clang-format off
#define BELAY_DRIVER_FUNCTIONS(X)                                                                 \
  X(CUresult, cuInit, (unsigned))                                                                 \
  X(CUresult, cuDriverGetVersion, (int *))                                                        \
  X(CUresult, cuGetErrorName, (CUresult, const char **))                                          \
  X(CUresult, cuGetErrorString, (CUresult, const char **))                                        \
  X(CUresult, cuDeviceGetCount, (int *))                                                          \
  X(CUresult, cuDeviceGet, (CUdevice *, int))                                                     \
  X(CUresult, cuDeviceGetName, (char *, int, CUdevice))                                           \
  X(CUresult, cuDeviceGetAttribute, (int *, unsigned, CUdevice))                                  \
  X(CUresult, cuDeviceTotalMem_v2, (size_t *, CUdevice))                                          \
  X(CUresult, cuDeviceCanAccessPeer, (int *, CUdevice, CUdevice))                                 \
  X(CUresult, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                                  \
  X(CUresult, cuCtxPushCurrent_v2, (CUcontext))                                                   \
  X(CUresult, cuCtxPopCurrent_v2, (CUcontext *))                                                  \
  X(CUresult, cuCtxEnablePeerAccess, (CUcontext, unsigned))                                       \
  X(CUresult, cuMemGetInfo_v2, (size_t *, size_t *))                                              \
  X(CUresult, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                             \
  X(CUresult, cuMemFree_v2, (CUdeviceptr))                                                        \
  X(CUresult, cuMemHostAlloc, (void **, size_t, unsigned))                                        \
  X(CUresult, cuMemFreeHost, (void *))                                                            \
  X(CUresult, cuMemAddressReserve, (CUdeviceptr *, size_t, size_t, CUdeviceptr,                   \
                                    unsigned long long))                                          \
  X(CUresult, cuMemAddressFree, (CUdeviceptr, size_t))                                            \
  X(CUresult, cuMemCreate, (unsigned long long *, size_t, const CUmemAllocationProp *,            \
                            unsigned long long))                                                  \
  X(CUresult, cuMemRelease, (unsigned long long))                                                 \
  X(CUresult, cuMemMap, (CUdeviceptr, size_t, size_t, unsigned long long, unsigned long long))    \
  X(CUresult, cuMemUnmap, (CUdeviceptr, size_t))                                                  \
  X(CUresult, cuMemSetAccess, (CUdeviceptr, size_t, const CUmemAccessDesc *, size_t))             \
  X(CUresult, cuPointerGetAttributes, (unsigned, unsigned *, void **, CUdeviceptr))    \
  X(CUresult, cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                        \
  X(CUresult, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *, CUstream))                              \
  X(CUresult, cuMemsetD8Async, (CUdeviceptr, unsigned char, size_t, CUstream))                    \
  X(CUresult, cuStreamCreate, (CUstream *, unsigned))                                             \
  X(CUresult, cuStreamDestroy_v2, (CUstream))                                                     \
  X(CUresult, cuStreamQuery, (CUstream))                                                          \
  X(CUresult, cuStreamSynchronize, (CUstream))                                                    \
  X(CUresult, cuStreamWaitEvent, (CUstream, CUevent, unsigned))                                   \
  X(CUresult, cuStreamBeginCapture_v2, (CUstream, unsigned))                                      \
  X(CUresult, cuStreamEndCapture, (CUstream, CUgraph *))                                          \
  X(CUresult, cuGraphInstantiateWithFlags, (CUgraphExec *, CUgraph, unsigned long long))          \
  X(CUresult, cuGraphLaunch, (CUgraphExec, CUstream))                                             \
  X(CUresult, cuGraphDestroy, (CUgraph))                                                          \
  X(CUresult, cuGraphExecDestroy, (CUgraphExec))                                                  \
  X(CUresult, cuEventCreate, (CUevent *, unsigned))                                               \
  X(CUresult, cuEventDestroy_v2, (CUevent))                                                       \
  X(CUresult, cuEventRecord, (CUevent, CUstream))                                                 \
  X(CUresult, cuEventQuery, (CUevent))                                                            \
  X(CUresult, cuEventSynchronize, (CUevent))                                                      \
  X(CUresult, cuEventElapsedTime, (float *, CUevent, CUevent))                                    \
  X(CUresult, cuModuleLoadData, (CUmodule *, const void *))                                       \
  X(CUresult, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                        \
  X(CUresult, cuFuncGetAttribute, (int *, unsigned, CUfunction))                                  \
  X(CUresult, cuFuncSetAttribute, (CUfunction, unsigned, int))                                    \
  X(CUresult, cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned,      \
                               unsigned, unsigned, CUstream, void **, void **))
// clang-format on

typedef struct belay_driver_table {
  BELAY_DRIVER_FUNCTIONS(BELAY_LIBRARY_MEMBER)
} belay_driver_table;

// Filled in by belay_driver_load.
extern belay_driver_table belay_driver;

belay_status belay_driver_load(void);

// The status and message for a `result` of the function `name` that is not a success.
belay_status belay_driver_failed(const char *name, CUresult result) __attribute__((cold));

static inline belay_status belay_driver_status(const char *name, CUresult result) {
  return __builtin_expect(result == CUDA_SUCCESS, 1) ? BELAY_OK : belay_driver_failed(name, result);
}

// Calls the driver, and evaluates to a belay_status.
#define BELAY_CU(function, ...) belay_driver_status(#function, belay_driver.function(__VA_ARGS__))

#endif  // BELAY_DEVICE_CUDA_DRIVER_H_
