#include "executor/cache.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/fork.h"
#include "base/settings.h"

enum { DEFAULT_LIMIT = 10000, LARGEST_LIMIT = 10000000 };

// A plan of one task takes about 3 KiB, so the two defaults bind at about the same point.
#define DEFAULT_LIMIT_BYTES (INT64_C(32) << 20)

// A key this long comes from a long list, and a list that grows never has the same length twice. So
// its plan is kept only when it is made again. Such a plan takes 32 KiB or more, and as many are
// remembered as the default limit could hold.
enum { LONG_KEY_BYTES = 4096, REMEMBERED_COUNT = DEFAULT_LIMIT_BYTES / (32 << 10) };

static struct {
  belay_spinlock lock;
  bool has_settings;
  belay_plan_settings settings;
  belay_plan **buckets;  // a power of two of them, at least the limit
  uint64_t bucket_mask;
  belay_plan *newest;
  belay_plan *oldest;
  belay_cache_counts counts;
  uint64_t remembered[REMEMBERED_COUNT];  // a ring of the hashes of long keys
  uint64_t remembered_count;
} cache;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, cache, &cache.lock)

belay_status belay_plan_settings_read(belay_plan_settings *out_settings) {
  belay_status status = BELAY_OK;
  belay_spinlock_acquire(&cache.lock);
  if (!cache.has_settings) {
    status = belay_setting_integer("ACLNN_CACHE_LIMIT", 0, LARGEST_LIMIT, DEFAULT_LIMIT,
                                   &cache.settings.cache_limit);
    if (status == BELAY_OK)
      status = belay_setting_size("BELAY_PLAN_MEMORY", DEFAULT_LIMIT_BYTES,
                                  &cache.settings.cache_limit_bytes);
    if (status == BELAY_OK) status = belay_setting_flag("BELAY_FUSE", true, &cache.settings.fuse);
    if (status == BELAY_OK)
      status = belay_setting_flag("BELAY_FUSE_LAUNCHES", true, &cache.settings.fuse_launches);
    cache.has_settings = status == BELAY_OK;
  }
  *out_settings = cache.settings;
  belay_spinlock_release(&cache.lock);
  return status;
}

// The link that points to the plan under `key`, or the null one that ends its bucket.
static belay_plan **find_link(const void *key, size_t size_bytes, uint64_t hash) {
  belay_plan **link = &cache.buckets[hash & cache.bucket_mask];
  while (*link && ((*link)->hash != hash || (*link)->key_size_bytes != size_bytes ||
                   memcmp((*link)->key, key, size_bytes) != 0))
    link = &(*link)->next_in_bucket;
  return link;
}

static void unlink_age(belay_plan *plan) {
  *(plan->newer ? &plan->newer->older : &cache.newest) = plan->older;
  *(plan->older ? &plan->older->newer : &cache.oldest) = plan->newer;
}

static void link_newest(belay_plan *plan) {
  plan->newer = NULL;
  plan->older = cache.newest;
  *(cache.newest ? &cache.newest->newer : &cache.oldest) = plan;
  cache.newest = plan;
}

static uint64_t size_of(const belay_plan *plan, size_t key_size_bytes) {
  return sizeof *plan + plan->arena.capacity_bytes + key_size_bytes;
}

// Passes the cache's reference to the caller, who releases it outside the lock.
static belay_plan *take_out(belay_plan *plan) {
  if (!plan) return NULL;
  *find_link(plan->key, plan->key_size_bytes, plan->hash) = plan->next_in_bucket;
  unlink_age(plan);
  free((void *)plan->key);
  plan->key = NULL;
  --cache.counts.plans;
  cache.counts.size_bytes -= size_of(plan, plan->key_size_bytes);
  return plan;
}

belay_plan *belay_cache_find(const belay_bytes *key) {
  const uint64_t hash = XXH3_64bits(key->data, key->size);
  belay_spinlock_acquire(&cache.lock);
  belay_plan *plan = cache.buckets ? *find_link(key->data, key->size, hash) : NULL;
  ++*(plan ? &cache.counts.hits : &cache.counts.misses);
  if (plan) {
    belay_ref_retain(&plan->program.ref);
    if (plan != cache.newest) {
      unlink_age(plan);
      link_newest(plan);
    }
  }
  belay_spinlock_release(&cache.lock);
  return plan;
}

static bool make_buckets(void) {
  if (!cache.buckets && cache.has_settings && cache.settings.cache_limit > 0) {
    uint64_t count = 1;
    while (count < (uint64_t)cache.settings.cache_limit) count *= 2;
    cache.buckets = calloc(count, sizeof(belay_plan *));
    cache.bucket_mask = count - 1;
  }
  return cache.buckets != NULL;
}

static bool was_made_before(uint64_t hash) {
  for (uint64_t i = 0; i < REMEMBERED_COUNT && i < cache.remembered_count; ++i)
    if (cache.remembered[i] == hash) return true;
  cache.remembered[cache.remembered_count++ % REMEMBERED_COUNT] = hash;
  return false;
}

// One plan at a time, because releasing one may run an author's code.
static void trim(void) {
  for (bool is_over = true; is_over;) {
    belay_spinlock_acquire(&cache.lock);
    is_over = cache.counts.plans > (uint64_t)cache.settings.cache_limit ||
              cache.counts.size_bytes > (uint64_t)cache.settings.cache_limit_bytes;
    cache.counts.evictions += is_over;
    belay_plan *evicted = is_over ? take_out(cache.oldest) : NULL;
    belay_spinlock_release(&cache.lock);
    belay_plan_release(evicted);
  }
}

bool belay_cache_insert(belay_plan *plan, const belay_bytes *key, bool insists) {
  const uint64_t hash = XXH3_64bits(key->data, key->size);
  const uint64_t size_bytes = size_of(plan, key->size);
  void *copy = malloc(key->size);
  if (!copy) return false;
  memcpy(copy, key->data, key->size);

  belay_spinlock_acquire(&cache.lock);
  // A plan that would empty the cache and still not fit is left out.
  const bool is_kept = make_buckets() && size_bytes <= (uint64_t)cache.settings.cache_limit_bytes &&
                       (insists || key->size < LONG_KEY_BYTES || was_made_before(hash));
  belay_plan **link = is_kept ? find_link(key->data, key->size, hash) : NULL;
  if (link && !*link) {
    belay_ref_retain(&plan->program.ref);
    plan->key = copy;
    plan->key_size_bytes = key->size;
    plan->hash = hash;
    plan->next_in_bucket = NULL;
    *link = plan;
    link_newest(plan);
    copy = NULL;
    ++cache.counts.plans;
    cache.counts.size_bytes += size_bytes;
  }
  belay_spinlock_release(&cache.lock);
  free(copy);
  trim();
  return is_kept;
}

void belay_cache_remove(const belay_bytes *key) {
  const uint64_t hash = XXH3_64bits(key->data, key->size);
  belay_spinlock_acquire(&cache.lock);
  belay_plan *plan = cache.buckets ? take_out(*find_link(key->data, key->size, hash)) : NULL;
  belay_spinlock_release(&cache.lock);
  belay_plan_release(plan);
}

belay_cache_counts belay_cache_read_counts(void) {
  belay_spinlock_acquire(&cache.lock);
  const belay_cache_counts counts = cache.counts;
  belay_spinlock_release(&cache.lock);
  return counts;
}

void belay_cache_clear(void) {
  for (bool empty = false; !empty;) {
    belay_spinlock_acquire(&cache.lock);
    belay_plan *plan = take_out(cache.oldest);
    empty = plan == NULL;
    if (empty) {
      free(cache.buckets);
      cache.buckets = NULL;
      cache.has_settings = false;
      cache.remembered_count = 0;
    }
    belay_spinlock_release(&cache.lock);
    belay_plan_release(plan);
  }
}
