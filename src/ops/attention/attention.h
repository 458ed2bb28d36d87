// The plans of the attention operators, which differ mostly in how they spell their arguments.
#ifndef BELAY_OPS_ATTENTION_ATTENTION_H_
#define BELAY_OPS_ATTENTION_ATTENTION_H_

#include "belay/compose.h"
#include "ops/random/random.h"

// The values of the argument sparseMode. Without a mask, each shows every key.
typedef enum belay_sparse_mode {
  BELAY_SPARSE_DEFAULT,      // the mask, within the window
  BELAY_SPARSE_MASK,         // the mask alone
  BELAY_SPARSE_CAUSAL,       // the triangle, with the first query and key aligned
  BELAY_SPARSE_END_CAUSAL,   // the triangle, with the last query and key aligned
  BELAY_SPARSE_BAND,         // likewise, moved to the end of the window
  BELAY_SPARSE_PREFIX_MASK,  // the mask alone, which shows a prefix
  BELAY_SPARSE_PREFIX,       // causal from the end, and a prefix
  BELAY_SPARSE_LAST_BAND,    // a band for the last packed sequence, and mode 3 for the others
  BELAY_SPARSE_FIRST_BAND,   // a band for the first, and mode 2 for the others
  BELAY_SPARSE_TREE,         // in inference, a mask of the queries and as many last keys
} belay_sparse_mode;

typedef enum belay_attention_kind {
  BELAY_TRAINING_ATTENTION,  // adds the bias before it applies the scale
  BELAY_FUSED_ATTENTION,
  BELAY_PROMPT_ATTENTION,
  BELAY_INCREMENTAL_ATTENTION,
  BELAY_SPARSE_ATTENTION,  // has chip rules of its own; its mode 3 needs no mask
} belay_attention_kind;

// What the scales of a quantized cache follow, by the values of keyAntiquantMode.
typedef enum belay_cache_scaling {
  BELAY_SCALE_BY_CHANNEL,
  BELAY_SCALE_BY_TOKEN,
  BELAY_SCALE_BY_HEAD,
  BELAY_SCALE_BY_HEAD_AND_TOKEN,
  BELAY_SCALE_BY_SLOT,  // a token's place in the pages
  BELAY_SCALE_BY_HEAD_AND_SLOT,
  BELAY_SCALE_BY_GROUP,  // [batch or page, head, token, equal part of a row]
} belay_cache_scaling;

// An element of a cache stands for (element + offset) * scale. One scale suits every mode.
typedef struct belay_cache_levels {
  const belay_tensor *scale, *offset;  // each is optional
  int64_t mode;                        // belay_cache_scaling
} belay_cache_levels;

// The shape of the statistics of training.
typedef enum belay_statistics_form {
  BELAY_STATISTICS_REPEATED,  // [batch, head, token, 8] or [token, head, 8]
  BELAY_STATISTICS_SINGLE,    // the same with 1
  BELAY_STATISTICS_GROUPED,  // [batch, key head, token, head of its group], with no batch if packed
} belay_statistics_form;

static inline bool belay_attention_kind_infers(belay_attention_kind kind) {
  return kind != BELAY_TRAINING_ATTENTION && kind != BELAY_SPARSE_ATTENTION;
}

typedef struct belay_attention {
  belay_attention_kind kind;
  const belay_tensor *query, *key, *value;
  const char *layout;  // such as "BSND", or "BNSD_BSND" where the output differs
  int64_t heads;
  int64_t key_heads;  // 0 takes it from the shapes
  double scale;
  int64_t sparse_mode;
  int64_t before, after;  // the window
  int64_t precision;      // innerPrecise, which only a chip cares about

  // Optional.
  const belay_tensor *query_rope, *key_rope;  // more elements of each head
  const belay_tensor *bias, *mask;
  const belay_tensor *sink;  // for each head, the score of one more key, whose value is zero
  const belay_tensor *query_lengths, *key_lengths, *prefix;  // slots

  // For inference. Optional.
  const belay_tensor *pages;  // blockTable
  int64_t page_keys;
  const char *page_layout;      // of a cache of rank 4: "BSND", or by default "BNSD"
  const belay_tensor *log_sum;  // the logarithm of each row's sum of exponentials
  const belay_tensor *shared_key, *shared_value;    // a prefix of every sequence's keys
  belay_ints shared_length;                         // how much of it counts
  const belay_tensor *query_padding, *key_padding;  // unused tokens after the used ones

  // For quantized operands. Optional.
  belay_cache_levels key_levels, value_levels;
  const belay_tensor *query_scale;    // one, or one for each token and head
  const belay_tensor *score_scale;    // of query . key
  const belay_tensor *weight_scale;   // gives the weights' levels, which belay does not round
  const belay_tensor *product_scale;  // of the product of those and the values
  const belay_tensor *out_scale, *out_offset;  // the output is result * scale + offset

  // For sparse attention. Optional.
  const belay_tensor *selection;  // for each token and key head, the blocks of keys that it sees
  const belay_tensor *blocks;     // [sequence, head, block of queries, block of keys]; 0 hides
  int64_t block_queries, block_keys;
  bool rounds_weights;  // to the query's type, before they meet the selected values

  // For training.
  const belay_tensor *keep_bits;
  belay_generator generator;  // optional: draws the bits if they are not given
  double keep_probability;
  const belay_tensor *largest, *sum;
  belay_statistics_form statistics_form;
  const char *statistics_layout;  // optional: of those two, for packed sequences

  const belay_tensor *out;  // in a backward plan, as the forward one left it
} belay_attention;

// torch-npu makes no mask for a probability this close to 1.
static inline bool belay_attention_drops(const belay_attention *attention) {
  return attention->keep_probability < 1 - 1e-9;
}

belay_status belay_attention_check_totals(belay_ints totals, int64_t tokens);

// Checks the values of the lengths of a call whose plan has accepted the rest. Of `attention` it
// needs the kind, layout, query, key, query_rope, bias, mask, sparse_mode, pages and page_layout,
// and for training the heads and the dropout.
belay_status belay_check_attention(belay_attention attention, belay_ints query_lengths,
                                   belay_ints key_lengths, belay_ints prefix);

belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention);

// The same check, for keys in a list.
belay_status belay_check_attention_lists(belay_attention attention, belay_tensors keys,
                                         belay_ints query_lengths, belay_ints key_lengths);

// The same plan, with the key and the value each in a list: of one, or of one for each batch.
belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values);

// Sets the levels of the caches from those of both together, whose first dimension is 2, unless
// they have their own.
belay_status belay_attention_split_levels(belay_executor *ex, belay_cache_levels both,
                                          belay_attention *attention);

// Without `largest`, it gives no statistics.
belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention);

typedef struct belay_attention_gradients {
  const belay_tensor *query, *key, *value;
  const belay_tensor *query_rope, *key_rope, *bias, *sink;  // null or empty if not wanted
} belay_attention_gradients;

// It takes `log_sum` if there is no `largest`.
belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients);

// The values of `x`, in `layout`, which has a scale for each block of 128, 256 or 512 tokens:
// [batch, head, block, 1].
const belay_tensor *belay_attention_from_blocks(belay_executor *ex, const belay_tensor *x,
                                                const belay_tensor *scales, const char *layout);

// Splits qkv + bias, of shape [batch, token, 3 * heads * size], into three outputs of shape
// [batch, heads, token, size], and divides the first by sqrt(size).
belay_status belay_plan_split_qkv(belay_executor *ex, const belay_tensor *qkv,
                                  const belay_tensor *bias, int64_t heads, belay_tensors outputs);

#endif  // BELAY_OPS_ATTENTION_ATTENTION_H_
