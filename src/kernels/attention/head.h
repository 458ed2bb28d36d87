// Inside attention: one query head of one sequence, and which keys its queries see.
#ifndef BELAY_KERNELS_ATTENTION_HEAD_H_
#define BELAY_KERNELS_ATTENTION_HEAD_H_

#include "base/arith.h"
#include "base/isa.h"
#include "kernels/attention/cache.h"
#include "kernels/attention/spans.h"

// Keys are taken in blocks that start at multiples of this, which the rows of the register tile and
// every vector width divide.
#define ATTENTION_BLOCK 96

// A grain for items that each bring so many queries and keys together.
static inline int64_t attention_grain(const attention_sizes *sizes, int64_t queries, int64_t keys) {
  // Four multiplications in a product cost about as much as one element of a plain loop.
  const int64_t per_key = queries * (sizes->depth + sizes->value_depth) / 4;
  return belay_grain(per_key * belay_min(keys, INT32_MAX));
}

typedef struct attention_head {
  const belay_call *call;
  const belay_attention_params *params;
  int64_t batch, index;
  const attention_span *span;
  const uint8_t *pattern;  // its part of the pattern, or a triangle that has to be read, or null
  belay_matrix query;
  attention_cache key, value;
  attention_cache key_tail;  // set only if the key is not as deep as the query
  belay_matrix bias, mask;   // with null data if absent
} attention_head;

// `sequence` counts those of `sizes`.
void attention_head_init(attention_head *head, const belay_call *call, const attention_sizes *sizes,
                         int64_t sequence, int64_t index);

// For the keys of another operand, which has the head's sequences.
void attention_cache_init(attention_cache *cache, const attention_head *head, int input,
                          int64_t key_head);

// Zeroes and gives the rows of the head's sequence in one part of the sums of a gradient.
float *attention_start_sums(const attention_head *head, const belay_view *sums, int64_t key_head,
                            int64_t part);

// The head's part of an operand that has a row for each query. Its data is null if that is absent.
belay_matrix attention_rows_of(const attention_head *head, const belay_view *view);

// Stores the statistics of `count` queries, if the call has outputs for them.
void attention_store_statistics(const attention_head *head, int64_t query, int64_t count,
                                const float *largest, const float *sum);

// Keys [begin, end).
typedef struct attention_extent {
  int64_t begin, end;
  bool plain;  // every query sees all of them, with no bias
} attention_extent;

static inline bool attention_extent_is_empty(attention_extent extent) {
  return extent.begin >= extent.end;
}

static inline attention_extent attention_extent_union(attention_extent a, attention_extent b) {
  if (attention_extent_is_empty(a)) return b;
  if (attention_extent_is_empty(b)) return a;
  return (attention_extent){belay_min(a.begin, b.begin), belay_max(a.end, b.end), false};
}

typedef struct attention_masking {
  // The part of the block that starts at `key` outside of which `count` queries see nothing.
  attention_extent (*extent)(const attention_head *head, int64_t query, int64_t count, int64_t key);

  // For each key of `extent`: the bias of one query, or -infinity where it does not see the key.
  // `out` has room for ATTENTION_BLOCK.
  void (*row)(const attention_head *head, int64_t query, attention_extent extent, float *out);
} attention_masking;

BELAY_ISA_DECLARE(attention_masking, belay_attention_masking);

typedef struct attention_method {
  belay_status (*run)(const belay_call *call, const attention_sizes *sizes);
  int64_t max_queries;  // of a sequence, beyond which another method is faster
} attention_method;

// Packs keys and values for the register tile. For any call.
BELAY_ISA_DECLARE(attention_method, belay_attention_packed);

// Reads keys and values once, where they lie. For few queries, and no dropout.
BELAY_ISA_DECLARE(attention_method, belay_attention_thin);

BELAY_ISA_DECLARE(attention_method, belay_attention_backward);

#endif  // BELAY_KERNELS_ATTENTION_HEAD_H_
