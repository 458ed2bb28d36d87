#include <math.h>

#include "aclnnop/aclnn_arange.h"
#include "support/tensors.h"

static int arange(double start, double end, double step, const test_tensor *out) {
  return TEST_RUN(aclnnArange, test_scalar(ACL_FLOAT, start), test_scalar(ACL_FLOAT, end),
                  test_scalar(ACL_FLOAT, step), out->handle);
}

static void counts_up_and_down(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_INT32};
  const int64_t lengths[] = {0, 1, 9, 257, 20000};
  for (size_t t = 0; t < BELAY_COUNT_OF(dtypes); ++t) {
    for (size_t l = 0; l < BELAY_COUNT_OF(lengths); ++l) {
      const double step = (dtypes[t] == ACL_INT32 ? 3 : 0.25) * (l % 2 ? -1 : 1);
      test_tensor *out = test_output(dtypes[t], DIMS(lengths[l]), t % 2 ? TEST_GAPPED : TEST_DENSE);
      assert_ok(arange(5, 5 + step * (double)lengths[l], step, out));
      assert_int_equal(test_workspace_size, 0);
      for (int64_t i = 0; i < out->numel; ++i)
        out->values[i] = test_round(dtypes[t], 5 + step * (double)i);
      test_check(out, 0);
    }
  }
}

// In float, 0.3 / 0.1 is 3. The same two floats divided in double give a little more.
static void accepts_a_length_worked_out_in_float(void **state) {
  (void)state;
  test_tensor *out = test_output(ACL_FLOAT, DIMS(1, 1, 3), TEST_DENSE);
  assert_ok(arange(0, 0.3, 0.1, out));
  for (int64_t i = 0; i < 3; ++i) out->values[i] = 0.1 * (double)i;
  test_check(out, 1e-7);
}

static void refuses_bad_ranges(void **state) {
  (void)state;
  const test_tensor *out = test_output(ACL_FLOAT, DIMS(4), TEST_DENSE);
  assert_fails(arange(0, 4, 0, out), 161002, "step is 0");
  assert_fails(arange(0, 4, -1, out), 161002, "step is -1");
  assert_fails(arange(0, INFINITY, 1, out), 161002, "end is inf");
  assert_fails(arange(0, 5, 1, out), 161002, "out has 4 elements");
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(counts_up_and_down),
                                     TEST_CASE(accepts_a_length_worked_out_in_float),
                                     TEST_CASE(refuses_bad_ranges)};
  return TEST_MAIN(cases);
}
