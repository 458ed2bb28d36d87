#include "kernels/linalg/lapack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "base/library.h"
#include "base/settings.h"

static belay_lapack tables[2];  // real, complex

// In the order of the tables' members. The last of the complex table stays null.
static const char *const symbols[] = {"dgetrf_", "dgesv_",  "dpotrf_", "dgeqrf_",
                                      "dorgqr_", "dgesdd_", "zgetrf_", "zgesv_",
                                      "zpotrf_", "zgeqrf_", "zungqr_", NULL};
_Static_assert(sizeof symbols == sizeof tables, "each routine has a symbol");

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

// An ILP64 build has the same names. These arguments suit both kinds, and `info` shows how many
// bytes the library writes.
static const char *find_flaw(const void *table) {
  belay_lapack real;
  memcpy(&real, table, sizeof real);
  const int one[2] = {1, 0};
  int pivot[2] = {0};
  int info[2] = {-1, -1};
  double matrix = 1;
  lock();
  real.getrf(one, one, &matrix, one, pivot, info);
  belay_lapack_leave();
  return info[1] == -1 ? NULL : "has 64-bit integers (ILP64), but must have 32-bit ones";
}

static bool is_loaded;
static char failure[BELAY_MESSAGE_CAPACITY];

static void load(void) {
  size_t length = 0;
  const char *setting = belay_trim(getenv("BELAY_LAPACK"), &length);
  char chosen[PATH_MAX];
  (void)snprintf(chosen, sizeof chosen, "%.*s", (int)length, setting);
  belay_library library = {
      .title = "LAPACK",
      .remedy =
          "Install it, on Debian or Ubuntu with `apt install liblapack3`, or set "
          "BELAY_LAPACK to its path",
      .files = length > 0 ? (const char *const[]){chosen, NULL}
                          : (const char *const[]){"liblapack.so.3", "libopenblas.so.0", NULL},
      .symbols = symbols,
      .table = tables,
      .flags = binding(),
      .find_flaw = find_flaw};
  is_loaded = belay_library_load(&library, "this operator", NULL) == BELAY_OK;
  // OpenBLAS stops its threads before a fork, which would strand a call in progress. A handler that
  // is registered after its own runs before it.
  if (is_loaded)
    (void)pthread_atfork(lock, belay_lapack_leave, NULL);
  else
    (void)snprintf(failure, sizeof failure, "%s", belay_message());
}

belay_status belay_lapack_load(aclDataType dtype, const belay_lapack **out_lapack) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (!is_loaded) return belay_fail(BELAY_KERNEL_NOT_FOUND, "%s", failure);
  *out_lapack = &tables[dtype == ACL_COMPLEX128];
  return BELAY_OK;
}
