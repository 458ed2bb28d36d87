#include "device/cuda/loader.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

belay_status belay_cuda_load(belay_library *library) {
  if (library->is_loaded) return BELAY_OK;
  const char *root = getenv("CUDA_HOME");
  char home[PATH_MAX];
  const bool has_home = root && *root && snprintf(home, sizeof home, "%s/lib64", root) < PATH_MAX;
  const char *const folders[] = {home, "/usr/local/cuda/lib64", NULL};
  return belay_library_load(library, "the cuda device", folders + !has_home);
}
