// Saturating floats, and the overflow flag.
#include <float.h>
#include <math.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_cast.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_div.h"
#include "aclnnop/aclnn_fill_scalar.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mul.h"
#include "support/tensors.h"

static void saturate(bool is_on) {
  assert_ok(
      aclrtSetDeviceSatMode(is_on ? ACL_RT_OVERFLOW_MODE_SATURATION : ACL_RT_OVERFLOW_MODE_INFNAN));
  assert_ok(aclrtSetStreamOverflowSwitch(test_stream(), 1));
  assert_ok(aclrtResetOverflowStatus(test_stream()));
}

static bool has_overflowed(aclrtStream stream) {
  uint32_t status[16];
  void *device = test_allocate_device(sizeof status);
  assert_ok(aclrtGetOverflowStatus(device, sizeof status, stream));
  assert_ok(aclrtMemcpyAsync(status, sizeof status, device, sizeof status,
                             ACL_MEMCPY_DEVICE_TO_HOST, stream));
  return status[0] != 0;
}

static test_tensor *filled(aclDataType dtype, test_dims shape, double value) {
  return test_input(dtype, shape, TEST_DENSE, value, value);
}

// The same call in each mode, so a cached plan of the other would show.
static void results_saturate_in_any_type_and_layout(void **state) {
  (void)state;
  static const struct {
    aclDataType dtype;
    double largest;
  } types[] = {{ACL_FLOAT16, 65504}, {ACL_FLOAT, FLT_MAX}, {ACL_BF16, 0x1.fep127}};
  for (size_t i = 0; i < BELAY_COUNT_OF(types) * TEST_LAYOUT_COUNT * 2; ++i) {
    const bool is_on = i % 2;
    const aclDataType dtype = types[i / 2 / TEST_LAYOUT_COUNT].dtype;
    const double largest = is_on ? types[i / 2 / TEST_LAYOUT_COUNT].largest : INFINITY;
    saturate(is_on);
    test_tensor *x = filled(dtype, DIMS(3, 70), 6);
    test_tensor *y = filled(dtype, DIMS(3, 70), 2);
    test_tensor *out = test_output(dtype, DIMS(3, 70), (test_layout)(i / 2 % TEST_LAYOUT_COUNT));
    for (int64_t k = 0; k < out->numel; ++k) out->values[k] = 3;
    const double cases[][3] = {{5, 1, largest}, {100, -1, -largest}, {209, 0, is_on ? 0 : NAN}};
    for (size_t k = 0; k < BELAY_COUNT_OF(cases); ++k) {
      x->values[(int)cases[k][0]] = cases[k][1];
      y->values[(int)cases[k][0]] = 0;
      out->values[(int)cases[k][0]] = cases[k][2];
    }
    test_upload(x);
    test_upload(y);
    assert_ok(TEST_RUN(aclnnDiv, x->handle, y->handle, out->handle));
    test_check(out, 0);
    assert_int_equal(has_overflowed(test_stream()), is_on);
  }
}

static void products_and_narrowing_casts_saturate(void **state) {
  (void)state;
  saturate(true);
  test_tensor *x = filled(ACL_FLOAT16, DIMS(2, 2), 300);
  test_tensor *out = test_output(ACL_FLOAT16, DIMS(2, 2), TEST_PERMUTED);
  for (int k = 0; k < 4; ++k) out->values[k] = 65504;
  assert_ok(TEST_RUN(aclnnMm, x->handle, x->handle, out->handle, 1));
  test_check(out, 0);
  assert_ok(
      TEST_RUN(aclnnCast, filled(ACL_FLOAT, DIMS(2, 2), 1e6)->handle, ACL_FLOAT16, out->handle));
  test_check(out, 0);
}

static void what_is_only_moved_keeps_its_infinities(void **state) {
  (void)state;
  saturate(true);
  test_tensor *mask = filled(ACL_FLOAT16, DIMS(2), 0);
  test_tensor *joined = test_output(ACL_FLOAT16, DIMS(4), TEST_GAPPED);
  test_tensor *wide = test_output(ACL_FLOAT, DIMS(4), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnInplaceFillScalar, mask->handle, test_scalar(ACL_FLOAT, -INFINITY)));
  assert_ok(TEST_RUN(aclnnCat, test_list((test_tensor *[]){mask, mask}, 2), 0, joined->handle));
  assert_ok(TEST_RUN(aclnnCast, joined->handle, ACL_FLOAT, wide->handle));
  for (int k = 0; k < 4; ++k) wide->values[k] = -INFINITY;
  test_check(wide, 0);
  assert_false(has_overflowed(test_stream()));
}

static void the_flag_is_the_streams_and_stays_up_until_reset(void **state) {
  (void)state;
  saturate(true);
  aclrtStream other = NULL;
  uint32_t is_on = 1;
  assert_ok(aclrtCreateStream(&other));
  assert_ok(aclrtGetStreamOverflowSwitch(other, &is_on));
  assert_int_equal(is_on, 0);
  assert_ok(aclrtSetStreamOverflowSwitch(other, 1));
  test_tensor *x = filled(ACL_FLOAT16, DIMS(4), 200);
  aclTensor *small = filled(ACL_FLOAT16, DIMS(4), 1)->handle;
  assert_ok(TEST_RUN(aclnnInplaceMul, x->handle, x->handle));
  assert_false(has_overflowed(test_stream()));
  assert_ok(TEST_RUN(aclnnInplaceMul, x->handle, x->handle));
  assert_ok(TEST_RUN(aclnnInplaceMul, small, small));
  assert_ok(aclrtResetOverflowStatus(other));
  assert_true(has_overflowed(test_stream()) && !has_overflowed(other));
  assert_ok(aclrtResetOverflowStatus(test_stream()));
  assert_false(has_overflowed(test_stream()));
  assert_ok(aclrtDestroyStream(other));
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(results_saturate_in_any_type_and_layout),
                                     TEST_CASE(products_and_narrowing_casts_saturate),
                                     TEST_CASE(what_is_only_moved_keeps_its_infinities),
                                     TEST_CASE(the_flag_is_the_streams_and_stays_up_until_reset)};
  return TEST_MAIN(cases);
}
