// Checks belay's declarations of NVIDIA's libraries against NVIDIA's own headers, as it compiles.
#include <cuda.h>
#include <nvrtc.h>

#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_PROTOTYPE(result, name, parameters) \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);

BELAY_DRIVER_CONSTANTS(SAME_VALUE)
BELAY_DRIVER_FUNCTIONS(SAME_PROTOTYPE)
BELAY_NVRTC_CONSTANTS(SAME_VALUE)
BELAY_NVRTC_FUNCTIONS(SAME_PROTOTYPE)
