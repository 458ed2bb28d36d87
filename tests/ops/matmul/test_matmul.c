// The dense products, against sums in double.
#include <float.h>
#include <math.h>

#include "aclnnop/aclnn_addbmm.h"
#include "aclnnop/aclnn_addmm.h"
#include "aclnnop/aclnn_addmv.h"
#include "aclnnop/aclnn_addr.h"
#include "aclnnop/aclnn_baddbmm.h"
#include "aclnnop/aclnn_batch_matmul.h"
#include "aclnnop/aclnn_grouped_matmul_v3.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_mv.h"
#include "aclnnop/aclnn_triangular_solve.h"
#include "support/tensors.h"

static const aclDataType floats[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16};

static aclDataType any_float(void) { return floats[test_random_integer(0, 2)]; }
static test_tensor *any_input(test_dims shape) {
  return test_input(any_float(), shape, test_any_layout(), -1, 1);
}

// For operands of rank 2 or more.
static void multiply(const test_tensor *a, const test_tensor *b, test_tensor *c) {
  const int64_t rank = c->shape.rank;
  const int64_t n = c->shape.dims[rank - 1];
  const int64_t k = a->shape.dims[a->shape.rank - 1];
  for (int64_t i = 0; i < c->numel; i += n) {
    int64_t index[TEST_MAX_RANK];
    test_unravel(c->shape, i, index);
    const double *row = a->values + test_position(a->shape, index, rank);
    index[rank - 2] = 0;
    const double *matrix = b->values + test_position(b->shape, index, rank);
    for (int64_t j = 0; j < n; ++j) c->values[i + j] = 0;
    for (int64_t p = 0; p < k; ++p)
      for (int64_t j = 0; j < n; ++j) c->values[i + j] += row[p] * matrix[p * n + j];
  }
}

static void check_mm(test_tensor *a, test_tensor *b, aclDataType dtype) {
  test_tensor *c = test_output(dtype, DIMS(a->shape.dims[0], b->shape.dims[1]), test_any_layout());
  assert_ok(TEST_RUN(aclnnMm, a->handle, b->handle, c->handle, 2));
  multiply(a, b, c);
  test_check(c, 2e-5);
}

static void small_sizes_types_and_layouts(void **state) {
  (void)state;
  for (int round = 0; round < 500; ++round) {
    const int64_t m = test_random_integer(0, round % 2 ? 14 : 30);
    const int64_t n = test_random_integer(0, 70);
    const int64_t k = test_random_integer(0, 70);
    check_mm(any_input(DIMS(m, k)), any_input(DIMS(k, n)), any_float());
    assert_int_equal(test_workspace_size, 0);
    test_release_all();
  }
}

static void sizes_past_each_block(void **state) {
  (void)state;
  const int64_t sizes[][3] = {{55, 290, 321}, {1070, 17, 33}, {13, 1100, 20}, {14, 19, 1000},
                              {1, 2100, 40},  {2, 21, 4200},  {700, 1, 130},  {11, 9, 2100},
                              {1, 7, 8300},   {38, 23, 330},  {55, 610, 300}, {50, 620, 520}};
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes); ++i) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      const int64_t *s = sizes[i];
      check_mm(test_input(any_float(), DIMS(s[0], s[2]), transposes % 2, -1, 1),
               test_input(any_float(), DIMS(s[2], s[1]), transposes / 2, -1, 1), any_float());
      test_release_all();
    }
  }
}

// These may take the dot instruction, whose slices are twice as deep.
static void both_operands_bfloat16(void **state) {
  (void)state;
  const int64_t sizes[][3] = {{23, 70, 41}, {55, 530, 511}, {14, 19, 1301}, {1070, 17, 33}};
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes); ++i) {
    for (int transposes = 0; transposes < 4; ++transposes) {
      const int64_t *s = sizes[i];
      check_mm(test_input(ACL_BF16, DIMS(s[0], s[2]), transposes % 2, -1, 1),
               test_input(ACL_BF16, DIMS(s[2], s[1]), transposes / 2, -1, 1), any_float());
      test_release_all();
    }
  }
}

static void batches_broadcast(void **state) {
  (void)state;
  for (int round = 0; round < 150; ++round) {
    test_dims shapes[3] = {{5, {0}}, {5, {0}}, {5, {0}}};
    for (int d = 0; d < 3; ++d) {
      const int64_t size = test_random_integer(1, 3);
      const int64_t lacking = test_random_integer(0, 2);
      for (int k = 0; k < 3; ++k) shapes[k].dims[d] = k == lacking && k < 2 ? 1 : size;
    }
    shapes[0].dims[3] = shapes[2].dims[3] = round % 2 ? 1 : test_random_integer(1, 15);
    shapes[0].dims[4] = shapes[1].dims[3] = test_random_integer(1, 20);
    shapes[1].dims[4] = shapes[2].dims[4] = test_random_integer(1, 20);
    test_tensor *a = any_input(shapes[0]);
    test_tensor *b = any_input(shapes[1]);
    test_tensor *c = test_output(any_float(), shapes[2], test_any_layout());
    assert_ok(TEST_RUN(aclnnMatmul, a->handle, b->handle, c->handle, 1));
    multiply(a, b, c);
    test_check(c, 1e-5);
    test_release_all();
  }
  test_tensor *a = any_input(DIMS(1, 2, 9));
  test_tensor *b = any_input(DIMS(4, 9, 5));
  test_tensor *c = test_output(ACL_FLOAT, DIMS(4, 2, 5), TEST_PADDED);
  assert_ok(TEST_RUN(aclnnBatchMatMul, a->handle, b->handle, c->handle, 2));
  multiply(a, b, c);
  test_check(c, 1e-5);
}

// Sizes that allow 16-byte loads, with few rows or few columns, and depths that are worth
// splitting.
static void thin_aligned_products(void **state) {
  (void)state;
  const aclDataType types[][2] = {
      {ACL_FLOAT16, ACL_FLOAT16}, {ACL_FLOAT, ACL_BF16}, {ACL_FLOAT16, ACL_FLOAT}};
  const int64_t sizes[][3] = {{1, 8, 8},     {1, 264, 136}, {3, 40, 1032},
                              {13, 136, 72}, {1, 8, 9000},  {2, 1, 17000}};
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes); ++i) {
    for (int round = 0; round < 6; ++round) {
      const int64_t few = sizes[i][0], many = sizes[i][1], k = sizes[i][2];
      const aclDataType *pair = types[round % 3];
      const test_layout layout = round % 2 ? TEST_PERMUTED : TEST_DENSE;
      check_mm(test_input(pair[0], DIMS(few, k), test_any_layout(), -1, 1),
               test_input(pair[1], DIMS(k, many), layout, -1, 1), any_float());
      check_mm(test_input(pair[1], DIMS(many, k), layout, -1, 1),
               test_input(pair[0], DIMS(k, few), test_any_layout(), -1, 1), any_float());
      test_release_all();
    }
  }
  // Heads that share their keys.
  test_tensor *a = test_input(ACL_FLOAT, DIMS(2, 3, 2, 2, 16), TEST_GAPPED, -1, 1);
  test_tensor *b = test_input(ACL_BF16, DIMS(2, 1, 2, 16, 24), TEST_DENSE, -1, 1);
  test_tensor *c = test_output(ACL_FLOAT, DIMS(2, 3, 2, 2, 24), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnMatmul, a->handle, b->handle, c->handle, 1));
  multiply(a, b, c);
  test_check(c, 1e-5);
}

// At these sizes a GPU splits the float32 operand into terms of the other's type.
enum { TERMS_M = 17, TERMS_N = 257, TERMS_K = 520 };

static void deep_products_of_float32_and_a_narrow_type(void **state) {
  (void)state;
  for (int round = 0; round < 4; ++round) {
    const aclDataType narrow = floats[1 + round % 2];
    check_mm(test_input(ACL_FLOAT, DIMS(TERMS_M, TERMS_K), round, -1, 1),
             test_input(narrow, DIMS(TERMS_K, TERMS_N), test_any_layout(), -1, 1),
             floats[round % 3]);
    check_mm(test_input(narrow, DIMS(TERMS_N, TERMS_K), test_any_layout(), -1, 1),
             test_input(ACL_FLOAT, DIMS(TERMS_K, TERMS_M), round, -1, 1), ACL_FLOAT);
    test_release_all();
  }
}

// Each column of b picks one element of a row, whatever the sizes of the others.
static void a_narrow_operand_costs_the_other_no_digit(void **state) {
  (void)state;
  for (int narrow = 1; narrow < 3; ++narrow) {
    test_tensor *a = test_input(ACL_FLOAT, DIMS(TERMS_M, TERMS_K), TEST_DENSE, -1, 1);
    test_tensor *b = test_input(floats[narrow], DIMS(TERMS_K, TERMS_N), TEST_PERMUTED, 0, 0);
    test_tensor *c = test_output(ACL_FLOAT, DIMS(TERMS_M, TERMS_N), TEST_DENSE);
    for (int64_t i = 0; i < a->numel; ++i) {
      const int row = (int)(i / TERMS_K);
      const int spread = row % 4 == 0 ? 120 : row % 4 == 1 ? 8 : 0;
      const int exponent = spread ? (int)test_random_integer(-spread, spread) : 14 * row - 110;
      a->values[i] = (float)ldexp(a->values[i], exponent);
    }
    a->values[2 * TERMS_K] = FLT_MAX;
    a->values[3 * TERMS_K] = INFINITY;
    for (int j = 0; j < TERMS_N; ++j) b->values[2 * j * TERMS_N + j] = 1;
    b->values[TERMS_N + 5] = -INFINITY;
    test_upload(a);
    test_upload(b);
    assert_ok(TEST_RUN(aclnnMm, a->handle, b->handle, c->handle, 0));
    multiply(a, b, c);
    test_check(c, 0);
  }
}

static void wide_types_keep_their_precision(void **state) {
  (void)state;
  const aclDataType types[] = {ACL_DOUBLE, ACL_INT32, ACL_INT64};
  for (size_t i = 0; i < BELAY_COUNT_OF(types); ++i) {
    test_tensor *a = test_input(types[i], DIMS(2, 5, 7), test_any_layout(), -9000, 9000);
    test_tensor *b = test_input(types[i], DIMS(7, 19), test_any_layout(), -9000, 9000);
    test_tensor *c = test_output(types[i], DIMS(2, 5, 19), test_any_layout());
    assert_ok(TEST_RUN(aclnnMatmul, a->handle, b->handle, c->handle, 0));
    multiply(a, b, c);
    test_check(c, 1e-11);
  }
}

static void matrix_times_vector(void **state) {
  (void)state;
  for (test_layout layout = 0; layout < TEST_LAYOUT_COUNT; ++layout) {
    test_tensor *a = test_input(ACL_FLOAT, DIMS(37, 21), layout, -1, 1);
    test_tensor *x = any_input(DIMS(21));
    test_tensor *y = test_output(ACL_FLOAT, DIMS(37), test_any_layout());
    assert_ok(TEST_RUN(aclnnMv, a->handle, x->handle, y->handle, 1));
    for (int64_t i = 0; i < a->numel; ++i) y->values[i / 21] += a->values[i] * x->values[i % 21];
    test_check(y, 2e-6);
  }
}

static void addend_is_scaled_broadcast_or_in_place(void **state) {
  (void)state;
  for (int round = 0; round < 60; ++round) {
    const int64_t m = test_random_integer(1, 20);
    const int64_t n = test_random_integer(1, 40);
    const int64_t k = round % 10 == 9 ? 400 : test_random_integer(0, 20);
    test_tensor *a = any_input(DIMS(m, k));
    test_tensor *b = any_input(DIMS(k, n));
    test_tensor *self = any_input(round % 3 == 1 ? DIMS(n) : DIMS(m, n));
    test_tensor *c = test_output(any_float(), DIMS(m, n), test_any_layout());
    const aclScalar *beta = test_scalar(ACL_FLOAT, 0.5);
    const aclScalar *alpha = test_scalar(ACL_INT32, -2);
    multiply(a, b, c);
    for (int64_t i = 0; i < c->numel; ++i)
      c->values[i] = 0.5 * self->values[i % self->numel] - 2 * c->values[i];
    if (round % 3) {
      assert_ok(
          TEST_RUN(aclnnAddmm, self->handle, a->handle, b->handle, beta, alpha, c->handle, 0));
    } else {
      assert_ok(TEST_RUN(aclnnInplaceAddmm, self->handle, a->handle, b->handle, beta, alpha, 0));
      self->values = c->values;
      c = self;
    }
    test_check(c, 2e-5);
    test_release_all();
  }
}

// One plan serves every beta, although a GPU adds a bias in another way when beta is 1.
static void bias_follows_each_beta(void **state) {
  (void)state;
  const double betas[] = {1, 0.3125, 0, 1};
  for (int round = 0; round < 24; ++round) {
    const aclDataType dtype = floats[round / 4 % 3];
    const double beta = betas[round % 4];
    test_tensor *a = test_input(dtype, DIMS(round < 12 ? 19 : 2, 40), TEST_DENSE, -1, 1);
    test_tensor *b = test_input(dtype, DIMS(40, 24), TEST_PERMUTED, -1, 1);
    test_tensor *bias = test_input(dtype, DIMS(24), TEST_DENSE, -1, 1);
    test_tensor *c = test_output(dtype, DIMS(a->shape.dims[0], 24), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnAddmm, bias->handle, a->handle, b->handle, test_scalar(ACL_FLOAT, beta),
                       test_scalar(ACL_INT32, round), c->handle, 0));
    multiply(a, b, c);
    for (int64_t i = 0; i < c->numel; ++i)
      c->values[i] = beta * bias->values[i % 24] + round * c->values[i];
    test_check(c, 2e-5);
    test_release_all();
  }
}

// Three groups of rows, of which one is empty, and a last row that none takes.
static void groups_take_their_rows(void **state) {
  (void)state;
  enum { M = 75, N = 9, K = 20 };
  const double ends[] = {3, 3, M - 1};
  test_tensor *x = test_input(ACL_FLOAT16, DIMS(M, K), test_any_layout(), -1, 1);
  test_tensor *w = test_input(ACL_FLOAT16, DIMS(3, K, N), test_any_layout(), -1, 1);
  test_tensor *y = test_input(ACL_FLOAT16, DIMS(M, N), test_any_layout(), -1, 1);
  test_tensor *list = test_input_values(ACL_INT64, DIMS(3), TEST_DENSE, ends);
#define RUN_GROUPS()                                                                               \
  TEST_RUN(aclnnGroupedMatmulV3, test_list(&x, 1), test_list(&w, 1), NULL, NULL, NULL, NULL, NULL, \
           list->handle, 3, 0, test_list(&y, 1))
  list->values[1] = 2;
  test_upload(list);
  assert_fails(RUN_GROUPS(), 507035, "groupList[1] is 2, but must be from 3 to 75");
  test_check(y, 0);
  list->values[1] = ends[1];
  test_upload(list);
  assert_ok(RUN_GROUPS());
  for (int64_t i = 0; i < y->numel - N; ++i) {
    const double *matrix = w->values + (i / N < 3 ? 0 : 2 * K * N);
    y->values[i] = 0;
    for (int64_t p = 0; p < K; ++p)
      y->values[i] += x->values[i / N * K + p] * matrix[p * N + i % N];
  }
  test_check(y, 1e-5);
}

static void beta_of_zero_ignores_nan(void **state) {
  (void)state;
  for (int wide = 0; wide < 2; ++wide) {
    const aclDataType dtype = wide ? ACL_DOUBLE : ACL_FLOAT;
    test_tensor *a = test_input(dtype, DIMS(3, 3), TEST_DENSE, -1, 1);
    test_tensor *self = test_input_values(dtype, DIMS(1), TEST_DENSE, (double[]){NAN});
    test_tensor *c = test_output(dtype, DIMS(3, 3), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnAddmm, self->handle, a->handle, a->handle, test_scalar(ACL_FLOAT, 0),
                       test_scalar(ACL_FLOAT, 1), c->handle, 0));
    multiply(a, a, c);
    test_check(c, 1e-6);
  }
}

// Large and small, so that each method is asked. Addr multiplies, as PyTorch's does.
static void alpha_of_zero_ignores_nan(void **state) {
  (void)state;
  static const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};
  const aclScalar *zero = test_scalar(ACL_FLOAT, 0);
  const aclScalar *two = test_scalar(ACL_FLOAT, 2);
  for (int round = 0; round < 40; ++round) {
    const aclDataType dtype = dtypes[round % 4];
    const int64_t n = round % 8 < 4 ? 2 : 50;
    const int which = round / 8;
    const test_dims shape = which == 2 ? DIMS(2, n, n) : which == 3 ? DIMS(n) : DIMS(n, n);
    const test_dims factor = which == 0 || which == 3 ? DIMS(n, n)
                             : which == 4             ? DIMS(n)
                                                      : DIMS(2, n, n);
    test_tensor *a = test_input(dtype, factor, TEST_DENSE, -1, 1);
    for (int64_t i = 0; i < a->numel; ++i) a->values[i] = i % 2 ? INFINITY : NAN;
    test_upload(a);
    test_tensor *self = test_input(dtype, shape, TEST_DENSE, -1, 1);
    test_tensor *c = test_output(dtype, shape, TEST_DENSE);
    const aclTensor *x = self->handle, *y = a->handle;
    assert_ok(which == 0   ? TEST_RUN(aclnnAddmm, x, y, y, two, zero, c->handle, 0)
              : which == 1 ? TEST_RUN(aclnnAddbmm, x, y, y, two, zero, c->handle, 0)
              : which == 2 ? TEST_RUN(aclnnBaddbmm, x, y, y, two, zero, c->handle, 0)
              : which == 3 ? TEST_RUN(aclnnAddmv, x, y, x, zero, two, c->handle, 0)
                           : TEST_RUN(aclnnAddr, x, y, y, two, zero, c->handle));
    for (int64_t i = 0; i < c->numel; ++i) c->values[i] = which == 4 ? NAN : 2 * self->values[i];
    test_check(c, 0);
  }
}

static void output_may_be_an_operand(void **state) {
  (void)state;
  test_tensor *a = test_input(ACL_FLOAT, DIMS(60, 60), TEST_DENSE, -1, 1);
  test_tensor *square = test_output(ACL_FLOAT, a->shape, TEST_DENSE);
  multiply(a, a, square);
  assert_ok(TEST_RUN(aclnnMm, a->handle, a->handle, a->handle, 0));
  a->values = square->values;
  test_check(a, 1e-5);
}

// B is made from a known X, with the triangle that the flags select.
static void triangular_systems(void **state) {
  (void)state;
  enum { N = 9 };
  for (int flags = 0; flags < 8; ++flags) {
    const bool upper = flags & 1;
    const bool transpose = flags & 2;
    const bool unit = flags & 4;
    test_tensor *a = test_input(ACL_FLOAT, DIMS(N, N), test_any_layout(), -0.5, 0.5);
    for (int i = 0; i < N; ++i) a->values[i * N + i] += 2;
    test_upload(a);
    test_tensor *used = test_output(ACL_FLOAT, a->shape, TEST_DENSE);
    for (int i = 0; i < N; ++i) {
      for (int j = upper ? i : 0; j < (upper ? N : i + 1); ++j)
        used->values[transpose ? j * N + i : i * N + j] = unit && i == j ? 1 : a->values[i * N + j];
    }
    test_tensor *x = test_output(ACL_FLOAT, DIMS(2, N, 35), test_any_layout());
    for (int64_t i = 0; i < x->numel; ++i) x->values[i] = test_random_real(-1, 1);
    test_tensor *b = test_output(ACL_FLOAT, x->shape, test_any_layout());
    multiply(used, x, b);
    test_upload(b);
    test_tensor *copy = test_output(ACL_FLOAT, DIMS(2, N, N), test_any_layout());
    assert_ok(TEST_RUN(aclnnTriangularSolve, b->handle, a->handle, upper, transpose, unit,
                       x->handle, copy->handle));
    test_check(x, 1e-5);
    for (int64_t i = 0; i < copy->numel; ++i) copy->values[i] = a->values[i % a->numel];
    test_check(copy, 0);
  }
}

static void bad_input(void **state) {
  (void)state;
  aclTensor *a = any_input(DIMS(2, 3))->handle;
  aclTensor *b = any_input(DIMS(3, 4))->handle;
  aclTensor *c = any_input(DIMS(2, 4))->handle;
  aclTensor *two = any_input(DIMS(2, 3, 3))->handle;
  aclTensor *five = any_input(DIMS(5, 3, 3))->handle;
  aclTensor *integers = test_output(ACL_INT32, DIMS(2, 4), TEST_DENSE)->handle;
  const aclScalar *one = test_scalar(ACL_FLOAT, 1);
  assert_fails(TEST_RUN(aclnnMm, a, NULL, c, 0), 161001, "mat2");
  assert_fails(TEST_RUN(aclnnMm, a, c, c, 0), 161002, "self has shape [2, 3], but its last");
  assert_fails(TEST_RUN(aclnnMm, a, b, b, 0), 161002, "out");
  assert_fails(TEST_RUN(aclnnMm, two, b, c, 0), 161002, "self");
  assert_fails(TEST_RUN(aclnnMm, a, b, integers, 0), 161002, "out");
  assert_fails(TEST_RUN(aclnnMatmul, any_input(NO_DIMS)->handle, b, c, 0), 161002, "self");
  assert_fails(TEST_RUN(aclnnMatmul, two, five, five, 0), 161002, "must broadcast");
  assert_fails(TEST_RUN(aclnnAddmm, b, a, b, one, one, c, 0), 161002, "self");
  assert_fails(TEST_RUN(aclnnTriangularSolve, b, a, 0, 0, 0, c, two), 161002, "must be square");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(small_sizes_types_and_layouts),
      TEST_CASE(sizes_past_each_block),
      TEST_CASE(both_operands_bfloat16),
      TEST_CASE(batches_broadcast),
      TEST_CASE(thin_aligned_products),
      TEST_CASE(deep_products_of_float32_and_a_narrow_type),
      TEST_CASE(a_narrow_operand_costs_the_other_no_digit),
      TEST_CASE(wide_types_keep_their_precision),
      TEST_CASE(matrix_times_vector),
      TEST_CASE(addend_is_scaled_broadcast_or_in_place),
      TEST_CASE(bias_follows_each_beta),
      TEST_CASE(groups_take_their_rows),
      TEST_CASE(beta_of_zero_ignores_nan),
      TEST_CASE(alpha_of_zero_ignores_nan),
      TEST_CASE(output_may_be_an_operand),
      TEST_CASE(triangular_systems),
      TEST_CASE(bad_input),
  };
  return TEST_MAIN(cases);
}
