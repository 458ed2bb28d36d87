// The gradients of attention in the layout BNSD, with one batch and a band that ends at the last
// key.
#include <math.h>

#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_flash_attention_score_grad.h"
#include "support/tensors.h"

#define SCALE 0.3
#define KEEP 0.75

typedef struct problem {
  aclDataType dtype;
  int64_t heads, key_heads, queries, keys, depth, before, after;
  bool has_bias, drops;
  test_tensor *q, *k, *v, *dy, *bias, *keep, *out, *dq, *dk, *dv, *dbias;
} problem;

static aclTensor *handle(const test_tensor *optional) { return optional ? optional->handle : NULL; }

static void run(problem *p) {
  const test_dims by_query = DIMS(1, p->heads, p->queries, p->depth);
  const test_dims by_key = DIMS(1, p->key_heads, p->keys, p->depth);
  const test_dims scores = DIMS(1, p->heads, p->queries, p->keys);
  const test_layout layout = p->has_bias ? TEST_GAPPED : TEST_DENSE;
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
  test_tensor *largest = test_output(ACL_FLOAT, DIMS(1, p->heads, p->queries, 8), TEST_DENSE);
  test_tensor *sum = test_output(ACL_FLOAT, largest->shape, TEST_DENSE);
  const double keep = p->drops ? KEEP : 1;
  assert_ok(TEST_RUN(aclnnFlashAttentionScore, p->q->handle, p->k->handle, p->v->handle,
                     handle(p->bias), handle(p->keep), NULL, NULL, NULL, SCALE, keep, p->before,
                     p->after, p->heads, "BNSD", 0, 4, largest->handle, sum->handle, NULL,
                     p->out->handle));
  assert_ok(TEST_RUN(aclnnFlashAttentionScoreGrad, p->q->handle, p->k->handle, p->v->handle,
                     p->dy->handle, handle(p->bias), handle(p->keep), NULL, NULL, largest->handle,
                     sum->handle, NULL, p->out->handle, NULL, SCALE, keep, p->before, p->after,
                     p->heads, "BNSD", 0, 4, p->dq->handle, p->dk->handle, p->dv->handle,
                     handle(p->dbias)));
}

static double dot(const double *a, const double *b, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// The gradient is taken at the stored output, which has been rounded.
static void expect_row(const problem *p, int64_t row, const double *stored, double *weights) {
  const int64_t depth = p->depth;
  const int64_t at = row * depth;
  const int64_t first_key = row / p->queries / (p->heads / p->key_heads) * p->keys;
  const int64_t position = row % p->queries + p->keys - p->queries;
  double sum = 0;
  for (int64_t j = 0; j < p->keys; ++j) {
    const double score = dot(p->q->values + at, p->k->values + (first_key + j) * depth, depth) +
                         (p->bias ? p->bias->values[row * p->keys + j] : 0);
    weights[j] = j < position - p->before || j > position + p->after ? 0 : exp(SCALE * score);
    sum += weights[j];
  }
  const double mean = dot(p->dy->values + at, stored + at, depth);
  for (int64_t j = 0; j < p->keys && sum > 0; ++j) {
    const int64_t key = (first_key + j) * depth;
    const int64_t bit = row * p->keys + j;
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

static void gradients_match_plain_loops(void **state) {
  (void)state;
  problem problems[] = {
      {ACL_FLOAT, 4, 2, 75, 90, 24, 1000, 0, .has_bias = false},
      {ACL_FLOAT, 2, 1, 300, 40, 7, 20, 9, .has_bias = true, .drops = true},
      {ACL_FLOAT16, 2, 1, 70, 135, 128, 50, 3, .has_bias = false},
      {ACL_BF16, 2, 2, 3, 70, 40, 1000, 1000, .has_bias = true, .drops = true},
  };
  for (problem *p = problems; p < problems + BELAY_COUNT_OF(problems); ++p) {
    run(p);
    const double *stored = test_download(p->out);
    double *weights = test_allocate((size_t)p->keys, sizeof *weights);
    for (int64_t row = 0; row < p->heads * p->queries; ++row) expect_row(p, row, stored, weights);
    const test_tensor *results[] = {p->out, p->dq, p->dk, p->dv, p->dbias};
    for (size_t i = 0; i < BELAY_COUNT_OF(results) && results[i]; ++i) test_check(results[i], 1e-5);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST_CASE(gradients_match_plain_loops)};
  return TEST_MAIN(tests);
}
