#include "collective/ucx.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fork.h"

belay_ucx_table belay_ucx;

static belay_library library = {
    .title = "UCX 1.12 or later",
    .remedy =
        "Install it with `apt install libucx0`, or with `conda install -c conda-forge ucx` in the "
        "active environment",
    .files = (const char *const[]){"libucp.so.0", NULL},
    .symbols = (const char *const[]){BELAY_UCX_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
    .table = &belay_ucx,
};

// As it loads, UCX would take the program's signals and patch the C library's mmap, and later warn
// on standard output of each message that a failed communicator leaves behind. Only the environment
// can tell it not to.
static const char *const manners[][2] = {{"UCX_HANDLE_ERRORS", "UCX_HANDLE_ERRORS=none"},
                                         {"UCX_ERROR_SIGNALS", "UCX_ERROR_SIGNALS="},
                                         {"UCX_DEBUG_SIGNO", "UCX_DEBUG_SIGNO=0"},
                                         {"UCX_MEM_MMAP_HOOK_MODE", "UCX_MEM_MMAP_HOOK_MODE=none"},
                                         {"UCX_LOG_LEVEL", "UCX_LOG_LEVEL=error"}};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void reset_mutex(void) { pthread_mutex_init(&mutex, NULL); }

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, reset_mutex)

// setenv may free the list that another thread is reading, so this makes a longer one and keeps
// both.
static bool add_manners(bool *out_is_added) {
  size_t count = 0;
  while (environ && environ[count]) ++count;
  static char **volatile longer;
  longer = (char **)calloc(count + BELAY_COUNT_OF(manners) + 1, sizeof *longer);
  if (!longer) return false;
  for (size_t i = 0; i < count; ++i) longer[i] = environ[i];
  for (size_t i = 0; i < BELAY_COUNT_OF(manners); ++i) {
    out_is_added[i] = !getenv(manners[i][0]);
    if (out_is_added[i]) longer[count++] = (char *)manners[i][1];
  }
  __atomic_store_n(&environ, longer, __ATOMIC_RELEASE);
  return true;
}

static belay_status load_as_guest(void) {
  char conda[PATH_MAX];
  const char *prefix = getenv("CONDA_PREFIX");
  const bool has_conda =
      prefix && *prefix && snprintf(conda, sizeof conda, "%s/lib", prefix) < PATH_MAX;
  bool is_added[BELAY_COUNT_OF(manners)];
  if (!add_manners(is_added)) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory");
  const belay_status status = belay_library_load(
      &library, "a second rank", (const char *const[]){has_conda ? conda : NULL, NULL});
  for (size_t i = 0; i < BELAY_COUNT_OF(manners); ++i)
    if (is_added[i]) (void)unsetenv(manners[i][0]);
  return status;
}

belay_status belay_ucx_load(void) {
  pthread_mutex_lock(&mutex);
  const belay_status status = library.is_loaded ? BELAY_OK : load_as_guest();
  pthread_mutex_unlock(&mutex);
  return status;
}
