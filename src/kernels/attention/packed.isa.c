// Attention for many queries. A thread takes a run of panels that share a key head, and passes each
// block of keys under all of them. Panels are independent, so the length of a run changes no bit.
#include "kernels/attention/panel.h"

// With this many queries in a run, packing the keys and values costs about 1% of the products.
#define MAX_RUN (256 / PANEL)

// Runs for each thread, so that causal ones of unequal cost even out.
#define RUNS_PER_THREAD 8

typedef struct job {
  const belay_call *call;
  attention_sizes sizes;
  int64_t panels;  // of one key head: by position, and then by query head
  int64_t run_length;
  int64_t runs;  // of one key head
} job;

typedef struct state {
  vf32 largest[GEMM_VECTORS];
  vf32 sum[GEMM_VECTORS];
  attention_head head;
  panel_queries queries;
  float *output;  // not yet divided by the sum
} state;

typedef struct worker {
  state states[MAX_RUN];
  panel_block block;
  float *scores;
} worker;

static void worker_init(void *self, const void *context, attention_buffers *buffers) {
  worker *w = self;
  const job *work = context;
  panel_block_init(&w->block, &work->sizes, buffers);
  w->scores = attention_take(buffers, ATTENTION_BLOCK * PANEL);
  for (int64_t p = 0; p < work->run_length; ++p) {
    w->states[p].queries.packed = attention_take(buffers, work->sizes.depth * PANEL);
    w->states[p].output = attention_take(buffers, work->sizes.value_depth * PANEL);
  }
}

static void absorb(state *s, const panel_block *block, panel scores) {
  const panel_queries *q = &s->queries;
  const int64_t keys = q->extent.end - q->extent.begin;
  vf32 before[GEMM_VECTORS];
  memcpy(before, s->largest, sizeof before);
  panel_scores(block, q, scores, s->largest);

  float carry[PANEL];
  for (int64_t v = 0; v < GEMM_VECTORS; ++v) {
    const vf32 shift = attention_shift(s->largest[v]);
    vf32 sum = vf32_zero();
#pragma GCC unroll 2
    for (int64_t k = 0; k < keys; ++k) {
      const vf32 weight = vf32_exp_nonpositive(vf32_load(panel_at(scores, k, v)) - shift);
      vf32_store(panel_at(scores, k, v), weight);
      sum += weight;
    }
    const vf32 factor = vf32_exp_nonpositive(before[v] - shift);
    s->sum[v] = vf32_fma(s->sum[v], factor, sum);
    vf32_store(carry + v * VF32_LANES, factor);
  }
  panel_drop(q, scores);
  panel_product(block->value_depth, keys, panel_columns(block, block->values, q), scores, carry,
                (panel){s->output, PANEL});
}

// False if the sequence is too short to have this panel.
static bool start(state *s, const job *work, int64_t sequence, int64_t key_head, int64_t number) {
  const attention_sizes *sizes = &work->sizes;
  attention_head_init(&s->head, work->call, sizes, sequence,
                      key_head * sizes->group + number % sizes->group);
  panel_queries *q = &s->queries;
  q->head = &s->head;
  q->first = number / sizes->group * PANEL;
  q->count = belay_min(PANEL, s->head.span->queries.room - q->first);
  if (q->count <= 0) return false;
  panel_pack(&s->head.query, q->first, q->count, sizes->depth, q->packed);
  memset(s->output, 0, (size_t)sizes->value_depth * PANEL * sizeof(float));
  for (int v = 0; v < GEMM_VECTORS; ++v) {
    s->largest[v] = vf32_splat(-INFINITY);
    s->sum[v] = vf32_zero();
  }
  return true;
}

static void finish(const state *s, const job *work) {
  const panel_queries *q = &s->queries;
  float shares[PANEL];
  for (int64_t v = 0; v < GEMM_VECTORS; ++v)
    vf32_store(shares + v * VF32_LANES, attention_share(s->sum[v]));
  const belay_matrix out = attention_rows_of(&s->head, &work->call->outputs[0]);
  panel_store((panel){s->output, PANEL}, shares, &out,
              (belay_submatrix){q->first, q->count, 0, work->sizes.value_depth});
  attention_store_statistics(&s->head, q->first, q->count, (const float *)s->largest,
                             (const float *)s->sum);
}

static void do_run(worker *w, const job *work, int64_t item) {
  const int64_t key_head = item / work->runs % work->sizes.key_heads;
  const int64_t sequence = item / work->runs / work->sizes.key_heads;
  // Late queries first: under a causal mask they cost the most.
  const int64_t first = (work->runs - 1 - item % work->runs) * work->run_length;
  panel_queries *panels[MAX_RUN];
  int64_t count = 0;
  for (; count < belay_min(work->run_length, work->panels - first); ++count) {
    if (!start(&w->states[count], work, sequence, key_head, first + count)) break;
    panels[count] = &w->states[count].queries;
  }
  for (int64_t key = 0; count > 0 && key < w->states[0].head.span->keys.used;
       key += ATTENTION_BLOCK) {
    panel_block_load(&w->block, panels, count, key);
    for (int64_t p = 0; p < count; ++p)
      if (!attention_extent_is_empty(panels[p]->extent))
        absorb(&w->states[p], &w->block, (panel){w->scores, PANEL});
  }
  for (int64_t p = 0; p < count; ++p) finish(&w->states[p], work);
}

static belay_status do_range(void *context, int64_t begin, int64_t end) {
  const job *work = context;
  worker w;
  void *memory = attention_buffers_push(worker_init, &w, work);
  if (!memory) return BELAY_OUT_OF_MEMORY;
  for (int64_t item = begin; item < end; ++item) do_run(&w, work, item);
  belay_scratch_pop(memory);
  return BELAY_OK;
}

static belay_status run(const belay_call *call, const attention_sizes *sizes) {
  job work = {call, *sizes, .panels = belay_ceil_div(sizes->rows, PANEL) * sizes->group};
  const int64_t heads = sizes->sequences * sizes->key_heads;
  const int64_t fair = heads * work.panels / ((int64_t)belay_thread_count() * RUNS_PER_THREAD);
  work.run_length = belay_max(1, belay_min(belay_min(MAX_RUN, work.panels), fair));
  work.runs = belay_ceil_div(work.panels, work.run_length);
  return belay_parallel_for(heads * work.runs,
                            attention_grain(sizes, work.run_length * PANEL, sizes->keys), do_range,
                            &work);
}

const attention_method BELAY_ISA_NAME(belay_attention_packed) = {run, INT64_MAX};
