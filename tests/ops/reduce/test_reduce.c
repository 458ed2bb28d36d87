// Reductions and scans against scalar loops in double.
#include <math.h>

#include "aclnnop/aclnn_amax.h"
#include "aclnnop/aclnn_argmax.h"
#include "aclnnop/aclnn_cummax.h"
#include "aclnnop/aclnn_cumsum.h"
#include "aclnnop/aclnn_mean.h"
#include "aclnnop/aclnn_norm.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_sum.h"
#include "support/tensors.h"

typedef enum kind { SUM, MEAN, NORM_1, NORM_2, MAX, KIND_COUNT } kind;

static test_dims list_of(test_dims shape, unsigned mask) {
  test_dims list = NO_DIMS;
  for (int64_t d = 0; d < shape.rank; ++d)
    if (mask >> d & 1) list.dims[list.rank++] = d % 2 ? d - shape.rank : d;
  return list;
}

static test_dims reduced(test_dims shape, unsigned mask) {
  for (int64_t d = 0; d < shape.rank; ++d)
    if (mask >> d & 1) shape.dims[d] = 1;
  return shape;
}

static int run(kind what, const test_tensor *x, unsigned mask, const test_tensor *y) {
  aclIntArray *dims = test_ints(list_of(x->shape, mask));
  if (what == SUM) return TEST_RUN(aclnnReduceSum, x->handle, dims, true, y->dtype, y->handle);
  if (what == MEAN) return TEST_RUN(aclnnMean, x->handle, dims, true, y->dtype, y->handle);
  if (what == MAX) return TEST_RUN(aclnnAmax, x->handle, dims, true, y->handle);
  return TEST_RUN(aclnnNorm, x->handle, test_scalar(ACL_FLOAT, what == NORM_1 ? 1 : 2), dims, true,
                  y->handle);
}

static void check(kind what, aclDataType dtype, test_dims shape, unsigned mask,
                  test_layout layout) {
  const bool is_integer = dtype == ACL_INT32 || dtype == ACL_UINT8;
  test_tensor *x = test_input(dtype, shape, layout, is_integer ? 0 : -2, is_integer ? 200 : 3);
  test_tensor *y = test_output(is_integer ? ACL_INT64 : dtype, reduced(shape, mask), layout);
  assert_ok(run(what, x, mask, y));
  for (int64_t i = 0; what == MAX && i < y->numel; ++i) y->values[i] = -INFINITY;
  for (int64_t i = 0; i < x->numel; ++i) {
    int64_t index[TEST_MAX_RANK];
    test_unravel(shape, i, index);
    double *result = &y->values[test_position(y->shape, index, shape.rank)];
    const double value = x->values[i];
    if (what == MAX)
      *result = fmax(*result, value);
    else
      *result += what == NORM_1 ? fabs(value) : what == NORM_2 ? value * value : value;
  }
  for (int64_t i = 0; i < y->numel; ++i) {
    if (what == MEAN) y->values[i] /= (double)x->numel / (double)y->numel;
    if (what == NORM_2) y->values[i] = sqrt(y->values[i]);
  }
  test_check(y, dtype == ACL_DOUBLE ? 1e-13 : is_integer ? 0 : 2e-6);
  test_release_all();
}

static void every_set_of_dimensions_in_every_layout(void **state) {
  (void)state;
  for (unsigned mask = 1; mask < 16; ++mask)
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout)
      check((kind)test_random_integer(0, KIND_COUNT - 1), ACL_FLOAT, DIMS(9, 2, 5, 13), mask,
            (test_layout)layout);
}

static void lengths_around_vectors_and_blocks(void **state) {
  (void)state;
  for (int64_t length = 1; length <= 66; ++length) {
    check((kind)(length % KIND_COUNT), ACL_FLOAT, DIMS(3, length), 2, TEST_PADDED);
    check((kind)(length % KIND_COUNT), ACL_FLOAT, DIMS(67 - length, length), 1, TEST_PADDED);
  }
  const int64_t lengths[] = {127, 128, 129, 1023, 1024, 1025, 2100};
  for (size_t i = 0; i < BELAY_COUNT_OF(lengths); ++i) {
    check((kind)(i % KIND_COUNT), ACL_FLOAT, DIMS(2, lengths[i]), 2, TEST_DENSE);
    check((kind)(i % KIND_COUNT), ACL_FLOAT, DIMS(lengths[i], 11), 1, TEST_DENSE);
    check((kind)(i % KIND_COUNT), ACL_FLOAT, DIMS(3, lengths[i]), 1, TEST_DENSE);
  }
  check(SUM, ACL_FLOAT, DIMS(70, 70), 3, TEST_PERMUTED);
  check(SUM, ACL_FLOAT, DIMS(9, 1100), 1, TEST_DENSE);
  check(SUM, ACL_FLOAT16, DIMS(2, 1100, 32), 2, TEST_DENSE);
  check(SUM, ACL_FLOAT, DIMS(30, 3, 49), 5, TEST_DENSE);
  check(SUM, ACL_FLOAT, DIMS(2, 2, 1500), 5, TEST_DENSE);
}

static void a_long_last_dimension_goes_first(void **state) {
  (void)state;
  for (int what = 0; what < KIND_COUNT; ++what) {
    check((kind)what, ACL_FLOAT, DIMS(17, 2, 259), 5, (test_layout)(what % TEST_LAYOUT_COUNT));
    check((kind)what, ACL_FLOAT16, DIMS(5, 1030, 1), 7, TEST_PERMUTED);
  }
  check(SUM, ACL_UINT8, DIMS(17, 259, 3), 3, TEST_DENSE);
}

static void every_type(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_INT32, ACL_UINT8};
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t)
    for (int what = 0; what < KIND_COUNT; ++what)
      for (unsigned mask = 1; mask < 4 && (t < 3 || what == SUM || what == MAX); ++mask)
        check((kind)what, types[t], DIMS(37, 41), mask, (test_layout)(what % TEST_LAYOUT_COUNT));
}

static void random_shapes(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT, ACL_BF16, ACL_DOUBLE};
  for (int trial = 0; trial < 150; ++trial) {
    test_dims shape = {.rank = test_random_integer(1, 5)};
    for (int64_t d = 0, room = 12000; d < shape.rank; room /= shape.dims[d++])
      shape.dims[d] = (int64_t)pow((double)room, test_random_real(0, 1));
    check((kind)test_random_integer(0, KIND_COUNT - 1), types[trial % 4], shape,
          (unsigned)test_random_integer(1, (1 << shape.rank) - 1),
          (test_layout)(test_random() % TEST_LAYOUT_COUNT));
  }
}

static void empty_and_rank_0(void **state) {
  (void)state;
  for (int what = 0; what < MAX; ++what) {
    check((kind)what, ACL_FLOAT, DIMS(3, 0), 2, TEST_DENSE);
    check((kind)what, ACL_FLOAT, DIMS(3, 0), 1, TEST_DENSE);
    check((kind)what, ACL_FLOAT, NO_DIMS, 0, TEST_DENSE);
  }
}

// Added in sequence, these would be wrong by one part in a hundred.
static void a_long_sum_keeps_its_accuracy(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT, DIMS(1100000), TEST_DENSE, 0.1, 0.1);
  test_tensor *y = test_output(ACL_FLOAT, DIMS(1), TEST_DENSE);
  assert_ok(run(SUM, x, 1, y));
  y->values[0] = x->values[0] * (double)x->numel;
  test_check(y, 1e-6);
}

static void bits_depend_on_neither_layout_nor_neighbours(void **state) {
  (void)state;
  const int64_t lengths[] = {5, 31, 200, 2500};
  for (size_t i = 0; i < BELAY_COUNT_OF(lengths); ++i) {
    const test_tensor *row = test_input(ACL_FLOAT, DIMS(lengths[i]), TEST_DENSE, -100, 100);
    const test_tensor *alone = test_output(ACL_FLOAT, DIMS(1), TEST_DENSE);
    assert_ok(run(SUM, row, 1, alone));
    const double expected = test_download(alone)[0];
    double *values = test_allocate((size_t)(9 * row->numel), sizeof *values);
    for (int64_t k = 0; k < 9 * row->numel; ++k) values[k] = row->values[k % row->numel];
    for (int layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
      const test_tensor *y = test_output(ACL_FLOAT, DIMS(9, 1), TEST_DENSE);
      assert_ok(run(SUM,
                    test_input_values(ACL_FLOAT, DIMS(9, row->numel), (test_layout)layout, values),
                    2, y));
      const double *sums = test_download(y);
      for (int k = 0; k < 9; ++k) assert_true(sums[k] == expected);
    }
  }
}

static void a_transposed_matrix_sums_to_the_same_bits(void **state) {
  (void)state;
  const test_dims shapes[] = {DIMS(8, 2), DIMS(517, 201), DIMS(301, 517), DIMS(19, 8191)};
  for (size_t i = 0; i < BELAY_COUNT_OF(shapes); ++i) {
    const test_tensor *x = test_input(ACL_FLOAT, shapes[i], TEST_DENSE, -100, 100);
    const test_tensor *y = test_output(ACL_FLOAT, DIMS(1, 1), TEST_DENSE);
    assert_ok(run(SUM, x, 3, y));
    const double expected = test_download(y)[0];
    assert_ok(run(SUM, test_input_values(ACL_FLOAT, shapes[i], TEST_PERMUTED, x->values), 3, y));
    assert_true(test_download(y)[0] == expected);
  }
}

static void argmax_finds_the_first_largest_or_nan(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_DOUBLE, ACL_INT64};
  const int64_t lengths[] = {1, 7, 8, 33, 1024, 2049};
  for (size_t i = 0; i < BELAY_COUNT_OF(lengths) * BELAY_COUNT_OF(types); ++i) {
    const int64_t length = lengths[i / 4];
    test_tensor *x = test_input(types[i % 4], DIMS(4, length), (test_layout)(i % 3), -9, 9);
    test_tensor *y = test_output(ACL_INT32, DIMS(4), TEST_GAPPED);
    for (int64_t row = 0; row < 4; ++row) {
      const int64_t first = row == 0 ? length - 1 : test_random_integer(0, length - 1);
      x->values[row * length + first] = x->values[row * length + length - 1] = 10;
      if (row == 3 && x->dtype != ACL_INT64) {
        x->values[row * length] = INFINITY;
        x->values[row * length + first] = NAN;
      }
      y->values[row] = (double)first;
    }
    test_upload(x);
    assert_ok(TEST_RUN(aclnnArgMax, x->handle, -1, false, y->handle));
    test_check(y, 0);
  }
}

static void cumsum_along_each_dimension_and_in_place(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_FLOAT, ACL_BF16, ACL_INT64};
  for (int i = 0; i < 3 * TEST_LAYOUT_COUNT * 2; ++i) {
    const int64_t dim = i % 3, strides[] = {259 * 19, 19, 1};
    test_tensor *x = test_input(types[i / 8], DIMS(2, 259, 19), (test_layout)(i % 4), -5, 5);
    test_tensor *y = i % 5 ? test_output(x->dtype, x->shape, TEST_PADDED) : x;
    assert_ok(TEST_RUN(aclnnCumsum, x->handle, dim, x->dtype, y->handle));
    for (int64_t k = 0; k < x->numel; ++k)
      y->values[k] =
          x->values[k] + (k / strides[dim] % x->shape.dims[dim] ? y->values[k - strides[dim]] : 0);
    test_check(y, 1e-12);
    test_release_all();
  }
}

static void cummax_finds_the_last_largest_or_nan(void **state) {
  (void)state;
  enum { LENGTH = 1100 };
  test_tensor *x = test_input(ACL_FLOAT, DIMS(2, LENGTH), TEST_DENSE, 0, 1);
  for (int64_t i = 0; i < x->numel; ++i) x->values[i] = floor(x->values[i] * (double)i / 90);
  x->values[LENGTH + 500] = x->values[LENGTH + 1070] = NAN;
  test_upload(x);
  test_tensor *values = test_output(ACL_FLOAT, x->shape, TEST_DENSE);
  test_tensor *indices = test_output(ACL_INT64, x->shape, TEST_DENSE);
  assert_ok(TEST_RUN(aclnnCummax, x->handle, 1, values->handle, indices->handle));
  for (int64_t i = 0, best = 0; i < x->numel; ++i) {
    if (i % LENGTH == 0 || x->values[i] >= x->values[best] || isnan(x->values[i])) best = i;
    values->values[i] = x->values[best];
    indices->values[i] = (double)(best % LENGTH);
  }
  test_check(values, 0);
  test_check(indices, 0);
}

static void a_list_is_summed_with_broadcasting(void **state) {
  (void)state;
  test_tensor *terms[] = {test_input(ACL_FLOAT16, DIMS(3, 9), TEST_PERMUTED, -2, 2),
                          test_input(ACL_FLOAT, DIMS(9), TEST_GAPPED, -2, 2),
                          test_input(ACL_INT32, DIMS(3, 1), TEST_DENSE, -2, 2)};
  test_tensor *y = test_output(ACL_FLOAT, DIMS(3, 9), TEST_PADDED);
  assert_ok(TEST_RUN(aclnnSum, test_list(terms, 3), y->handle));
  for (int64_t i = 0; i < y->numel; ++i)
    y->values[i] = terms[0]->values[i] + terms[1]->values[i % 9] + terms[2]->values[i / 9];
  test_check(y, 1e-6);
}

static void bad_input_is_named(void **state) {
  (void)state;
  aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1)->handle;
  aclTensor *y = test_output(ACL_FLOAT, DIMS(2), TEST_DENSE)->handle;
  aclIntArray *last = test_ints(DIMS(1));
  assert_fails(TEST_RUN(aclnnReduceSum, NULL, last, false, ACL_FLOAT, y), 161001, "self");
  assert_fails(TEST_RUN(aclnnReduceSum, x, test_ints(DIMS(2)), false, ACL_FLOAT, y), 161002,
               "dims");
  assert_fails(TEST_RUN(aclnnReduceSum, x, test_ints(DIMS(1, -1)), false, ACL_FLOAT, y), 161002,
               "dims");
  assert_fails(TEST_RUN(aclnnReduceSum, x, test_ints(DIMS(0)), false, ACL_FLOAT, y), 161002, "out");
  assert_fails(TEST_RUN(aclnnReduceSum, x, last, false, ACL_INT4, y), 161002, "dtype");
  assert_fails(TEST_RUN(aclnnMean, x, last, false, ACL_INT32, y), 161002, "dtype");
  assert_fails(TEST_RUN(aclnnCumsum, x, -3, ACL_FLOAT, x), 161002, "dim");
  aclTensor *empty = test_output(ACL_FLOAT, DIMS(2, 0), TEST_DENSE)->handle;
  assert_fails(TEST_RUN(aclnnAmax, empty, last, false, y), 161002, "self has shape [2, 0]");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(every_set_of_dimensions_in_every_layout),
      TEST_CASE(lengths_around_vectors_and_blocks),
      TEST_CASE(a_long_last_dimension_goes_first),
      TEST_CASE(every_type),
      TEST_CASE(random_shapes),
      TEST_CASE(empty_and_rank_0),
      TEST_CASE(a_long_sum_keeps_its_accuracy),
      TEST_CASE(bits_depend_on_neither_layout_nor_neighbours),
      TEST_CASE(a_transposed_matrix_sums_to_the_same_bits),
      TEST_CASE(argmax_finds_the_first_largest_or_nan),
      TEST_CASE(cumsum_along_each_dimension_and_in_place),
      TEST_CASE(cummax_finds_the_last_largest_or_nan),
      TEST_CASE(a_list_is_summed_with_broadcasting),
      TEST_CASE(bad_input_is_named),
  };
  return TEST_MAIN(cases);
}
