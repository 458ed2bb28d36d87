#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "support/tensors.h"

static void check(aclDataType dtype, test_layout layout, int64_t length, int64_t mode,
                  bool in_place) {
  test_tensor *x = test_input(dtype, DIMS(2, 3, 4, length), layout, -2, 2);
  const test_tensor *cos = test_input(dtype, DIMS(1, 3, 1, length), layout, -1, 1);
  const test_tensor *sin = test_input(dtype, cos->shape, layout, -1, 1);
  test_tensor *y = in_place ? x : test_output(dtype, x->shape, (layout + 1) % TEST_LAYOUT_COUNT);
  assert_ok(
      TEST_RUN(aclnnRotaryPositionEmbedding, x->handle, cos->handle, sin->handle, mode, y->handle));
  assert_int_equal(test_workspace_size, 0);

  const int64_t distance = mode == 1 ? 1 : length / (2 + mode);
  double *expected = test_allocate(x->numel + 1, sizeof(double));
  for (int64_t i = 0; i < x->numel; ++i) {
    int64_t index[4];
    test_unravel(x->shape, i, index);
    const int64_t angle = test_position(cos->shape, index, 4);
    const double partner =
        index[3] / distance % 2 ? x->values[i - distance] : -x->values[i + distance];
    expected[i] = x->values[i] * cos->values[angle] + partner * sin->values[angle];
  }
  y->values = expected;
  test_check(y, 3e-7);
}

static void lengths_around_the_vector_width(void **state) {
  (void)state;
  for (int64_t length = 0; length <= 72; length += 2)
    for (int64_t mode = 0; mode < (length % 4 ? 2 : 3); ++mode)
      check(ACL_FLOAT, TEST_PADDED, length, mode, length % 3 == 0);
}

static void every_type_and_layout_in_place_too(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t)
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout)
      for (int variant = 0; variant < 4; ++variant)
        check(types[t], layout, 44, variant % 2, variant / 2);
}

static void bad_input_is_named(void **state) {
  (void)state;
  const aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 6), TEST_DENSE, 0, 1)->handle;
  const aclTensor *odd = test_input(ACL_FLOAT, DIMS(2, 5), TEST_DENSE, 0, 1)->handle;
  assert_fails(TEST_RUN(aclnnRotaryPositionEmbedding, x, x, x, 4, x), 161002, "mode is 4");
  assert_fails(TEST_RUN(aclnnRotaryPositionEmbedding, x, x, x, 2, x), 161002, "multiple of 4");
  assert_fails(TEST_RUN(aclnnRotaryPositionEmbedding, odd, x, x, 0, x), 161002, "multiple of 2");
  assert_fails(TEST_RUN(aclnnRotaryPositionEmbedding, x, x, odd, 0, x), 161002, "sin");
  assert_fails(TEST_RUN(aclnnRotaryPositionEmbedding, x, x, x, 0, odd), 161002, "out");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(lengths_around_the_vector_width),
      TEST_CASE(every_type_and_layout_in_place_too),
      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
