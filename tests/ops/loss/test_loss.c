// Cross entropy against scalar loops in double, and classes that are out of range.
#include <math.h>

#include "aclnnop/aclnn_nll_loss.h"
#include "aclnnop/aclnn_nll_loss_backward.h"
#include "aclnnop/aclnn_softmax_cross_entropy_with_logits.h"
#include "support/tensors.h"

static void check_cross_entropy(aclDataType dtype, int64_t classes, test_layout layout) {
  test_tensor *x = test_input(dtype, DIMS(3, classes), layout, -100, 100);
  test_tensor *labels = test_input(dtype, x->shape, TEST_DENSE, 0, 1);
  if (classes > 1) {
    x->values[0] = -INFINITY;
    labels->values[0] = 0;
    test_upload(x);
    test_upload(labels);
  }
  test_tensor *loss = test_output(dtype, DIMS(3), layout);
  test_tensor *backprop = test_output(dtype, x->shape, layout);
  assert_ok(TEST_RUN(aclnnSoftmaxCrossEntropyWithLogits, x->handle, labels->handle, loss->handle,
                     backprop->handle));
  for (int64_t row = 0; row < 3; ++row) {
    double sum = 0;
    for (int64_t i = row * classes; i < (row + 1) * classes; ++i) sum += exp(x->values[i]);
    for (int64_t i = row * classes; i < (row + 1) * classes; ++i) {
      if (labels->values[i] != 0)
        loss->values[row] -= labels->values[i] * (x->values[i] - log(sum));
      backprop->values[i] = exp(x->values[i]) / sum - labels->values[i];
    }
  }
  test_check(loss, dtype == ACL_DOUBLE ? 1e-12 : 2e-6);
  test_check(backprop, dtype == ACL_DOUBLE ? 1e-12 : 2e-6);
}

static void cross_entropy_of_large_scores(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};
  const int64_t widths[] = {1, 7, 16, 33, 200};
  for (int i = 0; i < 20; ++i)
    check_cross_entropy(types[i % 4], widths[i % 5], (test_layout)(i / 5));
}

static void likelihoods_are_weighted_and_ignored(void **state) {
  (void)state;
  enum { SAMPLES = 9, CLASSES = 7, IGNORED = 2, NO_REDUCTION = 0 };
  const test_tensor *x = test_input(ACL_FLOAT16, DIMS(SAMPLES, CLASSES), TEST_PERMUTED, -5, 0);
  const test_tensor *weights = test_input(ACL_FLOAT16, DIMS(CLASSES), TEST_DENSE, 0, 1);
  const test_tensor *dy = test_input(ACL_FLOAT16, DIMS(SAMPLES), TEST_DENSE, -1, 1);
  const test_tensor *target = test_input_values(ACL_INT64, DIMS(SAMPLES), TEST_DENSE,
                                                (double[]){0, 6, IGNORED, 3, 3, 1, 5, 4, 6});
  test_tensor *losses = test_output(ACL_FLOAT16, DIMS(SAMPLES), TEST_DENSE);
  test_tensor *dx = test_output(ACL_FLOAT16, x->shape, TEST_DENSE);
  aclTensor *total = test_output(ACL_FLOAT16, NO_DIMS, TEST_DENSE)->handle;
  assert_ok(TEST_RUN(aclnnNLLLoss, x->handle, target->handle, weights->handle, NO_REDUCTION,
                     IGNORED, losses->handle, total));
  assert_ok(TEST_RUN(aclnnNLLLossBackward, dy->handle, x->handle, target->handle, weights->handle,
                     NO_REDUCTION, IGNORED, total, dx->handle));
  for (int64_t i = 0; i < SAMPLES; ++i) {
    const int64_t chosen = (int64_t)target->values[i];
    if (chosen == IGNORED) continue;
    losses->values[i] = -weights->values[chosen] * x->values[i * CLASSES + chosen];
    dx->values[i * CLASSES + chosen] = -weights->values[chosen] * dy->values[i];
  }
  test_check(losses, 0);
  test_check(dx, 0);
}

static void a_bad_class_writes_nothing(void **state) {
  (void)state;
  aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, -1, 0)->handle;
  aclTensor *one = test_input(ACL_FLOAT, NO_DIMS, TEST_DENSE, 1, 1)->handle;
  aclTensor *target = test_input_values(ACL_INT64, DIMS(2), TEST_DENSE, (double[]){0, 3})->handle;
  test_tensor *out = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 5, 9);
  assert_fails(TEST_RUN(aclnnNLLLossBackward, one, x, target, NULL, 1, -100, one, out->handle),
               507035, "target holds 3");
  test_check(out, 0);
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(cross_entropy_of_large_scores),
                                     TEST_CASE(likelihoods_are_weighted_and_ignored),
                                     TEST_CASE(a_bad_class_writes_nothing)};
  return TEST_MAIN(cases);
}
