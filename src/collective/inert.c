#include "collective/inert.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/table.h"
#include "base/threads.h"

// The second name is that of UCX's thread.
static bool serves_communicators(long thread) {
  char name[BELAY_THREAD_TEXT_BYTES];
  return belay_thread_read(thread, "comm", name) &&
         (strncmp(name, "belay-hccl", strlen("belay-hccl")) == 0 || strcmp(name, "async\n") == 0);
}

static bool is_dormant(long thread) {
  char text[BELAY_THREAD_TEXT_BYTES];
  if (!belay_thread_read(thread, "syscall", text) || text[0] < '0' || text[0] > '9') return false;
  enum { NUMBER, ADDRESS, OPERATION, VALUE, TIMEOUT, FIELD_COUNT };
  unsigned long long fields[FIELD_COUNT];
  char *next = text;
  for (int i = 0; i < FIELD_COUNT; ++i) fields[i] = strtoull(next, &next, 0);
  if (fields[NUMBER] != SYS_futex) return serves_communicators(thread);
  const int command = (int)fields[OPERATION] & FUTEX_CMD_MASK;
  if (fields[TIMEOUT] != 0 || (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET)) return false;
  // Another process could wake a futex that is not private, unless it is that of pthread_join.
  return (fields[OPERATION] & FUTEX_PRIVATE_FLAG) ||
         belay_thread_read((long)fields[VALUE], "comm", text);
}

static bool add_if_dormant(void *context, long thread) {
  uint64_t *hash = context;
  char status[BELAY_THREAD_TEXT_BYTES];
  const char *switches = is_dormant(thread) && belay_thread_read(thread, "status", status)
                             ? strstr(status, "\nvoluntary_ctxt_switches")
                             : NULL;
  if (switches) *hash = belay_hash_bytes(*hash + (uint64_t)thread, switches, strlen(switches));
  return switches != NULL;
}

// A hash of the threads and of how often each has slept, or 0 if one is not dormant.
static uint64_t survey(void) {
  uint64_t hash = 1;
  return belay_threads_visit(add_if_dormant, &hash) ? hash : 0;
}

// A thread that has run between two looks at it is running at the second, or has slept once more.
// The count is read after the state, so it takes a third survey to cover the second.
bool belay_program_is_inert(void) {
  const uint64_t hash = survey();
  return hash != 0 && survey() == hash && survey() == hash;
}
