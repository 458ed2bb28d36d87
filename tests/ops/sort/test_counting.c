// Searching, counting and medians, against counts made one element at a time.
#include <math.h>

#include "aclnnop/aclnn_bincount.h"
#include "aclnnop/aclnn_histc.h"
#include "aclnnop/aclnn_median.h"
#include "aclnnop/aclnn_searchsorted.h"
#include "aclnnop/aclnn_unique2.h"
#include "support/tensors.h"

enum { FAULT = 507035, COUNT = 300, BINS = 12 };

static double count_below(const double *values, int64_t count, double bound) {
  double below = 0;
  for (int64_t i = 0; i < count; ++i) below += values[i] < bound;
  return below;
}

static void values_find_their_places(void **state) {
  (void)state;
  enum { LENGTH = 40 };
  test_tensor *lines = test_output(ACL_INT32, DIMS(2, LENGTH), TEST_DENSE);
  for (int64_t i = 0, value = -30; i < lines->numel; ++i, value += test_random_integer(0, 1))
    lines->values[i] = (double)value;
  test_upload(lines);
  const test_tensor *x = test_input(ACL_INT32, DIMS(2, 25), TEST_DENSE, -32, 15);
  test_tensor *out = test_output(ACL_INT64, x->shape, TEST_DENSE);
  for (int is_right = 0; is_right < 2; ++is_right) {
    assert_ok(
        TEST_RUN(aclnnSearchSorted, lines->handle, x->handle, false, is_right, NULL, out->handle));
    for (int64_t i = 0; i < x->numel; ++i)
      out->values[i] =
          count_below(lines->values + i / 25 * LENGTH, LENGTH, x->values[i] + is_right);
    test_check(out, 0);
  }
  aclTensor *sorter = test_input(ACL_INT64, lines->shape, TEST_DENSE, LENGTH, LENGTH)->handle;
  assert_fails(
      TEST_RUN(aclnnSearchSorted, lines->handle, x->handle, false, false, sorter, out->handle),
      FAULT, "sorter holds 40");
  test_check(out, 0);
}

static void values_are_counted_into_bins(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_INT64, DIMS(COUNT), TEST_DENSE, 0, BINS - 1);
  const test_tensor *weights = test_input(ACL_DOUBLE, x->shape, TEST_DENSE, -1, 1);
  test_tensor *counts = test_output(ACL_INT64, DIMS(BINS), TEST_DENSE);
  test_tensor *totals = test_output(ACL_DOUBLE, DIMS(BINS), TEST_DENSE);
  test_tensor *pairs = test_output(ACL_INT64, DIMS(4), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnBincount, x->handle, NULL, BINS, counts->handle));
  assert_ok(TEST_RUN(aclnnBincount, x->handle, weights->handle, BINS, totals->handle));
  assert_ok(TEST_RUN(aclnnHistc, x->handle, 4, test_scalar(ACL_FLOAT, -0.5),
                     test_scalar(ACL_FLOAT, 7.5), pairs->handle));
  aclTensor *beyond = test_input(ACL_INT64, x->shape, TEST_DENSE, BINS, BINS)->handle;
  assert_fails(TEST_RUN(aclnnBincount, beyond, weights->handle, BINS, totals->handle), FAULT,
               "self holds 12");
  for (int64_t i = 0; i < COUNT; ++i) {
    const int64_t bin = (int64_t)x->values[i];
    counts->values[bin] += 1;
    totals->values[bin] += weights->values[i];
    if (bin < 8) pairs->values[bin / 2] += 1;
  }
  test_check(counts, 0);
  test_check(totals, 0);
  test_check(pairs, 0);
}

static void distinct_values_are_listed_in_order(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_INT16, DIMS(COUNT), TEST_DENSE, -100, 100);
  test_tensor *values = test_input(ACL_INT16, x->shape, TEST_DENSE, 999, 999);
  test_tensor *counts = test_input(ACL_INT64, x->shape, TEST_DENSE, -1, -1);
  test_tensor *inverse = test_output(ACL_INT64, x->shape, TEST_DENSE);
  assert_ok(TEST_RUN(aclnnUnique2, x->handle, true, true, true, values->handle, inverse->handle,
                     counts->handle));
  for (int64_t value = -100, distinct = 0; value <= 100; ++value) {
    int64_t count = 0;
    for (int64_t i = 0; i < COUNT; ++i) {
      if (x->values[i] != (double)value) continue;
      inverse->values[i] = (double)distinct;
      ++count;
    }
    if (count == 0) continue;
    values->values[distinct] = (double)value;
    counts->values[distinct++] = (double)count;
  }
  test_check(values, 0);
  test_check(counts, 0);
  test_check(inverse, 0);
}

static void a_median_takes_or_skips_nan(void **state) {
  (void)state;
  const double lines[] = {4, 1, 3, 2, 9, NAN, 7, 8};
  const test_tensor *x = test_input_values(ACL_FLOAT, DIMS(2, 4), TEST_DENSE, lines);
  test_tensor *values = test_output(ACL_FLOAT, DIMS(2), TEST_DENSE);
  test_tensor *indices = test_output(ACL_INT64, DIMS(2), TEST_DENSE);
  for (int skips = 0; skips < 2; ++skips) {
    assert_ok(
        skips ? TEST_RUN(aclnnNanMedianDim, x->handle, 1, false, values->handle, indices->handle)
              : TEST_RUN(aclnnMedianDim, x->handle, 1, false, values->handle, indices->handle));
    values->values[0] = 2;
    indices->values[0] = 3;
    values->values[1] = skips ? 8 : NAN;
    indices->values[1] = skips ? 3 : 1;
    test_check(values, 0);
    test_check(indices, 0);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(values_find_their_places), TEST_CASE(values_are_counted_into_bins),
      TEST_CASE(distinct_values_are_listed_in_order), TEST_CASE(a_median_takes_or_skips_nan)};
  return TEST_MAIN(cases);
}
