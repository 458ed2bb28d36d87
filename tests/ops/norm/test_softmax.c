#include <math.h>

#include "aclnnop/aclnn_logsoftmax.h"
#include "aclnnop/aclnn_softmax.h"
#include "support/tensors.h"

static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};

static void expect_softmax(const test_tensor *x, int64_t dim, bool is_log, double *out) {
  const int64_t length = x->shape.rank ? x->shape.dims[dim] : 1;
  int64_t inner = 1;
  for (int64_t d = dim + 1; d < x->shape.rank; ++d) inner *= x->shape.dims[d];
  for (int64_t row = 0; row * length < x->numel; ++row) {
    const int64_t first = row / inner * inner * length + row % inner;
    double largest = -INFINITY;
    double sum = 0;
    for (int64_t i = 0; i < length; ++i) largest = fmax(largest, x->values[first + i * inner]);
    for (int64_t i = 0; i < length; ++i) sum += exp(x->values[first + i * inner] - largest);
    for (int64_t at = first; at < first + length * inner; at += inner) {
      const double logarithm = x->values[at] - largest - log(sum);
      out[at] = is_log ? logarithm : exp(logarithm);
    }
  }
}

static void check(const test_tensor *x, int64_t dim, aclDataType dtype, test_layout layout) {
  for (int is_log = 0; is_log < 2; ++is_log) {
    test_tensor *y = test_output(dtype, x->shape, layout);
    assert_ok(is_log ? TEST_RUN(aclnnLogSoftmax, x->handle, dim, y->handle)
                     : TEST_RUN(aclnnSoftmax, x->handle, dim, y->handle));
    expect_softmax(x, dim, is_log, y->values);
    test_check(y, dtype == ACL_DOUBLE ? 1e-13 : 5e-7);
  }
}

static void lengths_around_the_vector_width(void **state) {
  (void)state;
  for (int64_t length = 0; length <= 70; ++length)
    check(test_input(ACL_FLOAT, DIMS(3, length), TEST_PADDED, -20, 20), 1, ACL_FLOAT, TEST_PADDED);
}

static void every_type_layout_and_dimension(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
      const test_tensor *x = test_input(types[t], DIMS(5, 19, 3), layout, -5, 5);
      for (int64_t dim = 0; dim < 3; ++dim) check(x, dim, types[t], (layout + dim) % 4);
    }
    check(test_input(types[t], NO_DIMS, TEST_DENSE, -5, 5), 0, types[t], TEST_DENSE);
  }
  check(test_input(ACL_FLOAT16, DIMS(4, 33), TEST_DENSE, -5, 5), 1, ACL_FLOAT, TEST_DENSE);
}

static void rows_of_several_blocks(void **state) {
  (void)state;
  for (size_t t = 0; t < 2; ++t) {
    test_tensor *x = test_input(types[t], DIMS(2, 17001), TEST_DENSE, -5, 5);
    x->values[16500] = x->values[17001 + 5] = 14;
    test_upload(x);
    check(x, 1, types[t], TEST_DENSE);
  }
}

static void infinities_and_nan(void **state) {
  (void)state;
  const double values[][3] = {{-INFINITY, 1, 2},   {-INFINITY, -INFINITY, -INFINITY},
                              {0, NAN, 1},         {0, INFINITY, 1},
                              {1e30, 1e30, -1e30}, {-1e4, -1e4, -10001}};
  check(test_input_values(ACL_FLOAT, DIMS(6, 3), TEST_DENSE, (const double *)values), 1, ACL_FLOAT,
        TEST_DENSE);
}

static void in_place_with_no_workspace(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 3, 40, 300), TEST_DENSE, -5, 5);
  assert_ok(TEST_RUN(aclnnSoftmax, x->handle, -1, x->handle));
  assert_int_equal(test_workspace_size, 0);
  expect_softmax(x, 3, false, x->values);
  test_check(x, 5e-7);
}

static void bad_input_is_named(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1);
  const test_tensor *other = test_output(ACL_FLOAT, DIMS(3, 2), TEST_DENSE);
  const test_tensor *integers = test_output(ACL_INT32, DIMS(2, 3), TEST_DENSE);
  assert_fails(TEST_RUN(aclnnSoftmax, x->handle, 2, x->handle), 161002, "dim is 2");
  assert_fails(TEST_RUN(aclnnSoftmax, x->handle, 1, other->handle), 161002, "[3, 2]");
  assert_fails(TEST_RUN(aclnnLogSoftmax, integers->handle, 1, x->handle), 161002, "int32");
  assert_fails(TEST_RUN(aclnnSoftmax, NULL, 1, x->handle), 161001, "self");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(lengths_around_the_vector_width), TEST_CASE(every_type_layout_and_dimension),
      TEST_CASE(rows_of_several_blocks),          TEST_CASE(infinities_and_nan),
      TEST_CASE(in_place_with_no_workspace),      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
