// Sorting and selecting, against ranks found by counting.
#include <math.h>

#include "aclnnop/aclnn_argsort.h"
#include "aclnnop/aclnn_topk.h"
#include "support/tensors.h"

static const aclDataType TYPES[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_INT64,
                                    ACL_INT32, ACL_INT16,   ACL_INT8, ACL_UINT8,  ACL_BOOL};
enum { FLOAT_TYPES = 4, TYPE_COUNT = BELAY_COUNT_OF(TYPES) };

static bool is_less(double a, double b) { return a < b || (isnan(b) && !isnan(a)); }

static int64_t rank_of(const double *line, int64_t length, int64_t i, bool descending) {
  int64_t rank = 0;
  for (int64_t j = 0; j < length; ++j) {
    const bool below = is_less(line[j], line[i]), above = is_less(line[i], line[j]);
    rank += below || above ? above == descending : j < i;
  }
  return rank;
}

// Lines with ties, and for floats with every special value.
static test_tensor *make_lines(int type, int64_t length, test_layout layout) {
  const double specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-40, 1};
  const bool is_unsigned = TYPES[type] == ACL_UINT8 || TYPES[type] == ACL_BOOL;
  const double high = TYPES[type] == ACL_BOOL ? 1 : TYPES[type] == ACL_INT64 ? 1e15 : 120;
  test_tensor *x = test_input(TYPES[type], DIMS(3, length), layout, is_unsigned ? 0 : -high, high);
  for (int64_t i = 0; type < FLOAT_TYPES && i < x->numel; i += 3)
    x->values[i] = specials[test_random() % 8];
  test_upload(x);
  return x;
}

static void check(int type, int64_t length, int64_t k, bool descending, test_layout layout) {
  const test_tensor *x = make_lines(type, length, layout);
  test_tensor *order = test_output(ACL_INT64, x->shape, layout);
  test_tensor *values = test_output(x->dtype, DIMS(3, k), TEST_GAPPED);
  test_tensor *indices = test_output(ACL_INT32, DIMS(3, k), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnArgsort, x->handle, -1, descending, order->handle));
  assert_ok(
      TEST_RUN(aclnnTopk, x->handle, k, 1, descending, true, values->handle, indices->handle));
  for (int64_t i = 0; i < x->numel; ++i) {
    const int64_t row = i / length,
                  rank = rank_of(x->values + row * length, length, i % length, descending);
    order->values[row * length + rank] = (double)(i % length);
    if (rank >= k) continue;
    values->values[row * k + rank] = x->values[i];
    indices->values[row * k + rank] = (double)(i % length);
  }
  test_check(order, 0);
  test_check(values, 0);
  test_check(indices, 0);
  test_release_all();
}

static void every_type_sorts_stably(void **state) {
  (void)state;
  const int64_t lengths[] = {0, 1, 2, 18, 48, 49, 300};
  for (int type = 0; type < TYPE_COUNT; ++type)
    for (size_t i = 0; i < BELAY_COUNT_OF(lengths); ++i)
      check(type, lengths[i], test_random_integer(0, lengths[i]), test_random() % 2,
            (test_layout)(test_random() % TEST_LAYOUT_COUNT));
}

static void a_few_are_selected_from_many(void **state) {
  (void)state;
  for (int i = 0; i < 6; ++i) check(i % 2 ? 5 : 0, 900, 1 + 11 * i, i % 3 == 0, TEST_DENSE);
}

// Three runs of a GPU's sort, of which the last is short and has no partner at first.
static void long_lines_are_merged(void **state) {
  (void)state;
  check(1, 2100, 70, true, TEST_PERMUTED);
}

static void bad_input_is_named(void **state) {
  (void)state;
  aclTensor *x = make_lines(0, 4, TEST_DENSE)->handle;
  aclTensor *order = test_output(ACL_INT64, DIMS(3, 4), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnArgsort, x, 2, false, order), 161002, "dim");
  assert_fails(TEST_RUN(aclnnArgsort, x, 0, false, x), 161002, "out");
  assert_fails(TEST_RUN(aclnnTopk, x, 5, 1, true, true, x, order), 161002, "k is 5");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(every_type_sorts_stably), TEST_CASE(a_few_are_selected_from_many),
      TEST_CASE(long_lines_are_merged), TEST_CASE(bad_input_is_named)};
  return TEST_MAIN(cases);
}
