// Attention over the keys that each token selects, and its gradients.
#include <math.h>
#include <string.h>

#include "kernels/attention/tokens.h"

// In latent attention the values are the keys without their tails, and need no second gathering.
static const float *gather_values(const attention_token *token, const token_products *chunk,
                                  bool may_share, float *room) {
  const belay_view *key = &token->call->inputs[BELAY_ATTENTION_KEY];
  const belay_view *value = &token->call->inputs[BELAY_ATTENTION_VALUE];
  const attention_cache *cache = &token->head.value;
  if (may_share && key->data == value->data && key->dtype == value->dtype &&
      cache->depth == chunk->key.depth &&
      memcmp(key->strides, value->strides, 4 * sizeof(int64_t)) == 0)
    return chunk->keys;
  token_gather(token, cache, chunk->first, chunk->count, room, cache->depth);
  return room;
}

static belay_status attend(const attention_token *token) {
  token_products p;
  BELAY_TRY(token_products_init(&p, token, false, token->key_head));
  const int64_t depth = token->sizes->value_depth;
  float *out = token_floats(p.group * (depth + 2) + TOKEN_CHUNK * depth);
  if (!out) return BELAY_OUT_OF_MEMORY;
  float *sums = out + p.group * depth;
  float *largest = sums + p.group;
  memset(out, 0, (size_t)(largest - out) * sizeof(float));
  for (int64_t i = 0; i < p.group; ++i) largest[i] = -INFINITY;

  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(&p, token, first, token->head.params->scale));
    for (int64_t i = 0; i < p.group; ++i) {
      float *scores = p.scores + i * TOKEN_CHUNK;
      const float raised = rows->largest(scores, p.count, largest[i]);
      if (first > 0 && raised > largest[i]) {
        const float factor = expf(largest[i] - raised);
        rows->scale(out + i * depth, depth, factor);
        sums[i] *= factor;
      }
      largest[i] = raised;
      sums[i] += rows->exponentials(scores, p.count, raised, 1);
    }
    const float *values = gather_values(token, &p, true, largest + p.group);
    BELAY_TRY(token_weigh(&p, p.scores, values, depth, 1, out));
  }
  for (int64_t i = 0; i < p.group; ++i) rows->scale(out + i * depth, depth, token_share(sums[i]));
  const float *const results[] = {out, largest, sums};
  for (int k = 0; k < 3; ++k)
    token_store(token, &token->call->outputs[k], token->head.index, p.group, results[k]);
  return BELAY_OK;
}

static belay_status differentiate(const attention_token *token) {
  token_products p;
  BELAY_TRY(token_products_init(&p, token, false, token->key_head));
  const int64_t group = p.group;
  const int64_t depth = token->sizes->value_depth;
  const int64_t widest = belay_max(belay_max(depth, p.depth), 1);
  float *score_gradient =
      token_floats(group * (TOKEN_CHUNK + p.depth + 2 * depth + 3) + TOKEN_CHUNK * widest);
  if (!score_gradient) return BELAY_OUT_OF_MEMORY;
  float *room = score_gradient + group * TOKEN_CHUNK;
  float *query_gradient = room + TOKEN_CHUNK * widest;
  float *out = query_gradient + group * p.depth;
  float *dy = out + group * depth;
  float *largest = dy + group * depth;
  float *sums = largest + group;
  float *means = sums + group;  // of the gradient of each head's weights, weighted by them
  float *const loaded[] = {out, largest, sums, dy};
  for (int k = 0; k < 4; ++k)
    token_load(token, &token->call->inputs[BELAY_ATTENTION_OUTPUT + k], token->head.index, group,
               loaded[k]);
  for (int64_t i = 0; i < group; ++i) {
    means[i] = 0;
    for (int64_t at = i * depth; at < (i + 1) * depth; ++at) means[i] += out[at] * dy[at];
  }
  memset(query_gradient, 0, (size_t)(group * p.depth) * sizeof(float));

  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  const float scale = token->head.params->scale;
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(&p, token, first, scale));
    BELAY_TRY(token_score(&p, dy, gather_values(token, &p, false, room), depth, 1, score_gradient));
    for (int64_t i = 0; i < group; ++i) {
      float *weights = p.scores + i * TOKEN_CHUNK;
      rows->exponentials(weights, p.count, largest[i], token_share(sums[i]));
      rows->softmax_gradient(score_gradient + i * TOKEN_CHUNK, weights, p.count, means[i]);
    }
    BELAY_TRY(token_weigh(&p, score_gradient, p.keys, p.depth, scale, query_gradient));
    BELAY_TRY(token_spread(token, &p, score_gradient, p.queries, p.depth, 0, room));
    BELAY_TRY(token_spread(token, &p, p.scores, dy, depth, 1, room));
  }
  token_store(token, &token->call->outputs[0], token->head.index, group, query_gradient);
  return BELAY_OK;
}

static belay_status run(const belay_call *call) {
  return attention_for_each_token(call, 0, attend);
}

static belay_status run_backward(const belay_call *call) {
  return attention_for_each_token(call, 2, differentiate);
}

const belay_kernel belay_kernel_selected_attention = {
    .name = "selected_attention",
    .run = run,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_ALL_OUTPUTS,
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_ALL_OUTPUTS,
};

const belay_kernel belay_kernel_selected_attention_backward = {
    .name = "selected_attention_backward",
    .run = run_backward,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_OUTPUT(0),
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_OUTPUT(0),
};
