// Nearest and bilinear resizing of images, against the formulas for one pixel.
#include <math.h>

#include "aclnnop/aclnn_upsample_bilinear_2d.h"
#include "aclnnop/aclnn_upsample_bilinear_2d_backward.h"
#include "aclnnop/aclnn_upsample_nearest_2d.h"
#include "support/tensors.h"

static test_dims random_image(void) {
  return DIMS(2, 3, test_random_integer(1, 9), test_random_integer(1, 37));
}

static aclIntArray *size_of(const test_tensor *image) {
  return test_ints(DIMS(image->shape.dims[2], image->shape.dims[3]));
}

static void nearest_takes_any_type(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_UINT8, ACL_DOUBLE, ACL_INT32};
  for (int round = 0; round < 40; ++round) {
    const aclDataType dtype = dtypes[round % 5];
    const test_tensor *x = test_input(dtype, random_image(), (test_layout)(round % 4), 0, 99);
    test_tensor *y = test_output(dtype, random_image(), (test_layout)(round / 4 % 4));
    assert_ok(TEST_RUN(aclnnUpsampleNearest2d, x->handle, size_of(y), y->handle));
    for (int64_t i = 0; i < y->numel; ++i) {
      int64_t index[4];
      test_unravel(y->shape, i, index);
      for (int d = 2; d < 4; ++d)
        index[d] = (int64_t)((float)index[d] * ((float)x->shape.dims[d] / (float)y->shape.dims[d]));
      y->values[i] = x->values[test_position(x->shape, index, 4)];
    }
    test_check(y, 0);
    test_release_all();
  }
}

// The weight of one of the four corners of pixel `output` of `y`, and its element of `x`.
static double corner_of(test_dims x, test_dims y, bool aligned, int64_t output, int corner,
                        int64_t *out_input) {
  int64_t index[4];
  test_unravel(y, output, index);
  double weight = 1;
  for (int d = 2; d < 4; ++d, corner /= 2) {
    const double from = (double)x.dims[d], to = (double)y.dims[d], at = (double)index[d];
    double source = aligned ? at * (from - 1) / fmax(to - 1, 1) : (at + 0.5) * from / to - 0.5;
    source = fmax(source, 0);
    weight *= corner % 2 ? source - floor(source) : 1 - (source - floor(source));
    index[d] = (int64_t)fmin(floor(source) + corner % 2, from - 1);
  }
  *out_input = test_position(x, index, 4);
  return weight;
}

static void bilinear_and_its_gradient_match(void **state) {
  (void)state;
  const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_FLOAT, ACL_BF16, ACL_DOUBLE};
  for (int round = 0; round < 60; ++round) {
    const aclDataType dtype = dtypes[round % 5];
    const bool aligned = round % 3 == 0;
    const test_tensor *x = test_input(dtype, random_image(), (test_layout)(round % 4), -1, 1);
    const test_tensor *dy = test_input(dtype, random_image(), TEST_PADDED, -1, 1);
    test_tensor *y = test_output(dtype, dy->shape, (test_layout)(round / 4 % 4));
    test_tensor *dx = test_output(dtype, x->shape, TEST_DENSE);
    assert_ok(TEST_RUN(aclnnUpsampleBilinear2d, x->handle, size_of(y), aligned, 0, 0, y->handle));
    assert_ok(TEST_RUN(aclnnUpsampleBilinear2dBackward, dy->handle, size_of(y), test_ints(x->shape),
                       aligned, 0, 0, dx->handle));
    for (int64_t i = 0; i < 4 * y->numel; ++i) {
      int64_t input;
      const double weight = corner_of(x->shape, y->shape, aligned, i / 4, (int)(i % 4), &input);
      y->values[i / 4] += weight * x->values[input];
      dx->values[input] += weight * dy->values[i / 4];
    }
    // Coordinates of up to 37 are rounded to the compute type.
    const double tolerance = dtype == ACL_DOUBLE ? 1e-13 : 4e-5;
    test_check(y, tolerance);
    test_check(dx, tolerance);
    test_release_all();
  }
}

static void bytes_are_rounded(void **state) {
  (void)state;
  const test_tensor *x =
      test_input_values(ACL_UINT8, DIMS(1, 1, 1, 2), TEST_DENSE, (double[]){0, 255});
  test_tensor *y = test_output(ACL_UINT8, DIMS(1, 1, 1, 4), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnUpsampleBilinear2d, x->handle, size_of(y), false, 0, 0, y->handle));
  y->values = (double[]){0, 64, 191, 255};
  test_check(y, 0);
}

static int resize(test_dims image, test_dims size, double scale) {
  return TEST_RUN(aclnnUpsampleBilinear2d, test_input(ACL_FLOAT, image, TEST_DENSE, 0, 1)->handle,
                  test_ints(size), false, scale, scale,
                  test_output(ACL_FLOAT, DIMS(image.dims[0], 1, 4, 4), TEST_DENSE)->handle);
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  const test_dims image = DIMS(1, 1, 2, 2);
  assert_ok(resize(DIMS(0, 1, 2, 2), DIMS(4, 4), 0));
  assert_fails(resize(DIMS(1, 2, 2), DIMS(4, 4), 0), 161002, "self");
  assert_fails(resize(DIMS(1, 1, 0, 2), DIMS(4, 4), 0), 161002, "self has the spatial size [0, 2]");
  assert_fails(resize(image, DIMS(4), 0), 161002, "outputSize");
  assert_fails(resize(image, DIMS(1 << 20, 1 << 20), 0), 161002, "outputSize");
  assert_fails(resize(image, DIMS(4, 5), 0), 161002, "out");
  assert_fails(resize(image, DIMS(4, 4), NAN), 161002, "spatial dimension 0 is nan");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(nearest_takes_any_type),
      TEST_CASE(bilinear_and_its_gradient_match),
      TEST_CASE(bytes_are_rounded),
      TEST_CASE(bad_arguments_are_named),
  };
  return TEST_MAIN(cases);
}
