#include "collective/inert.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/table.h"

enum { TEXT_BYTES = 4096 };

static bool read_of_thread(long thread, const char *file, char out_text[TEXT_BYTES]) {
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/self/task/%ld/%s", thread, file);
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  const ssize_t size_bytes = descriptor < 0 ? -1 : read(descriptor, out_text, TEXT_BYTES - 1);
  if (descriptor >= 0) (void)close(descriptor);
  if (size_bytes > 0) out_text[size_bytes] = '\0';
  return size_bytes > 0;
}

// The second name is that of UCX's thread.
static bool serves_communicators(long thread) {
  char name[TEXT_BYTES];
  return read_of_thread(thread, "comm", name) &&
         (strncmp(name, "belay-hccl", strlen("belay-hccl")) == 0 || strcmp(name, "async\n") == 0);
}

static bool is_dormant(long thread) {
  char text[TEXT_BYTES];
  if (!read_of_thread(thread, "syscall", text) || text[0] < '0' || text[0] > '9') return false;
  enum { NUMBER, ADDRESS, OPERATION, VALUE, TIMEOUT, FIELD_COUNT };
  unsigned long long fields[FIELD_COUNT];
  char *next = text;
  for (int i = 0; i < FIELD_COUNT; ++i) fields[i] = strtoull(next, &next, 0);
  if (fields[NUMBER] != SYS_futex) return serves_communicators(thread);
  const int command = (int)fields[OPERATION] & FUTEX_CMD_MASK;
  if (fields[TIMEOUT] != 0 || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)) return false;
  // Another process could wake a futex that is not private, unless it is that of pthread_join.
  return (fields[OPERATION] & FUTEX_PRIVATE_FLAG) ||
         read_of_thread((long)fields[VALUE], "comm", text);
}

// A hash of the threads and of how often each has slept, or 0 if one is not dormant.
static uint64_t survey(void) {
  DIR *threads = opendir("/proc/self/task");
  uint64_t hash = threads ? 1 : 0;
  for (const struct dirent *entry = NULL; hash != 0 && (entry = readdir(threads));) {
    const long thread = strtol(entry->d_name, NULL, 10);
    if (thread == 0 || thread == syscall(SYS_gettid)) continue;
    char status[TEXT_BYTES];
    const char *switches = is_dormant(thread) && read_of_thread(thread, "status", status)
                               ? strstr(status, "\nvoluntary_ctxt_switches")
                               : NULL;
    hash = switches ? belay_hash_bytes(hash + (uint64_t)thread, switches, strlen(switches)) : 0;
  }
  if (threads) (void)closedir(threads);
  return hash;
}

// A thread that has run between two looks at it is running at the second, or has slept once more.
// The count is read after the state, so it takes a third survey to cover the second.
bool belay_program_is_inert(void) {
  const uint64_t hash = survey();
  return hash != 0 && survey() == hash && survey() == hash;
}
