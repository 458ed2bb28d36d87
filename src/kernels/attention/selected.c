// Attention over the keys that each token selects, and its gradients.
#include <math.h>
#include <string.h>

#include "kernels/attention/tokens.h"
#include "kernels/convert.h"

// In latent attention the values are the keys without their tails, and need no second gathering.
static belay_matrix gather_values(const attention_token *token, const token_products *chunk,
                                  const float *room) {
  const belay_view *key = &token->call->inputs[BELAY_ATTENTION_KEY];
  const belay_view *value = &token->call->inputs[BELAY_ATTENTION_VALUE];
  const attention_cache *cache = &token->head.value;
  if (key->data == value->data && key->dtype == value->dtype && cache->depth == chunk->key.depth &&
      memcmp(key->strides, value->strides, 4 * sizeof(int64_t)) == 0)
    return chunk->keys;
  const belay_matrix values = token_rows(room, cache->depth);
  token_gather(token, cache, chunk->first, chunk->count, values);
  return values;
}

// A group's results so far.
typedef struct progress {
  float *out;  // not yet divided by the sums
  float *sums, *largest;
  float *room;  // for a chunk of values
} progress;

// Turns the chunk's scores into exponentials, which join the sums.
static void absorb(const token_products *p, progress *so_far, int64_t depth) {
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  for (int64_t i = 0; i < p->group; ++i) {
    float *scores = p->scores + i * TOKEN_CHUNK;
    const float raised = rows->largest(scores, p->count, so_far->largest[i]);
    if (p->first > 0 && raised > so_far->largest[i]) {
      const float factor = expf(so_far->largest[i] - raised);
      rows->scale(so_far->out + i * depth, depth, factor);
      so_far->sums[i] *= factor;
    }
    so_far->largest[i] = raised;
    so_far->sums[i] += rows->exponentials(scores, p->count, raised, 1);
  }
}

// With the statistics known, goes over the keys again.
static belay_status weigh_rounded(const attention_token *token, token_products *p,
                                  const progress *so_far) {
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  const aclDataType dtype = token->call->inputs[BELAY_ATTENTION_QUERY].dtype;
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(p, token, first, token->head.params->scale));
    for (int64_t i = 0; i < p->group; ++i) {
      float *weights = p->scores + i * TOKEN_CHUNK;
      float narrow[TOKEN_CHUNK];
      rows->exponentials(weights, p->count, so_far->largest[i], token_share(so_far->sums[i]));
      belay_converter(dtype, ACL_FLOAT)(p->count, narrow, 1, weights, 1);
      belay_converter(ACL_FLOAT, dtype)(p->count, weights, 1, narrow, 1);
    }
    BELAY_TRY(token_weigh(p, p->scores, gather_values(token, p, so_far->room),
                          token->sizes->value_depth, 1, so_far->out));
  }
  return BELAY_OK;
}

static belay_status attend(const attention_token *token) {
  token_products p;
  BELAY_TRY(token_products_init(&p, token, false, token->key_head));
  const int64_t depth = token->sizes->value_depth;
  float *out = token_floats(p.group * (depth + 2) + TOKEN_CHUNK * depth);
  if (!out) return BELAY_OUT_OF_MEMORY;
  float *sums = out + p.group * depth;
  progress so_far = {out, sums, sums + p.group, sums + 2 * p.group};
  memset(out, 0, (size_t)(so_far.largest - out) * sizeof(float));
  for (int64_t i = 0; i < p.group; ++i) so_far.largest[i] = -INFINITY;

  const bool rounds = token->head.params->rounds_weights;
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(&p, token, first, token->head.params->scale));
    absorb(&p, &so_far, depth);
    if (!rounds)
      BELAY_TRY(token_weigh(&p, p.scores, gather_values(token, &p, so_far.room), depth, 1, out));
  }
  if (rounds) BELAY_TRY(weigh_rounded(token, &p, &so_far));
  for (int64_t i = 0; !rounds && i < p.group; ++i)
    BELAY_ISA_SELECT(belay_attention_rows)->scale(out + i * depth, depth, token_share(sums[i]));
  const float *const results[] = {out, so_far.largest, sums};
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
    BELAY_TRY(token_score(&p, token_rows(dy, depth), gather_values(token, &p, room), depth, 1,
                          score_gradient));
    for (int64_t i = 0; i < group; ++i) {
      float *weights = p.scores + i * TOKEN_CHUNK;
      rows->exponentials(weights, p.count, largest[i], token_share(sums[i]));
      rows->softmax_gradient(score_gradient + i * TOKEN_CHUNK, weights, p.count, means[i]);
    }
    BELAY_TRY(token_weigh(&p, score_gradient, p.keys, p.depth, scale, query_gradient));
    BELAY_TRY(token_spread(token, &p, score_gradient, p.queries, p.depth, 0, room));
    BELAY_TRY(token_spread(token, &p, p.scores, token_rows(dy, depth), depth, 1, room));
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
