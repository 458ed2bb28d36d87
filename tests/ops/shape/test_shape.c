#include <math.h>
#include <stdlib.h>

#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_constant_pad_nd.h"
#include "aclnnop/aclnn_permute.h"
#include "aclnnop/aclnn_reflection_pad1d.h"
#include "aclnnop/aclnn_repeat.h"
#include "aclnnop/aclnn_repeat_interleave.h"
#include "aclnnop/aclnn_roll.h"
#include "aclnnop/aclnn_slice.h"
#include "aclnnop/aclnn_tril.h"
#include "aclnnop/aclnn_triu.h"
#include "support/tensors.h"

enum { INVALID = 161002, FILLER = 7 };

// An operator on a tensor of shape [2, 3, n], and where each element of its result comes from.
typedef enum movement {
  PERMUTE,
  SLICE,
  REPEAT,
  INTERLEAVE,
  ROLL,
  PAD,
  REFLECT,
  TRIL,
  TRIU,
  MOVEMENT_COUNT
} movement;

static test_dims result_shape(movement how, int64_t n) {
  const test_dims shapes[MOVEMENT_COUNT] = {DIMS(n, 2, 3),     DIMS(2, 3, n / 2), DIMS(4, 3, 3 * n),
                                            DIMS(2, 3, 2 * n), DIMS(2, 3, n),     DIMS(2, 4, n + 3),
                                            DIMS(2, 3, 2 * n), DIMS(2, 3, n),     DIMS(2, 3, n)};
  return shapes[how];
}

static int run(movement how, int64_t n, aclTensor *x, aclTensor *y) {
  switch (how) {
    case PERMUTE: return TEST_RUN(aclnnPermute, x, test_ints(DIMS(-1, 0, 1)), y);
    case SLICE: return TEST_RUN(aclnnSlice, x, -1, 1, INT64_MAX, 2, y);
    case REPEAT: return TEST_RUN(aclnnRepeat, x, test_ints(DIMS(2, 1, 3)), y);
    case INTERLEAVE: return TEST_RUN(aclnnRepeatInterleaveIntWithDim, x, 2, 2, 2 * n, y);
    case ROLL: return TEST_RUN(aclnnRoll, x, test_ints(DIMS(-1, 4)), test_ints(DIMS(2, 1)), y);
    case PAD:
      return TEST_RUN(aclnnConstantPadNd, x, test_ints(DIMS(1, 2, -1, 2)),
                      test_scalar(ACL_FLOAT, FILLER), y);
    case REFLECT: return TEST_RUN(aclnnReflectionPad1d, x, test_ints(DIMS(n - 1, 1)), y);
    case TRIL: return TEST_RUN(aclnnTril, x, -1, y);
    default: return TEST_RUN(aclnnTriu, x, 2, y);
  }
}

static double expected(movement how, int64_t n, const double *x, int64_t i, int64_t j, int64_t k) {
#define AT(a, b, c) x[((a)*3 + (b)) * n + (c)]
  switch (how) {
    case PERMUTE: return AT(j, k, i);
    case SLICE: return AT(i, j, 1 + 2 * k);
    case REPEAT: return AT(i % 2, j, k % n);
    case INTERLEAVE: return AT(i, j, k / 2);
    case ROLL: return AT(i, (j + 2) % 3, (k + 1) % n);
    case PAD: return j < 2 && k >= 1 && k <= n ? AT(i, j + 1, k - 1) : FILLER;
    case REFLECT: return AT(i, j, k == 2 * n - 1 ? n - 2 : llabs(k - (n - 1)));
    case TRIL: return k - j <= -1 ? AT(i, j, k) : 0;
    default: return k - j >= 2 ? AT(i, j, k) : 0;
  }
#undef AT
}

static void moves_elements(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_INT8, ACL_DOUBLE};
  const int64_t lengths[] = {2, 7, 8, 9, 33};
  for (movement how = 0; how < MOVEMENT_COUNT; ++how) {
    for (size_t t = 0; t < BELAY_COUNT_OF(dtypes); ++t) {
      for (size_t l = 0; l < BELAY_COUNT_OF(lengths); ++l) {
        const int64_t n = lengths[l];
        test_tensor *x = test_input(dtypes[t], DIMS(2, 3, n), test_any_layout(), -99, 99);
        test_tensor *y = test_output(dtypes[t], result_shape(how, n), test_any_layout());
        assert_ok(run(how, n, x->handle, y->handle));
        for (int64_t i = 0; i < y->numel; ++i) {
          int64_t at[3];
          test_unravel(y->shape, i, at);
          y->values[i] = expected(how, n, x->values, at[0], at[1], at[2]);
        }
        test_check(y, 0);
      }
      test_release_all();
    }
    aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 3, 4), TEST_DENSE, 0, 1)->handle;
    aclTensor *misshapen = test_output(ACL_FLOAT, DIMS(5, 5, 5), TEST_DENSE)->handle;
    aclTensor *mistyped = test_output(ACL_INT32, result_shape(how, 4), TEST_DENSE)->handle;
    assert_fails(run(how, 4, x, misshapen), INVALID, "out");
    assert_fails(run(how, 4, x, mistyped), INVALID, "out");
  }
}

static void works_in_place(void **state) {
  (void)state;
  for (movement how = ROLL; how < MOVEMENT_COUNT; ++how) {
    if (how == PAD || how == REFLECT) continue;
    test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 3, 9), test_any_layout(), -9, 9);
    const double *before = test_download(x);
    assert_ok(run(how, 9, x->handle, x->handle));
    for (int64_t i = 0; i < x->numel; ++i)
      x->values[i] = expected(how, 9, before, i / 27, i / 9 % 3, i % 9);
    test_check(x, 0);
  }

  const double infinities[] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  test_tensor *mask = test_input_values(ACL_FLOAT16, DIMS(2, 2), TEST_PADDED, infinities);
  assert_ok(TEST_RUN(aclnnInplaceTriu, mask->handle, 1));
  assert_int_equal(test_workspace_size, 0);
  mask->values[0] = mask->values[2] = mask->values[3] = 0;
  test_check(mask, 0);
}

static void expect_joined(test_tensor *const *parts, size_t count, int64_t dim, test_tensor *out) {
  for (size_t p = 0, start = 0; p < count; start += (size_t)parts[p++]->shape.dims[dim]) {
    for (int64_t i = 0; i < parts[p]->numel; ++i) {
      int64_t at[TEST_MAX_RANK];
      test_unravel(parts[p]->shape, i, at);
      at[dim] += (int64_t)start;
      out->values[test_position(out->shape, at, out->shape.rank)] = parts[p]->values[i];
    }
  }
}

static void joins_many_tensors_of_mixed_types(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_INT8};
  enum { COUNT = 40 };
  for (int64_t dim = 0; dim < 3; ++dim) {
    test_tensor *parts[COUNT];
    test_dims shape = DIMS(2, 3, 9);
    int64_t total = 0;
    for (size_t p = 0; p < COUNT; ++p) {
      total += shape.dims[dim] = test_random_integer(0, 3);
      parts[p] = test_input(dtypes[p % 3], shape, test_any_layout(), -99, 99);
    }
    shape.dims[dim] = total;
    test_tensor *out = test_output(ACL_FLOAT, shape, test_any_layout());
    assert_ok(TEST_RUN(aclnnCat, test_list(parts, COUNT), dim - 3, out->handle));
    assert_int_equal(test_workspace_size, 0);
    expect_joined(parts, COUNT, dim, out);
    test_check(out, 0);
  }
}

static void rebinds_one_member_of_a_list(void **state) {
  (void)state;
  test_tensor *parts[] = {test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1),
                          test_input(ACL_FLOAT, DIMS(2, 5), TEST_GAPPED, 2, 3)};
  test_tensor *other = test_input(ACL_FLOAT, DIMS(2, 5), TEST_GAPPED, 4, 5);
  test_tensor *out = test_output(ACL_FLOAT, DIMS(2, 8), TEST_DENSE);
  aclTensorList *list = test_list(parts, 2);
  uint64_t size;
  aclOpExecutor *executor;
  assert_ok(aclnnCatGetWorkspaceSize(list, 1, out->handle, &size, &executor));
  assert_ok(aclSetAclOpExecutorRepeatable(executor));
  for (int round = 0; round < 2; ++round) {
    assert_ok(aclnnCat(NULL, 0, executor, test_stream()));
    expect_joined(parts, 2, 1, out);
    // The launch that is already queued keeps the old address.
    assert_ok(aclSetDynamicInputTensorAddr(executor, 0, 1, list, other->device));
    test_check(out, 0);
    parts[1] = other;
  }
  assert_ok(aclDestroyAclOpExecutor(executor));
}

static void refuses_bad_arguments(void **state) {
  (void)state;
  test_tensor *parts[] = {test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1),
                          test_input(ACL_FLOAT, DIMS(4, 5), TEST_DENSE, 0, 1)};
  aclTensor *x = parts[0]->handle;
  aclTensor *y = parts[1]->handle;
  aclScalar *zero = test_scalar(ACL_FLOAT, 0);
  assert_fails(TEST_RUN(aclnnCat, test_list(parts, 2), 0, y), INVALID,
               "tensors[1] has shape [4, 5]");
  assert_fails(TEST_RUN(aclnnPermute, x, test_ints(DIMS(1, -1)), y), INVALID, "dims");
  assert_fails(TEST_RUN(aclnnSlice, x, 0, 0, 1, 0, y), INVALID, "step");
  assert_fails(TEST_RUN(aclnnRepeat, x, test_ints(DIMS(INT64_MAX, 1)), y), INVALID, "overflows");
  assert_fails(TEST_RUN(aclnnRepeatInterleaveIntWithDim, x, 2, 0, 5, y), INVALID,
               "outputSize is 5");
  assert_fails(TEST_RUN(aclnnConstantPadNd, x, test_ints(DIMS(1)), zero, y), INVALID, "pad is [1]");
  assert_fails(TEST_RUN(aclnnConstantPadNd, x, test_ints(DIMS(-2, -2)), zero, y), INVALID,
               "pad is");
  assert_fails(TEST_RUN(aclnnReflectionPad1d, x, test_ints(DIMS(3, 0)), y), INVALID, "has size 3");
  assert_fails(TEST_RUN(aclnnRoll, x, test_ints(DIMS(1, 1)), test_ints(DIMS(0)), y), INVALID,
               "shifts");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(moves_elements),
      TEST_CASE(works_in_place),
      TEST_CASE(joins_many_tensors_of_mixed_types),
      TEST_CASE(rebinds_one_member_of_a_list),
      TEST_CASE(refuses_bad_arguments),
  };
  return TEST_MAIN(cases);
}
