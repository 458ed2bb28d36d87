// Copies, casts and fills.
#include <math.h>

#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_copy.h"
#include "aclnnop/aclnn_fill_scalar.h"
#include "aclnnop/aclnn_masked_fill_scalar.h"
#include "aclnnop/aclnn_zero.h"
#include "support/tensors.h"

static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16,  ACL_DOUBLE, ACL_INT8,
                                    ACL_UINT8, ACL_INT16,   ACL_INT32, ACL_INT64,  ACL_BOOL};

// Compares `out` with `source`, which is repeated to its length.
static void check_copy(test_tensor *out, const double *source, int64_t count) {
  assert_int_equal(test_workspace_size, 0);
  for (int64_t i = 0; i < out->numel; ++i)
    out->values[i] = test_round(out->dtype, source[i % count]);
  test_check(out, 0);
}

static void every_type_converts_to_every_other(void **state) {
  (void)state;
  for (size_t from = 0; from < BELAY_COUNT_OF(types); ++from) {
    for (size_t to = 0; to < BELAY_COUNT_OF(types); ++to) {
      const test_layout layout = (test_layout)((from + to) % TEST_LAYOUT_COUNT);
      test_tensor *x =
          test_input(types[from], DIMS(9, 19), (test_layout)(to % TEST_LAYOUT_COUNT), -300, 300);
      test_tensor *cast = test_output(types[to], DIMS(9, 19), layout);
      assert_ok(TEST_RUN(aclnnCast, x->handle, types[to], cast->handle));
      check_copy(cast, x->values, x->numel);
      test_tensor *repeated = test_output(types[to], DIMS(2, 9, 19), layout);
      assert_ok(TEST_RUN(aclnnInplaceCopy, repeated->handle, x->handle));
      check_copy(repeated, x->values, x->numel);
      test_release_all();
    }
  }
}

static void fills_touch_only_their_view(void **state) {
  (void)state;
  const test_dims shapes[] = {NO_DIMS, DIMS(3, 0), DIMS(5, 17)};
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    for (size_t s = 0; s < BELAY_COUNT_OF(shapes); ++s) {
      for (test_layout layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
        const double value = t < 4 ? -INFINITY : 7.5;
        test_tensor *x = test_output(types[t], shapes[s], layout);
        assert_ok(TEST_RUN(aclnnInplaceFillScalar, x->handle, test_scalar(ACL_FLOAT, value)));
        check_copy(x, &value, 1);
        assert_ok(TEST_RUN(aclnnInplaceZero, x->handle));
        check_copy(x, &(double){0}, 1);
      }
    }
  }
}

static void a_mask_broadcasts(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    test_tensor *x = test_input(types[t], DIMS(3, 21), TEST_PADDED, 0, 100);
    test_tensor *mask = test_input(ACL_BOOL, DIMS(21), TEST_GAPPED, 0, 1);
    assert_ok(TEST_RUN(aclnnInplaceMaskedFillScalar, x->handle, mask->handle,
                       test_scalar(ACL_FLOAT, 0.5)));
    for (int64_t i = 0; i < x->numel; ++i)
      if (mask->values[i % 21] != 0) x->values[i] = 0.5;
    check_copy(x, x->values, x->numel);
  }
}

static void shapes_must_agree(void **state) {
  (void)state;
  aclTensor *wide = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1)->handle;
  aclTensor *tall = test_input(ACL_FLOAT, DIMS(3, 2), TEST_DENSE, 0, 1)->handle;
  assert_fails(TEST_RUN(aclnnInplaceCopy, wide, tall), 161002, "[3, 2]");
  assert_fails(TEST_RUN(aclnnCast, wide, ACL_FLOAT, tall), 161002, "[3, 2]");
  assert_fails(TEST_RUN(aclnnCast, wide, ACL_STRING, wide), 161002, "string");
  assert_fails(TEST_RUN(aclnnInplaceFillScalar, wide, NULL), 161001, "value");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(every_type_converts_to_every_other),
      TEST_CASE(fills_touch_only_their_view),
      TEST_CASE(a_mask_broadcasts),
      TEST_CASE(shapes_must_agree),
  };
  return TEST_MAIN(cases);
}
