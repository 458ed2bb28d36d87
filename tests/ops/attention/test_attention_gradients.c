// Training and its gradients against plain loops: one batch in the layout BSND, or packed in TND.
#include <math.h>

#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_flash_attention_score_grad.h"
#include "belay/cache.h"
#include "ops/attention/triangle.h"

#define SCALE 0.3
#define KEEP 0.75

typedef struct problem {
  aclDataType dtype;
  int64_t heads, key_heads, queries, keys, depth, mode, before, after;
  triangle_kind triangle;
  bool has_bias, drops;
  test_dims query_totals, key_totals, prefix;
  test_tensor *q, *k, *v, *dy, *bias, *keep, *out, *largest, *sum, *dq, *dk, *dv, *dbias;
} problem;

static void make_operands(problem *p) {
  const bool packed = p->query_totals.rank > 0;
  const test_dims by_query =
      packed ? DIMS(p->queries, p->heads, p->depth) : DIMS(1, p->queries, p->heads, p->depth);
  const test_dims by_key =
      packed ? DIMS(p->keys, p->key_heads, p->depth) : DIMS(1, p->keys, p->key_heads, p->depth);
  const test_dims scores = DIMS(1, p->heads, p->queries, p->keys);
  const test_layout layout = p->drops ? TEST_GAPPED : TEST_DENSE;
  test_tensor **inputs[] = {&p->q, &p->dy, &p->k, &p->v};
  test_tensor **outputs[] = {&p->out, &p->dq, &p->dk, &p->dv};
  for (int i = 0; i < 4; ++i) {
    *inputs[i] = test_input(p->dtype, i < 2 ? by_query : by_key, layout, -1, 1);
    *outputs[i] = test_output(p->dtype, i < 2 ? by_query : by_key, layout);
  }
  if (p->has_bias) p->bias = test_input(p->dtype, scores, TEST_DENSE, -2, 2);
  if (p->has_bias) p->dbias = test_output(p->dtype, scores, TEST_DENSE);
  if (p->drops)
    p->keep =
        test_input(ACL_UINT8, DIMS(p->heads * p->queries * p->keys / 8 + 1), TEST_DENSE, 0, 255);
  p->largest = test_output(
      ACL_FLOAT, packed ? DIMS(p->queries, p->heads, 8) : DIMS(1, p->heads, p->queries, 8), layout);
  p->sum = test_output(ACL_FLOAT, p->largest->shape, layout);
}

static int run(const problem *p) {
  const aclTensor *mask = triangle_make(p->triangle, p->mode == 6);
  const double keep = p->drops ? KEEP : 1;
#define INPUTS p->q->handle, p->k->handle, p->v->handle
#define MASKS handle(p->bias), handle(p->keep), NULL, mask
#define SAVED p->largest->handle, p->sum->handle, NULL, p->out->handle
#define TOTALS ints(p->query_totals), ints(p->key_totals)
#define OPTIONS(layout) SCALE, keep, p->before, p->after, p->heads, layout, 0, p->mode
#define GRADIENTS p->dq->handle, p->dk->handle, p->dv->handle, handle(p->dbias)
  if (p->query_totals.rank == 0) {
    assert_ok(
        TEST_RUN(aclnnFlashAttentionScore, INPUTS, MASKS, ints(p->prefix), OPTIONS("BSND"), SAVED));
    return TEST_RUN(aclnnFlashAttentionScoreGrad, INPUTS, p->dy->handle, MASKS, SAVED,
                    ints(p->prefix), OPTIONS("BSND"), GRADIENTS);
  }
  const int status = TEST_RUN(aclnnFlashAttentionVarLenScore, INPUTS, MASKS, ints(p->prefix),
                              TOTALS, OPTIONS("TND"), SAVED);
  return status ? status
                : TEST_RUN(aclnnFlashAttentionUnpaddingScoreGrad, INPUTS, p->dy->handle, MASKS,
                           SAVED, ints(p->prefix), TOTALS, OPTIONS("TND"), GRADIENTS);
}

// ---- The reference

typedef struct sequence {
  int64_t number, first_query, queries, first_key, keys, first_bit, mode;
} sequence;

static double dot(const double *a, const double *b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

static bool is_hidden(const problem *p, sequence s, int64_t query, int64_t key) {
  if (!p->triangle || (s.mode == 6 && key < p->prefix.dims[s.number])) return false;
  const int64_t position = query + (s.mode == 2 ? 0 : s.keys - s.queries);
  return s.mode == 4
             ? key < position - p->before || triangle_hides(p->triangle, position + p->after, key)
             : triangle_hides(p->triangle, position, key);
}

// The gradient is taken at the stored output, which has been rounded.
static void expect_row(const problem *p, sequence s, int64_t row, const double *stored,
                       double *weights) {
  const int64_t depth = p->depth;
  const int64_t head = row / s.queries;
  const int64_t at = ((s.first_query + row % s.queries) * p->heads + head) * depth;
  const int64_t first_key = s.first_key * p->key_heads + head * p->key_heads / p->heads;
  double largest = -INFINITY;
  double sum = 0;
  for (int64_t j = 0; j < s.keys; ++j) {
    const double score =
        dot(p->q->values + at, p->k->values + (first_key + j * p->key_heads) * depth, depth) +
        (p->bias ? p->bias->values[row * s.keys + j] : 0);
    weights[j] = is_hidden(p, s, row % s.queries, j) ? 0 : exp(SCALE * score);
    largest = fmax(largest, log(weights[j]));
    sum += weights[j];
  }
  for (int64_t copy = 0; copy < 8; ++copy) {
    const int64_t place = (s.first_query * p->heads + row) * 8 + copy;
    p->largest->values[place] = largest;
    p->sum->values[place] = sum > 0 ? sum / exp(largest) : 0;
  }
  const double mean = dot(p->dy->values + at, stored + at, depth);
  for (int64_t j = 0; j < s.keys && sum > 0; ++j) {
    const int64_t key = (first_key + j * p->key_heads) * depth;
    const int64_t bit = s.first_bit + row * s.keys + j;
    const double kept = p->keep ? ((int)p->keep->values[bit / 8] >> bit % 8 & 1) / KEEP : 1;
    const double weight = weights[j] / sum;
    const double slope =
        SCALE * weight * (kept * dot(p->dy->values + at, p->v->values + key, depth) - mean);
    if (p->dbias) p->dbias->values[bit] = slope;
    for (int64_t d = 0; d < depth; ++d) {
      p->out->values[at + d] += weight * kept * p->v->values[key + d];
      p->dq->values[at + d] += slope * p->k->values[key + d];
      p->dk->values[key + d] += slope * p->q->values[at + d];
      p->dv->values[key + d] += weight * kept * p->dy->values[at + d];
    }
  }
}

static void check(problem *p) {
  make_operands(p);
  assert_ok(run(p));
  const double *stored = test_download(p->out);
  double *weights = test_allocate((size_t)p->keys, sizeof *weights);
  for (int64_t i = 0; i < p->largest->numel; ++i) p->largest->values[i] = -INFINITY;
  test_dims queries = p->query_totals.rank ? p->query_totals : DIMS(p->queries);
  const test_dims keys = p->key_totals.rank ? p->key_totals : DIMS(p->keys);
  while (queries.dims[queries.rank - 1] == 0) --queries.rank;
  for (sequence s = {0}; s.number < queries.rank; ++s.number) {
    s.queries = queries.dims[s.number] - s.first_query;
    s.keys = keys.dims[s.number] - s.first_key;
    s.mode = p->mode;
    if (p->mode == 7) s.mode = s.number == queries.rank - 1 ? 4 : 3;
    if (p->mode == 8) s.mode = s.number == 0 ? 4 : 2;
    for (int64_t row = 0; row < p->heads * s.queries; ++row) expect_row(p, s, row, stored, weights);
    s.first_query += s.queries;
    s.first_key += s.keys;
    s.first_bit += p->heads * s.queries * s.keys;
  }
  const test_tensor *results[] = {p->out, p->largest, p->sum, p->dq, p->dk, p->dv, p->dbias};
  for (size_t i = 0; i < BELAY_COUNT_OF(results) && results[i]; ++i) test_check(results[i], 1e-5);
  test_release_all();
}

// ---- Tests

static void gradients_match_plain_loops(void **state) {
  (void)state;
  problem problems[] = {
      {ACL_FLOAT, 4, 2, 75, 90, 24, 4, 1000, 0, .triangle = USUAL},
      {ACL_FLOAT, 2, 1, 300, 40, 7, 4, 20, 9, USUAL, .has_bias = true, .drops = true},
      {ACL_FLOAT16, 2, 1, 70, 135, 128, 4, 50, 3, .triangle = USUAL},
      {ACL_BF16, 2, 2, 3, 70, 40, 4, 1000, 1000, USUAL, .has_bias = true, .drops = true},
  };
  for (size_t i = 0; i < BELAY_COUNT_OF(problems); ++i) check(&problems[i]);
}

static void the_mask_that_is_given_decides(void **state) {
  (void)state;
  const int64_t modes[] = {2, 3, 4, 6};
  for (triangle_kind kind = NO_TRIANGLE; kind < TRIANGLE_KINDS; ++kind)
    for (size_t i = 0; i < BELAY_COUNT_OF(modes); ++i)
      check(&(problem){ACL_FLOAT, 2, 1, 70, 110, 8, modes[i], 30, 5, kind, .prefix = DIMS(77)});
}

// Some sequences have no queries or no keys, and tokens follow the last.
static void packed_sequences_in_each_mode(void **state) {
  (void)state;
  const int64_t modes[] = {0, 2, 3, 4, 6, 7, 8};
  for (size_t i = 0; i < BELAY_COUNT_OF(modes); ++i)
    for (int variant = 0; variant < 2; ++variant)
      check(&(problem){variant ? ACL_FLOAT16 : ACL_FLOAT, 4, 2, 203, 160, 12, modes[i], 30, -2,
                       i == 0    ? NO_TRIANGLE
                       : variant ? HOLED
                                 : USUAL,
                       .drops = (i + variant) % 2, .query_totals = DIMS(3, 3, 150, 152, 200, 0, 0),
                       .key_totals = DIMS(9, 14, 114, 114, 155, 0, 0),
                       .prefix = DIMS(8, 0, 40, 0, 41, 0, 0)});
}

static void new_lengths_are_checked_but_not_planned(void **state) {
  (void)state;
  problem p = {ACL_FLOAT,
               2,
               1,
               20,
               20,
               8,
               .drops = true,
               .query_totals = DIMS(10, 20),
               .key_totals = DIMS(10, 20)};
  make_operands(&p);
  p.keep = test_input(ACL_UINT8, DIMS(2 * (8 * 8 + 12 * 12) / 8), TEST_DENSE, 0, 255);
  assert_ok(run(&p));
  const uint64_t misses = belay_cache_read_counts().misses;
  p.query_totals = p.key_totals = DIMS(8, 20);
  assert_ok(run(&p));
  p.query_totals = p.key_totals = DIMS(7, 20);
  assert_fails(run(&p), 161002, "dropMask has 52 bytes");
  p.key_totals = DIMS(7, 21);
  assert_fails(run(&p), 161002, "actualSeqKvLen");
  assert_int_equal(belay_cache_read_counts().misses, misses);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(gradients_match_plain_loops),
      TEST_CASE(the_mask_that_is_given_decides),
      TEST_CASE(packed_sequences_in_each_mode),
      TEST_CASE(new_lengths_are_checked_but_not_planned),
  };
  return TEST_MAIN(tests);
}
