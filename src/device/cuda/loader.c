#include "device/cuda/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *open_below(const char *root, const char *file) {
  char path[PATH_MAX];
  if (!root || !*root || snprintf(path, sizeof path, "%s/lib64/%s", root, file) >= PATH_MAX)
    return NULL;
  return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static belay_status bind(const belay_cuda_library *library, const char *file, void *handle) {
  for (size_t i = 0; library->symbols[i]; ++i) {
    void *function = dlsym(handle, library->symbols[i]);
    if (!function)
      return belay_fail(BELAY_RT_UNSUPPORTED, "%s (%s) is too old: it has no %s. %s",
                        library->title, file, library->symbols[i], library->remedy);
    memcpy((char *)library->table + i * sizeof function, &function, sizeof function);
  }
  return BELAY_OK;
}

static belay_status load(const belay_cuda_library *library) {
  char reason[256] = "";
  for (const char *const *file = library->files; *file; ++file) {
    void *handle = dlopen(*file, RTLD_NOW | RTLD_LOCAL);
    if (!handle && !*reason) (void)snprintf(reason, sizeof reason, "%s", dlerror());
    if (!handle) handle = open_below(getenv("CUDA_HOME"), *file);
    if (!handle) handle = open_below("/usr/local/cuda", *file);
    if (handle) return bind(library, *file, handle);
  }
  return belay_fail(BELAY_RT_UNSUPPORTED, "the cuda device needs %s, which did not load (%s). %s",
                    library->title, reason, library->remedy);
}

belay_status belay_cuda_load(belay_cuda_library *library) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (library->is_loaded) return BELAY_OK;
  pthread_mutex_lock(&mutex);
  const belay_status status = library->is_loaded ? BELAY_OK : load(library);
  library->is_loaded = status == BELAY_OK;
  pthread_mutex_unlock(&mutex);
  return status;
}

void belay_cuda_load_beside(void (*function)(void), const char *file) {
  void *address = NULL;
  memcpy((void *)&address, (const void *)&function, sizeof address);
  Dl_info found;
  const char *slash = dladdr(address, &found) ? strrchr(found.dli_fname, '/') : NULL;
  char path[PATH_MAX];
  if (slash && snprintf(path, sizeof path, "%.*s/%s", (int)(slash - found.dli_fname),
                        found.dli_fname, file) < PATH_MAX)
    (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}
