// Outputs that are written past the caches have the same bits as small ones, which the other tests
// check against a reference.
#include <string.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "support/tensors.h"

enum { LARGE = 1 << 22, PERIOD = 3, GUARD = 64 };
enum { LAYER_NORM, RMS_NORM, OPERATORS };

static aclTensor *describe(void *data, int64_t rows, int64_t length) {
  const int64_t numel = rows * length;
  return aclCreateTensor((int64_t[]){rows, length}, 2, ACL_FLOAT, (int64_t[]){length, 1}, 0,
                         ACL_FORMAT_ND, &numel, 1, data);
}

// Gives the output, and GUARD floats after it.
static float *run(int which, void *in, int64_t rows, const test_tensor *weight) {
  const int64_t length = weight->numel;
  const size_t size = sizeof(float) * (size_t)(rows * length + GUARD);
  void *out = test_allocate_device(size);
  assert_ok(aclrtMemset(out, size, 0x55, size));
  aclTensor *x = describe(in, rows, length);
  aclTensor *y = describe(out, rows, length);
  if (which == LAYER_NORM) {
    assert_ok(TEST_RUN(aclnnLayerNorm, x, test_ints(DIMS(length)), weight->handle, weight->handle,
                       1e-5, y, NULL, NULL));
  } else {
    const test_tensor *rstd = test_output(ACL_FLOAT, DIMS(rows, 1), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnRmsNorm, x, weight->handle, 1e-5, y, rstd->handle));
  }
  assert_ok(aclDestroyTensor(x));
  assert_ok(aclDestroyTensor(y));
  float *result = test_allocate(size, 1);
  assert_ok(aclrtMemcpy(result, size, out, size, ACL_MEMCPY_DEVICE_TO_HOST));
  return result;
}

// The lengths are odd, so rows start at every place in a cache line.
static void rows_of_one_block_and_of_two(void **state) {
  (void)state;
  const int64_t lengths[] = {301, 8195};
  for (size_t i = 0; i < BELAY_COUNT_OF(lengths) * OPERATORS; ++i) {
    const int64_t length = lengths[i / OPERATORS];
    const int64_t rows = LARGE / length + 1;
    const size_t row_size = sizeof(float) * (size_t)length;
    float *some = test_allocate(PERIOD, row_size);
    for (int64_t j = 0; j < PERIOD * length; ++j) some[j] = (float)test_random_real(-5, 5);
    char *x = test_allocate_device((size_t)rows * row_size);
    for (int64_t r = 0; r < rows; ++r) {
      assert_ok(aclrtMemcpy(x + r * row_size, row_size, some + r % PERIOD * length, row_size,
                            ACL_MEMCPY_HOST_TO_DEVICE));
    }
    const test_tensor *weight = test_input(ACL_FLOAT, DIMS(length), TEST_DENSE, -1, 1);
    const float *small = run(i % OPERATORS, x, PERIOD, weight);
    const float *large = run(i % OPERATORS, x, rows, weight);
    for (int64_t r = 0; r < rows; ++r)
      assert_int_equal(
          memcmp((const void *)(large + r * length), small + r % PERIOD * length, row_size), 0);
    assert_memory_equal(large + rows * length, small + PERIOD * length, sizeof(float) * GUARD);
    test_release_all();
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(rows_of_one_block_and_of_two)};
  return TEST_MAIN(cases);
}
