// Finding and keeping plans by the bytes of a key. Thread-safe.
#ifndef BELAY_EXECUTOR_CACHE_H_
#define BELAY_EXECUTOR_CACHE_H_

#include "belay/cache.h"
#include "executor/plan.h"

typedef struct belay_plan_settings {
  int64_t cache_limit;
  int64_t cache_limit_bytes;
  bool fuse;
  bool fuse_launches;
} belay_plan_settings;

// Fails if one of their variables has a wrong value.
belay_status belay_plan_settings_read(belay_plan_settings *out_settings);

// A reference to the plan under `key`, or null.
belay_plan *belay_cache_find(const belay_bytes *key);

// Keeps `plan` under `key`, unless that key has one already. With a long key it is kept only the
// second time, unless the caller `insists`. Lack of memory only means that it is not kept. Says
// whether the cache has a plan under the key now.
bool belay_cache_insert(belay_plan *plan, const belay_bytes *key, bool insists);

void belay_cache_remove(const belay_bytes *key);

#endif  // BELAY_EXECUTOR_CACHE_H_
