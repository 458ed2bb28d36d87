// Inference over dense, packed and paged keys, against plain loops.
#include <math.h>

#include "aclnnop/aclnn_fused_infer_attention_score_v4.h"
#include "belay/cache.h"
#include "ops/attention/triangle.h"

#define SCALE 0.3

// Attention in the layout BSND, or packed in TND. Whatever is zero or null is left out.
typedef struct problem {
  int64_t batch, queries, keys, heads, key_heads, depth, value_depth;
  int64_t mode, before, after;
  bool packed;        // then `queries`, and without pages `keys`, count those of all sequences
  int64_t page_keys;  // then `keys` is the most that a sequence may have
  bool heads_first;   // pages are [head, token, element], and not [token, head * element]
  int64_t rope_depth;
  triangle_kind triangle;
  test_dims query_lengths, key_lengths;  // of each sequence
  test_tensor *q, *k, *v, *q_rope, *k_rope, *table, *bias, *mask, *sink, *out, *log_sum;
  const char *layout;
  double rounding;  // of the weights
} problem;

static int64_t table_width(const problem *p) { return (p->keys + p->page_keys - 1) / p->page_keys; }

static test_dims by_query(const problem *p, int64_t depth) {
  return p->packed ? DIMS(p->queries, p->heads, depth)
                   : DIMS(p->batch, p->queries, p->heads, depth);
}

static test_dims by_key(const problem *p, int64_t depth) {
  if (p->page_keys == 0)
    return p->packed ? DIMS(p->keys, p->key_heads, depth)
                     : DIMS(p->batch, p->keys, p->key_heads, depth);
  const int64_t pages = p->batch * table_width(p) + 1;
  return p->heads_first ? DIMS(pages, p->key_heads, p->page_keys, depth)
                        : DIMS(pages, p->page_keys, p->key_heads * depth);
}

static void make_operands(problem *p, aclDataType dtype, test_layout layout) {
  p->q = test_input(dtype, by_query(p, p->depth), layout, -1, 1);
  p->k = test_input(dtype, by_key(p, p->depth), layout, -2, 2);
  p->v = test_input(dtype, by_key(p, p->value_depth), layout, -1, 1);
  p->out = test_output(dtype, by_query(p, p->value_depth), layout);
  if (p->rope_depth) p->q_rope = test_input(dtype, by_query(p, p->rope_depth), layout, -1, 1);
  if (p->rope_depth) p->k_rope = test_input(dtype, by_key(p, p->rope_depth), layout, -1, 1);
  if (p->page_keys == 0) return;
  // Sequences may share pages, and the entries that they do not need name none.
  const int64_t width = table_width(p);
  p->table = test_input(ACL_INT32, DIMS(p->batch, width), layout, 0, (double)(p->batch * width));
  for (int64_t i = 0; i < p->table->numel; ++i)
    if (i % width * p->page_keys >= p->key_lengths.dims[i / width]) p->table->values[i] = -1;
  test_upload(p->table);
}

static int64_t total_before(test_dims lengths, int64_t sequence) {
  int64_t total = 0;
  for (int64_t i = 0; i < sequence; ++i) total += lengths.dims[i];
  return total;
}

static aclIntArray *as_given(test_dims lengths, bool as_totals) {
  for (int64_t i = 1; as_totals && i < lengths.rank; ++i) lengths.dims[i] += lengths.dims[i - 1];
  return ints(lengths);
}

typedef __typeof__(aclnnFusedInferAttentionScoreV4GetWorkspaceSize) phase_one;

static int prepare(phase_one *function, const problem *p) {
  const char *layout = p->packed ? "TND" : "BSND";
  return function(p->q->handle, test_list(&p->k, 1), test_list(&p->v, 1), handle(p->bias),
                  p->triangle ? triangle_make(p->triangle, false) : handle(p->mask),
                  as_given(p->query_lengths, p->packed),
                  as_given(p->key_lengths, p->packed && !p->table), NULL, NULL, NULL, NULL, NULL,
                  NULL, NULL, handle(p->table), NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
                  NULL, handle(p->q_rope), handle(p->k_rope), NULL, NULL, handle(p->sink), p->heads,
                  SCALE, p->before, p->after, p->layout ? p->layout : layout, p->key_heads, p->mode,
                  0, p->page_keys, 0, p->log_sum != NULL, 0, 0, 0, p->out->handle,
                  handle(p->log_sum), &test_workspace_size, &test_executor);
}

static int run(const problem *p) {
  return test_finish(prepare(aclnnFusedInferAttentionScoreV4GetWorkspaceSize, p),
                     aclnnFusedInferAttentionScoreV4);
}

// ---- The reference. `index` is the sequence, head, query and key.

static bool has_one_query(const problem *p) { return !p->packed && p->queries == 1; }

static int64_t query_row(const problem *p, const int64_t index[4]) {
  const int64_t first =
      p->packed ? total_before(p->query_lengths, index[0]) : index[0] * p->queries;
  return (first + index[2]) * p->heads + index[1];
}

static int64_t key_row(const problem *p, const int64_t index[4]) {
  const int64_t head = index[1] * p->key_heads / p->heads;
  int64_t token =
      (p->packed ? total_before(p->key_lengths, index[0]) : index[0] * p->keys) + index[3];
  if (p->table) {
    const int64_t page =
        (int64_t)p->table->values[index[0] * table_width(p) + index[3] / p->page_keys];
    if (p->heads_first)
      return (page * p->key_heads + head) * p->page_keys + index[3] % p->page_keys;
    token = page * p->page_keys + index[3] % p->page_keys;
  }
  return token * p->key_heads + head;
}

static bool is_hidden(const problem *p, const int64_t index[4]) {
  const int64_t queries =
      p->query_lengths.rank && !has_one_query(p) ? p->query_lengths.dims[index[0]] : p->queries;
  const int64_t keys = p->key_lengths.rank ? p->key_lengths.dims[index[0]] : p->keys;
  if (index[2] >= queries || index[3] >= keys) return true;
  if (p->mask && p->mask->values[test_position(p->mask->shape, index, 4)] != 0) return true;
  if ((!p->mask && !p->triangle) || (has_one_query(p) && (!p->q_rope || p->mode == 0)))
    return false;
  const int64_t position = index[2] + (p->mode >= 3 ? keys - queries : 0);
  return ((p->mode == 0 || p->mode == 4) && index[3] < position - p->before) ||
         (p->mode == 0 && index[3] > position + p->after) ||
         (p->triangle &&
          triangle_hides(p->triangle, position + (p->mode == 4 ? p->after : 0), index[3]));
}

static double weight_of(const problem *p, const int64_t index[4]) {
  const double bias = p->bias ? p->bias->values[test_position(p->bias->shape, index, 4)] : 0;
  if (bias == -INFINITY || is_hidden(p, index)) return 0;
  const int64_t query = query_row(p, index);
  const int64_t key = key_row(p, index);
  double product = 0;
  for (int64_t d = 0; d < p->depth; ++d)
    product += p->q->values[query * p->depth + d] * p->k->values[key * p->depth + d];
  for (int64_t d = 0; d < p->rope_depth; ++d)
    product +=
        p->q_rope->values[query * p->rope_depth + d] * p->k_rope->values[key * p->rope_depth + d];
  return exp(SCALE * product + bias);
}

static void check(const problem *p) {
  assert_ok(run(p));
  memset(p->out->values, 0, (size_t)p->out->numel * sizeof(double));
  for (int64_t i = 0; p->log_sum && i < p->log_sum->numel; ++i)
    p->log_sum->values[i] = p->sink ? p->sink->values[i % p->heads] : -INFINITY;
  const test_dims rows = DIMS(p->batch, p->heads, p->queries);
  for (int64_t row = 0; row < p->batch * p->heads * p->queries; ++row) {
    int64_t index[4];
    test_unravel(rows, row, index);
    if (p->packed && index[2] >= p->query_lengths.dims[index[0]]) continue;
    double *out = p->out->values + query_row(p, index) * p->value_depth;
    double sum = p->sink ? exp(p->sink->values[index[1]]) : 0;
    for (index[3] = 0; index[3] < p->keys; ++index[3]) {
      const double weight = weight_of(p, index);
      const int64_t key = weight > 0 ? key_row(p, index) : 0;
      for (int64_t d = 0; weight > 0 && d < p->value_depth; ++d)
        out[d] += weight * p->v->values[key * p->value_depth + d];
      sum += weight;
    }
    for (int64_t d = 0; sum > 0 && d < p->value_depth; ++d) out[d] /= sum;
    if (p->log_sum) p->log_sum->values[p->packed ? query_row(p, index) : row] = log(sum);
  }
  test_check(p->out, 2e-6 + p->rounding);
  if (p->log_sum) test_check(p->log_sum, 2e-6);
}

// ---- Tests

static int64_t draw(int64_t low, int64_t high) { return test_random_integer(low, high); }

// A bias or mask that hides keys at random, or all but a random run of them in each row, so that
// whole blocks and rows are hidden. Elsewhere a bias is either all zeros or random.
static test_tensor *random_hiding(const problem *p, aclDataType dtype) {
  const test_dims shape =
      DIMS(!p->packed && draw(0, 1) ? p->batch : 1, draw(0, 1) ? p->heads : 1, p->queries, p->keys);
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

// Each sequence gets up to `most` tokens, and now and then only a step's worth.
static test_dims random_lengths(const problem *p, int64_t most) {
  test_dims lengths = {.rank = p->batch};
  for (int64_t i = 0; i < p->batch; ++i)
    lengths.dims[i] = draw(0, draw(0, 2) || most < 2 ? most : 2);
  return lengths;
}

static void check_random(int64_t queries, int64_t keys, int64_t max_group) {
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
  problem p = {.batch = draw(1, 3), queries, keys, .key_heads = draw(1, 2)};
  p.heads = p.key_heads * draw(1, max_group);
  p.depth = draw(0, 2) ? draw(1, 40) : 16;
  p.value_depth = draw(0, 3) ? draw(1, 5) * draw(1, 8) : draw(60, 140);
  p.rope_depth = draw(0, 5) ? 0 : draw(1, 20);
  p.mode = draw(0, 4);
  p.before = draw(-3, 150);
  p.after = draw(-3, 150);
  p.packed = draw(0, 2) == 0;
  p.page_keys = draw(0, 2) ? 0 : draw(0, 1) ? draw(1, 40) : 128;
  p.heads_first = draw(0, 1);
  if (p.packed || draw(0, 3) == 0) p.query_lengths = random_lengths(&p, queries);
  if (p.packed || p.page_keys || draw(0, 3) == 0) p.key_lengths = random_lengths(&p, keys);
  if (p.packed) p.queries = total_before(p.query_lengths, p.batch) + draw(0, 2);
  if (p.packed && !p.page_keys) p.keys = total_before(p.key_lengths, p.batch) + draw(0, 2);
  make_operands(&p, types[draw(0, 2)], draw(0, 3));
  if (!p.packed && draw(0, 1)) p.bias = random_hiding(&p, types[draw(0, 2)]);
  if (p.mode >= 2 && draw(0, 2))
    p.triangle = draw(0, 1) ? USUAL : draw(INVERTED, HOLED);
  else if (draw(0, 1))
    p.mask = random_hiding(&p, ACL_BOOL);
  if (draw(0, 5) == 0) p.sink = test_input(ACL_BF16, DIMS(p.heads), draw(0, 3), -3, 6);
  if (draw(0, 1))
    p.log_sum = test_output(
        ACL_FLOAT, p.packed ? by_query(&p, 1) : DIMS(p.batch, p.heads, queries, 1), draw(0, 3));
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
    problem p = {1, 140, 1030, 1, 1, i ? 64 : 128, i ? 64 : 128, .mode = 3, .triangle = USUAL};
    make_operands(&p, i ? ACL_BF16 : ACL_FLOAT16, TEST_DENSE);
    p.rounding = test_is_on_gpu() ? ldexp(1, i ? -9 : -11) : 0;
    check(&p);
  }
}

// Here a query's diagonal is before the first key, or past the triangle's last row.
static void a_triangle_serves_any_length(void **state) {
  (void)state;
  for (triangle_kind kind = USUAL; kind <= INVERTED; ++kind) {
    problem problems[] = {{1, 45, 2070, 1, 1, 4, 4, .mode = 3, .triangle = kind},
                          {1, 2, 2048, 1, 1, 4, 4, .mode = 3, .triangle = kind},
                          {1, 3, 4200, 1, 1, 4, 4, .mode = 2, .triangle = kind},
                          {1, 2100, 5, 1, 1, 4, 4, .mode = 3, .triangle = kind},
                          {1, 9, 30, 1, 1, 4, 4, 4, INT32_MAX, INT32_MAX, .triangle = kind}};
    for (size_t i = 0; i < BELAY_COUNT_OF(problems); ++i) {
      make_operands(&problems[i], ACL_FLOAT, TEST_DENSE);
      check(&problems[i]);
    }
  }
}

// Queries of zero weigh the values 1 and 3 alike.
static void expect_two_keys(problem p, const double *expected) {
  p.batch = p.heads = p.key_heads = p.depth = p.value_depth = 1;
  p.keys = 2;
  make_operands(&p, ACL_FLOAT, TEST_DENSE);
  p.q = test_input(ACL_FLOAT, p.q->shape, TEST_DENSE, 0, 0);
  p.v = test_input_values(ACL_FLOAT, p.v->shape, TEST_DENSE, (double[]){1, 3});
  assert_ok(run(&p));
  memcpy(p.out->values, expected, (size_t)p.queries * sizeof *expected);
  test_check(p.out, 1e-6);
}

static void the_mask_decides_and_one_query_has_no_mode(void **state) {
  (void)state;
  for (int64_t mode = 2; mode <= 4; ++mode) {
    problem p = {.queries = 2, .mode = mode, .before = 9};
    expect_two_keys(p, (double[]){2, 2});
    p.triangle = USUAL;
    expect_two_keys(p, (double[]){1, 2});
    p.triangle = INVERTED;
    expect_two_keys(p, (double[]){3, 0});
    p = (problem){.queries = 1, .mode = mode};
    expect_two_keys(p, (double[]){2});
    p.triangle = USUAL;
    expect_two_keys(p, (double[]){2});
  }
}

static void generation_makes_one_plan(void **state) {
  (void)state;
  for (int form = 0; form < 3; ++form) {
    problem p = {2,
                 form == 2 ? 2 : 1,
                 40,
                 4,
                 2,
                 16,
                 16,
                 .packed = form == 2,
                 .page_keys = form ? 16 : 0,
                 .query_lengths = DIMS(1, 1),
                 .key_lengths = DIMS(40, 40)};
    make_operands(&p, ACL_FLOAT16, TEST_DENSE);
    assert_ok(prepare(aclnnFusedInferAttentionScoreV4GetMaxWorkspaceSize, &p));
    assert_ok(aclDestroyAclOpExecutor(test_executor));
    const uint64_t most_bytes = test_workspace_size;
    const uint64_t misses = belay_cache_read_counts().misses;
    for (int64_t step = 0; step <= 20; ++step) {
      p.key_lengths = DIMS(step, 20 + step);
      check(&p);
      assert_true(test_workspace_size <= most_bytes);
    }
    p.key_lengths = DIMS(49, 1);
    assert_fails(run(&p), 161002, "actualSeqLengthsKv");
    assert_int_equal(belay_cache_read_counts().misses, misses);
  }
}

static void a_bad_table_entry_is_a_fault(void **state) {
  (void)state;
  const double entries[] = {-1, 7, INT32_MAX, INT32_MIN};
  for (size_t i = 0; i < BELAY_COUNT_OF(entries); ++i) {
    problem p = {
        2, i % 2 ? 50 : 2, 192, 2, 1, 16, 16, .page_keys = 64, .key_lengths = DIMS(60, 129)};
    make_operands(&p, ACL_FLOAT16, TEST_DENSE);
    p.table->values[5] = entries[i];
    test_upload(p.table);
    assert_fails(run(&p), 507035, "blockTable[1, 2] is");
    p.key_lengths = DIMS(60, 128);
    check(&p);

    // A server gives away the pages that a sliding window has left.
    p.table->values[3] = entries[i];
    test_upload(p.table);
    p.mode = 4, p.triangle = USUAL, p.before = 64 - p.queries;
    check(&p);
    ++p.before;
    assert_fails(run(&p), 507035, "but the cache has 7 blocks");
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
  p = good, p.q_rope = p.q;
  assert_fails(run(&p), 161001, "keyRope is null");

  good = (problem){3,
                   6,
                   32,
                   4,
                   2,
                   8,
                   8,
                   .packed = true,
                   .page_keys = 16,
                   .query_lengths = DIMS(1, 2, 3),
                   .key_lengths = DIMS(5, 20, 32)};
  make_operands(&good, ACL_FLOAT, TEST_DENSE);
  p = good, p.key_lengths = NO_DIMS;
  assert_fails(run(&p), 161002, "needs the lengths");
  p = good, p.key_lengths = DIMS(5, 20);
  assert_fails(run(&p), 161002, "actualSeqLengthsKv has 2 entries");
  p = good, p.query_lengths = DIMS(3, -1, 4);
  assert_fails(run(&p), 161002, "actualSeqLengths[1] is 2, but running totals must not fall");
  p = good, p.query_lengths = DIMS(3, 3, 1);
  assert_fails(run(&p), 161002, "actualSeqLengths");
  p = good, p.page_keys = 32;
  assert_fails(run(&p), 161002, "blockSize is 32");
  p = good, p.table = test_input(ACL_INT32, DIMS(2, 2), TEST_DENSE, 0, 0);
  assert_fails(run(&p), 161002, "blockTable has shape [2, 2]");
  p = good, p.mask = test_input(ACL_BOOL, DIMS(3, 31), TEST_DENSE, 0, 0);
  assert_fails(run(&p), 161002, "of 3 queries and 32 keys");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(random_problems_with_few_queries),
      TEST_CASE(random_problems_with_many_queries),
      TEST_CASE(long_sequences_in_narrow_types),
      TEST_CASE(a_triangle_serves_any_length),
      TEST_CASE(the_mask_decides_and_one_query_has_no_mode),
      TEST_CASE(generation_makes_one_plan),
      TEST_CASE(a_bad_table_entry_is_a_fault),
      TEST_CASE(a_padded_cache_is_not_read),
      TEST_CASE(empty_and_wide_shapes),
      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
