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
} belay_sparse_mode;

typedef enum belay_attention_kind {
  BELAY_TRAINING_ATTENTION,  // adds the bias before it applies the scale
  BELAY_FUSED_ATTENTION,
  BELAY_PROMPT_ATTENTION,
  BELAY_INCREMENTAL_ATTENTION,
} belay_attention_kind;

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
  const belay_tensor *log_sum;  // output: the logarithm of each row's sum of exponentials

  // For training.
  const belay_tensor *keep_bits;
  belay_generator generator;  // optional: draws the bits if they are not given
  double keep_probability;
  const belay_tensor *largest, *sum;
  const char *statistics_layout;  // optional: of those two, for packed sequences

  const belay_tensor *out;  // in a backward plan, as the forward one left it
} belay_attention;

// torch-npu makes no mask for a probability this close to 1.
static inline bool belay_attention_drops(const belay_attention *attention) {
  return attention->keep_probability < 1 - 1e-9;
}

// Checks the values of the lengths of a call whose plan has accepted the rest. Of `attention` it
// needs the kind, layout, query, key, query_rope, bias, mask, sparse_mode and pages, and for
// training the heads and the dropout.
belay_status belay_check_attention(belay_attention attention, belay_ints query_lengths,
                                   belay_ints key_lengths, belay_ints prefix);

belay_status belay_plan_attention_inference(belay_executor *ex, belay_attention attention);

// The same, with the key and the value each in a list of one.
belay_status belay_plan_attention_lists(belay_executor *ex, belay_attention attention,
                                        belay_tensors keys, belay_tensors values);

belay_status belay_plan_attention_training(belay_executor *ex, belay_attention attention);

typedef struct belay_attention_gradients {
  const belay_tensor *query, *key, *value;
  const belay_tensor *query_rope, *key_rope, *bias, *sink;  // null or empty if not wanted
} belay_attention_gradients;

belay_status belay_plan_attention_backward(belay_executor *ex, belay_attention attention,
                                           const belay_tensor *dy,
                                           belay_attention_gradients gradients);

// Splits qkv + bias, of shape [batch, token, 3 * heads * size], into three outputs of shape
// [batch, heads, token, size], and divides the first by sqrt(size).
belay_status belay_plan_split_qkv(belay_executor *ex, const belay_tensor *qkv,
                                  const belay_tensor *bias, int64_t heads, belay_tensors outputs);

#endif  // BELAY_OPS_ATTENTION_ATTENTION_H_
