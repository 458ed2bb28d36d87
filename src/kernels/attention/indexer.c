// The kernels that choose keys for sparse attention, and those that train an indexer.
#include <math.h>
#include <string.h>

#include "kernels/attention/tokens.h"

// Keeps the logarithms in a divergence finite.
#define LEAST_PROBABILITY 1e-8F

static float *zeros(int64_t count) {
  float *x = token_floats(count);
  return x ? memset(x, 0, (size_t)count * sizeof *x) : NULL;
}

typedef struct indexer {
  token_products products;
  float weights[BELAY_SPARSE_MAX_GROUP];
  float *scores;  // one for each key
} indexer;

static belay_status indexer_init(indexer *x, const attention_token *token) {
  BELAY_TRY(token_products_init(&x->products, token, false, token->key_head));
  token_load(token, &token->call->inputs[BELAY_ATTENTION_WEIGHTS], token->head.index,
             x->products.group, x->weights);
  x->scores = zeros(token->count);
  return x->scores ? BELAY_OK : BELAY_OUT_OF_MEMORY;
}

static belay_status score_keys(indexer *x, const attention_token *token) {
  BELAY_TRY(indexer_init(x, token));
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  token_products *p = &x->products;
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(p, token, first, 1));
    for (int64_t i = 0; i < p->group; ++i)
      rows->add(x->scores + first, p->scores + i * TOKEN_CHUNK, p->count, x->weights[i], 0);
  }
  return BELAY_OK;
}

static belay_status choose(const attention_token *token) {
  indexer x;
  BELAY_TRY(score_keys(&x, token));
  return token_store_best(token, x.scores, token->count);
}

static belay_status summarize(const attention_token *token) {
  indexer x;
  BELAY_TRY(score_keys(&x, token));
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  const float largest = rows->largest(x.scores, token->count, -INFINITY);
  const float sum = rows->exponentials(x.scores, token->count, largest, 1);
  token_store(token, &token->call->outputs[0], token->key_head, 1, &largest);
  token_store(token, &token->call->outputs[1], token->key_head, 1, &sum);
  return BELAY_OK;
}

// Stores the token's loss, and leaves its gradient in place of the scores.
static belay_status diverge(const attention_token *token, float *scores) {
  const belay_view *inputs = token->call->inputs;
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  const int64_t count = token->count;
  float *target = zeros(count);
  if (!target) return BELAY_OUT_OF_MEMORY;
  for (int64_t head = 0; head < inputs[BELAY_ATTENTION_TARGET_KEY].dims[AXIS_HEAD]; ++head)
    BELAY_TRY(token_add_weights(token, true, head, BELAY_ATTENTION_TARGET_LARGEST, target));

  float total = 0;
  if (belay_view_present(&inputs[BELAY_ATTENTION_LARGEST])) {
    float largest = 0;
    float sum = 0;
    token_load(token, &inputs[BELAY_ATTENTION_LARGEST], 0, 1, &largest);
    token_load(token, &inputs[BELAY_ATTENTION_SUM], 0, 1, &sum);
    rows->exponentials(scores, count, largest, token_share(sum));
    total = (float)inputs[BELAY_ATTENTION_TARGET_QUERY].dims[AXIS_HEAD];
  } else {
    const float sum = rows->exponentials(scores, count, rows->largest(scores, count, -INFINITY), 1);
    rows->scale(scores, count, token_share(sum));
    for (int64_t k = 0; k < count; ++k) total += target[k];
  }
  rows->scale(target, count, token_share(total));
  double loss = 0;
  for (int64_t k = 0; k < count; ++k)
    loss +=
        target[k] * logf(fmaxf(target[k], LEAST_PROBABILITY) / fmaxf(scores[k], LEAST_PROBABILITY));
  rows->add(scores, target, count, -1, -INFINITY);
  token_store(token, &token->call->outputs[3], 0, 1, &(float){(float)loss});
  return BELAY_OK;
}

// Leaves the gradient of each key's score in x->scores.
static belay_status find_gradient(indexer *x, const attention_token *token) {
  const belay_view *given = &token->call->inputs[BELAY_ATTENTION_GRADIENT];
  if (!belay_view_present(given)) {
    BELAY_TRY(score_keys(x, token));
    return diverge(token, x->scores);
  }
  BELAY_TRY(indexer_init(x, token));
  float *by_entry = token_floats(given->dims[AXIS_ELEMENT]);
  if (!by_entry) return BELAY_OUT_OF_MEMORY;
  token_load(token, given, token->key_head, 1, by_entry);
  for (int64_t k = 0; k < token->count; ++k) x->scores[k] = by_entry[token->entries[k]];
  return BELAY_OK;
}

static belay_status differentiate(const attention_token *token) {
  indexer x;
  BELAY_TRY(find_gradient(&x, token));
  token_products *p = &x.products;
  float *query_gradient = zeros(p->group * (p->depth + 1));
  float *room = query_gradient ? token_floats(TOKEN_CHUNK * p->depth) : NULL;
  if (!room) return BELAY_OUT_OF_MEMORY;
  float *weight_gradient = query_gradient + p->group * p->depth;
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(p, token, first, 1));
    for (int64_t i = 0; i < p->group; ++i)
      weight_gradient[i] +=
          rows->gate(p->scores + i * TOKEN_CHUNK, x.scores + first, p->count, x.weights[i]);
    BELAY_TRY(token_weigh(p, p->scores, p->keys, p->depth, 1, query_gradient));
    BELAY_TRY(token_spread(token, p, p->scores, p->queries, p->depth, 0, room));
  }
  token_store(token, &token->call->outputs[0], token->head.index, p->group, query_gradient);
  token_store(token, &token->call->outputs[2], token->head.index, p->group, weight_gradient);
  return BELAY_OK;
}

static belay_status rank_blocks(const attention_token *token) {
  const belay_importance_params *params = token->call->params;
  const int64_t keys = token->count;
  const int64_t strides = params->is_generating && keys > 0 ? keys - 1 + params->window : keys;
  const int64_t blocks = belay_ceil_div(strides, params->block);
  float *weights = zeros(keys + blocks);
  if (!weights) return BELAY_OUT_OF_MEMORY;
  BELAY_TRY(token_add_weights(token, false, token->key_head, BELAY_ATTENTION_LARGEST, weights));
  const belay_matrix *mask = &token->head.mask;
  const uint8_t *hidden = mask->data;
  for (int64_t k = 0; hidden && k < keys; ++k)
    if (hidden[token->query * mask->row_stride + k * mask->column_stride]) weights[k] = 0;

  float *importance = weights + keys;
  const belay_view *forced = &token->call->inputs[BELAY_ATTENTION_PATTERN];
  for (int64_t b = 0; b < blocks; ++b) {
    // A key counts once for each way to reach it by a step back within a block and within a window.
    const int64_t last = (b + 1) * params->block;
    const int64_t reach = (int64_t)params->block + params->window - 1;
    for (int64_t k = belay_max(0, last - reach + 1); k <= belay_min(last, keys - 1); ++k)
      importance[b] += weights[k] * (float)belay_min(belay_min(last - k + 1, reach - (last - k)),
                                                     belay_min(params->window, params->block));
    const bool wins = params->is_generating
                          ? b == 0 || b >= blocks - 2
                          : forced->numel > 0 &&
                                ((const uint8_t *)forced->data)[token->query * forced->dims[1] + b];
    if (wins) importance[b] = INFINITY;
  }
  return token_store_best(token, importance, blocks);
}

static belay_status run_choose(const belay_call *call) {
  return attention_for_each_token(call, 0, choose);
}

static belay_status run_summarize(const belay_call *call) {
  return attention_for_each_token(call, 0, summarize);
}

static belay_status run_differentiate(const belay_call *call) {
  return attention_for_each_token(call, 1, differentiate);
}

static belay_status run_rank_blocks(const belay_call *call) {
  return attention_for_each_token(call, 0, rank_blocks);
}

const belay_kernel belay_kernel_indexer = {
    .name = "indexer",
    .run = run_choose,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_ALL_OUTPUTS,
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_OUTPUT(1),
};

const belay_kernel belay_kernel_indexer_statistics = {
    .name = "indexer_statistics",
    .run = run_summarize,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_ALL_OUTPUTS,
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_ALL_OUTPUTS,
};

const belay_kernel belay_kernel_indexer_backward = {
    .name = "indexer_backward",
    .run = run_differentiate,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_OUTPUT(0) | BELAY_OUTPUT(2),
    .converts = BELAY_ATTENTION_CONVERTS | BELAY_OUTPUT(0) | BELAY_OUTPUT(2),
};

const belay_kernel belay_kernel_block_importance = {
    .name = "block_importance",
    .run = run_rank_blocks,
    .strided = BELAY_ATTENTION_STRIDED | BELAY_ALL_OUTPUTS,
    .converts = BELAY_ATTENTION_CONVERTS,
};
