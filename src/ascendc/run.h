// Running one launch of an Ascend C kernel.
//
// Blocks start in waves of as many as the chip has cores for. A wave runs in rounds: its cores run
// side by side on the worker pool until each ends or needs the others, and what they need is then
// settled on one thread, in the order of their numbers. So no result depends on the threads.
#ifndef BELAY_ASCENDC_RUN_H_
#define BELAY_ASCENDC_RUN_H_

#include "belay/aicore_launch.h"
#include "belay/aicore_tiling.h"
#include "belay/kernel.h"
#include "device/finding.h"

// Global memory that the kernel was given. BELAY_MEMORY_SLACK_BYTES after it can be touched too.
typedef struct belay_region {
  char *begin;
  size_t size_bytes;
  const char *name;
  bool is_workspace;
  bool is_remote;  // on a GPU, where only a staged copy of it can be used
} belay_region;

typedef struct belay_run {
  const belay_core_kernel *kernel;
  void (*invoke)(void (*function)(void), void *const *values);
  void (*function)(void);
  void *const *values;
  int64_t block_count;
  uint64_t tiling_key;
  const belay_region *regions;
  int32_t region_count;
  bool regions_are_tensors;  // and so all that it should touch; otherwise they are allocations
  bool pads_regions;         // each is usable to the end of its last block, as aclrtMalloc promises
  uint8_t *system_workspace;
  uint8_t *user_workspace;
  belay_site origin;

  // Filled in while it runs.
  belay_core_platform platform;
  struct belay_watch *watch;  // the checker's state, or null
  struct belay_meeting *meeting;
  int32_t first_core;  // of the wave, which has `core_count`
  int32_t core_count;
} belay_run;

// Returns when every block has ended. A fault of the lowest core that has one is the failure.
belay_status belay_run_blocks(belay_run *run);

// Fails unless the chip can start `count` blocks.
belay_status belay_run_check_blocks(int64_t count);

// Where the kernel's own part of a workspace starts. belay uses none of the system's part, so a
// workspace too small to hold that is all the kernel's.
static inline size_t belay_system_workspace_bytes(size_t size_bytes) {
  return size_bytes >= BELAY_CORE_SYSTEM_WORKSPACE_BYTES ? BELAY_CORE_SYSTEM_WORKSPACE_BYTES : 0;
}

// A descriptor like `model` with a copy of `name`, which lasts for ever. Null, with the message
// set, if memory is exhausted. Thread-safe.
const belay_kernel *belay_kernel_named(const belay_kernel *model, const char *name);

// The allocation of either kind, runtime or debugging, that holds `address`. Thread-safe.
bool belay_region_find(const void *address, belay_region *out_region);

#endif  // BELAY_ASCENDC_RUN_H_
