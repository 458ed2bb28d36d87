#include "device/cuda/driver.h"

belay_driver_table belay_driver;

static belay_library library = {
    .title = "the NVIDIA driver",
    .remedy = "Install a driver for CUDA 12 or later, or unset BELAY_DEVICE to use the CPU",
    .files = (const char *const[]){"libcuda.so.1", NULL},
    .symbols = (const char *const[]){BELAY_DRIVER_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
    .table = &belay_driver,
};

belay_status belay_driver_load(void) { return belay_cuda_load(&library); }

belay_status belay_driver_failed(const char *name, CUresult result) {
  const char *code = NULL;
  const char *text = NULL;
  (void)belay_driver.cuGetErrorName(result, &code);
  (void)belay_driver.cuGetErrorString(result, &text);
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS)
    return belay_fail(BELAY_KERNEL_FAULT,
                      "a kernel touched an address that is not device memory, and CUDA now refuses "
                      "all work of this process; `belay run --check` finds the call");
  return belay_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? BELAY_OUT_OF_MEMORY : BELAY_RT_INTERNAL,
                    "%s: %s gave %s (%u)", text ? text : "CUDA failed", name,
                    code ? code : "an unknown error", (unsigned)result);
}
