// Gated units, which multiply one half of a tensor by the activation of the other.
#include <math.h>

#include "aclnnop/aclnn_geglu.h"
#include "aclnnop/aclnn_swi_glu.h"
#include "support/tensors.h"

enum { ROWS = 3, HALF = 19 };

static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};

static double half_at(const test_tensor *x, int64_t half, int64_t position) {
  return x->values[(position / HALF * 2 + half) * HALF + position % HALF];
}

static void swiglu_gates_the_second_half(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    for (test_layout layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
      test_tensor *x = test_input(types[t], DIMS(ROWS, 2 * HALF), layout, -4, 4);
      test_tensor *out = test_output(types[t], DIMS(ROWS, HALF), layout);
      assert_ok(TEST_RUN(aclnnSwiGlu, x->handle, -1, out->handle));
      assert_int_equal(test_workspace_size, 0);
      for (int64_t i = 0; i < out->numel; ++i)
        out->values[i] = half_at(x, 0, i) / (1 + exp(-half_at(x, 0, i))) * half_at(x, 1, i);
      test_check(out, 1e-6);
    }
  }
}

static void geglu_gates_either_half_in_either_form(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool is_left = variant & 1;
      const bool is_tanh = variant & 2;
      test_tensor *x = test_input(types[t], DIMS(ROWS, 2 * HALF), (test_layout)variant, -4, 4);
      test_tensor *out = test_output(types[t], DIMS(ROWS, HALF), TEST_PADDED);
      test_tensor *gelu = test_output(types[t], DIMS(ROWS, HALF), TEST_DENSE);
      assert_ok(TEST_RUN(aclnnGeGluV3, x->handle, 1, is_tanh, is_left, out->handle, gelu->handle));
      assert_int_equal(test_workspace_size, 0);
      for (int64_t i = 0; i < out->numel; ++i) {
        const double a = half_at(x, !is_left, i);
        const double step =
            is_tanh ? tanh(sqrt(2 / M_PI) * (a + 0.044715 * pow(a, 3))) : erf(a / sqrt(2));
        gelu->values[i] = a * (1 + step) / 2;
        out->values[i] = gelu->values[i] * half_at(x, is_left, i);
      }
      test_check(gelu, 1e-6);
      test_check(out, 2e-6);
    }
  }
}

static void the_dimension_must_split_evenly(void **state) {
  (void)state;
  aclTensor *x = test_input(ACL_FLOAT, DIMS(3, 4), TEST_DENSE, 0, 1)->handle;
  aclTensor *out = test_output(ACL_FLOAT, DIMS(3, 2), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnSwiGlu, x, 0, out), 161002, "must be even");
  assert_fails(TEST_RUN(aclnnSwiGlu, x, 2, out), 161002, "dim is 2");
  assert_fails(TEST_RUN(aclnnSwiGlu, x, 1, x), 161002, "[3, 4]");
  assert_fails(TEST_RUN(aclnnGeGluV3, x, 1, 2, true, out, NULL), 161002, "approximate is 2");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(swiglu_gates_the_second_half),
      TEST_CASE(geglu_gates_either_half_in_either_form),
      TEST_CASE(the_dimension_must_split_evenly),
  };
  return TEST_MAIN(cases);
}
