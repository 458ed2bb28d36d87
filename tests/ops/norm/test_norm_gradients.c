// The gradients of softmax and of the norms against scalar loops in double, on rows of every class
// of length that a device treats apart.
#include <math.h>

#include "aclnnop/aclnn_batch_norm.h"
#include "aclnnop/aclnn_batch_norm_backward.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_layer_norm_backward.h"
#include "aclnnop/aclnn_logsoftmax_backward.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_softmax_backward.h"
#include "support/tensors.h"

#define EPSILON 1e-5

static const struct {
  aclDataType dtype;
  int64_t rows, length;
  test_layout layout;
} row_cases[] = {{ACL_FLOAT, 70, 21, TEST_GAPPED},
                 {ACL_FLOAT16, 35, 200, TEST_DENSE},
                 {ACL_FLOAT, 2, 2100, TEST_DENSE},
                 {ACL_BF16, 1, 16392, TEST_DENSE}};

static void softmax_gradients(void **state) {
  (void)state;
  for (size_t c = 0; c < 2 * BELAY_COUNT_OF(row_cases); ++c) {
    const bool is_log = c % 2;
    const int64_t length = row_cases[c / 2].length;
    const test_dims shape = DIMS(row_cases[c / 2].rows, length);
    const aclDataType dtype = row_cases[c / 2].dtype;
    const test_tensor *dy = test_input(dtype, shape, row_cases[c / 2].layout, -1, 1);
    const test_tensor *y =
        test_input(dtype, shape, TEST_DENSE, is_log ? -9 : 0, is_log ? -4 : 0.01);
    test_tensor *dx = test_output(dtype, shape, row_cases[c / 2].layout);
    assert_ok(is_log ? TEST_RUN(aclnnLogSoftmaxBackward, dy->handle, y->handle, 1, dx->handle)
                     : TEST_RUN(aclnnSoftmaxBackward, dy->handle, y->handle, 1, dx->handle));
    for (int64_t first = 0; first < dx->numel; first += length) {
      double sum = 0;
      for (int64_t i = first; i < first + length; ++i)
        sum += dy->values[i] * (is_log ? 1 : y->values[i]);
      for (int64_t i = first; i < first + length; ++i)
        dx->values[i] =
            is_log ? dy->values[i] - exp(y->values[i]) * sum : y->values[i] * (dy->values[i] - sum);
    }
    test_check(dx, 2e-6);
  }
}

// Element i has the statistics i / group_run % groups, and the weight i / weight_run % weights.
typedef struct norm {
  const test_tensor *dy, *x, *gamma, *mean, *rstd;
  test_tensor *dx, *dgamma, *dbeta;
  int64_t group_run, weight_run;
} norm;

static norm make_norm(const test_tensor *x, test_layout layout, test_dims statistics,
                      int64_t weights) {
  return (norm){.dy = test_input(x->dtype, x->shape, layout, -1, 1),
                .x = x,
                .gamma = test_input(x->dtype, DIMS(weights), TEST_DENSE, -1, 1),
                .mean = test_output(ACL_FLOAT, statistics, TEST_DENSE),
                .rstd = test_output(ACL_FLOAT, statistics, TEST_DENSE),
                .dx = test_output(x->dtype, x->shape, layout),
                .dgamma = test_output(x->dtype, DIMS(weights), TEST_DENSE),
                .dbeta = test_output(x->dtype, DIMS(weights), TEST_DENSE)};
}

static void check_norm(const norm *n) {
  const int64_t groups = n->mean->numel, count = n->x->numel;
  const double share = (double)groups / (double)count, *x = n->x->values, *dy = n->dy->values;
  double *mean = n->mean->values, *rstd = n->rstd->values;
  double *plain = test_allocate((size_t)groups, sizeof *plain);
  double *product = test_allocate((size_t)groups, sizeof *product);
  for (int64_t i = 0; i < count; ++i) mean[i / n->group_run % groups] += x[i] * share;
  for (int64_t i = 0; i < count; ++i)
    rstd[i / n->group_run % groups] += pow(x[i] - mean[i / n->group_run % groups], 2) * share;
  for (int64_t g = 0; g < groups; ++g) rstd[g] = 1 / sqrt(rstd[g] + EPSILON);
  for (int pass = 0; pass < 2; ++pass) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t g = i / n->group_run % groups, w = i / n->weight_run % n->gamma->numel;
      const double unit = (x[i] - mean[g]) * rstd[g], weighted = dy[i] * n->gamma->values[w];
      if (pass == 1) {
        n->dx->values[i] = rstd[g] * (weighted - plain[g] - unit * product[g]);
        continue;
      }
      plain[g] += weighted * share;
      product[g] += weighted * unit * share;
      n->dgamma->values[w] += dy[i] * unit;
      n->dbeta->values[w] += dy[i];
    }
  }
  test_check(n->mean, 1e-6);
  test_check(n->dx, 2e-6);
  test_check(n->dgamma, 1e-5);
  test_check(n->dbeta, 1e-5);
}

static void layer_norm_gradients(void **state) {
  (void)state;
  aclBoolArray *all = aclCreateBoolArray((const bool[]){true, true, true}, 3);
  for (size_t c = 0; c < BELAY_COUNT_OF(row_cases); ++c) {
    const int64_t rows = row_cases[c].rows, length = row_cases[c].length;
    const test_tensor *x =
        test_input(row_cases[c].dtype, DIMS(rows, length), row_cases[c].layout, -2, 3);
    norm n = make_norm(x, row_cases[c].layout, DIMS(rows, 1), length);
    n.group_run = length;
    n.weight_run = 1;
    aclIntArray *tail = test_ints(DIMS(length));
    assert_ok(TEST_RUN(aclnnLayerNorm, x->handle, tail, NULL, NULL, EPSILON, n.dx->handle,
                       n.mean->handle, n.rstd->handle));
    assert_ok(TEST_RUN(aclnnLayerNormBackward, n.dy->handle, x->handle, tail, n.mean->handle,
                       n.rstd->handle, n.gamma->handle, n.gamma->handle, all, n.dx->handle,
                       n.dgamma->handle, n.dbeta->handle));
    check_norm(&n);
  }
  aclDestroyBoolArray(all);
}

static void batch_norm_gradients(void **state) {
  (void)state;
  aclBoolArray *all = aclCreateBoolArray((const bool[]){true, true, true}, 3);
  const test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 3, 90), TEST_DENSE, -2, 3);
  norm n = make_norm(x, TEST_PADDED, DIMS(3), 3);
  n.group_run = n.weight_run = 90;
  assert_ok(TEST_RUN(aclnnBatchNorm, x->handle, NULL, NULL, NULL, NULL, true, 0.1, EPSILON,
                     n.dx->handle, n.mean->handle, n.rstd->handle));
  assert_ok(TEST_RUN(aclnnBatchNormBackward, n.dy->handle, x->handle, n.gamma->handle, NULL, NULL,
                     n.mean->handle, n.rstd->handle, true, EPSILON, all, n.dx->handle,
                     n.dgamma->handle, n.dbeta->handle));
  check_norm(&n);
  aclDestroyBoolArray(all);
}

// Fusion folds casts and copies into these kernels, so it changes no bit only if this holds.
static void bits_depend_on_neither_type_nor_layout(void **state) {
  (void)state;
  for (size_t c = 0; c < BELAY_COUNT_OF(row_cases); ++c) {
    const test_dims shape = DIMS(1, (row_cases[c].length + 7) / 8 * 8);
    const test_tensor *narrow = test_input(ACL_FLOAT16, shape, TEST_DENSE, -5, 5);
    const test_tensor *wide = test_input_values(ACL_FLOAT, shape, TEST_GAPPED, narrow->values);
    const test_tensor *y = test_output(ACL_FLOAT, shape, TEST_DENSE);
    assert_ok(TEST_RUN(aclnnSoftmax, narrow->handle, 1, y->handle));
    const double *expected = test_download(y);
    assert_ok(TEST_RUN(aclnnSoftmax, wide->handle, 1, y->handle));
    assert_memory_equal(test_download(y), expected, (size_t)y->numel * sizeof *expected);
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(softmax_gradients), TEST_CASE(layer_norm_gradients),
                                     TEST_CASE(batch_norm_gradients),
                                     TEST_CASE(bits_depend_on_neither_type_nor_layout)};
  return TEST_MAIN(cases);
}
