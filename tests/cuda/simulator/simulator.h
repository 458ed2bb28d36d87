// What the simulated libcuda.so.1 exports beside the driver API, for stand-ins of CUDA's libraries
// and for tests. README.md describes the simulator.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_H_
#define BELAY_TESTS_CUDA_SIMULATOR_H_

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)

#include <cuda.h>

// Work that stands for a kernel. It runs on the stream's thread, may not call the driver API, and
// reaches memory through cuda_sim_translate. A failure becomes the context's sticky error.
typedef CUresult (*cuda_sim_work_fn)(const void *arguments);

// Queues `run` as cuLaunchKernel would a kernel, with a copy of `arguments`, aligned for any type.
// A capturing stream records it, and it then runs at each launch of the graph.
CUresult cuda_sim_launch(CUstream stream, cuda_sim_work_fn run, const void *arguments,
                         size_t size_bytes);

// Where the host finds a range that the device reads, or also writes. The device is that of the
// running work, or else of the current context. If a kernel would fault on any of the range,
// prints why, naming `what`, and gives null. Valid until the work returns or the memory is freed.
void *cuda_sim_translate(CUdeviceptr address, size_t size_bytes, bool write, const char *what);

// Why the latest call on this thread failed; for a sticky error, the report of the fault.
const char *cuda_sim_last_message(void);

#pragma GCC visibility pop

#endif  // BELAY_TESTS_CUDA_SIMULATOR_H_
