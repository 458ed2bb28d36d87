// How a kernel reports bad data. Each queue has one of each of these. Kernels include this too.
#ifndef BELAY_DEVICE_CUDA_FAULT_RECORD_H_
#define BELAY_DEVICE_CUDA_FAULT_RECORD_H_

#include <stdint.h>

#define BELAY_CUDA_FAULT_VALUES 7

// In device memory.
typedef struct belay_cuda_halt {
  uint64_t launch_number;  // whose remaining kernels do nothing
  uint32_t is_claimed;     // the record has a writer
} belay_cuda_halt;

// In pinned memory, so that looking for a fault costs the host one load.
typedef struct belay_cuda_fault_record {
  uint64_t site;  // written last; zero while there is no fault
  int64_t values[BELAY_CUDA_FAULT_VALUES];
} belay_cuda_fault_record;

#endif  // BELAY_DEVICE_CUDA_FAULT_RECORD_H_
