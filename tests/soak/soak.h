// What the endurance tests share: their depth, checks that work on any thread, child processes and
// measures of the process.
#ifndef BELAY_TESTS_SOAK_SOAK_H_
#define BELAY_TESTS_SOAK_SOAK_H_

#include "acl/acl.h"
#include "support/tensors.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SOAK_IS_SANITIZED true
#else
#define SOAK_IS_SANITIZED false
#endif

// Takes `[--full] [PATTERN]`, where the pattern chooses tests by name.
void soak_read_arguments(int argc, char **argv);

// The first, or with --full the second.
int64_t soak_depth(int64_t quick, int64_t full);

// These end the process, where cmocka's would jump out of a thread or go on in a child.
#define require(condition) ((condition) ? (void)0 : soak_stop(#condition, 0, __FILE__, __LINE__))
#define require_ok(call) soak_require_ok((int)(call), #call, __FILE__, __LINE__)

_Noreturn void soak_stop(const char *what, int status, const char *file, int line);

static inline void soak_require_ok(int status, const char *call, const char *file, int line) {
  if (status != 0) soak_stop(call, status, file, line);
}

// Runs `body` and then exit(0) in the child of a fork. False if it fails or takes longer than
// `seconds`; only then is its standard error shown.
bool soak_in_child(void (*body)(void), unsigned seconds);

// For a process that has not used belay yet. The first turns on the checker and the profile. The
// second adds the recorders that write files, which go in the test's folder.
void soak_use_checker(void);
void soak_use_tools(void);

// A group's set-up and teardown, which make and remove that folder.
int soak_make_folder(void **state);
int soak_remove_folder(void **state);
const char *soak_folder(void);

// The number after `key` in a file such as /proc/meminfo.
int64_t soak_read_figure(const char *path, const char *key);

typedef struct soak_usage {
  int64_t heap_kib;  // in use, as malloc counts
  int64_t resident_kib;
  int64_t threads;
  int64_t files;
} soak_usage;

soak_usage soak_measure(void);

void *soak_device_memory(size_t size_bytes);

#endif  // BELAY_TESTS_SOAK_SOAK_H_
