// Pooling over two dimensions, against loops over every tap.
#include <math.h>

#include "aclnnop/aclnn_avgpool2d.h"
#include "aclnnop/aclnn_avgpool2d_backward.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_max_pool2d_with_indices.h"
#include "aclnnop/aclnn_max_pool2d_with_indices_backward.h"
#include "aclnnop/aclnn_max_unpool2d.h"
#include "support/tensors.h"

typedef struct pooling {
  test_dims kernel, stride, padding, dilation;
  bool ceil_mode;
  test_tensor *x, *y;
} pooling;

static pooling random_pooling(int round, int64_t dilation_max) {
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_FLOAT, ACL_BF16, ACL_DOUBLE};
  pooling p = {DIMS(0, 0), DIMS(0, 0), DIMS(0, 0), DIMS(0, 0), .ceil_mode = round % 2};
  test_dims in = DIMS(test_random_integer(0, 7) ? 2 : 0, 3, 0, 0), out = in;
  for (int a = 0; a < 2; ++a) {
    p.kernel.dims[a] =
        test_random_integer(1, 4) + (round % 40 == 5 ? 6 : 0);  // some for a GPU's warp
    p.dilation.dims[a] = test_random_integer(1, dilation_max);
    const int64_t stride = p.stride.dims[a] = test_random_integer(1, 3);
    const int64_t pad = p.padding.dims[a] = test_random_integer(0, p.kernel.dims[a] / 2);
    const int64_t extent = (p.kernel.dims[a] - 1) * p.dilation.dims[a] + 1;
    const int64_t size = in.dims[2 + a] = extent + test_random_integer(0, a ? 40 : 4);
    const double steps = (double)(size + 2 * pad - extent) / (double)stride;
    const int64_t last = (int64_t)(p.ceil_mode ? ceil(steps) : floor(steps));
    out.dims[2 + a] = last + (last * stride < size + pad);
  }
  p.x = test_input(dtypes[round % 5], in, (test_layout)(round % 4), -4, 4);
  p.y = test_output(dtypes[round % 5], out, (test_layout)(round / 4 % 4));
  return p;
}

typedef struct summary {
  double sum, max;
  int64_t position, inside, padded;
} summary;

static summary summarise(const pooling *p, int64_t output) {
  summary s = {.position = -1};
  int64_t index[4];
  test_unravel(p->y->shape, output, index);
  const int64_t height = p->x->shape.dims[2], width = p->x->shape.dims[3];
  const double *plane = p->x->values + (index[0] * 3 + index[1]) * height * width;
  for (int64_t i = 0; i < p->kernel.dims[0]; ++i) {
    for (int64_t j = 0; j < p->kernel.dims[1]; ++j) {
      const int64_t h = index[2] * p->stride.dims[0] - p->padding.dims[0] + i * p->dilation.dims[0];
      const int64_t w = index[3] * p->stride.dims[1] - p->padding.dims[1] + j * p->dilation.dims[1];
      s.padded += h < height + p->padding.dims[0] && w < width + p->padding.dims[1];
      if (h < 0 || h >= height || w < 0 || w >= width) continue;
      const double value = plane[h * width + w];
      s.sum += value;
      if (s.inside++ == 0 || value > s.max || isnan(value)) {
        s.max = value;
        s.position = h * width + w;
      }
    }
  }
  return s;
}

static void averages_match(void **state) {
  (void)state;
  for (int round = 0; round < 120; ++round) {
    const pooling p = random_pooling(round, 1);
    const bool counts_padding = round % 3 == 0;
    const int64_t divisor = round % 7 ? 0 : -3;
    assert_ok(TEST_RUN(aclnnAvgPool2d, p.x->handle, test_ints(p.kernel), test_ints(p.stride),
                       test_ints(p.padding), p.ceil_mode, counts_padding, divisor, 0, p.y->handle));
    for (int64_t i = 0; i < p.y->numel; ++i) {
      const summary s = summarise(&p, i);
      p.y->values[i] = s.sum / (double)(divisor ? divisor : counts_padding ? s.padded : s.inside);
    }
    test_check(p.y, p.y->dtype == ACL_DOUBLE ? 1e-14 : 2e-6);
    test_release_all();
  }
}

static void maxima_match_with_ties_and_nan(void **state) {
  (void)state;
  for (int round = 0; round < 240; ++round) {
    const pooling p = random_pooling(round, round < 120 ? 3 : 1);
    const double nan_from = round < 120 ? 3.8 : 3.99, lowest_up_to = round < 120 ? -1 : -3;
    for (int64_t i = 0; i < p.x->numel; ++i) {
      double *x = &p.x->values[i];
      *x = *x > nan_from ? NAN : *x < lowest_up_to ? -INFINITY : floor(*x);
    }
    test_upload(p.x);
    test_tensor *at = test_output(round % 3 ? ACL_INT32 : ACL_INT64, p.y->shape, TEST_DENSE);
    test_tensor *plain = test_output(p.y->dtype, p.y->shape, TEST_DENSE);
    const int64_t *pad = p.padding.dims;
    assert_ok(TEST_RUN(aclnnMaxPool2dWithIndices, p.x->handle, test_ints(p.kernel),
                       test_ints(p.stride), test_ints(p.padding), test_ints(p.dilation),
                       p.ceil_mode, p.y->handle, at->handle));
    assert_ok(TEST_RUN(aclnnMaxPool, p.x->handle, test_ints(p.kernel), test_ints(p.stride), 0,
                       test_ints(DIMS(pad[0], pad[1], pad[0], pad[1])), test_ints(p.dilation),
                       p.ceil_mode, plain->handle));
    for (int64_t i = 0; i < p.y->numel; ++i) {
      const summary s = summarise(&p, i);
      p.y->values[i] = plain->values[i] = s.max;
      at->values[i] = (double)s.position;
    }
    test_check(p.y, 0);
    test_check(plain, 0);
    test_check(at, 0);
    test_release_all();
  }
}

// Each is checked as the transpose of its pooling: tap by tap for the average, by position for the
// maximum.
static void gradients_match(void **state) {
  (void)state;
  for (int round = 0; round < 20; ++round) {
    const pooling p = random_pooling(round, 1);
    const int64_t width = p.x->shape.dims[3], inputs = p.x->shape.dims[2] * width;
    const int64_t outputs = p.y->shape.dims[2] * p.y->shape.dims[3];
    const test_tensor *dy = test_input(p.x->dtype, p.y->shape, test_any_layout(), -1, 1);
    test_tensor *at = test_output(ACL_INT32, p.y->shape, TEST_DENSE);
    test_tensor *by_mean = test_output(p.x->dtype, p.x->shape, TEST_DENSE);
    test_tensor *by_max = test_output(p.x->dtype, p.x->shape, TEST_DENSE);
    for (int64_t i = 0; i < dy->numel; ++i) {
      const summary s = summarise(&p, i);
      at->values[i] = (double)s.position;
      by_max->values[i / outputs * inputs + s.position] += dy->values[i];
      const int64_t top = i % outputs / p.y->shape.dims[3] * p.stride.dims[0] - p.padding.dims[0];
      const int64_t left = i % p.y->shape.dims[3] * p.stride.dims[1] - p.padding.dims[1];
      for (int64_t k = 0; k < inputs; ++k) {
        const int64_t down = k / width - top, across = k % width - left;
        if (down >= 0 && down < p.kernel.dims[0] && across >= 0 && across < p.kernel.dims[1])
          by_mean->values[i / outputs * inputs + k] += dy->values[i] / (double)s.inside;
      }
    }
    test_upload(at);
    aclIntArray *kernel = test_ints(p.kernel), *stride = test_ints(p.stride);
    assert_ok(TEST_RUN(aclnnAvgPool2dBackward, dy->handle, p.x->handle, kernel, stride,
                       test_ints(p.padding), p.ceil_mode, false, 0, 0, by_mean->handle));
    assert_ok(TEST_RUN(aclnnMaxPool2dWithIndicesBackward, dy->handle, p.x->handle, at->handle,
                       kernel, stride, test_ints(p.padding), test_ints(p.dilation), p.ceil_mode,
                       by_max->handle));
    test_check(by_mean, 2e-6);
    test_check(by_max, 2e-6);
    test_release_all();
  }
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  const aclTensor *x = test_input(ACL_FLOAT, DIMS(1, 4, 4), TEST_DENSE, 0, 1)->handle;
  aclTensor *y = test_output(ACL_FLOAT, DIMS(1, 2, 2), TEST_DENSE)->handle;
  const aclIntArray *zero = test_ints(DIMS(0)), *one = test_ints(DIMS(1));
  const aclIntArray *two = test_ints(DIMS(2)), *five = test_ints(DIMS(5));
  assert_ok(TEST_RUN(aclnnMaxPool, x, two, test_ints(NO_DIMS), 0, zero, one, 0, y));
  assert_fails(TEST_RUN(aclnnMaxPool, x, zero, two, 0, zero, one, 0, y), 161002, "kernelShape");
  assert_fails(TEST_RUN(aclnnMaxPool, x, five, two, 0, zero, one, 0, y), 161002, "spans 5");
  assert_fails(TEST_RUN(aclnnMaxPool, x, two, two, 1, zero, one, 0, y), 161002, "autoPad");
  assert_fails(TEST_RUN(aclnnMaxPool, x, two, two, 0, two, one, 0, y), 161002,
               "half of the window");
  assert_fails(TEST_RUN(aclnnMaxPool, x, two, one, 0, zero, one, 0, y), 161002, "out");
  assert_fails(TEST_RUN(aclnnMaxPool2dWithMask, x, two, two, zero, one, false, y,
                        test_output(ACL_INT8, DIMS(15), TEST_DENSE)->handle),
               161002, "indices has the shape [15]");
}

static void a_position_out_of_range_writes_nothing(void **state) {
  (void)state;
  const test_tensor *x = test_input(ACL_FLOAT, DIMS(2, 1, 1), TEST_DENSE, 1, 2);
  const test_tensor *at = test_input_values(ACL_INT64, x->shape, TEST_DENSE, (double[]){0, 4});
  const test_tensor *y = test_input(ACL_FLOAT, DIMS(2, 2, 2), TEST_DENSE, 1, 2);
  assert_fails(TEST_RUN(aclnnMaxUnpool2d, x->handle, at->handle, test_ints(DIMS(2, 2)), y->handle),
               507035, "element 1 of indices is 4");
  test_check(y, 0);
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(averages_match),
      TEST_CASE(maxima_match_with_ties_and_nan),
      TEST_CASE(gradients_match),
      TEST_CASE(bad_arguments_are_named),
      TEST_CASE(a_position_out_of_range_writes_nothing),
  };
  return TEST_MAIN(cases);
}
