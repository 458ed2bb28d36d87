// A program closes the runtime's library with work queued, forks, and opens the library again.
// The thread that used it ends only afterwards, and the work must still have been done.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "acl/acl.h"

enum { ROUNDS = 20, SIZE_BYTES = 4 << 20, HANG_SECONDS = 120 };

static void *library;
static aclrtStream stream;
static unsigned char *memory;
static sem_t may_go_on, has_finished;

static void expect(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

typedef void (*any_function)(void);

static any_function find(const char *name) {
  void *symbol = dlsym(library, name);
  expect(symbol != NULL, name);
  any_function function = NULL;
  memcpy(&function, &symbol, sizeof symbol);
  return function;
}

#define CALL(name, arguments) \
  expect(((__typeof__(&name))find(#name))arguments == ACL_SUCCESS, #name)

static void open_library(void) {
  library = dlopen(RUNTIME_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  expect(library != NULL, "dlopen");
}

static void hold(void *unused) {
  (void)unused;
  sem_wait(&may_go_on);
}

static void finish(void *unused) {
  (void)unused;
  sem_post(&has_finished);
}

static void *queue_and_close(void *round) {
  open_library();
  CALL(aclInit, (NULL));
  CALL(aclrtSetDevice, (0));
  CALL(aclrtCreateStream, (&stream));
  CALL(aclrtMallocHost, ((void **)&memory, SIZE_BYTES));
  CALL(aclrtLaunchHostFunc, (stream, hold, NULL));
  CALL(aclrtMemsetAsync, (memory, SIZE_BYTES, *(int *)round, SIZE_BYTES, stream));
  CALL(aclrtLaunchHostFunc, (stream, finish, NULL));
  expect(dlclose(library) == 0, "dlclose");
  return NULL;
}

static void fork_once(void) {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "fork");
}

int main(void) {
  alarm(HANG_SECONDS);
  setenv("BELAY_DEVICE", "cpu", 1);
  sem_init(&may_go_on, 0, 0);
  sem_init(&has_finished, 0, 0);
  for (int round = 1; round <= ROUNDS; ++round) {
    pthread_t thread;
    expect(pthread_create(&thread, NULL, queue_and_close, &round) == 0, "pthread_create");
    pthread_join(thread, NULL);
    fork_once();
    sem_post(&may_go_on);
    sem_wait(&has_finished);
    expect(memory[0] == round && memory[SIZE_BYTES - 1] == round, "the queued memset");

    open_library();
    CALL(aclrtDestroyStream, (stream));
    CALL(aclrtFreeHost, (memory));
    CALL(aclFinalize, ());
    expect(dlclose(library) == 0, "dlclose");
  }
  printf("%d rounds\n", ROUNDS);
  return 0;
}
