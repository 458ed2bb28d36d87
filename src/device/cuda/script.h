// A script: the steps that run a program on one GPU, for one alignment of its buffers.
#ifndef BELAY_DEVICE_CUDA_SCRIPT_H_
#define BELAY_DEVICE_CUDA_SCRIPT_H_

#include "base/bytes.h"
#include "device/cuda/fault_record.h"
#include "device/cuda/gpu.h"
#include "device/program.h"

#define BELAY_CUDA_MAX_ARGUMENT_BYTES 4096

// A proxy has a buffer's number, plus 1, above a biased offset from the multiple of 16 at or below
// that buffer's address. The number after the program's last stands for scratch.
#define BELAY_CUDA_PROXY_OFFSET_BITS 42
#define BELAY_CUDA_PROXY_BIAS (INT64_C(1) << (BELAY_CUDA_PROXY_OFFSET_BITS - 1))
#define BELAY_CUDA_PROXY_MAX_BUFFERS ((1 << (64 - BELAY_CUDA_PROXY_OFFSET_BITS)) - 2)

static inline void *belay_cuda_proxy(int32_t buffer, int64_t offset_bytes) {
  return (void *)(((uintptr_t)(buffer + 1) << BELAY_CUDA_PROXY_OFFSET_BITS) +
                  (uintptr_t)(BELAY_CUDA_PROXY_BIAS + offset_bytes));
}

static inline int32_t belay_cuda_proxy_buffer(const void *proxy) {
  return (int32_t)((uintptr_t)proxy >> BELAY_CUDA_PROXY_OFFSET_BITS) - 1;
}

static inline int64_t belay_cuda_proxy_offset(const void *proxy) {
  return (int64_t)((uintptr_t)proxy & (2 * BELAY_CUDA_PROXY_BIAS - 1)) - BELAY_CUDA_PROXY_BIAS;
}

// What a launch writes into a kernel's arguments.
typedef enum belay_cuda_patch_kind {
  BELAY_PATCH_ADDRESS,  // that `proxy` stands for
  BELAY_PATCH_VALUES,   // the `size_bytes` bytes at `proxy`, on the host
  BELAY_PATCH_GUARD,    // a belay_cuda_guard
} belay_cuda_patch_kind;

typedef struct belay_cuda_patch {
  belay_cuda_patch_kind kind;
  int16_t offset_bytes;
  int16_t size_bytes;
  const void *proxy;
} belay_cuda_patch;

// The arguments through which kernels report a fault, and learn of one.
typedef struct belay_cuda_guard {
  belay_cuda_halt *halt;
  belay_cuda_fault_record *fault_record;
  uint64_t launch_number;
} belay_cuda_guard;

// Where a fault came from. These last for the process, since a fault may outlive its program.
typedef struct belay_cuda_fault_site {
  belay_cuda_explain_fn *explain;
  char program_name[];
} belay_cuda_fault_site;

// A kernel, or else a call, or else the task's CPU kernel.
typedef struct belay_cuda_step {
  int32_t task;
  CUfunction function;
  belay_cuda_grid grid;
  const void *arguments;
  size_t argument_bytes;
  const belay_cuda_patch *patches;
  size_t patch_count;
  belay_cuda_call_fn *call;
  const void *context;
} belay_cuda_step;

typedef struct belay_cuda_cleanup {
  struct belay_cuda_cleanup *next;
  void (*destroy)(void *object);
  void *object;
} belay_cuda_cleanup;

typedef struct belay_cuda_script {
  belay_ref ref;  // a program holds its latest script, and each holds the one before
  struct belay_cuda_script *earlier;
  int32_t earlier_count;
  bool is_kept;  // by its program

  belay_gpu *gpu;
  const uint8_t *low_bits;  // of each buffer's address
  belay_bytes steps;
  int64_t scratch_bytes;
  bool may_fault;
  bool has_staged_task;
  bool has_upload;
  belay_cuda_cleanup *cleanups;
  belay_arena arena;
} belay_cuda_script;

// The script for `launch`, which is lowered if need be. It is valid until belay_cuda_script_done,
// and if it `is_kept`, as long as the program. The GPU's context is current. Thread-safe.
belay_status belay_cuda_script_for(belay_gpu *gpu, const belay_launch *launch,
                                   belay_cuda_script **out_script);

static inline void belay_cuda_script_done(belay_cuda_script *script) {
  if (BELAY_UNLIKELY(!script->is_kept)) belay_ref_release(&script->ref);
}

// Fills in the steps of a new script.
belay_status belay_cuda_lower(const belay_program *program, belay_cuda_script *script);

struct belay_cuda_run {
  CUstream stream;
  void *const *buffers;
  int32_t buffer_count;
  char *scratch;
  belay_cuda_guard guard;
};

// Starts a kernel or a call on the run's stream.
belay_status belay_cuda_step_start(const belay_cuda_step *step, const belay_cuda_run *run);

#endif  // BELAY_DEVICE_CUDA_SCRIPT_H_
