// The plan cache, which every operator shares. It holds ACLNN_CACHE_LIMIT plans (default 10,000)
// in BELAY_PLAN_MEMORY bytes (default 32 MiB), and drops those used longest ago. Thread-safe.
#ifndef BELAY_CACHE_H_
#define BELAY_CACHE_H_

#include <stdint.h>

#include "api.h"

BELAY_BEGIN_C

typedef struct belay_cache_counts {
  uint64_t hits;
  uint64_t misses;
  uint64_t evictions;
  uint64_t plans;       // held now
  uint64_t size_bytes;  // that those take
  uint64_t reserved[3];
} belay_cache_counts;

BELAY_API belay_cache_counts belay_cache_read_counts(void);

// Drops every plan, and reads its limits and BELAY_FUSE again at the next miss. Executors
// and queued work keep the plans that they hold.
BELAY_API void belay_cache_clear(void);

BELAY_END_C

#endif  // BELAY_CACHE_H_
