// What the stand-ins for NVIDIA's libraries share. They compute with plain loops in double, and
// refuse what the real libraries' headers and manuals do not promise to take.
#ifndef BELAY_TESTS_CUDA_LIBRARIES_STAND_IN_H_
#define BELAY_TESTS_CUDA_LIBRARIES_STAND_IN_H_

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "simulator.h"

// Returns `status` from the function, and says which condition did not hold.
#define REQUIRE(condition, status)                                            \
  do {                                                                        \
    if (!(condition)) {                                                       \
      (void)fprintf(stderr, "stand-in: %s needs %s\n", __func__, #condition); \
      return status;                                                          \
    }                                                                         \
  } while (0)

// Enough that a caller which forgets the workspace is found out.
enum { WORKSPACE_BYTES = 512 };

static inline CUcontext current_context(void) {
  CUcontext context = NULL;
  return cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

static inline void *reach(const void *address, int64_t size_bytes, bool write, const char *what) {
  return cuda_sim_translate((uintptr_t)address, (size_t)size_bytes, write, what);
}

// Fills the workspace with junk, which shows if it overlaps anything.
static inline bool use_workspace(void *address) {
  void *workspace = reach(address, WORKSPACE_BYTES, true, "a library's workspace");
  return workspace && memset(workspace, 0xff, WORKSPACE_BYTES);
}

#endif  // BELAY_TESTS_CUDA_LIBRARIES_STAND_IN_H_
