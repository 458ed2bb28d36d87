// The operators that change a format, against the index formulas of docs/formats.md.
#include "acl/acl.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_neg.h"
#include "aclnnop/aclnn_npu_format_cast.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "support/tiles.h"

static int64_t up(int64_t size, int64_t width) { return (size + width - 1) / width; }

// The storage shape of the images or filters `shape`, and the place of element `position`.
static test_dims locate(aclFormat format, test_dims shape, int64_t c0, int64_t position,
                        int64_t *out_place) {
  const bool is_3d = shape.rank == 5;
  int64_t at[5];
  test_unravel(shape, position, at);
  const int64_t n = at[0], c = at[1], d = is_3d ? at[2] : 0, h = at[2 + is_3d], w = at[3 + is_3d];
  const int64_t count = shape.dims[0], c1 = up(shape.dims[1], c0),
                depth = is_3d ? shape.dims[2] : 1;
  const int64_t height = shape.dims[2 + is_3d], width = shape.dims[3 + is_3d];
  const int64_t pixel = ((d * c1 + c / c0) * height + h) * width + w;
  if (format == ACL_FORMAT_FRACTAL_Z || format == ACL_FORMAT_FRACTAL_Z_3D) {
    *out_place = ((pixel * up(count, 16) + n / 16) * 16 + n % 16) * c0 + c % c0;
    return DIMS(depth * c1 * height * width, up(count, 16), 16, c0);
  }
  *out_place = (n * depth * c1 * height * width + pixel) * c0 + c % c0;
  return is_3d ? DIMS(count, depth, c1, height, width, c0) : DIMS(count, c1, height, width, c0);
}

static test_dims asked_shape(const aclTensor *source, aclFormat format, int additional) {
  int64_t *dims = NULL;
  uint64_t rank = 0;
  int actual = -1;
  assert_ok(
      aclnnNpuFormatCastCalculateSizeAndFormat(source, format, additional, &dims, &rank, &actual));
  assert_int_equal(actual, format);
  test_dims shape = {.rank = (int64_t)rank};
  for (uint64_t d = 0; d < rank; ++d) shape.dims[d] = dims[d];
  belay_dims_free(dims);
  return shape;
}

static void assert_same_shape(test_dims got, test_dims expected) {
  assert_int_equal(got.rank, expected.rank);
  assert_memory_equal(got.dims, expected.dims, sizeof(int64_t) * (size_t)got.rank);
}

// `stored` has the expected values. Its poison must give way to zeros in the padding.
static void check_there_and_back(const test_tensor *x, aclFormat format,
                                 const test_tensor *stored) {
  aclTensor *tiles = test_view(stored, x->dtype, format, x->shape, false, stored->shape);
  assert_ok(TEST_RUN(aclnnNpuFormatCast, x->handle, tiles));
  assert_int_equal(test_workspace_size, 0);
  test_check(stored, 0);
  test_tensor *back = test_output(x->dtype, x->shape, test_any_layout());
  assert_ok(TEST_RUN(aclnnNpuFormatCast, tiles, back->handle));
  assert_int_equal(test_workspace_size, 0);
  back->values = x->values;
  test_check(back, 0);
  test_release_tiles();
}

static void matrices(void **state) {
  (void)state;
  static const struct {
    aclDataType dtype;
    aclFormat format;
    int additional;
    int64_t width;
  } cases[] = {{ACL_FLOAT16, ACL_FORMAT_FRACTAL_NZ, -1, 16},
               {ACL_INT8, ACL_FORMAT_FRACTAL_NZ, ACL_INT8, 32},
               {ACL_FLOAT, ACL_FORMAT_FRACTAL_NZ, ACL_FLOAT16, 16},
               {ACL_INT32, ACL_FORMAT_FRACTAL_NZ, -1, 8},
               {ACL_INT32, ACL_FORMAT_FRACTAL_NZ_C0_2, -1, 2},
               {ACL_FLOAT, ACL_FORMAT_FRACTAL_NZ_C0_4, -1, 4},
               {ACL_BF16, ACL_FORMAT_FRACTAL_NZ_C0_8, -1, 8},
               {ACL_INT8, ACL_FORMAT_FRACTAL_NZ_C0_16, -1, 16},
               {ACL_FLOAT16, ACL_FORMAT_FRACTAL_NZ_C0_32, -1, 32}};
  for (size_t round = 0; round < 10 * BELAY_COUNT_OF(cases); ++round) {
    const size_t i = round / 10;
    const int64_t rows = round % 5 ? test_random_integer(1, 50) : 32;
    const int64_t columns = round % 10 < 7 ? test_random_integer(1, 70) : 64;
    const test_dims shape = round % 3 ? DIMS(rows, columns) : DIMS(2, 3, rows, columns);
    test_tensor *x = test_input(cases[i].dtype, shape, test_any_layout(), -100, 100);
    test_tensor *stored = test_output(x->dtype, test_nz_shape(shape, cases[i].width), TEST_DENSE);
    assert_same_shape(asked_shape(x->handle, cases[i].format, cases[i].additional), stored->shape);
    for (int64_t j = 0; j < x->numel; ++j)
      stored->values[test_nz_place(shape, cases[i].width, j)] = x->values[j];
    check_there_and_back(x, cases[i].format, stored);
  }
}

static void images_and_filters(void **state) {
  (void)state;
  static const aclFormat formats[] = {ACL_FORMAT_NC1HWC0, ACL_FORMAT_FRACTAL_Z, ACL_FORMAT_NDC1HWC0,
                                      ACL_FORMAT_FRACTAL_Z_3D};
  for (int round = 0; round < 48; ++round) {
    const aclFormat format = formats[round % 4];
    const bool is_3d = round % 4 >= 2;
    const int64_t n = test_random_integer(1, 20), c = round % 3 ? test_random_integer(1, 40) : 32;
    const test_dims shape = is_3d ? DIMS(n, c, 2, 3, 4) : DIMS(n, c, 3, 5);
    test_tensor *x =
        test_input(round & 4 ? ACL_FLOAT : ACL_FLOAT16, shape, test_any_layout(), -9, 9);
    const int64_t c0 = is_3d && x->dtype == ACL_FLOAT ? 8 : 16;
    int64_t place = 0;
    test_tensor *stored = test_output(x->dtype, locate(format, shape, c0, 0, &place), TEST_DENSE);
    assert_same_shape(asked_shape(x->handle, format, -1), stored->shape);
    for (int64_t j = 0; j < x->numel; ++j) {
      locate(format, shape, c0, j, &place);
      stored->values[place] = x->values[j];
    }
    check_there_and_back(x, format, stored);
  }
}

static void transposed_views(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT16, DIMS(2, 20, 35), TEST_DENSE, -9, 9);
  test_tensor *y = test_output(ACL_FLOAT16, x->shape, TEST_DENSE);
  test_tensor *stored = test_output(ACL_FLOAT16, DIMS(2, 2, 3, 16, 16), TEST_DENSE);
  aclTensor *other =
      test_view(stored, ACL_FLOAT16, ACL_FORMAT_FRACTAL_NZ, x->shape, true, stored->shape);
  assert_ok(TEST_RUN(aclnnNpuFormatCast, test_nz(x, ACL_FLOAT16, 32, true), other));
  assert_ok(TEST_RUN(aclnnNpuFormatCast, other, y->handle));
  y->values = x->values;
  test_check(y, 0);
}

static uint64_t weight_size(test_dims shape, aclDataType dtype) {
  uint64_t size = 0;
  assert_ok(aclnnCalculateMatmulWeightSizeV2(test_ints(shape), dtype, &size));
  return size;
}

static void weight_sizes_count_padded_elements(void **state) {
  (void)state;
  uint64_t size = 0;
  assert_ok(aclnnCalculateMatmulWeightSize(test_ints(DIMS(510, 510)), &size));
  assert_int_equal(size, 262144);
  assert_int_equal(weight_size(DIMS(510, 270), ACL_INT8), 147456);
  assert_int_equal(weight_size(DIMS(3, 17, 1), ACL_FLOAT16), 3 * 32 * 16);
  const aclIntArray *huge = test_ints(DIMS(INT64_C(1) << 50, 4000));
  assert_fails(aclnnCalculateMatmulWeightSizeV2(NULL, ACL_FLOAT, &size), 161001, "tensorShape");
  assert_fails(aclnnCalculateMatmulWeightSizeV2(huge, ACL_FLOAT, NULL), 161001, "weightTensorSize");
  assert_fails(aclnnCalculateMatmulWeightSizeV2(huge, ACL_FLOAT, &size), 161002, "overflows");
  assert_fails(aclnnCalculateMatmulWeightSizeV2(huge, ACL_BOOL, &size), 161002, "dataType");
  assert_fails(aclnnCalculateMatmulWeightSize(test_ints(DIMS(4)), &size), 161002, "tensorShape");
}

static aclFormat format_of(const aclTensor *x) {
  aclFormat format = ACL_FORMAT_UNDEFINED;
  assert_ok(aclGetFormat(x, &format));
  return format;
}

// Twice each, since the second call finds its plan in the cache.
static void weights_are_tiled_in_place(void **state) {
  (void)state;
  for (int round = 0; round < 6; ++round) {
    const aclDataType dtype = round < 4 ? ACL_FLOAT16 : ACL_INT8;
    const int64_t width = dtype == ACL_INT8 ? 32 : 16;
    const test_dims shape = round < 2 ? DIMS(32, 48) : round < 4 ? DIMS(21, 35) : DIMS(2, 21, 35);
    test_tensor *w = test_input(dtype, shape, TEST_DENSE, -9, 9);
    test_tensor *memory =
        test_input(dtype, DIMS((int64_t)weight_size(shape, dtype)), TEST_DENSE, 1, 1);
    for (int64_t i = 0; i < w->numel; ++i) memory->values[i] = w->values[i];
    test_upload(memory);
    aclTensor *weight = test_view(memory, dtype, ACL_FORMAT_ND, shape, false, shape);
    assert_ok(TEST_RUN(aclnnTransMatmulWeight, weight));
    assert_int_equal(format_of(weight), ACL_FORMAT_FRACTAL_NZ);
    assert_ok(TEST_RUN(aclnnTransMatmulWeight, weight));
    for (int64_t i = 0; i < memory->numel; ++i) memory->values[i] = 0;
    for (int64_t i = 0; i < w->numel; ++i)
      memory->values[test_nz_place(shape, width, i)] = w->values[i];
    test_check(memory, 0);
    test_tensor *back = test_output(dtype, shape, TEST_DENSE);
    assert_ok(TEST_RUN(aclnnNpuFormatCast, weight, back->handle));
    back->values = w->values;
    test_check(back, 0);
  }
}

// Its descriptors have a flat storage, and it allows no room for padding. Room for it must not
// find the plan that was made without.
static void weights_as_llama_cpp_prepares_them(void **state) {
  (void)state;
  const int64_t cases[][3] = {{32, 48, 32 * 48}, {21, 48, 21 * 48}, {21, 48, 32 * 48}};
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    const int64_t n = cases[i][0], k = cases[i][1];
    test_tensor *w = test_input(ACL_FLOAT16, DIMS(cases[i][2]), TEST_DENSE, -1, 1);
    aclTensor *weight = test_view(w, ACL_FLOAT16, ACL_FORMAT_ND, DIMS(n, k), false, w->shape);
    assert_ok(TEST_RUN(aclnnTransMatmulWeight, weight));
    assert_int_equal(format_of(weight), i == 1 ? ACL_FORMAT_ND : ACL_FORMAT_FRACTAL_NZ);
    if (i == 1) test_check(w, 0);
    weight = test_view(w, ACL_FLOAT16, ACL_FORMAT_FRACTAL_NZ, DIMS(k, n), true, w->shape);
    test_tensor *x = test_input(ACL_FLOAT, DIMS(1, k), TEST_DENSE, -1, 1);
    test_tensor *y = test_output(ACL_FLOAT, DIMS(1, n), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnMm, x->handle, weight, y->handle, 2));
    for (int64_t j = 0; j < n * k; ++j) y->values[j / k] += w->values[j] * x->values[j % k];
    test_check(y, 1e-5);
  }
}

static void a_weight_is_ready_on_return_from_the_default_stream(void **state) {
  (void)state;
  test_tensor *w = test_input(ACL_FLOAT16, DIMS(512, 1024), TEST_DENSE, -9, 9);
  assert_ok(
      aclnnTransMatmulWeightGetWorkspaceSize(w->handle, &test_workspace_size, &test_executor));
  void *workspace = test_allocate_device(test_workspace_size);
  assert_ok(aclnnTransMatmulWeight(workspace, test_workspace_size, test_executor, NULL));
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  assert_ok(aclrtStreamQuery(NULL, &status));
  assert_int_equal(status, ACL_STREAM_STATUS_COMPLETE);
}

static void int4_moves_in_bytes(void **state) {
  (void)state;
  test_tensor *bytes = test_input(ACL_UINT8, DIMS(20, 50), TEST_DENSE, 0, 255);
  test_tensor *stored = test_output(ACL_UINT8, DIMS(2, 2, 16, 32), TEST_DENSE);
  for (int64_t i = 0; i < bytes->numel; ++i)
    stored->values[test_nz_place(bytes->shape, 32, i)] = bytes->values[i];
  aclTensor *tiles =
      test_view(stored, ACL_INT4, ACL_FORMAT_FRACTAL_NZ, DIMS(20, 100), false, DIMS(2, 2, 16, 64));
  assert_ok(TEST_RUN(aclnnNpuFormatCast,
                     test_view(bytes, ACL_INT4, ACL_FORMAT_ND, DIMS(20, 100), false, DIMS(2000)),
                     tiles));
  test_check(stored, 0);
  test_tensor *back = test_output(ACL_UINT8, bytes->shape, TEST_DENSE);
  assert_ok(TEST_RUN(aclnnNpuFormatCast, tiles,
                     test_view(back, ACL_INT4, ACL_FORMAT_ND, DIMS(20, 100), false, DIMS(2000))));
  back->values = bytes->values;
  test_check(back, 0);
}

static void bad_input(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT16, DIMS(16, 32), TEST_DENSE, -1, 1);
  aclTensor *tiles = test_nz(x, ACL_FLOAT16, 16, false);
  assert_fails(TEST_RUN(aclnnNeg, tiles, x->handle), 161002, "self has format FRACTAL_NZ");
  assert_fails(TEST_RUN(aclnnNeg, x->handle, tiles), 161002, "out has format FRACTAL_NZ");
  aclTensor *other = test_output(ACL_FLOAT, DIMS(16, 32), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnNpuFormatCast, other, tiles), 161002, "dstTensor has type");
  other = test_output(ACL_FLOAT16, DIMS(32, 16), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnNpuFormatCast, other, tiles), 161002, "dstTensor has shape");
  other = test_output(ACL_FLOAT16, DIMS(32, 16), TEST_GAPPED)->handle;
  assert_fails(TEST_RUN(aclnnTransMatmulWeight, other), 161002, "must fill its memory");

  int64_t *dims = NULL;
  uint64_t rank = 0;
  int format = 0;
#define ASK(source, to, additional, shape) \
  aclnnNpuFormatCastCalculateSizeAndFormat(source, to, additional, shape, &rank, &format)
  assert_fails(ASK(NULL, ACL_FORMAT_FRACTAL_NZ, -1, &dims), 161001, "srcTensor");
  assert_fails(ASK(x->handle, ACL_FORMAT_FRACTAL_NZ, -1, NULL), 161001, "dstShape");
  assert_fails(ASK(x->handle, ACL_FORMAT_FRACTAL_NZ, 999, &dims), 161002, "additionalDtype");
  assert_fails(ASK(x->handle, ACL_FORMAT_NDC1HWC0, -1, &dims), 161002, "holds only rank 5");
  assert_fails(ASK(x->handle, 999, -1, &dims), 161002, "whose layout belay lacks");
  assert_null(dims);
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_TILED_CASE(matrices),
      TEST_TILED_CASE(images_and_filters),
      TEST_TILED_CASE(transposed_views),
      TEST_TILED_CASE(weight_sizes_count_padded_elements),
      TEST_TILED_CASE(weights_are_tiled_in_place),
      TEST_TILED_CASE(weights_as_llama_cpp_prepares_them),
      TEST_TILED_CASE(a_weight_is_ready_on_return_from_the_default_stream),
      TEST_TILED_CASE(int4_moves_in_bytes),
      TEST_TILED_CASE(bad_input),
  };
  return TEST_MAIN(cases);
}
