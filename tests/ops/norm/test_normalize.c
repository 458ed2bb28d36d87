#include <math.h>

#include "aclnnop/aclnn_add_rms_norm.h"
#include "aclnnop/aclnn_group_norm.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "support/tensors.h"

#define EPSILON 1e-5

static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};

static double tolerance(aclDataType dtype) { return dtype == ACL_DOUBLE ? 1e-13 : 1e-6; }

// Each pointer but `x` and `y` may be null. An element of gamma or beta serves `run` of x.
typedef struct norm {
  const test_tensor *x, *gamma, *beta;
  test_tensor *y, *mean, *rstd;
  int64_t length, run;
  bool centered;
} norm;

static void check(norm n, double limit) {
  for (int64_t row = 0; row * n.length < n.x->numel; ++row) {
    const double *x = n.x->values + row * n.length;
    double mean = 0;
    double variance = 0;
    for (int64_t i = 0; n.centered && i < n.length; ++i) mean += x[i] / (double)n.length;
    for (int64_t i = 0; i < n.length; ++i) variance += pow(x[i] - mean, 2) / (double)n.length;
    const double rstd = 1 / sqrt(variance + EPSILON);
    if (n.mean) n.mean->values[row] = mean;
    if (n.rstd) n.rstd->values[row] = rstd;
    for (int64_t i = 0, at = row * n.length; i < n.length; ++i, ++at) {
      const double gamma = n.gamma ? n.gamma->values[at / n.run % n.gamma->numel] : 1;
      const double beta = n.beta ? n.beta->values[at / n.run % n.beta->numel] : 0;
      n.y->values[at] = (x[i] - mean) * rstd * gamma + beta;
    }
  }
  test_check(n.y, limit);
  if (n.mean) test_check(n.mean, 1e-6);
  if (n.rstd) test_check(n.rstd, 1e-6);
}

static const aclTensor *handle(const test_tensor *optional) {
  return optional ? optional->handle : NULL;
}

// `affine` has a bit for gamma and one for beta.
static void check_rows(aclDataType dtype, test_layout layout, int64_t rows, int64_t length,
                       int affine) {
  const test_tensor *x = test_input(dtype, DIMS(rows, length), layout, -2, 3);
  const test_tensor *gamma = test_input(dtype, DIMS(length), layout, -1, 1);
  norm n = {x,
            affine & 1 ? gamma : NULL,
            affine & 2 ? test_input(dtype, DIMS(length), layout, -1, 1) : NULL,
            test_output(dtype, x->shape, layout),
            test_output(ACL_FLOAT, DIMS(rows, 1), layout),
            test_output(ACL_FLOAT, DIMS(rows, 1), layout),
            length,
            .run = 1,
            .centered = true};
  assert_ok(TEST_RUN(aclnnLayerNorm, x->handle, test_ints(DIMS(length)), handle(n.gamma),
                     handle(n.beta), EPSILON, n.y->handle, n.mean->handle, n.rstd->handle));
  check(n, length < 4 ? 30 * tolerance(dtype) : tolerance(dtype));
  n = (norm){x, gamma, .y = n.y, .rstd = n.rstd, .length = length, .run = 1};
  assert_ok(TEST_RUN(aclnnRmsNorm, x->handle, gamma->handle, EPSILON, n.y->handle, n.rstd->handle));
  check(n, tolerance(dtype));
}

static void lengths_around_the_vector_width(void **state) {
  (void)state;
  for (int length = 1; length <= 70; ++length)
    check_rows(ACL_FLOAT, TEST_PADDED, 2, length, length);
  check_rows(ACL_FLOAT, TEST_DENSE, 0, 5, 3);
  check_rows(ACL_FLOAT, TEST_DENSE, 90, 700, 3);
  check_rows(ACL_FLOAT16, TEST_DENSE, 2, 17001, 3);
}

static void every_type_and_layout(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t)
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout)
      check_rows(types[t], layout, 5, 37, layout);
}

static void a_large_mean_does_not_cancel(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_FLOAT, DIMS(3, 4, 250), TEST_PERMUTED, 9999, 10001);
  norm n = {x, .y = test_output(ACL_FLOAT, x->shape, TEST_GAPPED),
            .rstd = test_output(ACL_FLOAT, DIMS(3, 1, 1), TEST_DENSE), .length = 1000,
            .centered = true};
  assert_ok(TEST_RUN(aclnnLayerNorm, x->handle, test_ints(DIMS(4, 250)), NULL, NULL, EPSILON,
                     n.y->handle, NULL, n.rstd->handle));
  check(n, 1e-3);  // the mean itself is a float32, and so up to 2^-11 off
}

static void rms_norm_in_place_with_rstd_of_another_rank(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 3, 4, 64), TEST_DENSE, -2, 2);
  norm n = {x,
            test_input(ACL_FLOAT, DIMS(64), TEST_DENSE, -1, 1),
            .y = x,
            .rstd = test_output(ACL_FLOAT, DIMS(2, 3, 4), TEST_DENSE),
            .length = 64,
            .run = 1};
  assert_ok(TEST_RUN(aclnnRmsNorm, x->handle, n.gamma->handle, EPSILON, x->handle, n.rstd->handle));
  assert_int_equal(test_workspace_size, 0);
  check(n, 1e-6);
}

static aclTensor *describe(test_dims shape, const int64_t *strides, void *address) {
  aclTensor *tensor = aclCreateTensor(shape.dims, shape.rank, ACL_FLOAT, strides, 0, ACL_FORMAT_ND,
                                      shape.dims, shape.rank, address);
  assert_non_null(tensor);
  return tensor;
}

static void add_rms_norm_with_aliases_and_a_garbage_stride(void **state) {
  (void)state;
  for (int aliasing = 0; aliasing < 9; ++aliasing) {
    const aclDataType dtype = types[aliasing / 3];
    test_tensor *a = test_input(dtype, DIMS(3, 2, 5, 44), TEST_DENSE, -2, 2);
    test_tensor *b = test_input(dtype, a->shape, TEST_DENSE, -2, 2);
    test_tensor *sum = aliasing % 3 ? a : test_output(dtype, a->shape, TEST_PADDED);
    norm n = {sum,
              test_input(dtype, DIMS(44), TEST_DENSE, -1, 1),
              .y = aliasing % 3 == 2 ? a : b,
              .rstd = test_output(ACL_FLOAT, DIMS(3, 2, 5, 1), TEST_DENSE),
              .length = 44,
              .run = 1};
    aclTensor *rstd = describe(n.rstd->shape, (int64_t[]){INT64_C(1) << 45, 5, 1, 1},
                               (float *)n.rstd->device + n.rstd->offset);
    assert_ok(TEST_RUN(aclnnAddRmsNorm, a->handle, b->handle, n.gamma->handle, EPSILON, n.y->handle,
                       rstd, sum->handle));
    assert_ok(aclDestroyTensor(rstd));
    for (int64_t i = 0; i < a->numel; ++i)
      sum->values[i] = test_round(dtype, a->values[i] + b->values[i]);
    if (sum != n.y) test_check(sum, 0);
    check(n, 1e-6);
  }
}

static void group_norm_in_every_type_and_layout(void **state) {
  (void)state;
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
      const test_tensor *x = test_input(types[t], DIMS(2, 6, 3, 7), layout, -1, 3);
      const norm n = {x,
                      layout & 1 ? test_input(types[t], DIMS(6), layout, -1, 1) : NULL,
                      layout & 2 ? test_input(types[t], DIMS(6), layout, -1, 1) : NULL,
                      test_output(types[t], x->shape, layout),
                      test_output(types[t], DIMS(2, 3), layout),
                      test_output(types[t], DIMS(2, 3), layout),
                      .length = 42,
                      .run = 21,
                      .centered = true};
      assert_ok(TEST_RUN(aclnnGroupNorm, x->handle, handle(n.gamma), handle(n.beta), 2, 6, 21, 3,
                         EPSILON, n.y->handle, n.mean->handle, n.rstd->handle));
      check(n, tolerance(types[t]));
    }
  }
}

// llama.cpp leaves the element size out when it places the statistics.
static void group_norm_with_misaligned_overlapping_statistics(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_FLOAT, DIMS(1, 10, 4, 4), TEST_DENSE, -1, 1);
  const norm n = {x, .y = test_output(ACL_FLOAT, x->shape, TEST_DENSE), .length = 32,
                  .centered = true};
  char *block = test_allocate_device(128);
  aclTensor *mean = describe(DIMS(1, 5), (int64_t[]){5, 1}, block);
  aclTensor *rstd = describe(DIMS(1, 5), (int64_t[]){5, 1}, block + 5);
  assert_ok(TEST_RUN(aclnnGroupNorm, x->handle, NULL, NULL, 1, 10, 16, 5, EPSILON, n.y->handle,
                     mean, rstd));
  assert_ok(aclDestroyTensor(mean));
  assert_ok(aclDestroyTensor(rstd));
  check(n, 1e-6);
}

static void bad_input_is_named(void **state) {
  (void)state;
  aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 6), TEST_DENSE, 0, 1)->handle;
  aclTensor *five = test_input(ACL_FLOAT, DIMS(5), TEST_DENSE, 0, 1)->handle;
  aclTensor *six = test_input(ACL_FLOAT, DIMS(6), TEST_DENSE, 0, 1)->handle;
  assert_fails(TEST_RUN(aclnnRmsNorm, x, five, EPSILON, x, NULL), 161002, "gamma");
  assert_fails(TEST_RUN(aclnnRmsNorm, x, six, EPSILON, x, five), 161002, "rstdOut");
  assert_fails(TEST_RUN(aclnnAddRmsNorm, x, six, six, EPSILON, x, NULL, x), 161002, "x2");
  assert_fails(TEST_RUN(aclnnLayerNorm, x, test_ints(DIMS(1, 2, 6)), NULL, NULL, 0, x, NULL, NULL),
               161002, "normalizedShape");
  assert_fails(TEST_RUN(aclnnLayerNorm, x, test_ints(DIMS(6)), NULL, five, 0, x, NULL, NULL),
               161002, "bias");
  assert_fails(TEST_RUN(aclnnGroupNorm, x, NULL, NULL, 2, 6, 1, 4, 0, x, NULL, NULL), 161002,
               "group is 4");
  assert_fails(TEST_RUN(aclnnGroupNorm, x, NULL, NULL, 2, 6, INT64_MAX, 2, 0, x, NULL, NULL),
               161002, "HxW");
  assert_fails(TEST_RUN(aclnnGroupNorm, x, five, NULL, 2, 6, 1, 2, 0, x, NULL, NULL), 161002,
               "gamma");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(lengths_around_the_vector_width),
      TEST_CASE(every_type_and_layout),
      TEST_CASE(a_large_mean_does_not_cancel),
      TEST_CASE(rms_norm_in_place_with_rstd_of_another_rank),
      TEST_CASE(add_rms_norm_with_aliases_and_a_garbage_stride),
      TEST_CASE(group_norm_in_every_type_and_layout),
      TEST_CASE(group_norm_with_misaligned_overlapping_statistics),
      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
