// The PTX interpreter, as the driver sees it: text becomes a program, whose kernels run on the
// calling thread. A loaded program never changes, so any number of threads may run it.
#ifndef BELAY_TESTS_CUDA_SIMULATOR_PTX_PTX_H_
#define BELAY_TESTS_CUDA_SIMULATOR_PTX_PTX_H_

#include "simulator.h"
#include "support.h"

// A run of device addresses, and where the host keeps their bytes.
typedef struct sim_span {
  uint64_t address, size_bytes;
  char *host;
  bool writable;
} sim_span;

// A device's global memory.
typedef struct sim_device_memory {
  void *self;
  // The span that holds `address`. If there is none, says what lies near in `out_why`.
  bool (*find)(void *self, uint64_t address, sim_span *out_span, char out_why[SIM_MESSAGE_BYTES]);
  // Room for a module's variable. Called while loading only.
  bool (*allocate)(void *self, size_t size_bytes, sim_span *out_span);
} sim_device_memory;

typedef struct sim_parameter {
  uint32_t offset, size_bytes;
} sim_parameter;

typedef struct sim_kernel {
  const char *name;
  SIM_ARRAY(sim_parameter) parameters;
  uint32_t parameter_bytes, static_shared_bytes, local_bytes;
  uint32_t max_threads;        // 0 without launch bounds
  uint32_t required_block[3];  // 0 if any will do

  // For the interpreter alone.
  const char *text;
  SIM_ARRAY(struct sim_op) ops;
  char *constants;
  uint32_t register_bytes;
  bool has_barrier;
} sim_kernel;

typedef struct sim_program {
  int architecture;  // 90 for sm_90
  SIM_ARRAY(sim_kernel) kernels;
  char *text, *words;
} sim_program;

// Decodes every kernel. The program needs sim_program_deinit even after a failure.
CUresult sim_program_init(sim_program *program, const char *text, const sim_device_memory *memory,
                          char out_message[SIM_MESSAGE_BYTES]);
void sim_program_deinit(sim_program *program);

typedef struct sim_launch {
  const sim_kernel *kernel;
  uint32_t grid[3], block[3];
  uint32_t dynamic_shared_bytes;
  char *parameters;
  sim_device_memory memory;
  bool backwards;  // the order of blocks and warps, on which no kernel may rely
  bool check_races;
} sim_launch;

// Runs the grid to its end or its first fault, which `out_message` then describes.
CUresult sim_launch_run(const sim_launch *launch, char out_message[SIM_MESSAGE_BYTES]);

#endif  // BELAY_TESTS_CUDA_SIMULATOR_PTX_PTX_H_
