#include "kernels/attention/tokens.h"

#include <math.h>

#include "kernels/convert.h"
#include "kernels/sort/order.h"
#include "kernels/walk.h"

typedef struct job {
  const belay_call *call;
  attention_sizes sizes;
  attention_token_fn *body;
  int sum_count;
} job;

void *token_at(const attention_token *token, const belay_view *view, int64_t head) {
  const int64_t *strides = view->strides;
  return belay_view_at(view,
                       token->head.batch * strides[AXIS_BATCH] + head * strides[AXIS_HEAD] +
                           (token->head.span->queries.first + token->query) * strides[AXIS_TOKEN]);
}

static void load_as(const attention_token *token, const belay_view *view, int64_t first,
                    int64_t count, belay_matrix to) {
  if (view->numel == 0) return;
  const belay_convert_fn convert = belay_converter(to.dtype, view->dtype);
  for (int64_t i = 0; i < count; ++i)
    convert(view->dims[AXIS_ELEMENT], belay_matrix_at(&to, i, 0), 1,
            token_at(token, view, first + i), view->strides[AXIS_ELEMENT]);
}

void token_load(const attention_token *token, const belay_view *view, int64_t first, int64_t count,
                float *out) {
  if (view->numel > 0)
    load_as(token, view, first, count, token_rows(out, view->dims[AXIS_ELEMENT]));
}

void token_store(const attention_token *token, const belay_view *view, int64_t first, int64_t count,
                 const float *values) {
  if (view->numel == 0) return;
  const belay_convert_fn convert = belay_converter(view->dtype, ACL_FLOAT);
  const int64_t depth = view->dims[AXIS_ELEMENT];
  for (int64_t i = 0; i < count; ++i)
    convert(depth, token_at(token, view, first + i), view->strides[AXIS_ELEMENT],
            values + i * depth, 1);
}

// ---- The loop

static belay_status list_keys(attention_token *token) {
  const attention_span *span = token->head.span;
  const int64_t end = token->query < span->queries.used
                          ? belay_max(0, belay_min(span->keys.used, token->query + span->high))
                          : 0;
  const belay_view *selection = &token->call->inputs[BELAY_ATTENTION_SELECTION];
  const bool selects = belay_view_present(selection);
  const int64_t entries = selects ? selection->dims[AXIS_ELEMENT] : 1;
  const int64_t width = selects ? token->head.params->block_keys : end;
  const int64_t most = entries * belay_min(width, end);
  token->keys = (int32_t *)token_floats(most * (1 + selects));
  if (!token->keys) return BELAY_OUT_OF_MEMORY;
  token->entries = token->keys + most;
  token->count = 0;
  const int32_t *chosen = selects && most > 0 ? token_at(token, selection, token->key_head) : NULL;
  for (int64_t entry = 0; most > 0 && entry < entries; ++entry) {
    const int64_t first = chosen ? chosen[entry * selection->strides[AXIS_ELEMENT]] * width : 0;
    for (int64_t key = first; first >= 0 && key < belay_min(first + width, end); ++key) {
      if (chosen) token->entries[token->count] = (int32_t)entry;
      token->keys[token->count++] = (int32_t)key;
    }
  }
  return BELAY_OK;
}

static belay_status do_token(const job *work, attention_token *token) {
  BELAY_TRY(list_keys(token));
  const belay_status status = work->body(token);
  belay_scratch_pop(token->keys);
  return status;
}

static void start(attention_token *token, const job *work, int64_t sequence, int64_t key_head) {
  *token = (attention_token){work->call, &work->sizes, .key_head = key_head};
  attention_head_init(&token->head, work->call, &work->sizes, sequence,
                      key_head * work->sizes.group);
}

// An item is one key head of one row of the queries.
static belay_status do_tokens(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  const attention_span *spans = work->sizes.spans;
  const int64_t rows = work->call->inputs[BELAY_ATTENTION_QUERY].dims[AXIS_TOKEN];
  const belay_attention_params *params = work->call->params;
  int64_t sequence = 0;
  for (int64_t item = begin; item < end; ++item) {
    const int64_t row = item / work->sizes.key_heads;
    if (!params->packed) sequence = row / rows;
    while (params->packed && (spans[sequence].queries.room == 0 ||
                              row >= spans[sequence].queries.first + spans[sequence].queries.room))
      ++sequence;
    attention_token token;
    start(&token, work, sequence, item % work->sizes.key_heads);
    token.query = row % rows - spans[sequence].queries.first;
    BELAY_TRY(do_token(work, &token));
  }
  return BELAY_OK;
}

// An item is one part of the sums of one key head. Parts take turns on the tokens.
static belay_status do_parts(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  const belay_view *sums = work->call->outputs + 1;
  const int64_t parts = sums->dims[2];
  for (int64_t item = begin; item < end; ++item) {
    attention_token token;
    start(&token, work, item / parts / work->sizes.key_heads, item / parts % work->sizes.key_heads);
    for (int i = 0; i < work->sum_count; ++i)
      token.sums[i] = attention_start_sums(&token.head, &sums[i], token.key_head, item % parts);
    for (token.query = item % parts; token.query < token.head.span->queries.room;
         token.query += parts)
      BELAY_TRY(do_token(work, &token));
  }
  return BELAY_OK;
}

belay_status attention_for_each_token(const belay_call *call, int sum_count,
                                      attention_token_fn *body) {
  BELAY_TRY(attention_check_call_lengths(call));
  job work = {call, .body = body, .sum_count = sum_count};
  belay_status status = attention_sizes_push(call, &work.sizes);
  if (status == BELAY_OK) {
    const attention_sizes *sizes = &work.sizes;
    const int64_t *query = call->inputs[BELAY_ATTENTION_QUERY].dims;
    const belay_range_fn range = sum_count > 0 ? do_parts : do_tokens;
    const int64_t items =
        sizes->key_heads * (sum_count > 0 ? sizes->sequences * call->outputs[1].dims[2]
                                          : query[AXIS_BATCH] * query[AXIS_TOKEN]);
    // With too few items for the threads, the products use them.
    status = items < belay_thread_count()
                 ? range(&work, 0, items)
                 : belay_parallel_for(items, attention_grain(sizes, sizes->group, sizes->keys),
                                      range, &work);
  }
  belay_scratch_pop(work.sizes.spans);
  return status;
}

// ---- Products

void token_gather(const attention_token *token, const attention_cache *cache, int64_t first,
                  int64_t count, belay_matrix to) {
  if (cache->depth == 0) return;
  const int32_t *keys = token->keys + first;
  const belay_convert_fn copy = belay_converter(to.dtype, to.dtype);
  for (int64_t i = 0, run = 1; i < count; i += run) {
    void *row = belay_matrix_at(&to, i, 0);
    if (to.dtype == ACL_FLOAT) {
      for (run = 1; i + run < count && keys[i + run] - run == keys[i];) ++run;
      attention_cache_pack(cache, keys[i], keys[i] + run, row, to.row_stride);
    } else {
      const belay_matrix from = attention_cache_run(cache, keys[i], keys[i] + 1, &run);
      copy(cache->depth, row, 1, from.data, from.column_stride);
    }
  }
}

static bool is_plain_bfloat16(const attention_cache *cache) {
  return cache->depth == 0 || (!cache->coding.own && cache->rows.dtype == ACL_BF16);
}

belay_status token_products_init(token_products *products, const attention_token *token,
                                 bool of_target, int64_t key_head) {
  token_products *p = products;
  const belay_view *inputs = token->call->inputs;
  const belay_view *query = &inputs[of_target ? BELAY_ATTENTION_TARGET_QUERY : 0];
  const int key = of_target ? BELAY_ATTENTION_TARGET_KEY : BELAY_ATTENTION_KEY;
  *p = (token_products){query->dims[AXIS_HEAD] / inputs[key].dims[AXIS_HEAD],
                        .depth = query->dims[AXIS_ELEMENT]};
  attention_cache_init(&p->key, &token->head, key, key_head);
  if (p->key.depth < p->depth)
    attention_cache_init(&p->tail, &token->head,
                         of_target ? BELAY_ATTENTION_TARGET_TAIL : BELAY_ATTENTION_KEY_TAIL,
                         key_head);
  p->scores = token_floats(TOKEN_CHUNK * (p->group + p->depth) + p->group * p->depth);
  if (!p->scores) return BELAY_OUT_OF_MEMORY;
  p->keys = token_rows(p->scores + TOKEN_CHUNK * p->group, p->depth);
  p->queries = token_rows(p->scores + TOKEN_CHUNK * (p->group + p->depth), p->depth);
  if (token->head.params->in_pairs && !of_target && is_plain_bfloat16(&p->key) &&
      is_plain_bfloat16(&p->tail))
    p->queries.dtype = p->keys.dtype = ACL_BF16;
  load_as(token, query, key_head * p->group, p->group, p->queries);
  return BELAY_OK;
}

belay_status token_products_run(token_products *products, const attention_token *token,
                                int64_t first, float scale) {
  token_products *p = products;
  p->first = first;
  p->count = belay_min(TOKEN_CHUNK, token->count - first);
  belay_matrix tails = p->keys;
  tails.data = belay_matrix_at(&p->keys, 0, p->key.depth);
  token_gather(token, &p->key, first, p->count, p->keys);
  token_gather(token, &p->tail, first, p->count, tails);
  return token_score(p, p->queries, p->keys, p->depth, scale, p->scores);
}

belay_status token_score(const token_products *chunk, belay_matrix by_head, belay_matrix by_key,
                         int64_t depth, float scale, float *x) {
  return belay_gemm_run(
      &(belay_gemm){.m = chunk->group,
                    .n = chunk->count,
                    .k = depth,
                    .a = by_head,
                    .b = belay_matrix_transposed(by_key),
                    .c = token_rows(x, TOKEN_CHUNK),
                    .alpha = scale,
                    .in_pairs = by_head.dtype == ACL_BF16 && by_key.dtype == ACL_BF16});
}

belay_status token_weigh(const token_products *chunk, const float *x, belay_matrix by_key,
                         int64_t depth, float scale, float *by_head) {
  return belay_gemm_run(&(belay_gemm){.m = chunk->group,
                                      .n = depth,
                                      .k = chunk->count,
                                      .a = token_rows(x, TOKEN_CHUNK),
                                      .b = by_key,
                                      .c = token_rows(by_head, depth),
                                      .addend = token_rows(by_head, depth),
                                      .alpha = scale,
                                      .beta = 1});
}

belay_status token_spread(const attention_token *token, const token_products *chunk, const float *x,
                          belay_matrix by_head, int64_t depth, int which, float *room) {
  BELAY_TRY(belay_gemm_run(&(belay_gemm){.m = chunk->count,
                                         .n = depth,
                                         .k = chunk->group,
                                         .a = belay_matrix_transposed(token_rows(x, TOKEN_CHUNK)),
                                         .b = by_head,
                                         .c = token_rows(room, depth),
                                         .alpha = 1}));
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  const int64_t pitch = token->call->outputs[1 + which].dims[4];
  for (int64_t k = 0; depth > 0 && k < chunk->count; ++k)
    rows->add(token->sums[which] + token->keys[chunk->first + k] * pitch, room + k * depth, depth,
              1, -INFINITY);
  return BELAY_OK;
}

belay_status token_add_weights(const attention_token *token, bool of_target, int64_t key_head,
                               int largest, float *out) {
  token_products p;
  BELAY_TRY(token_products_init(&p, token, of_target, key_head));
  float statistics[2][BELAY_SPARSE_MAX_GROUP];
  for (int i = 0; i < 2; ++i)
    token_load(token, &token->call->inputs[largest + i], key_head * p.group, p.group,
               statistics[i]);
  const attention_rows *rows = BELAY_ISA_SELECT(belay_attention_rows);
  for (int64_t first = 0; first < token->count; first += TOKEN_CHUNK) {
    BELAY_TRY(token_products_run(&p, token, first, token->head.params->scale));
    for (int64_t i = 0; i < p.group; ++i) {
      float *row = p.scores + i * TOKEN_CHUNK;
      rows->exponentials(row, p.count, statistics[0][i], token_share(statistics[1][i]));
      rows->add(out + first, row, p.count, 1, -INFINITY);
    }
  }
  belay_scratch_pop(p.scores);
  return BELAY_OK;
}

belay_status token_store_best(const attention_token *token, const float *scores, int64_t count) {
  const belay_view *entries = &token->call->outputs[0];
  const int64_t wanted = entries->dims[AXIS_ELEMENT];
  const int64_t found = belay_min(wanted, count);
  const int64_t capacity = belay_min(count, 2 * found + 64);
  belay_keyed *items = belay_scratch_push((size_t)(2 * capacity + 1) * sizeof *items);
  float *best = items ? token_floats(wanted) : NULL;
  if (!best) return BELAY_OUT_OF_MEMORY;
  const belay_sort_line line = {scores, count, 1, .flip = UINT64_MAX};
  belay_select_first(ACL_FLOAT, sizeof(float), line, found, items, capacity);
  int32_t *to = token_at(token, entries, token->key_head);
  for (int64_t i = 0; i < wanted; ++i) {
    to[i * entries->strides[AXIS_ELEMENT]] = i < found ? (int32_t)items[i].index : -1;
    best[i] = i < found ? scores[items[i].index] : -INFINITY;
  }
  if (token->call->output_count > 1)
    token_store(token, &token->call->outputs[1], token->key_head, 1, best);
  return BELAY_OK;
}
