// Checks belay's declarations of NVIDIA's libraries against NVIDIA's own headers, as it compiles.
#include <cuda.h>
#include <nvrtc.h>

// These two are installed apart from the toolkit.
#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

#include "device/cuda/cublaslt.h"
#include "device/cuda/cudnn.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_PROTOTYPE(result, name, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);

BELAY_DRIVER_CONSTANTS(SAME_VALUE)
BELAY_DRIVER_FUNCTIONS(SAME_PROTOTYPE)
BELAY_NVRTC_CONSTANTS(SAME_VALUE)
BELAY_NVRTC_FUNCTIONS(SAME_PROTOTYPE)
#ifdef CUBLAS_VER_MAJOR
BELAY_CUBLASLT_CONSTANTS(SAME_VALUE)
BELAY_CUBLASLT_FUNCTIONS(SAME_PROTOTYPE)
#endif
#ifdef CUDNN_MAJOR
BELAY_CUDNN_CONSTANTS(SAME_VALUE)
BELAY_CUDNN_FUNCTIONS(SAME_PROTOTYPE)
#endif
