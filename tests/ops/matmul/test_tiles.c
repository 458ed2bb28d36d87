// Products whose weights are in FRACTAL_NZ, against sums in double.
#include "acl/acl.h"
#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_grouped_matmul_weight_nz.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_quant_matmul_weight_nz.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v2.h"
#include "aclnnop/aclnn_weight_quant_batch_matmul_v3.h"
#include "support/tiles.h"

static const aclDataType floats[] = {ACL_FLOAT16, ACL_BF16, ACL_FLOAT};

// Adds rows [first, last) of x times matrix `which` of w to those of y.
static void add_product(const test_tensor *x, const test_tensor *w, int64_t which, int64_t first,
                        int64_t last, test_tensor *y) {
  const int64_t k = w->shape.dims[w->shape.rank - 2];
  const int64_t n = w->shape.dims[w->shape.rank - 1];
  for (int64_t i = first; i < last; ++i)
    for (int64_t p = 0; p < k; ++p)
      for (int64_t j = 0; j < n; ++j)
        y->values[i * n + j] += x->values[i * k + p] * w->values[(which * k + p) * n + j];
}

// Mostly small, so that edges are many; sometimes whole tiles, and sometimes past every block.
static int64_t any_size(int64_t large) {
  const int64_t kind = test_random_integer(0, 11);
  return kind == 0  ? test_random_integer(large / 2, large)
         : kind < 4 ? 16 * test_random_integer(1, 10)
                    : test_random_integer(1, 70);
}

static void matrices_are_read_where_they_lie(void **state) {
  (void)state;
  static const int64_t widths[] = {16, 16, 16, 32, 8, 2, 64};
  for (int round = 0; round < 420; ++round) {
    const int64_t m = round % 5 < 3 ? test_random_integer(1, 7) : test_random_integer(8, 60);
    const int64_t n = any_size(1200);
    const int64_t k = n > 160 ? test_random_integer(1, 150) : any_size(m < 3 ? 9000 : 2400);
    const aclDataType dtype = floats[round % 3];
    test_tensor *x =
        test_input(round % 11 ? dtype : ACL_FLOAT, DIMS(m, k), test_any_layout(), -1, 1);
    test_tensor *w = test_input(dtype, DIMS(k, n), TEST_DENSE, -1, 1);
    test_tensor *y = test_output(ACL_FLOAT, DIMS(m, n), test_any_layout());
    aclTensor *tiles = test_nz(w, dtype, widths[round % 7], round % 2);
    assert_ok(round % 4 < 2 ? TEST_RUN(aclnnMm, x->handle, tiles, y->handle, 1)
                            : TEST_RUN(aclnnMatmulWeightNz, x->handle, tiles, y->handle, 1));
    assert_int_equal(test_workspace_size, 0);
    add_product(x, w, 0, 0, m, y);
    test_check(y, 1e-4);
    test_release_tiles();
  }
}

// The same descriptor but for the stride of a dimension of size 1, so they must not share a plan.
static void a_single_line_lies_either_way(void **state) {
  (void)state;
  for (int round = 0; round < 4; ++round) {
    const int64_t k = round < 2 ? 9 : 1;
    test_tensor *x = test_input(ACL_FLOAT16, DIMS(2, k), TEST_DENSE, -1, 1);
    test_tensor *w = test_input(ACL_FLOAT16, DIMS(k, 10 - k), TEST_DENSE, -1, 1);
    test_tensor *y = test_output(ACL_FLOAT, DIMS(2, 10 - k), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnMm, x->handle, test_nz(w, ACL_FLOAT16, 16, round % 2), y->handle, 1));
    add_product(x, w, 0, 0, 2, y);
    test_check(y, 1e-5);
  }
}

static void batches_and_biases(void **state) {
  (void)state;
  for (int round = 0; round < 24; ++round) {
    const int64_t m = round % 3 ? 2 : 21, n = any_size(100), k = any_size(100);
    const int64_t weights = round % 4 < 2 ? 3 : 1;
    test_tensor *x = test_input(ACL_FLOAT16, DIMS(3, m, k), TEST_DENSE, -1, 1);
    test_tensor *w = test_input(ACL_FLOAT16, DIMS(weights, k, n), TEST_DENSE, -1, 1);
    test_tensor *y = test_output(ACL_FLOAT, DIMS(3, m, n), TEST_DENSE);
    aclTensor *tiles = test_nz(w, ACL_FLOAT16, 16, round % 2);
    assert_ok(round < 8    ? TEST_RUN(aclnnBatchMatMulWeightNz, x->handle, tiles, y->handle, 1)
              : round < 16 ? TEST_RUN(aclnnBatchMatMul, x->handle, tiles, y->handle, 1)
                           : TEST_RUN(aclnnMatmul, x->handle, tiles, y->handle, 1));
    for (int64_t i = 0; i < 3; ++i) add_product(x, w, i % weights, i * m, (i + 1) * m, y);
    test_check(y, 1e-5);

    // A float64 `out` takes the kernel that reads no tiles.
    x = test_input(ACL_FLOAT16, DIMS(m, k), TEST_DENSE, -1, 1);
    w = test_input(ACL_FLOAT16, DIMS(k, n), TEST_DENSE, -1, 1);
    y = test_output(round % 5 ? ACL_FLOAT16 : ACL_DOUBLE, DIMS(m, n), TEST_DENSE);
    test_tensor *bias = test_input(ACL_FLOAT16, DIMS(n), TEST_DENSE, -1, 1);
    assert_ok(TEST_RUN(aclnnAddmmWeightNz, bias->handle, x->handle,
                       test_nz(w, ACL_FLOAT16, 16, round % 2), test_scalar(ACL_FLOAT, 2),
                       test_scalar(ACL_FLOAT, 1), y->handle, 1));
    for (int64_t i = 0; i < y->numel; ++i) y->values[i] = 2 * bias->values[i % n];
    add_product(x, w, 0, 0, m, y);
    test_check(y, 1e-5);
    test_release_tiles();
  }
}

static void groups_of_rows(void **state) {
  (void)state;
  const double sizes[] = {1, 0, 50, 3};
  for (int round = 0; round < 4; ++round) {
    const aclDataType dtype = floats[round / 2];
    test_tensor *x = test_input(dtype, DIMS(54, 40), TEST_DENSE, -1, 1);
    test_tensor *w = test_input(dtype, DIMS(4, 40, 35), TEST_DENSE, -1, 1);
    test_tensor *y = test_output(dtype, DIMS(54, 35), TEST_DENSE);
    test_tensor *list = test_input_values(ACL_INT64, DIMS(4), TEST_DENSE, sizes);
    test_nz(w, dtype, 16, round % 2);
    aclTensorList *weights = test_last_view_as_list();
    assert_ok(TEST_RUN(aclnnGroupedMatmulWeightNz, test_list(&x, 1), weights, NULL, NULL, NULL,
                       NULL, NULL, NULL, list->handle, NULL, NULL, NULL, 2, 0, 1, 0, NULL, 0,
                       test_list(&y, 1), NULL, NULL));
    assert_int_equal(test_workspace_size, 0);
    for (int64_t g = 0, row = 0; g < 4; row += (int64_t)sizes[g++])
      add_product(x, w, g, row, row + (int64_t)sizes[g], y);
    test_check(y, 1e-5);
  }
}

static void quantized_weights(void **state) {
  (void)state;
  static const aclDataType integers[] = {ACL_INT8, ACL_INT8, ACL_INT4, ACL_INT32};
  static const int group_sizes[] = {0, 0, 32, 128, 256, 24, 0};
  for (int round = 0; round < 168; ++round) {
    const aclDataType dtype = integers[round / 2 % 4];
    const int64_t unit = dtype == ACL_INT32 ? 8 : 1;
    const int64_t m = round % 3 ? test_random_integer(1, 5) : test_random_integer(6, 50);
    const int64_t n = (any_size(300) + unit) / unit * unit;
    const int64_t k = (any_size(n > 99 ? 600 : 4400) + unit) / unit * unit;
    const int group_size = group_sizes[round % 7];
    const int64_t depth = group_size ? group_size : k;
    const double limit = dtype == ACL_INT8 ? 128 : 8;
    const test_dims groups = DIMS((k + depth - 1) / depth, n);
    test_tensor *x = test_input(ACL_FLOAT16, DIMS(m, k), TEST_DENSE, -1, 1);
    test_tensor *w = test_input(ACL_INT8, DIMS(k, n), TEST_DENSE, -limit, limit - 1);
    test_tensor *scale = test_input(ACL_FLOAT16, groups, TEST_DENSE, -1 / limit, 1 / limit);
    test_tensor *offset = round % 5 ? NULL : test_input(ACL_FLOAT16, groups, TEST_DENSE, -3, 3);
    test_tensor *y = test_output(ACL_FLOAT16, DIMS(m, n), TEST_DENSE);
    aclTensor *tiles = test_nz(w, dtype, dtype == ACL_INT8 ? 32 : 64, round % 2);
    aclTensor *offsets = offset ? offset->handle : NULL;
    assert_ok(round % 9 ? TEST_RUN(aclnnWeightQuantBatchMatmulV2, x->handle, tiles, scale->handle,
                                   offsets, NULL, NULL, NULL, group_size, y->handle)
                        : TEST_RUN(aclnnWeightQuantBatchMatmulV3, x->handle, tiles, scale->handle,
                                   offsets, NULL, NULL, NULL, group_size, 1, y->handle));
    assert_int_equal(test_workspace_size, 0);
    for (int64_t i = 0; i < w->numel; ++i) {
      const int64_t g = i / n / depth * n + i % n;
      w->values[i] = (w->values[i] + (offset ? offset->values[g] : 0)) * scale->values[g];
    }
    add_product(x, w, 0, 0, m, y);
    test_check(y, 1e-4);
    test_release_tiles();
  }
}

static test_tensor *transposed(const test_tensor *x) {
  const int64_t rows = x->shape.dims[0], columns = x->shape.dims[1];
  test_tensor *turned = test_output(x->dtype, DIMS(columns, rows), TEST_DENSE);
  for (int64_t i = 0; i < x->numel; ++i)
    turned->values[i % columns * rows + i / columns] = x->values[i];
  test_upload(turned);
  return turned;
}

static void integer_sums_are_exact(void **state) {
  (void)state;
  for (int round = 0; round < 32; ++round) {
    const bool turns_x = round & 2, turns_w = round & 4;
    const int64_t m = round & 8 ? 45 : test_random_integer(1, 5), n = any_size(200);
    const int64_t k = round & 16 ? test_random_integer(1025, 2200) : any_size(200);
    test_tensor *x = test_input(ACL_INT8, DIMS(m, k), TEST_DENSE, round % 3 ? -128 : 120, 127);
    test_tensor *w = test_input(ACL_INT8, DIMS(k, n), TEST_DENSE, round % 3 ? -128 : 120, 127);
    test_tensor *scale = test_input(ACL_FLOAT, DIMS(n), TEST_DENSE, 1, 1);
    test_tensor *y = test_output(ACL_INT32, DIMS(m, n), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnQuantMatmulWeightNz, (turns_x ? transposed(x) : x)->handle,
                       test_nz(turns_w ? transposed(w) : w, ACL_INT8, 32, round & 1), NULL,
                       scale->handle, NULL, NULL, NULL, NULL, NULL, turns_x, turns_w, 0,
                       y->handle));
    add_product(x, w, 0, 0, m, y);
    test_check(y, 0);
    test_release_tiles();
  }
}

static void only_whole_weights_are_taken(void **state) {
  (void)state;
  test_tensor *x = test_output(ACL_FLOAT16, DIMS(32, 32), TEST_DENSE);
  test_tensor *w = test_input(ACL_FLOAT16, DIMS(32, 32), TEST_DENSE, -1, 1);
  test_tensor *memory = test_input(ACL_FLOAT16, DIMS(4096), TEST_DENSE, -1, 1);
  const int64_t shape[] = {32, 32};
  const struct {
    int64_t strides[2], offset, storage[4];
    const char *fault;
  } cases[] = {{{32, 1}, 0, {2, 2, 16, 16}, NULL},
               {{32, 1}, 64, {2, 2, 16, 16}, "offset 64, but in FRACTAL_NZ must be a whole tensor"},
               {{64, 1}, 0, {4, 2, 16, 16}, "strides [64, 1]"},
               {{32, 1}, 0, {2, 4, 16, 16}, "is stored as [2, 2, 16, 16]"},
               {{32, 1}, 0, {3, 2, 16, 12}, "C0 must be a power of two"}};
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    aclTensor *tiles = aclCreateTensor(shape, 2, ACL_FLOAT16, cases[i].strides, cases[i].offset,
                                       ACL_FORMAT_FRACTAL_NZ, cases[i].storage, 4, memory->device);
    assert_fails(TEST_RUN(aclnnMm, w->handle, tiles, x->handle, 1), cases[i].fault ? 161002 : 0,
                 cases[i].fault ? cases[i].fault : "");
    assert_ok(aclDestroyTensor(tiles));
  }
  aclTensor *tiles = test_nz(w, ACL_FLOAT16, 16, false);
  assert_fails(TEST_RUN(aclnnMm, tiles, w->handle, x->handle, 1), 161002,
               "self has format FRACTAL_NZ, but must have a plain format");
  aclTensor *image = test_view(memory, ACL_FLOAT16, ACL_FORMAT_NC1HWC0, DIMS(32, 32), false,
                               DIMS(1, 2, 32, 1, 16));
  assert_fails(TEST_RUN(aclnnMm, w->handle, image, x->handle, 1), 161002,
               "mat2 has format NC1HWC0, but must have a plain format, such as ND, or FRACTAL_NZ");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_TILED_CASE(matrices_are_read_where_they_lie),
      TEST_TILED_CASE(a_single_line_lies_either_way),
      TEST_TILED_CASE(batches_and_biases),
      TEST_TILED_CASE(groups_of_rows),
      TEST_TILED_CASE(quantized_weights),
      TEST_TILED_CASE(integer_sums_are_exact),
      TEST_TILED_CASE(only_whole_weights_are_taken),
  };
  return TEST_MAIN(cases);
}
