// The gradients of attention, from weights that are computed again a block at a time.
//
// A thread takes one part of the strips of queries that share a key head. It finishes the gradient
// of each strip, and adds to sums for the keys and values that are its alone.
#include "kernels/attention/panel.h"

#define STRIP BELAY_ATTENTION_STRIP
#define PANELS (STRIP / PANEL)

// Between the rows of a strip's weights: an odd number of cache lines.
#define PITCH (STRIP + 16)

enum { QUERY_GRADIENT, KEY_SUMS, VALUE_SUMS, SCORE_GRADIENT };

typedef struct job {
  const belay_call *call;
  attention_sizes sizes;
  int64_t parts;
} job;

// The gradient of the keys, or of the values.
typedef struct sums {
  float *data;
  int64_t pitch, depth;
  float *factor;  // the strip's queries, or the gradient of its output, in panels of elements
} sums;

typedef struct worker {
  attention_head head;
  panel_queries queries[PANELS];
  panel_block block;
  sums key_sums, value_sums;
  float *packed_queries, *output, *output_gradient, *query_gradient;  // PANELS panels each
  float *weights, *score_gradient;                                    // rows of PITCH
  float shift[STRIP], share[STRIP];
  float mean[STRIP];  // of the gradient of each query's weights, weighted by them
  float ones[PANEL], scales[PANEL];
} worker;

static void worker_init(void *self, const void *context, attention_buffers *buffers) {
  worker *w = self;
  const job *work = context;
  const int64_t depth = work->sizes.depth;
  const int64_t value_depth = work->sizes.value_depth;
  panel_block_init(&w->block, &work->sizes, buffers);
  w->key_sums = (sums){.pitch = work->call->outputs[KEY_SUMS].dims[4], .depth = depth};
  w->value_sums = (sums){.pitch = work->call->outputs[VALUE_SUMS].dims[4], .depth = value_depth};
  w->key_sums.factor = attention_take(buffers, STRIP * w->key_sums.pitch);
  w->value_sums.factor = attention_take(buffers, STRIP * w->value_sums.pitch);
  w->packed_queries = attention_take(buffers, STRIP * depth);
  w->query_gradient = attention_take(buffers, STRIP * depth);
  w->output = attention_take(buffers, STRIP * value_depth);
  w->output_gradient = attention_take(buffers, STRIP * value_depth);
  w->weights = attention_take(buffers, ATTENTION_BLOCK * PITCH);
  w->score_gradient = attention_take(buffers, ATTENTION_BLOCK * PITCH);
  const belay_attention_params *params = work->call->params;
  for (int i = 0; i < PANEL; ++i) {
    w->ones[i] = 1;
    w->scales[i] = params->scale;
  }
}

static void load_strip(worker *w, int64_t first, int64_t count) {
  const attention_head *head = &w->head;
  const belay_view *inputs = head->call->inputs;
  const belay_matrix output = attention_rows_of(head, &inputs[BELAY_ATTENTION_OUTPUT]);
  const belay_matrix gradient = attention_rows_of(head, &inputs[BELAY_ATTENTION_GRADIENT]);
  const belay_matrix largest = attention_rows_of(head, &inputs[BELAY_ATTENTION_LARGEST]);
  const belay_matrix sum = attention_rows_of(head, &inputs[BELAY_ATTENTION_SUM]);
  const int64_t depth = w->block.depth;
  const int64_t value_depth = w->block.value_depth;
  panel_pack(&head->query, first, count, depth, w->packed_queries);
  panel_pack(&output, first, count, value_depth, w->output);
  panel_pack(&gradient, first, count, value_depth, w->output_gradient);
  panel_pack(&largest, first, count, 1, w->shift);
  panel_pack(&sum, first, count, 1, w->share);
  belay_pack_panels(&head->query, &(belay_submatrix){first, count, 0, depth}, w->key_sums.factor);
  belay_pack_panels(&gradient, &(belay_submatrix){first, count, 0, value_depth},
                    w->value_sums.factor);
  memset(w->query_gradient, 0, STRIP * (size_t)depth * sizeof(float));

  for (int64_t lane = 0; lane < belay_round_up(count, PANEL); lane += VF32_LANES) {
    const int64_t corner = lane / PANEL * PANEL * value_depth + lane % PANEL;
    vf32 mean = vf32_zero();
    for (int64_t at = corner; at < corner + value_depth * PANEL; at += PANEL)
      mean = vf32_fma(vf32_load(w->output + at), vf32_load(w->output_gradient + at), mean);
    vf32_store(w->mean + lane, mean);
    vf32_store(w->shift + lane, attention_shift(vf32_load(w->shift + lane)));
    vf32_store(w->share + lane, attention_share(vf32_load(w->share + lane)));
  }
}

// Leaves panel `p` of the weights and of the scores' gradient, and adds to that of the queries.
static void differentiate(worker *w, int64_t p) {
  const panel_queries *q = &w->queries[p];
  const panel_block *block = &w->block;
  const int64_t keys = q->extent.end - q->extent.begin;
  const int64_t lane = p * PANEL;
  const int64_t corner = (q->extent.begin - block->first) * PITCH + lane;
  const panel weights = {w->weights + corner, PITCH};
  const panel gradient = {w->score_gradient + corner, PITCH};

  vf32 unused[GEMM_VECTORS] = {0};
  panel_scores(block, q, weights, unused);
  panel_product(keys, block->value_depth, panel_rows(block, block->values, q),
                (panel){w->output_gradient + lane * block->value_depth, PANEL}, NULL, gradient);
  panel_drop(q, gradient);
  for (int64_t v = 0; v < GEMM_VECTORS; ++v) {
    const vf32 shift = vf32_load(w->shift + lane + v * VF32_LANES);
    const vf32 share = vf32_load(w->share + lane + v * VF32_LANES);
    const vf32 mean = vf32_load(w->mean + lane + v * VF32_LANES);
    for (int64_t k = 0; k < keys; ++k) {
      const vf32 weight = vf32_exp_nonpositive(vf32_load(panel_at(weights, k, v)) - shift) * share;
      vf32_store(panel_at(weights, k, v), weight);
      vf32_store(panel_at(gradient, k, v), weight * (vf32_load(panel_at(gradient, k, v)) - mean));
    }
  }
  panel_drop(q, weights);
  panel_product(block->depth, keys, panel_columns(block, block->keys, q), gradient, w->ones,
                (panel){w->query_gradient + lane * block->depth, PANEL});

  const belay_matrix out = attention_rows_of(&w->head, &w->head.call->outputs[SCORE_GRADIENT]);
  panel_store(gradient, w->ones, &out,
              (belay_submatrix){q->first, q->count, q->extent.begin, keys});
}

// Zeroes what panel `p` does not see of `all`.
static void clear_unseen(worker *w, int64_t p, attention_extent all) {
  const attention_extent seen = w->queries[p].extent;
  for (int64_t key = all.begin; key < all.end; ++key) {
    if (key >= seen.begin && key < seen.end) continue;
    const int64_t at = (key - all.begin) * PITCH + p * PANEL;
    memset(w->weights + at, 0, PANEL * sizeof(float));
    memset(w->score_gradient + at, 0, PANEL * sizeof(float));
  }
}

// Adds the product of `rows`, one for each key of `all`, and the factor of `count` queries.
static void add_to(const sums *to, const float *rows, attention_extent all, int64_t count,
                   const float *ones) {
  for (int64_t column = 0; column < to->depth; column += PANEL)
    panel_product(all.end - all.begin, count, (scalars){rows, PITCH, 1},
                  (panel){to->factor + column * count, PANEL}, ones,
                  (panel){to->data + all.begin * to->pitch + column, to->pitch});
}

static void do_strip(worker *w, int64_t first) {
  const int64_t count = belay_min(STRIP, w->head.span->queries.room - first);
  const int64_t panel_count = belay_ceil_div(count, PANEL);
  const int64_t depth = w->block.depth;
  panel_queries *panels[PANELS];
  for (int64_t p = 0; p < panel_count; ++p) {
    panels[p] = &w->queries[p];
    *panels[p] = (panel_queries){.head = &w->head,
                                 .first = first + p * PANEL,
                                 .count = belay_min(PANEL, count - p * PANEL),
                                 .packed = w->packed_queries + p * PANEL * depth};
  }
  load_strip(w, first, count);
  for (int64_t key = 0; key < w->head.span->keys.used; key += ATTENTION_BLOCK) {
    const attention_extent all = panel_block_load(&w->block, panels, panel_count, key);
    if (attention_extent_is_empty(all)) continue;
    for (int64_t p = 0; p < panel_count; ++p) {
      clear_unseen(w, p, all);
      if (!attention_extent_is_empty(panels[p]->extent)) differentiate(w, p);
    }
    add_to(&w->value_sums, w->weights, all, count, w->ones);
    add_to(&w->key_sums, w->score_gradient, all, count, w->ones);
  }
  const belay_matrix out = attention_rows_of(&w->head, &w->head.call->outputs[QUERY_GRADIENT]);
  for (int64_t p = 0; p < panel_count; ++p)
    panel_store((panel){w->query_gradient + p * PANEL * depth, PANEL}, w->scales, &out,
                (belay_submatrix){panels[p]->first, panels[p]->count, 0, depth});
}

static void do_part(worker *w, const job *work, int64_t item) {
  const attention_sizes *sizes = &work->sizes;
  const int64_t part = item % work->parts;
  const int64_t key_head = item / work->parts % sizes->key_heads;
  const int64_t sequence = item / work->parts / sizes->key_heads;
  attention_head_init(&w->head, work->call, sizes, sequence, key_head * sizes->group);
  const belay_view *outputs = work->call->outputs;
  w->key_sums.data = attention_start_sums(&w->head, &outputs[KEY_SUMS], key_head, part);
  w->value_sums.data = attention_start_sums(&w->head, &outputs[VALUE_SUMS], key_head, part);
  // Parts take turns, so that a causal mask gives them equal work.
  const int64_t strips = belay_ceil_div(w->head.span->queries.room, STRIP) * sizes->group;
  for (int64_t strip = part; strip < strips; strip += work->parts) {
    attention_head_init(&w->head, work->call, sizes, sequence,
                        key_head * sizes->group + strip % sizes->group);
    do_strip(w, strip / sizes->group * STRIP);
  }
}

static belay_status do_range(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  worker w;
  void *memory = attention_buffers_push(worker_init, &w, work);
  if (!memory) return BELAY_OUT_OF_MEMORY;
  for (int64_t item = begin; item < end; ++item) do_part(&w, work, item);
  belay_scratch_pop(memory);
  return BELAY_OK;
}

static belay_status run(const belay_call *call, const attention_sizes *sizes) {
  job work = {call, *sizes, .parts = call->outputs[KEY_SUMS].dims[2]};
  return belay_parallel_for(sizes->sequences * sizes->key_heads * work.parts,
                            attention_grain(sizes, belay_min(sizes->rows, STRIP), sizes->keys),
                            do_range, &work);
}

const attention_method BELAY_ISA_NAME(belay_attention_backward) = {run, INT64_MAX};
