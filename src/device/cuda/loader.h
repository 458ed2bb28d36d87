// Binding NVIDIA's libraries at run time, so that belay builds and loads without them.
//
// A library's header has two lists. Its constants are rows X(name, value), and its functions are
// rows X(result, name, parameters), under their real, versioned names. Where the toolkit is
// present, tests/cuda/declarations.c checks both against NVIDIA's headers.
#ifndef BELAY_DEVICE_CUDA_LOADER_H_
#define BELAY_DEVICE_CUDA_LOADER_H_

#include "base/library.h"

#define BELAY_CUDA_ENUMERATOR(name, value) name = (value),

// Of the sonames for CUDA 13 and then 12, those that suit a driver, by its cuDriverGetVersion. It
// does not run the code of a later major version.
static inline const char *const *belay_cuda_files_for(int driver_version,
                                                      const char *const *files) {
  return driver_version >= 13000 ? files : files + 1;
}

// Fills in the table, unless that has been done. It looks where the dynamic linker does, and then
// in $CUDA_HOME/lib64 and /usr/local/cuda/lib64. A failure names the library and the remedy.
// Thread-safe.
belay_status belay_cuda_load(belay_library *library);

#endif  // BELAY_DEVICE_CUDA_LOADER_H_
