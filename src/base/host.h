// What the machine, and the container around the process, let it use.
#ifndef BELAY_BASE_HOST_H_
#define BELAY_BASE_HOST_H_

#include <pthread.h>
#include <stdint.h>

#include "belay/status.h"

// The processors in the affinity mask, or fewer under a CPU quota. At least 1.
int belay_host_core_count(void);

// Physical memory, or less under a memory limit.
int64_t belay_host_memory_bytes(void);

// The size of a processor's largest cache, or 0 if the system does not say.
int64_t belay_host_cache_bytes(void);

// The same from a folder like /sys/devices/system/cpu/cpu0/cache.
int64_t belay_host_read_cache_bytes(const char *folder);

// The tightest limits of a control group and its ancestors, version 1 or 2; INT64_MAX for none.
typedef struct belay_host_limits {
  int64_t core_count;
  int64_t memory_bytes;
} belay_host_limits;

// `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup.
belay_host_limits belay_host_read_limits(const char *membership, const char *root);

// Starts a detached thread that takes none of the program's signals.
belay_status belay_host_start_thread(const char *name, void *(*main)(void *), void *argument);

#endif  // BELAY_BASE_HOST_H_
