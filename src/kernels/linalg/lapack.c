#include "kernels/linalg/lapack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"

#include "base/fork.h"

static const struct {
  size_t offset;
  const char *names[2];
} routines[] = {
    {offsetof(belay_lapack, getrf), {"dgetrf_", "zgetrf_"}},
    {offsetof(belay_lapack, gesv), {"dgesv_", "zgesv_"}},
    {offsetof(belay_lapack, potrf), {"dpotrf_", "zpotrf_"}},
    {offsetof(belay_lapack, geqrf), {"dgeqrf_", "zgeqrf_"}},
    {offsetof(belay_lapack, orgqr), {"dorgqr_", "zungqr_"}},
    {offsetof(belay_lapack, gesdd), {"dgesdd_", NULL}},
};

static belay_lapack tables[2];  // real, complex
static bool is_loaded;
static char first_failure[256];

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_closed;

static void lock(void) { pthread_mutex_lock(&mutex); }

void belay_lapack_leave(void) { pthread_mutex_unlock(&mutex); }

belay_status belay_lapack_enter(void) {
  lock();
  if (!is_closed) return BELAY_OK;
  belay_lapack_leave();
  return belay_fail(BELAY_RT_INTERNAL, "LAPACK cannot be called, because the process is ending");
}

// OpenBLAS unmaps its buffers in its destructor, while queued work may still be running. Ours comes
// first, because belay was loaded first.
__attribute__((destructor)) static void close_lapack(void) {
  lock();
  is_closed = true;
  belay_lapack_leave();
}

// For a fork that had begun before the handlers below were registered.
static void reset_mutex(void) { pthread_mutex_init(&mutex, NULL); }

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, reset_mutex)

// A framework may export a BLAS of its own, with other calling conventions, as PyTorch does MKL.
// Deep binding keeps LAPACK on the one that it was built for. Sanitizers refuse it.
static int binding(void) {
#ifdef RTLD_DEEPBIND
  if (dlsym(RTLD_DEFAULT, "dgemm_") && !dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path"))
    return RTLD_DEEPBIND;
#endif
  return 0;
}

static bool bind_routines(void *library) {
  for (size_t i = 0; i < BELAY_COUNT_OF(routines); ++i) {
    for (size_t type = 0; type < 2 && routines[i].names[type]; ++type) {
      void *function = dlsym(library, routines[i].names[type]);
      if (!function) return false;
      memcpy((char *)&tables[type] + routines[i].offset, &function, sizeof function);
    }
  }
  return true;
}

static bool try_library(const char *name) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | binding());
  if (library && bind_routines(library)) return true;
  if (!first_failure[0]) snprintf(first_failure, sizeof first_failure, "%s", dlerror());
  return false;
}

static void load(void) {
  size_t length = 0;
  const char *setting = belay_trim(getenv("BELAY_LAPACK"), &length);
  char chosen[PATH_MAX];
  (void)snprintf(chosen, sizeof chosen, "%.*s", (int)length, setting);
  is_loaded = length > 0 ? try_library(chosen)
                         : try_library("liblapack.so.3") || try_library("libopenblas.so.0");
  // OpenBLAS stops its threads before a fork, which would strand a call in progress. A handler that
  // is registered after its own runs before it.
  if (is_loaded) (void)pthread_atfork(lock, belay_lapack_leave, NULL);
}

belay_status belay_lapack_load(aclDataType dtype, const belay_lapack **out_lapack) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!is_loaded) {
    return belay_fail(
        BELAY_KERNEL_NOT_FOUND,
        "this operator needs LAPACK, which did not load (%s). Install it, on Debian or "
        "Ubuntu with `apt install liblapack3`, or set BELAY_LAPACK to its path",
        first_failure);
  }
  *out_lapack = &tables[dtype == ACL_COMPLEX128];
  return BELAY_OK;
}
