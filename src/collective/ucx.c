#include "collective/ucx.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fork.h"
#include "base/settings.h"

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

// Keeps one thread from taking UCX's signal handlers for the program's while another loads it.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void reset_mutex(void) { pthread_mutex_init(&mutex, NULL); }

BELAY_AT_FORK(BELAY_RANK_LEAF, NULL, NULL, reset_mutex)

// UCX takes these signals as it loads, and the thread's signal stack. They are the program's.
static belay_status load_as_guest(void) {
  static const int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGHUP};
  struct sigaction actions[BELAY_COUNT_OF(signals)];
  stack_t stack;
  char conda[PATH_MAX];
  const char *prefix = getenv("CONDA_PREFIX");
  const char *const folders[] = {
      prefix && *prefix && snprintf(conda, sizeof conda, "%s/lib", prefix) < PATH_MAX ? conda
                                                                                      : NULL,
      NULL};
  for (size_t i = 0; i < BELAY_COUNT_OF(signals); ++i) sigaction(signals[i], NULL, &actions[i]);
  sigaltstack(NULL, &stack);
  const belay_status status = belay_library_load(&library, "a second rank", folders);
  for (size_t i = 0; i < BELAY_COUNT_OF(signals); ++i) sigaction(signals[i], &actions[i], NULL);
  sigaltstack(&stack, NULL);
  // A failed communicator leaves messages behind, and UCX would warn of each on standard output.
  if (status == BELAY_OK && !belay_setting_is_set("UCX_LOG_LEVEL"))
    (void)belay_ucx.ucs_global_opts_set_value("LOG_LEVEL", "error");
  return status;
}

belay_status belay_ucx_load(void) {
  pthread_mutex_lock(&mutex);
  const belay_status status = library.is_loaded ? BELAY_OK : load_as_guest();
  pthread_mutex_unlock(&mutex);
  return status;
}
