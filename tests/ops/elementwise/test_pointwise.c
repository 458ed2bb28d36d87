// Pointwise operators against scalar formulas in double.
#include <math.h>

#include "aclnnop/aclnn_abs.h"
#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_addcdiv.h"
#include "aclnnop/aclnn_clamp.h"
#include "aclnnop/aclnn_cos.h"
#include "aclnnop/aclnn_div.h"
#include "aclnnop/aclnn_elu.h"
#include "aclnnop/aclnn_eq_tensor.h"
#include "aclnnop/aclnn_exp.h"
#include "aclnnop/aclnn_gelu.h"
#include "aclnnop/aclnn_gelu_v2.h"
#include "aclnnop/aclnn_gt_scalar.h"
#include "aclnnop/aclnn_hardsigmoid.h"
#include "aclnnop/aclnn_hardswish.h"
#include "aclnnop/aclnn_leaky_relu.h"
#include "aclnnop/aclnn_log.h"
#include "aclnnop/aclnn_logical_not.h"
#include "aclnnop/aclnn_mul.h"
#include "aclnnop/aclnn_neg.h"
#include "aclnnop/aclnn_pow.h"
#include "aclnnop/aclnn_pow_tensor_tensor.h"
#include "aclnnop/aclnn_relu.h"
#include "aclnnop/aclnn_sigmoid.h"
#include "aclnnop/aclnn_sign.h"
#include "aclnnop/aclnn_silu.h"
#include "aclnnop/aclnn_sin.h"
#include "aclnnop/aclnn_softplus.h"
#include "aclnnop/aclnn_sqrt.h"
#include "aclnnop/aclnn_sub.h"
#include "aclnnop/aclnn_tanh.h"
#include "aclnnop/aclnn_threshold.h"
#include "support/tensors.h"

static aclScalar *number(double value) { return test_scalar(ACL_FLOAT, value); }
static aclTensor *three(void) { return test_input(ACL_INT32, NO_DIMS, TEST_DENSE, 3, 3)->handle; }
static double between(double x, double low, double high) { return fmin(fmax(x, low), high); }

// Each row is an operator, its value and its arguments. The input `b` is positive.
// clang-format off
#define NEW_OUTPUT(ROW) \
  ROW(Abs, fabs(a), a, out) \
  ROW(Neg, -a, a, out) \
  ROW(Sign, (a > 0) - (a < 0), a, out) \
  ROW(Exp, exp(a), a, out) \
  ROW(Sin, sin(a), a, out) \
  ROW(Cos, cos(a), a, out) \
  ROW(Tanh, tanh(a), a, out) \
  ROW(Relu, fmax(a, 0), a, out) \
  ROW(Sigmoid, 1 / (1 + exp(-a)), a, out) \
  ROW(Silu, a / (1 + exp(-a)), a, out) \
  ROW(Hardsigmoid, between(a / 6 + 0.5, 0, 1), a, out) \
  ROW(Hardswish, a * between(a / 6 + 0.5, 0, 1), a, out) \
  ROW(Gelu, a / 2 * erfc(-a / sqrt(2)), a, out) \
  ROW(GeluV2, a / 2 * (1 + tanh(sqrt(2 / M_PI) * (a + 0.044715 * a * a * a))), a, 1, out) \
  ROW(LeakyRelu, a > 0 ? a : a / 8, a, number(0.125), out) \
  ROW(Elu, a > 0 ? 3 * a : 6 * expm1(a / 2), a, number(2), number(3), number(0.5), out) \
  ROW(Softplus, a > 2.5 ? a : log1p(exp(2 * a)) / 2, a, number(2), number(5), out) \
  ROW(Add, a + 2 * b, a, b, number(2), out) \
  ROW(Sub, a - 2 * b, a, b, number(2), out) \
  ROW(Mul, a * b, a, b, out) \
  ROW(Div, a / b, a, b, out) \
  ROW(Addcdiv, b + 2 * a / b, b, a, b, number(2), out) \
  ROW(Muls, a * 0.1F, a, number(0.1), out) \
  ROW(ClampMin, fmax(a, 1), a, number(1), out) \
  ROW(Clamp, between(a, -1, 2), a, number(-1), number(2), out) \
  ROW(GtScalar, a > 0.5, a, number(0.5), out) \
  ROW(EqTensor, a == b, a, b, out) \
  ROW(LogicalNot, a == 0, a, out) \
  ROW(PowScalarTensor, pow(0.75, a), number(0.75), a, out) \
  ROW(Log, log(b), b, out) \
  ROW(Sqrt, sqrt(b), b, out)
#define IN_PLACE(ROW) \
  ROW(InplaceExp, exp(a), a) \
  ROW(InplaceSin, sin(a), a) \
  ROW(InplaceCos, cos(a), a) \
  ROW(InplaceAdd, a + 2 * b, a, b, number(2)) \
  ROW(InplaceSub, a - 2 * b, a, b, number(2)) \
  ROW(InplaceMul, a * b, a, b) \
  ROW(InplaceDiv, a / b, a, b) \
  ROW(InplacePowTensorTensor, pow(a, 3), a, three()) \
  ROW(InplaceAdds, a + 6, a, number(3), number(2)) \
  ROW(InplaceSubs, a - 6, a, number(3), number(2)) \
  ROW(InplaceMuls, a * 3, a, number(3)) \
  ROW(InplaceDivs, a / 3, a, number(3)) \
  ROW(InplaceClampMax, fmin(a, 1), a, number(1)) \
  ROW(InplaceThreshold, a <= 1 ? 7 : a, a, number(1), number(7))
// clang-format on

#define DEFINE(name, value, ...)                                      \
  static int run_##name(aclTensor *a, aclTensor *b, aclTensor *out) { \
    (void)a, (void)b, (void)out;                                      \
    return TEST_RUN(aclnn##name, __VA_ARGS__);                        \
  }                                                                   \
  static double value_##name(double a, double b) { return (void)a, (void)b, value; }
NEW_OUTPUT(DEFINE)
IN_PLACE(DEFINE)

typedef struct row {
  int (*run)(aclTensor *a, aclTensor *b, aclTensor *out);
  double (*value)(double a, double b);
} row;

#define ENTRY(name, ...) {run_##name, value_##name},
static const row new_output[] = {NEW_OUTPUT(ENTRY)};
static const row in_place[] = {IN_PLACE(ENTRY)};

// `out` may be `a`.
static void check(row op, test_tensor *a, test_tensor *b, test_tensor *out) {
  assert_ok(op.run(a->handle, b->handle, out->handle));
  assert_int_equal(test_workspace_size, 0);
  for (int64_t i = 0; i < out->numel; ++i) {
    int64_t index[TEST_MAX_RANK];
    test_unravel(out->shape, i, index);
    out->values[i] = op.value(a->values[test_position(a->shape, index, out->shape.rank)],
                              b->values[test_position(b->shape, index, out->shape.rank)]);
  }
  test_check(out, out->dtype == ACL_DOUBLE ? 1e-13 : 1e-6);
  test_release_all();
}

static void check_rows(const row *rows, size_t count, bool overwrites) {
  static const aclDataType types[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE};
  const test_dims shapes[] = {NO_DIMS,  DIMS(2, 0), DIMS(3),       DIMS(8),          DIMS(15),
                              DIMS(16), DIMS(33),   DIMS(5, 1, 9), DIMS(2, 3, 2, 17)};
  for (size_t r = 0; r < count; ++r) {
    for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t) {
      for (size_t s = 0; s < BELAY_COUNT_OF(shapes); ++s) {
        test_tensor *a = test_input(types[t], shapes[s], test_any_layout(), -4, 4);
        test_tensor *b = test_input(types[t], shapes[s], test_any_layout(), 0.25, 4);
        check(rows[r], a, b, overwrites ? a : test_output(types[t], shapes[s], test_any_layout()));
      }
    }
  }
}

static void operators_match_their_formulas(void **state) {
  (void)state;
  check_rows(new_output, BELAY_COUNT_OF(new_output), false);
}

static void an_output_may_be_an_input(void **state) {
  (void)state;
  check_rows(new_output, BELAY_COUNT_OF(new_output), true);
  check_rows(in_place, BELAY_COUNT_OF(in_place), true);
}

#define ROW(name) ((row){run_##name, value_##name})

static void mixed_types_broadcast(void **state) {
  (void)state;
  // A product of integers and halves is not rounded on its way to float32.
  static const aclDataType pairs[][2] = {{ACL_FLOAT16, ACL_FLOAT},
                                         {ACL_INT32, ACL_FLOAT},
                                         {ACL_INT8, ACL_FLOAT16},
                                         {ACL_BF16, ACL_FLOAT16},
                                         {ACL_BOOL, ACL_INT64}};
  const row rows[] = {ROW(Add), ROW(Sub), ROW(Mul), ROW(Div)};
  for (size_t p = 0; p < BELAY_COUNT_OF(pairs); ++p)
    for (size_t r = 0; r < BELAY_COUNT_OF(rows); ++r)
      check(rows[r], test_input(pairs[p][0], DIMS(4, 1, 19), test_any_layout(), -100, 100),
            test_input(pairs[p][1], DIMS(3, 1), test_any_layout(), 1, 9),
            test_output(ACL_FLOAT, DIMS(4, 3, 19), test_any_layout()));
  test_tensor *scores = test_input(ACL_FLOAT, DIMS(2, 3, 70, 300), TEST_DENSE, -4, 4);
  check(ROW(InplaceAdd), scores, test_input(ACL_FLOAT16, DIMS(70, 300), TEST_DENSE, -4, 4), scores);
}

static void integers_stay_exact(void **state) {
  (void)state;
  const row rows[] = {ROW(Add), ROW(Sub), ROW(Mul), ROW(Abs), ROW(Neg), ROW(Sign), ROW(Relu)};
  for (size_t r = 0; r < BELAY_COUNT_OF(rows); ++r)
    check(rows[r], test_input(ACL_INT64, DIMS(21), test_any_layout(), -1e9, 1e9),
          test_input(ACL_INT32, DIMS(21), test_any_layout(), -1e4, 1e4),
          test_output(ACL_INT64, DIMS(21), test_any_layout()));
}

static void a_truth_value_fits_any_type(void **state) {
  (void)state;
  static const aclDataType types[] = {ACL_BOOL, ACL_INT32, ACL_FLOAT16, ACL_DOUBLE};
  const row rows[] = {ROW(EqTensor), ROW(GtScalar), ROW(LogicalNot)};
  for (size_t t = 0; t < BELAY_COUNT_OF(types); ++t)
    for (size_t r = 0; r < BELAY_COUNT_OF(rows); ++r)
      check(rows[r], test_input(ACL_INT32, DIMS(40), test_any_layout(), 0, 2),
            test_input(ACL_INT8, DIMS(40), test_any_layout(), 0, 2),
            test_output(types[t], DIMS(40), test_any_layout()));
}

static void bad_input_is_refused(void **state) {
  (void)state;
  aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 3), TEST_DENSE, 0, 1)->handle;
  aclTensor *row_of_x = test_input(ACL_FLOAT, DIMS(3), TEST_DENSE, 0, 1)->handle;
  aclTensor *longer = test_input(ACL_FLOAT, DIMS(4), TEST_DENSE, 0, 1)->handle;
  aclTensor *integers = test_input(ACL_INT32, DIMS(2, 3), TEST_DENSE, 0, 9)->handle;
  assert_fails(TEST_RUN(aclnnMul, x, NULL, x), 161001, "other");
  assert_fails(TEST_RUN(aclnnMul, x, longer, x), 161002, "[4]");
  assert_fails(TEST_RUN(aclnnInplaceMul, row_of_x, x), 161002, "[2, 3]");
  assert_fails(TEST_RUN(aclnnExp, x, integers), 161002, "int32");
  assert_fails(TEST_RUN(aclnnGelu, integers, x), 161002, "int32");
  assert_fails(TEST_RUN(aclnnGeluV2, x, 2, x), 161002, "approximate is 2");
  assert_fails(TEST_RUN(aclnnClamp, x, NULL, NULL, x), 161001, "both null");
  assert_fails(TEST_RUN(aclnnPowTensorScalar, integers, test_scalar(ACL_INT64, -1), integers),
               161002, "exponent is -1");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(operators_match_their_formulas), TEST_CASE(an_output_may_be_an_input),
      TEST_CASE(mixed_types_broadcast),          TEST_CASE(integers_stay_exact),
      TEST_CASE(a_truth_value_fits_any_type),    TEST_CASE(bad_input_is_refused),
  };
  return TEST_MAIN(cases);
}
