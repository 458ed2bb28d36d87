// Launching Ascend C kernels. The code that belay's kernel compiler writes calls this.
#ifndef BELAY_AICORE_LAUNCH_H_
#define BELAY_AICORE_LAUNCH_H_

#include "aicore.h"
#include "status.h"

BELAY_BEGIN_C

#define BELAY_CORE_MAX_BLOCKS 65535
#define BELAY_CORE_MAX_ARGUMENTS 128
#define BELAY_CORE_SYSTEM_WORKSPACE_BYTES (16 << 20)

// A constant that outlives its launches.
typedef struct belay_core_kernel {
  const char *name;
  const char *parameters;  // their names, with commas; may be null
  int32_t cube_cores;      // in one block
  int32_t vector_cores;
  int32_t workspace;     // the number of the parameter that holds the system's, from 1; or 0
  bool lacks_auto_sync;  // it was compiled with --cce-auto-sync=off
} belay_core_kernel;

typedef struct belay_core_argument {
  const void *value;
  uint32_t size_bytes;
  bool is_pointer;
} belay_core_argument;

// `invoke` calls `function` with the arguments that lie at `values`.
typedef struct belay_core_call {
  const belay_core_kernel *kernel;
  void (*invoke)(void (*function)(void), void *const *values);
  void (*function)(void);
  const belay_core_argument *arguments;
  int32_t argument_count;
  int64_t block_count;
} belay_core_call;

// Queues the call on `stream`, with a copy of its arguments. A fault reaches the next wait.
BELAY_API belay_status belay_core_launch(const belay_core_call *call, aclrtStream stream);

// Stands for a launch that a chip's host compiler never sees, and tells the checker.
BELAY_API void belay_core_drop_launch(const belay_core_line *at);

// ---- CPU debugging, which needs no device

// Zeroed memory for kernels. Null, with the message set, if there is none.
BELAY_API void *belay_core_debug_allocate(size_t size_bytes);
BELAY_API belay_status belay_core_debug_free(void *memory);

// Runs the call now.
BELAY_API belay_status belay_core_debug_run(const belay_core_call *call, uint64_t tiling_key);

BELAY_END_C

#endif  // BELAY_AICORE_LAUNCH_H_
