// Inside sparse attention: one token, with the query heads that share a key head and their keys.
//
// The heads are the rows of a matrix product, and the keys are gathered for it a chunk at a time.
#ifndef BELAY_KERNELS_ATTENTION_TOKENS_H_
#define BELAY_KERNELS_ATTENTION_TOKENS_H_

#include "kernels/attention/head.h"
#include "kernels/attention/sparse.h"

#define TOKEN_CHUNK 256

typedef struct attention_token {
  const belay_call *call;
  const attention_sizes *sizes;
  attention_head head;  // the first of the group
  int64_t key_head;
  int64_t query;  // within its sequence
  int64_t count;
  int32_t *keys;
  int32_t *entries;  // with a selection: the one that names each key
  float *sums[2];    // its sequence's rows of outputs 1 and 2, where those are sums
} attention_token;

// Whatever it pushes with token_floats is popped after it.
typedef belay_status attention_token_fn(const attention_token *token);

// Runs `body` on every token. `sum_count` outputs, from the second on, are sums over tokens.
belay_status attention_for_each_token(const belay_call *call, int sum_count,
                                      attention_token_fn *body);

// Scratch memory. Null, with the message set, if there is none.
static inline float *token_floats(int64_t count) {
  return belay_scratch_push((size_t)belay_max(count, 1) * sizeof(float));
}

// The token's element 0 in `head` of an operand [batch, head, token, element].
void *token_at(const attention_token *token, const belay_view *view, int64_t head);

// Copies between dense floats and the token's rows of such an operand, for `count` heads from
// `first` on. An absent operand is passed over.
void token_load(const attention_token *token, const belay_view *view, int64_t first, int64_t count,
                float *out);
void token_store(const attention_token *token, const belay_view *view, int64_t first, int64_t count,
                 const float *values);

// Copies the token's keys [first, first + count) of `cache` to dense rows of float32, or of its own
// type if it is plain.
void token_gather(const attention_token *token, const attention_cache *cache, int64_t first,
                  int64_t count, belay_matrix to);

// The products of a group of queries with one chunk of keys at a time.
typedef struct token_products {
  int64_t group, depth;
  attention_cache key, tail;
  belay_matrix queries;  // [group, depth], in float32 or bfloat16
  belay_matrix keys;     // [count, depth], likewise
  float *scores;         // [group, count], in rows of TOKEN_CHUNK
  int64_t first, count;  // the chunk
} token_products;

// Of the inputs QUERY, KEY and KEY_TAIL, or of their TARGET twins.
belay_status token_products_init(token_products *products, const attention_token *token,
                                 bool of_target, int64_t key_head);

// Takes the chunk that starts at `first`, and multiplies its products by `scale`.
belay_status token_products_run(token_products *products, const attention_token *token,
                                int64_t first, float scale);

static inline belay_matrix token_rows(const float *data, int64_t pitch) {
  return (belay_matrix){.data = data, .dtype = ACL_FLOAT, .row_stride = pitch, .column_stride = 1};
}

// Each takes an `x` shaped like the scores, and the first `depth` columns of its other matrices.
// x = scale * by_head by_key^T
belay_status token_score(const token_products *chunk, belay_matrix by_head, belay_matrix by_key,
                         int64_t depth, float scale, float *x);
// by_head += scale * x by_key
belay_status token_weigh(const token_products *chunk, const float *x, belay_matrix by_key,
                         int64_t depth, float scale, float *by_head);
// Adds x^T by_head to the keys' rows of sums[which]. `room` is for that product.
belay_status token_spread(const attention_token *token, const token_products *chunk, const float *x,
                          belay_matrix by_head, int64_t depth, int which, float *room);

// Adds the softmax weights of every head of a group to `out`, which has one for each key.
// `largest` is the input with that statistic, and the sum's follows it.
belay_status token_add_weights(const attention_token *token, bool of_target, int64_t key_head,
                               int largest, float *out);

// Stores the indices of the best of `count` scores in output 0, and those scores in any output 1.
belay_status token_store_best(const attention_token *token, const float *scores, int64_t count);

// Loops over dense floats.
typedef struct attention_rows {
  float (*largest)(const float *x, int64_t count, float least);
  // x = exp(x - largest) * factor, where a largest of -infinity counts as 0. Gives the sum.
  float (*exponentials)(float *x, int64_t count, float largest, float factor);
  void (*scale)(float *x, int64_t count, float factor);
  // to += factor * max(x, least)
  void (*add)(float *to, const float *x, int64_t count, float factor, float least);
  // gradient = weights * (gradient - mean)
  void (*softmax_gradient)(float *gradient, const float *weights, int64_t count, float mean);
  // x = factor * dy where x > 0, and otherwise 0. Gives the sum of max(x, 0) * dy from before.
  float (*gate)(float *x, const float *dy, int64_t count, float factor);
} attention_rows;

BELAY_ISA_DECLARE(attention_rows, belay_attention_rows);

static inline float token_share(float sum) { return sum == 0 ? 0 : 1 / sum; }

#endif  // BELAY_KERNELS_ATTENTION_TOKENS_H_
