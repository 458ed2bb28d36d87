#include <math.h>

#include "aclnnop/aclnn_fused_infer_attention_score_v2.h"
#include "support/device.h"
#include "support/tensors.h"

#define SCALE 0.3

// Attention in the layout BSND. Whatever is zero or null is left out.
typedef struct problem {
  int64_t batch, queries, keys, heads, key_heads, depth, value_depth;
  int64_t mode, before, after;
  test_dims query_lengths, key_lengths;
  test_tensor *q, *k, *v, *bias, *mask, *out, *log_sum;
  const char *layout;
  double rounding;  // of the weights
} problem;

static void make_operands(problem *p, aclDataType dtype, test_layout layout) {
  p->q = test_input(dtype, DIMS(p->batch, p->queries, p->heads, p->depth), layout, -1, 1);
  p->k = test_input(dtype, DIMS(p->batch, p->keys, p->key_heads, p->depth), layout, -2, 2);
  p->v = test_input(dtype, DIMS(p->batch, p->keys, p->key_heads, p->value_depth), layout, -1, 1);
  p->out = test_output(dtype, DIMS(p->batch, p->queries, p->heads, p->value_depth), layout);
}

static aclTensor *handle(const test_tensor *optional) { return optional ? optional->handle : NULL; }
static aclIntArray *ints(test_dims values) { return values.rank ? test_ints(values) : NULL; }

static int run(const problem *p) {
  return TEST_RUN(aclnnFusedInferAttentionScoreV2, p->q->handle, test_list(&p->k, 1),
                  test_list(&p->v, 1), handle(p->bias), handle(p->mask), ints(p->query_lengths),
                  ints(p->key_lengths), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                  NULL, NULL, NULL, NULL, NULL, NULL, NULL, p->heads, SCALE, p->before, p->after,
                  p->layout ? p->layout : "BSND", p->key_heads, p->mode, 0, 0, 0,
                  p->log_sum != NULL, 0, 0, p->out->handle, handle(p->log_sum));
}

// `index` is the batch, head, query and key.
static double score(const problem *p, const int64_t index[4]) {
  const int64_t queries = p->query_lengths.rank ? p->query_lengths.dims[index[0]] : p->queries;
  const int64_t keys = p->key_lengths.rank ? p->key_lengths.dims[index[0]] : p->keys;
  const int64_t ahead = index[3] - index[2] - (p->mode >= 3 ? keys - queries : 0);
  const bool has_window = p->mode == 4 || (p->mode == 0 && p->mask && p->queries > 1);
  const double bias = p->bias ? p->bias->values[test_position(p->bias->shape, index, 4)] : 0;
  if (index[2] >= queries || index[3] >= keys || bias == -INFINITY ||
      ((p->mode == 2 || p->mode == 3) && ahead > 0) ||
      (has_window && (ahead > p->after || -ahead > p->before)) ||
      (p->mask && p->mode < 2 && p->mask->values[test_position(p->mask->shape, index, 4)] != 0))
    return -INFINITY;
  const int64_t key_head = index[1] * p->key_heads / p->heads;
  const double *q =
      p->q->values + ((index[0] * p->queries + index[2]) * p->heads + index[1]) * p->depth;
  const double *k =
      p->k->values + ((index[0] * p->keys + index[3]) * p->key_heads + key_head) * p->depth;
  double product = 0;
  for (int64_t d = 0; d < p->depth; ++d) product += q[d] * k[d];
  return SCALE * product + bias;
}

static void check(const problem *p) {
  assert_ok(run(p));
  const test_dims rows = DIMS(p->batch, p->heads, p->queries);
  for (int64_t row = 0; row < p->batch * p->heads * p->queries; ++row) {
    int64_t index[4];
    test_unravel(rows, row, index);
    double *out = p->out->values +
                  ((index[0] * p->queries + index[2]) * p->heads + index[1]) * p->value_depth;
    double sum = 0;
    for (index[3] = 0; index[3] < p->keys; ++index[3]) {
      const double weight = exp(score(p, index));
      const int64_t key =
          (index[0] * p->keys + index[3]) * p->key_heads + index[1] * p->key_heads / p->heads;
      for (int64_t d = 0; weight > 0 && d < p->value_depth; ++d)
        out[d] += weight * p->v->values[key * p->value_depth + d];
      sum += weight;
    }
    for (int64_t d = 0; sum > 0 && d < p->value_depth; ++d) out[d] /= sum;
    if (p->log_sum) p->log_sum->values[row] = log(sum);
  }
  test_check(p->out, 2e-6 + p->rounding);
  if (p->log_sum) test_check(p->log_sum, 2e-6);
}

static int64_t draw(int64_t low, int64_t high) { return test_random_integer(low, high); }

// A bias or mask that hides keys at random, or all but a random run of them in each row, so that
// whole blocks and rows are hidden. Elsewhere a bias is either all zeros or random.
static test_tensor *random_hiding(const problem *p, aclDataType dtype) {
  const test_dims shape =
      DIMS(draw(0, 1) ? p->batch : 1, draw(0, 1) ? p->heads : 1, p->queries, p->keys);
  const double spread = dtype == ACL_BOOL ? 0 : (double)draw(0, 1);
  test_tensor *x = test_input(dtype, shape, draw(0, 3), -spread, spread);
  const int64_t pattern = draw(0, 2);
  int64_t begin = 0;
  int64_t end = 0;
  for (int64_t i = 0; i < x->numel; ++i) {
    if (i == 0 || (pattern == 1 && i % p->keys == 0)) {
      begin = draw(0, p->keys / 2);
      end = draw(0, p->keys);
    }
    if (pattern == 0 ? draw(0, 3) == 0 : i % p->keys < begin || i % p->keys >= end)
      x->values[i] = dtype == ACL_BOOL ? 1 : -INFINITY;
  }
  test_upload(x);
  return x;
}

static void check_random(int64_t queries, int64_t keys, int64_t max_group) {
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
  problem p = {.batch = draw(1, 2), queries, keys, .key_heads = draw(1, 2)};
  p.heads = p.key_heads * draw(1, max_group);
  p.depth = draw(1, 40);
  p.value_depth = draw(0, 3) ? draw(1, 40) : draw(60, 140);
  p.mode = draw(0, 4);
  p.before = draw(-3, 150);
  p.after = draw(-3, 150);
  make_operands(&p, types[draw(0, 2)], draw(0, 3));
  if (draw(0, 1)) p.bias = random_hiding(&p, types[draw(0, 2)]);
  if (draw(0, 1)) p.mask = random_hiding(&p, ACL_BOOL);
  if (draw(0, 3) == 0) p.query_lengths = DIMS(draw(0, queries), draw(0, queries));
  if (draw(0, 3) == 0) p.key_lengths = DIMS(draw(0, keys), draw(0, keys));
  if (draw(0, 1))
    p.log_sum = test_output(ACL_FLOAT, DIMS(p.batch, p.heads, queries, 1), draw(0, 3));
  check(&p);
  test_release_all();
}

static void random_problems_with_few_queries(void **state) {
  (void)state;
  for (int i = 0; i < 100; ++i) check_random(i % 2 ? 1 : draw(2, 5), draw(0, i % 4 ? 110 : 700), 6);
}

static void random_problems_with_many_queries(void **state) {
  (void)state;
  for (int i = 0; i < 70; ++i) check_random(draw(6, i % 4 ? 48 : 140), draw(0, 220), 2);
}

// A GPU rounds the weights of so many keys to the operands' type. Each errs by up to half an ulp,
// and the values are at most 1.
static void long_sequences_in_narrow_types(void **state) {
  (void)state;
  for (int i = 0; i < 2; ++i) {
    problem p = {1, 140, 1030, 1, 1, i ? 64 : 128, i ? 64 : 128, .mode = 3};
    make_operands(&p, i ? ACL_BF16 : ACL_FLOAT16, TEST_DENSE);
    p.rounding = test_is_on_gpu() ? ldexp(1, i ? -9 : -11) : 0;
    check(&p);
  }
}

// As llama.cpp calls it: the causal mask is a bias, and the end of the cache holds anything.
static void a_padded_cache_is_not_read(void **state) {
  (void)state;
  for (int64_t queries = 1; queries < 50; queries += 44) {
    problem p = {1, queries, 256, 9, 3, 64, 64, .before = 65535, .after = 65535};
    make_operands(&p, ACL_FLOAT16, TEST_DENSE);
    const int64_t used = 110;
    for (int64_t i = used * 3 * 64; i < p.k->numel; ++i) p.k->values[i] = p.v->values[i] = NAN;
    p.bias = test_output(ACL_FLOAT16, DIMS(1, 1, queries, 256), TEST_DENSE);
    for (int64_t i = 0; i < p.bias->numel; ++i)
      p.bias->values[i] = i % 256 > i / 256 + used - queries ? -INFINITY : 0;
    test_upload(p.k);
    test_upload(p.v);
    test_upload(p.bias);
    check(&p);
    assert_int_equal(test_workspace_size, 0);
  }
}

static void empty_and_wide_shapes(void **state) {
  (void)state;
  problem problems[] = {
      {0, 6, 5, 2, 1, 8, 8, .mode = 0},     {1, 0, 5, 2, 1, 8, 8, .mode = 0},
      {1, 6, 0, 2, 1, 8, 8, .mode = 0},     {1, 1, 0, 2, 1, 8, 8, .mode = 0},
      {1, 6, 5, 2, 1, 0, 8, .mode = 0},     {1, 1, 5, 2, 1, 0, 8, .mode = 0},
      {1, 6, 9, 1, 1, 576, 512, .mode = 3}, {1, 1, 9, 20, 1, 576, 512, .mode = 3}};
  for (size_t i = 0; i < BELAY_COUNT_OF(problems); ++i) {
    make_operands(&problems[i], ACL_FLOAT16, TEST_DENSE);
    check(&problems[i]);
  }
}

static void bad_input_is_named(void **state) {
  (void)state;
  problem good = {2, 6, 5, 4, 2, 8, 8, .mode = 0};
  make_operands(&good, ACL_FLOAT, TEST_DENSE);
  test_tensor *wrong = test_input(ACL_FLOAT, DIMS(2, 3, 2, 4), TEST_DENSE, 0, 1);
  problem p = good;
  p.layout = "BDNS";
  assert_fails(run(&p), 161002, "inputLayout is \"BDNS\"");
  p.layout = "BSH";
  assert_fails(run(&p), 161002, "query has shape [2, 6, 4, 8]");
  p = good, p.heads = 3;
  assert_fails(run(&p), 161002, "with 3 heads");
  p = good, p.k = wrong;
  assert_fails(run(&p), 161002, "[2, 3, 2, 4]");
  p = good, p.out = wrong;
  assert_fails(run(&p), 161002, "attentionOut");
  p = good, p.bias = wrong;
  assert_fails(run(&p), 161002, "pseShift");
  p = good, p.mode = 5;
  assert_fails(run(&p), 161002, "sparseMode is 5");
  p = good, p.key_lengths = DIMS(5, 6);
  assert_fails(run(&p), 161002, "actualSeqLengthsKv");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(random_problems_with_few_queries),
      TEST_CASE(random_problems_with_many_queries),
      TEST_CASE(long_sequences_in_narrow_types),
      TEST_CASE(a_padded_cache_is_not_read),
      TEST_CASE(empty_and_wide_shapes),
      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
