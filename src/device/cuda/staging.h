// Running a task that has no GPU kernel: its CPU kernel gets host copies of the operands.
#ifndef BELAY_DEVICE_CUDA_STAGING_H_
#define BELAY_DEVICE_CUDA_STAGING_H_

#include "device/cuda/driver.h"
#include "device/program.h"

// `stream` is idle, and its context is current. The results are on their way back on that stream
// when this returns. If the kernel fails, nothing is written to the device.
belay_status belay_cuda_stage(const belay_task *task, void *const *buffers, CUstream stream);

#endif  // BELAY_DEVICE_CUDA_STAGING_H_
