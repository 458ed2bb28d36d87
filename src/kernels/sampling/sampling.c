// A threshold is found by bisection over the keys, in vector passes over candidates that are packed
// together whenever most have been ruled out. Only what is left at the end is ever sorted.
#include "kernels/sampling/sampling.h"

#include <inttypes.h>
#include <math.h>

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/norm/spans.h"
#include "kernels/sampling/ranking.h"
#include "kernels/sort/order.h"
#include "kernels/walk.h"

// The tokens of a row that are still in question, in the order of the vocabulary until sorted.
typedef struct candidates {
  const belay_ranking_loops *loops;
  int64_t vocabulary;
  float *scores;  // of the whole row
  int64_t count;
  int32_t *keys;
  int32_t *tokens;  // meaningless while all are left in their order
  float *weights;   // null until they are weighed
  int32_t *spare;
  bool has_tokens;
  belay_key_range range;
  double dropped;  // the weight of those that have gone since
} candidates;

static candidates load_row(const belay_view *scores, int64_t row, int32_t *scratch) {
  const int64_t size = scores->dims[1];
  candidates c = {.loops = BELAY_ISA_SELECT(belay_ranking),
                  .vocabulary = size,
                  .scores = (float *)scratch,
                  .count = size,
                  .keys = scratch + size,
                  .tokens = scratch + 2 * size,
                  .spare = scratch + 3 * size};
  belay_converter(ACL_FLOAT, scores->dtype)(size, c.scores, 1, belay_view_at(scores, row * size),
                                            1);
  c.range = c.loops->make_keys(size, c.scores, c.keys);
  return c;
}

static int64_t token_at(const candidates *c, int64_t i) { return c->has_tokens ? c->tokens[i] : i; }

// Keeps the `count` candidates whose rising places are in `spare`.
static void keep_listed(candidates *c, int64_t count) {
  if (count == c->count) return;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t from = c->spare[i];
    c->keys[i] = c->keys[from];
    c->tokens[i] = (int32_t)token_at(c, from);
    if (c->weights) c->weights[i] = c->weights[from];
  }
  c->count = count;
  c->has_tokens = true;
}

static void drop_below(candidates *c, int32_t pivot, double weight) {
  if (pivot == c->range.least) return;
  keep_listed(c, c->loops->list_from(c->count, c->keys, pivot, c->spare));
  c->range.least = pivot;
  c->dropped += weight;
}

// Raises the least key as far as leaves `k` candidates, and drops no more than `spare_weight`.
static void narrow(candidates *c, int64_t k, double spare_weight) {
  enum { WORTH_PACKING = 16 };
  int64_t low = c->range.least, high = c->range.greatest;
  double weight = 0;
  while (low < high) {
    const int32_t pivot = (int32_t)(high - (high - low) / 2);
    const belay_key_split split = c->loops->split(c->count, c->keys, c->weights, pivot);
    if (split.count_from < k || !(c->dropped + split.weight_below <= spare_weight)) {
      high = pivot - 1;
      continue;
    }
    low = pivot;
    weight = split.weight_below;
    if (split.count_from == k) break;
    if (split.count_from > c->count / WORTH_PACKING) continue;
    drop_below(c, pivot, weight);
    weight = 0;
  }
  drop_below(c, (int32_t)low, weight);
}

// Leaves the `k` largest of a whole row, and any that equal the last. The k-th largest of a part of
// the row is cheap to find, and rules out nearly all the rest in one pass.
static void keep_largest(candidates *c, int64_t k) {
  enum { PARTS = 16, LEAST_GAIN = 8 };
  const int64_t part = c->count / PARTS;
  if (k <= part / LEAST_GAIN) {
    candidates first = *c;
    first.count = part;
    first.keys = memcpy(c->spare + c->vocabulary, c->keys, (size_t)part * sizeof *c->keys);
    narrow(&first, k, 0);
    drop_below(c, first.range.least, 0);
  }
  narrow(c, k, 0);
}

// Gives the sum of the weights, which are the scores or else their exponentials.
static double weigh(candidates *c, bool has_logits) {
  const belay_span_loops *spans = BELAY_ISA_SELECT(belay_spans);
  c->weights = (float *)(c->spare + c->vocabulary);
  const float *scores = c->has_tokens ? c->weights : c->scores;
  for (int64_t i = 0; c->has_tokens && i < c->count; ++i) c->weights[i] = c->scores[c->tokens[i]];
  if (has_logits)
    return spans->exponentials(c->count, scores, spans->largest(c->count, scores), c->weights);
  memmove(c->weights, scores, (size_t)c->count * sizeof *scores);
  return spans->moments(c->count, scores, 0).plain;
}

static float setting(const belay_call *call, int input, int64_t row, float otherwise) {
  const belay_view *values = &call->inputs[input];
  return belay_view_present(values) ? ((const float *)values->data)[row] : otherwise;
}

typedef struct row_work {
  const belay_call *call;
  void (*finish)(const belay_call *call, int64_t row, candidates *c);
} row_work;

static belay_status run_shares(void *context, int64_t begin, int64_t end) {
  const row_work *work = context;
  const belay_view *scores = &work->call->inputs[BELAY_SAMPLING_SCORES];
  const belay_view *scratch = work->call->scratch;
  for (int64_t share = begin; share < end; ++share)
    for (int64_t row = share; row < scores->dims[0]; row += scratch->dims[0]) {
      candidates c = load_row(scores, row, belay_view_at(scratch, share * scratch->strides[0]));
      work->finish(work->call, row, &c);
    }
  return BELAY_OK;
}

// ---- Filtering

// Equal scores go in the order of the vocabulary, but the last candidate always stays.
static void drop_unlikely(candidates *c, float p) {
  const double spare_weight = (1 - p) * weigh(c, true);
  narrow(c, 1, spare_weight);
  for (int64_t i = 0, left = c->count; i < c->count && left > 1; ++i) {
    if (c->keys[i] != c->range.least) continue;
    c->dropped += c->weights[i];
    if (!(c->dropped <= spare_weight)) break;
    c->scores[token_at(c, i)] = -INFINITY;
    --left;
  }
}

static void filter_row(const belay_call *call, int64_t row, candidates *c) {
  const belay_view *k = &call->inputs[BELAY_SAMPLING_K], *out = call->outputs;
  if (belay_view_present(k) && belay_view_index(k, row) < c->count)
    keep_largest(c, belay_view_index(k, row));
  if (belay_view_present(&call->inputs[BELAY_SAMPLING_P]))
    drop_unlikely(c, setting(call, BELAY_SAMPLING_P, row, 1));
  c->loops->fill_below(c->vocabulary, c->scores, c->range.least, -INFINITY);
  belay_converter(out->dtype, ACL_FLOAT)(c->vocabulary, belay_view_at(out, row * c->vocabulary), 1,
                                         c->scores, 1);
}

static belay_status run_filter(const belay_call *call) {
  const belay_view *k = &call->inputs[BELAY_SAMPLING_K];
  const int64_t vocabulary = call->inputs[BELAY_SAMPLING_SCORES].dims[1];
  for (int64_t row = 0; row < k->numel; ++row)
    if (belay_view_index(k, row) < 1 || belay_view_index(k, row) > vocabulary)
      return belay_fail(BELAY_KERNEL_FAULT,
                        "k holds %" PRId64 " for row %" PRId64 ", but must be from 1 to %" PRId64,
                        belay_view_index(k, row), row, vocabulary);
  return belay_parallel_for(call->scratch->dims[0], 1, run_shares, &(row_work){call, filter_row});
}

const belay_kernel belay_kernel_top_k_top_p = {
    .name = "top_k_top_p", .run = run_filter, .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_MOVES};

// ---- Sampling

// Largest first, and the earlier of equals first. The keys are then of no more use.
static void sort_candidates(candidates *c) {
  int32_t *room = c->spare + 2 * c->vocabulary;
  belay_keyed *items = (belay_keyed *)(room + (uintptr_t)room / sizeof *room % 2);
  for (int64_t i = 0; i < c->count; ++i)
    items[i] = (belay_keyed){(belay_key)((int64_t)INT32_MAX - c->keys[i]), i};
  belay_sort_keyed(items, items + c->count, c->count);
  float *weights = (float *)c->keys;
  for (int64_t i = 0; i < c->count; ++i) {
    weights[i] = c->weights[items[i].index];
    c->spare[i] = (int32_t)token_at(c, items[i].index);
  }
  memcpy(c->weights, weights, (size_t)c->count * sizeof *weights);
  memcpy(c->tokens, c->spare, (size_t)c->count * sizeof *c->tokens);
  c->has_tokens = true;
}

// Leaves exactly `k`, by dropping the last of those that tie with the k-th.
static void keep_exactly(candidates *c, int64_t k) {
  keep_largest(c, k);
  int64_t ties = k - c->loops->split(c->count, c->keys, NULL, c->range.least + 1).count_from;
  int64_t kept = 0;
  for (int64_t i = 0; i < c->count; ++i)
    if (c->keys[i] > c->range.least || ties-- > 0) c->spare[kept++] = (int32_t)i;
  keep_listed(c, kept);
}

// Of sorted candidates, keeps those before which the probabilities have not reached `p`.
static void keep_nucleus(candidates *c, float p) {
  int64_t kept = 1;
  for (double sum = c->weights[0]; kept < c->count && (float)sum < p; ++kept)
    sum += c->weights[kept];
  c->count = kept;
}

static void keep_likely(candidates *c, float min_p) {
  const float least = min_p * BELAY_ISA_SELECT(belay_spans)->largest(c->count, c->weights);
  int64_t kept = 0;
  for (int64_t i = 0; i < c->count; ++i)
    if (!(c->weights[i] < least)) c->spare[kept++] = (int32_t)i;
  if (kept > 0) keep_listed(c, kept);
}

static int64_t choose_token(const candidates *c, const float *noise, float eps) {
  int64_t best = 0;
  float largest = -INFINITY;
  for (int64_t i = 0; i < c->count; ++i) {
    const float score = noise ? c->weights[i] / (fabsf(noise[i]) + eps) : c->weights[i];
    if (score > largest) best = i;
    if (score > largest) largest = score;
  }
  return token_at(c, best);
}

static void write_sample(const belay_call *call, int64_t row, const candidates *c) {
  const belay_sample_params *params = call->params;
  const belay_view *noise = &call->inputs[BELAY_SAMPLING_NOISE], *out = call->outputs;
  const int64_t start = row * c->vocabulary;
  ((int64_t *)out[BELAY_SAMPLE_CHOICE].data)[row] =
      choose_token(c, belay_view_present(noise) ? belay_view_at(noise, start) : NULL, params->eps);
  if (belay_view_present(&out[BELAY_SAMPLE_SCORES])) {
    float *scores = belay_view_at(&out[BELAY_SAMPLE_SCORES], start);
    for (int64_t i = 0; i < c->vocabulary; ++i) scores[i] = params->has_logits ? -INFINITY : 0;
    for (int64_t i = 0; i < c->count; ++i) scores[token_at(c, i)] = c->scores[token_at(c, i)];
  }
  if (!belay_view_present(&out[BELAY_SAMPLE_TOKENS])) return;
  int64_t *tokens = belay_view_at(&out[BELAY_SAMPLE_TOKENS], start);
  float *probabilities = belay_view_at(&out[BELAY_SAMPLE_PROBABILITIES], start);
  for (int64_t i = 0; i < c->vocabulary; ++i) {
    tokens[i] = i < c->count ? token_at(c, i) : 0;
    probabilities[i] = i < c->count ? c->weights[i] : 0;
  }
}

static void sample_row(const belay_call *call, int64_t row, candidates *c) {
  // The bisection leaves this share of the weight to the walk over sorted candidates.
  static const double MARGIN = 1e-4;
  const belay_sample_params *params = call->params;
  const int64_t k = belay_view_index(&call->inputs[BELAY_SAMPLING_K], row);
  const float p = setting(call, BELAY_SAMPLING_P, row, 1);
  const float min_p = setting(call, BELAY_SAMPLING_MIN_P, row, 0);
  const bool has_k = k >= 1 && k <= belay_min(params->largest_k, c->count);
  if (has_k) keep_exactly(c, k);
  const double total = weigh(c, params->has_logits);
  const double unit = params->has_logits ? total : 1;
  if (p < 1 && !has_k) narrow(c, 1, total * (1 - MARGIN) - p * unit);
  BELAY_ISA_SELECT(belay_spans)->rescale(c->count, c->weights, 0, (float)(1 / unit), 0, c->weights);
  if (has_k || p < 1 || min_p >= 1) sort_candidates(c);
  if (p < 1) keep_nucleus(c, p);
  if (p <= 0 && params->has_logits) c->weights[0] = 1;
  if (min_p >= 1) c->count = 1;
  if (min_p > 0) keep_likely(c, min_p);
  write_sample(call, row, c);
}

static belay_status run_sample(const belay_call *call) {
  return belay_parallel_for(call->scratch->dims[0], 1, run_shares, &(row_work){call, sample_row});
}

const belay_kernel belay_kernel_sample_tokens = {
    .name = "sample_tokens", .run = run_sample, .flags = BELAY_KERNEL_MOVES};
