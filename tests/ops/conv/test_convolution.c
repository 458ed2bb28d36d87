// Convolution, its gradients and Im2col, against loops over every product.
#include <math.h>

#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_convolution_backward.h"
#include "aclnnop/aclnn_im2col.h"
#include "aclnnop/aclnn_im2col_backward.h"
#include "support/tensors.h"

// `large` and `small` are the planes before and after an ordinary convolution.
typedef struct layer {
  int64_t batch, groups, inputs, outputs;
  test_dims large, kernel, stride, padding, dilation;
} layer;

typedef struct operands {
  test_tensor *x, *w, *y;
} operands;

static int64_t numel_of(test_dims shape) {
  int64_t numel = 1;
  for (int64_t i = 0; i < shape.rank; ++i) numel *= shape.dims[i];
  return numel;
}

static test_dims stacked(int64_t first, int64_t second, test_dims plane) {
  return (test_dims){plane.rank + 2, {first, second, plane.dims[0], plane.dims[1], plane.dims[2]}};
}

// The small plane, and what is left over of the large one.
static test_dims small_plane(const layer *l, test_dims *out_rest) {
  test_dims small = *out_rest = l->large;
  for (int64_t a = 0; a < small.rank; ++a) {
    const int64_t slack = l->large.dims[a] + 2 * l->padding.dims[a] -
                          (l->kernel.dims[a] - 1) * l->dilation.dims[a] - 1;
    small.dims[a] = slack / l->stride.dims[a] + 1;
    out_rest->dims[a] = slack % l->stride.dims[a];
  }
  return small;
}

// The position in the large plane that a tap of an output meets, or -1.
static int64_t meeting(const layer *l, test_dims small, int64_t output, int64_t tap) {
  int64_t o[3], k[3], position = 0;
  test_unravel(small, output, o);
  test_unravel(l->kernel, tap, k);
  for (int64_t a = 0; a < small.rank; ++a) {
    const int64_t at = o[a] * l->stride.dims[a] - l->padding.dims[a] + k[a] * l->dilation.dims[a];
    if (at < 0 || at >= l->large.dims[a]) return -1;
    position = position * l->large.dims[a] + at;
  }
  return position;
}

// Adds to each of `made` the products of the other two of `given`.
static void multiply(const layer *l, test_dims small, operands given, operands made) {
  const int64_t large = numel_of(l->large), taps = numel_of(l->kernel), outputs = numel_of(small);
  for (int64_t pair = 0; pair < outputs * taps; ++pair) {
    const int64_t position = meeting(l, small, pair / taps, pair % taps);
    for (int64_t plane = 0; position >= 0 && plane < given.y->numel / outputs; ++plane) {
      const int64_t y = plane * outputs + pair / taps;
      int64_t x = plane / l->outputs * l->inputs * large + position;
      int64_t w = plane % (l->groups * l->outputs) * l->inputs * taps + pair % taps;
      for (int64_t c = 0; c < l->inputs; ++c, x += large, w += taps) {
        made.y->values[y] += given.x->values[x] * given.w->values[w];
        made.x->values[x] += given.y->values[y] * given.w->values[w];
        made.w->values[w] += given.x->values[x] * given.y->values[y];
      }
    }
  }
}

static void check_layer(const layer *l, aclDataType dtype) {
  test_dims rest;
  const test_dims small = small_plane(l, &rest);
  const test_dims shapes[] = {stacked(l->batch, l->groups * l->inputs, l->large),
                              stacked(l->groups * l->outputs, l->inputs, l->kernel),
                              stacked(l->batch, l->groups * l->outputs, small)};
  test_tensor *in[3], *out[3];
  const double range = dtype == ACL_INT64 ? 1000 : 1;
  for (int i = 0; i < 3; ++i) {
    in[i] = test_input(dtype, shapes[i], test_any_layout(), -range, range);
    out[i] = test_output(dtype, shapes[i], test_any_layout());
  }
  multiply(l, small, (operands){in[0], in[1], in[2]}, (operands){out[0], out[1], out[2]});
  const double tolerance = dtype == ACL_DOUBLE ? 1e-13 : dtype == ACL_INT64 ? 0 : 2e-5;
  aclIntArray *stride = test_ints(l->stride), *padding = test_ints(l->padding);
  aclIntArray *dilation = test_ints(l->dilation);

  if (dtype != ACL_INT64) {
    aclBoolArray *mask = aclCreateBoolArray((const bool[]){true, true, false}, 3);
    assert_ok(TEST_RUN(aclnnConvolutionBackward, in[2]->handle, in[0]->handle, in[1]->handle, NULL,
                       stride, padding, dilation, false, NULL, l->groups, mask, 0, out[0]->handle,
                       out[1]->handle, NULL));
    assert_ok(aclDestroyBoolArray(mask));
    test_check(out[0], tolerance);
    test_check(out[1], tolerance);
  }
  for (int transposed = 0; transposed < 2; ++transposed) {
    test_tensor *result = out[transposed ? 0 : 2];
    const int64_t channels = result->shape.dims[1];
    const test_tensor *bias = test_input(dtype, DIMS(channels), test_any_layout(), 1, 2 * range);
    const int64_t plane = numel_of(transposed ? l->large : small);
    for (int64_t i = 0; i < result->numel; ++i)
      result->values[i] += bias->values[i / plane % channels];
    assert_ok(TEST_RUN(aclnnConvolution, in[transposed ? 2 : 0]->handle, in[1]->handle,
                       bias->handle, stride, padding, dilation, transposed, test_ints(rest),
                       l->groups, result->handle, 0));
    test_check(result, tolerance);
  }
  test_release_all();
}

static layer random_layer(int64_t rank) {
  layer l = {.batch = test_random_integer(1, 3),
             .groups = test_random_integer(1, 5),
             .inputs = test_random_integer(1, 5),
             .outputs = test_random_integer(1, 7)};
  l.large.rank = l.kernel.rank = l.stride.rank = l.padding.rank = l.dilation.rank = rank;
  for (int64_t a = 0; a < rank; ++a) {
    l.kernel.dims[a] = test_random_integer(1, 5 - rank);
    l.stride.dims[a] = test_random_integer(1, 4);
    l.dilation.dims[a] = test_random_integer(1, 3);
    l.padding.dims[a] = test_random_integer(0, 4 - rank);
    const int64_t least = (l.kernel.dims[a] - 1) * l.dilation.dims[a] + 1 - 2 * l.padding.dims[a];
    l.large.dims[a] =
        (least > 1 ? least : 1) + test_random_integer(0, a == rank - 1 ? 60 / rank : 3);
  }
  return l;
}

static void random_layers_match(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_FLOAT, ACL_BF16,
                                ACL_FLOAT, ACL_DOUBLE,  ACL_INT64};
  for (int i = 0; i < 147; ++i) {
    const layer l = random_layer(1 + i % 3);
    check_layer(&l, dtypes[i % 7]);
  }
}

static void layers_larger_than_a_block_match(void **state) {
  (void)state;
  const test_dims one = DIMS(1, 1), two = DIMS(2, 2);
  const layer layers[] = {
      {3, 1, 33, 11, DIMS(7, 7), DIMS(3, 3), one, one, one},          // depth, and pixels
      {1, 1, 3, 401, DIMS(5, 4), DIMS(1, 1), one, DIMS(0, 0), one},   // channels
      {2, 1, 3, 8, DIMS(30, 37), DIMS(7, 7), two, DIMS(3, 3), one},   // a network's first layer
      {1, 2, 2, 3, DIMS(330), DIMS(300), DIMS(1), DIMS(2), DIMS(1)},  // taps
      {2, 6, 1, 1, DIMS(40, 41), DIMS(3, 3), one, one, one},          // depthwise
      {1, 1, 3, 5, DIMS(16, 24), DIMS(8, 8), DIMS(8, 8), DIMS(0, 0), one},  // patches
      {0, 2, 3, 3, DIMS(4, 4), DIMS(3, 3), one, one, one},                  // no batch
      {2, 1, 0, 3, DIMS(4, 4), DIMS(3, 3), one, one, one},                  // no input channels
  };
  for (size_t i = 0; i < BELAY_COUNT_OF(layers); ++i) check_layer(&layers[i], ACL_FLOAT);
}

// Output channels go in the lanes when there are enough of them, and pixels are then sorted by the
// taps that they have.
static void layers_with_many_outputs_match(void **state) {
  (void)state;
  for (int i = 0; i < 36; ++i) {
    layer l = random_layer(1 + i % 3);
    l.groups = 1 + i % 2;
    l.outputs = 16 * test_random_integer(2, 6) - test_random_integer(0, 3);
    check_layer(&l, i % 5 ? ACL_FLOAT : i % 2 ? ACL_FLOAT16 : ACL_BF16);
  }
  const test_dims one = DIMS(1, 1), two = DIMS(2, 2), three = DIMS(3, 3);
  const layer layers[] = {
      {2, 1, 47, 63, DIMS(7, 7), three, one, one, one},   // depth
      {3, 1, 3, 48, DIMS(19, 23), three, one, one, one},  // blocks that cut rows and images
      {2, 1, 48, 48, DIMS(9, 12), three, two, one, one},  // gaps in the gradient's planes
      {1, 1, 4, 64, DIMS(17, 20), DIMS(7, 7), two, three, one},
      {1, 1, 5, 64, DIMS(5, 4), two, one, three, one},                // windows of padding alone
      {1, 1, 2, 64, DIMS(40), DIMS(31), DIMS(1), DIMS(15), DIMS(1)},  // too many kinds of edge
  };
  for (size_t i = 0; i < BELAY_COUNT_OF(layers); ++i) check_layer(&layers[i], ACL_FLOAT);
}

static void pointwise_layers_match(void **state) {
  (void)state;
  for (int i = 0; i < 40; ++i) {
    const layer l = {.batch = 1 + i % 2,
                     .groups = 1 + i % 3 / 2,
                     .inputs = i % 8 ? test_random_integer(5, 20) : test_random_integer(161, 400),
                     .outputs = i == 8 ? 700 : test_random_integer(1, 15),
                     DIMS(i == 8 ? 16 : test_random_integer(1, 150)),
                     DIMS(1),
                     DIMS(1),
                     DIMS(0),
                     DIMS(1)};
    check_layer(&l, ACL_FLOAT);
  }
}

static void depthwise_layers_match(void **state) {
  (void)state;
  for (int i = 0; i < 72; ++i) {
    const int64_t height = (int64_t[]){1, 2, 3, 3, 5, 7}[i % 6], stride = 1 + i / 6 % 2;
    const int64_t width = i % 4 ? height : test_random_integer(1, 4), dilation = i % 5 ? 1 : 2;
    const layer l = {
        .batch = test_random_integer(1, 2),
        .groups = test_random_integer(1, 3),
        .inputs = 1,
        .outputs = i % 7 ? 1 : 3,
        DIMS(height + test_random_integer(0, 20), width * dilation + test_random_integer(0, 36)),
        DIMS(height, width),
        DIMS(stride, stride),
        DIMS(i == 2 ? 12 : test_random_integer(0, 3), test_random_integer(0, 3)),
        DIMS(1, dilation)};
    check_layer(&l, ACL_FLOAT);
  }
}

// The loads run over into neighbouring rows and planes, which must not show in the result.
static void padding_hides_what_lies_there(void **state) {
  (void)state;
  for (int64_t outputs = 1; outputs < 8; outputs += 6) {
    test_tensor *x = test_input(ACL_FLOAT, DIMS(3, 1, 40), TEST_DENSE, 1, 1);
    for (int i = 0; i < 40; ++i) x->values[i] = x->values[80 + i] = NAN;
    test_upload(x);
    const test_tensor *w = test_input(ACL_FLOAT, DIMS(outputs, 1, 3), TEST_DENSE, 1, 1);
    test_tensor *y = test_output(ACL_FLOAT, DIMS(3, outputs, 41), TEST_DENSE);
    aclIntArray *one = test_ints(DIMS(1));
    assert_ok(TEST_RUN(aclnnConvolution, x->handle, w->handle, NULL, one, test_ints(DIMS(2, 1)),
                       one, false, NULL, 1, y->handle, 0));
    for (int64_t i = 0; i < y->numel; ++i) {
      const double taps = i % 41 == 0 ? 1 : i % 41 == 1 || i % 41 == 40 ? 2 : 3;
      y->values[i] = i / (41 * outputs) == 1 ? taps : NAN;
    }
    test_check(y, 0);
  }
}

static void depthwise_padding_hides_other_planes(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT, DIMS(1, 3, 9, 9), TEST_DENSE, 1, 1);
  for (int i = 0; i < 81; ++i) x->values[i] = x->values[162 + i] = NAN;
  test_upload(x);
  const test_tensor *w = test_input(ACL_FLOAT, DIMS(3, 1, 3, 3), TEST_DENSE, 1, 1);
  test_tensor *y = test_output(ACL_FLOAT, x->shape, TEST_DENSE);
  aclIntArray *one = test_ints(DIMS(1, 1));
  assert_ok(TEST_RUN(aclnnConvolution, x->handle, w->handle, NULL, one, one, one, false, NULL, 3,
                     y->handle, 0));
  for (int i = 0; i < 243; ++i) {
    const int row = i / 9 % 9, column = i % 9;
    y->values[i] = i / 81 == 1 ? (row % 8 ? 3.0 : 2.0) * (column % 8 ? 3 : 2) : NAN;
  }
  test_check(y, 0);
}

static void im2col_gathers_each_window(void **state) {
  (void)state;
  for (int i = 0; i < 24; ++i) {
    const layer l = random_layer(2);
    const aclDataType dtype = (aclDataType[]){ACL_FLOAT, ACL_FLOAT16, ACL_INT8}[i % 3];
    test_dims rest;
    const test_dims small = small_plane(&l, &rest);
    const int64_t taps = numel_of(l.kernel), outputs = numel_of(small);
    const test_tensor *x = test_input(dtype, stacked(l.batch, 2, l.large), test_any_layout(), 1, 9);
    test_tensor *y = test_output(dtype, DIMS(l.batch, 2 * taps, outputs), test_any_layout());
    assert_ok(TEST_RUN(aclnnIm2col, x->handle, test_ints(l.kernel), test_ints(l.dilation),
                       test_ints(l.padding), test_ints(l.stride), y->handle));
    for (int64_t k = 0; k < y->numel; ++k) {
      const int64_t position = meeting(&l, small, k % outputs, k / outputs % taps);
      if (position >= 0)
        y->values[k] = x->values[k / outputs / taps * numel_of(l.large) + position];
    }
    test_check(y, 0);
    test_release_all();
  }
}

static void its_gradient_adds_each_window(void **state) {
  (void)state;
  for (int i = 0; i < 8; ++i) {
    const layer l = random_layer(2);
    test_dims rest;
    const test_dims small = small_plane(&l, &rest);
    const int64_t taps = numel_of(l.kernel), outputs = numel_of(small);
    const test_tensor *y =
        test_input(ACL_FLOAT, DIMS(l.batch, 2 * taps, outputs), test_any_layout(), -1, 1);
    test_tensor *x = test_output(ACL_FLOAT, stacked(l.batch, 2, l.large), test_any_layout());
    assert_ok(TEST_RUN(aclnnIm2colBackward, y->handle, test_ints(l.large), test_ints(l.kernel),
                       test_ints(l.dilation), test_ints(l.padding), test_ints(l.stride),
                       x->handle));
    for (int64_t k = 0; k < y->numel; ++k) {
      const int64_t position = meeting(&l, small, k % outputs, k / outputs % taps);
      if (position >= 0)
        x->values[k / outputs / taps * numel_of(l.large) + position] += y->values[k];
    }
    test_check(x, 2e-6);
    test_release_all();
  }
}

static int convolve(test_dims weight, test_dims stride, test_dims padding, bool transposed,
                    int64_t groups) {
  return TEST_RUN(aclnnConvolution, test_input(ACL_FLOAT, DIMS(1, 4, 5), TEST_DENSE, 0, 1)->handle,
                  test_input(ACL_FLOAT, weight, TEST_DENSE, 0, 1)->handle, NULL, test_ints(stride),
                  test_ints(padding), test_ints(DIMS(1)), transposed, test_ints(padding), groups,
                  test_output(ACL_FLOAT, DIMS(1, 4, 3), TEST_DENSE)->handle, 0);
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  const test_dims weight = DIMS(4, 4, 3), one = DIMS(1), zero = DIMS(0);
  assert_ok(convolve(weight, one, zero, false, 1));
  assert_fails(convolve(weight, one, zero, false, 0), 161002, "groups");
  assert_fails(convolve(weight, one, zero, false, 3), 161002, "groups is 3");
  assert_fails(convolve(weight, one, zero, false, 2), 161002, "input has 4 channels");
  assert_fails(convolve(weight, zero, zero, false, 1), 161002, "stride");
  assert_fails(convolve(weight, DIMS(1, 1), zero, false, 1), 161002, "stride is [1, 1]");
  assert_fails(convolve(weight, one, DIMS(-1), false, 1), 161002, "padding");
  assert_fails(convolve(weight, one, DIMS(INT32_MAX), false, 1), 161002, "the padded input");
  assert_fails(convolve(weight, one, one, false, 1), 161002, "output");
  assert_fails(convolve(weight, one, one, true, 1), 161002, "outputPadding");
  assert_fails(convolve(weight, DIMS(9), DIMS(20), true, 1), 161002, "outputPadding");
  assert_fails(convolve(DIMS(4, 4, 6), one, zero, false, 1), 161002, "weight spans 6");
  assert_fails(convolve(DIMS(4, 4, 0), one, zero, false, 1), 161002, "weight");
  assert_fails(convolve(DIMS(4, 4), one, zero, false, 1), 161002, "weight");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(random_layers_match),
      TEST_CASE(layers_larger_than_a_block_match),
      TEST_CASE(layers_with_many_outputs_match),
      TEST_CASE(pointwise_layers_match),
      TEST_CASE(depthwise_layers_match),
      TEST_CASE(depthwise_padding_hides_other_planes),
      TEST_CASE(padding_hides_what_lies_there),
      TEST_CASE(im2col_gathers_each_window),
      TEST_CASE(its_gradient_adds_each_window),
      TEST_CASE(bad_arguments_are_named),
  };
  return TEST_MAIN(cases);
}
