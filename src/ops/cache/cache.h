// Paged caches of keys and values. The rules are those of belay/compose.h.
#ifndef BELAY_OPS_CACHE_CACHE_H_
#define BELAY_OPS_CACHE_CACHE_H_

#include "belay/compose.h"

// Tokens are [tokens, heads, D] or [tokens, heads * D], and each cache has their type. The two of
// values may both be absent. All may have any strides.
typedef struct belay_kv_cache {
  const belay_tensor *key, *value;
  const belay_tensor *key_cache, *value_cache;

  // The caches are [blocks, heads * D / C0, size, C0], perhaps in FRACTAL_NZ. Otherwise they are
  // [blocks, size, heads, D] or [blocks, size, heads * D].
  bool has_runs;
} belay_kv_cache;

// Stores token t in row slots[t] % size of block slots[t] / size, unless that is negative. `slots`
// is int32 or int64. It checks every shape and type, and the slots when the work runs.
belay_status belay_plan_write_cache(belay_executor *ex, belay_kv_cache cache,
                                    const belay_tensor *slots);

// Reads whole sequences into the tokens. The rest is as for belay_kernel_list_slots.
belay_status belay_plan_read_cache(belay_executor *ex, belay_kv_cache cache,
                                   const belay_tensor *table, const belay_tensor *lengths,
                                   const belay_tensor *starts, bool has_totals);

// Whether a cacheMode, which may be null, asks for runs.
belay_status belay_read_cache_mode(const char *mode, bool *out_has_runs);

typedef struct belay_batch_step {
  const belay_tensor *tokens, *sampled, *positions, *lengths, *slots, *table;
  const belay_tensor *drafts, *accepted;  // only for speculation
  int64_t sequence_count, query_count, block_size;
} belay_batch_step;

belay_status belay_plan_advance_step(belay_executor *ex, const belay_batch_step *step);

#endif  // BELAY_OPS_CACHE_CACHE_H_
