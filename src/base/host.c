#include "base/host.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"

// Number `index` on the first line of a file; 0 if it is missing, "max" or negative.
static int64_t read_number(const char *folder, const char *name, int index) {
  char text[PATH_MAX + 32];
  (void)snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE *file = fopen(text, "re");
  if (!file) return 0;
  char *next = fgets(text, sizeof text, file);
  (void)fclose(file);
  int64_t number = 0;
  for (int i = 0; next && i <= index; ++i) number = strtoll(next, &next, 10);
  return belay_max(number, 0);
}

static void tighten(int64_t *limit, int64_t amount, int64_t unit) {
  if (amount > 0 && unit > 0) *limit = belay_min(*limit, belay_ceil_div(amount, unit));
}

// A container may see its own group at the root, so every level up to there is tried.
static void read_group(const char *root, const char *controllers, char *group,
                       belay_host_limits *limits) {
  for (char *slash = group + strlen(group); slash; slash = strrchr(group, '/')) {
    *slash = '\0';
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group) >= PATH_MAX) continue;
    tighten(&limits->core_count, read_number(folder, "cpu.max", 0),
            read_number(folder, "cpu.max", 1));
    tighten(&limits->core_count, read_number(folder, "cpu.cfs_quota_us", 0),
            read_number(folder, "cpu.cfs_period_us", 0));
    tighten(&limits->memory_bytes, read_number(folder, "memory.max", 0), 1);
    tighten(&limits->memory_bytes, read_number(folder, "memory.limit_in_bytes", 0), 1);
  }
}

belay_host_limits belay_host_read_limits(const char *membership, const char *root) {
  belay_host_limits limits = {INT64_MAX, INT64_MAX};
  FILE *file = fopen(membership, "re");
  if (!file) return limits;
  // Each line is "id:controllers:group". Version 2 names no controllers.
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group) continue;
    *group++ = '\0';
    if (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory"))
      read_group(root, controllers, group, &limits);
  }
  (void)fclose(file);
  return limits;
}

static belay_host_limits own_limits(void) {
  return belay_host_read_limits("/proc/self/cgroup", "/sys/fs/cgroup");
}

int belay_host_core_count(void) {
  cpu_set_t mask;
  const int64_t count = sched_getaffinity(0, sizeof mask, &mask) == 0
                            ? CPU_COUNT(&mask)
                            : sysconf(_SC_NPROCESSORS_ONLN);
  return (int)belay_max(1, belay_min(count, own_limits().core_count));
}

int64_t belay_host_memory_bytes(void) {
  return belay_min((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                   own_limits().memory_bytes);
}

int64_t belay_host_read_cache_bytes(const char *folder) {
  enum { MAX_CACHES = 8 };
  int64_t largest_kib = 0;
  for (int i = 0; i < MAX_CACHES; ++i) {
    char name[32];
    (void)snprintf(name, sizeof name, "index%d/size", i);
    largest_kib = belay_max(largest_kib, read_number(folder, name, 0));
  }
  return largest_kib * 1024;
}

// On Arm only the kernel may ask the processor, so the C library does not know.
int64_t belay_host_cache_bytes(void) {
  const int64_t size_bytes =
      belay_max(sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE));
  return size_bytes > 0 ? size_bytes
                        : belay_host_read_cache_bytes("/sys/devices/system/cpu/cpu0/cache");
}

belay_status belay_host_start_thread(const char *name, void *(*main)(void *), void *argument) {
  // A new thread inherits this mask. Faults stay open, so that crash handlers still see them.
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < BELAY_COUNT_OF(faults); ++i) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  const int error = pthread_create(&thread, NULL, main, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (error != 0)
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot start the thread %s: %s", name, strerror(error));
  pthread_setname_np(thread, name);
  pthread_detach(thread);
  return BELAY_OK;
}
