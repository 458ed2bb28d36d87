// The elementwise engine, against loops in double.
#include <math.h>
#include <string.h>

#include "kernels/formulas/arithmetic.h"
#include "kernels/map/schedule.h"
#include "support/composed.h"

static const aclDataType dtypes[] = {ACL_FLOAT, ACL_FLOAT16, ACL_BF16,  ACL_DOUBLE, ACL_INT8,
                                     ACL_UINT8, ACL_INT16,   ACL_INT32, ACL_INT64,  ACL_BOOL};

static aclDataType any_dtype(void) { return dtypes[test_random() % BELAY_COUNT_OF(dtypes)]; }

// Sizes on both sides of a vector, a tile and a block.
static test_dims any_shape(void) {
  static const int64_t sizes[] = {1, 2, 3, 7, 8, 9, 16, 17, 33, 64, 65, 130, 1024, 1031, 17000};
  test_dims shape = {.rank = test_random_integer(0, 4)};
  int64_t numel = 1;
  for (int64_t d = 0; d < shape.rank; ++d) {
    do shape.dims[d] = sizes[test_random() % BELAY_COUNT_OF(sizes)];
    while (numel * shape.dims[d] > 20000);
    numel *= shape.dims[d];
  }
  return shape;
}

static test_tensor *any_input(test_dims shape, aclDataType dtype) {
  for (int64_t d = 0; d < shape.rank; ++d)
    if (test_random() % 4 == 0) shape.dims[d] = 1;
  test_tensor *x = test_input(ACL_INT8, shape, TEST_DENSE, 0, 9);
  return test_input_values(dtype, shape, test_any_layout(), x->values);
}

static belay_status multiply_add(belay_executor *ex, const belay_value *arguments) {
  const belay_tensor *const *x = arguments[TEST_INPUTS].tensors.items;
  const aclDataType dtype = (aclDataType)arguments[TEST_NUMBER].integer;
  const belay_tensor *product = belay_map(ex, &belay_formula_mul, dtype, x[0], x[1]);
  return belay_copy(ex, arguments[TEST_OUTPUTS].tensors.items[0],
                    belay_map(ex, &belay_formula_add, ACL_FLOAT, product, x[2]));
}

static belay_status copy(belay_executor *ex, const belay_value *arguments) {
  return belay_copy(ex, arguments[TEST_OUTPUTS].tensors.items[0],
                    arguments[TEST_INPUTS].tensors.items[0]);
}

static double value_at(const test_tensor *x, test_dims shape, int64_t position) {
  int64_t index[TEST_MAX_RANK];
  test_unravel(shape, position, index);
  return x->values[test_position(x->shape, index, shape.rank)];
}

static void chains_broadcast_and_convert_in_any_layout(void **state) {
  (void)state;
  static const belay_operator op = TEST_OPERATOR(multiply_add);
  for (int trial = 0; trial < 150; ++trial) {
    const test_dims shape = any_shape();
    const aclDataType dtype = any_dtype();
    test_tensor *a = any_input(shape, any_dtype());
    test_tensor *b = any_input(shape, any_dtype());
    test_tensor *c = any_input(shape, any_dtype());
    test_tensor *y = test_output(any_dtype(), shape, test_any_layout());
    assert_ok(test_prepare(&op, TEST_LIST(a, b, c), NULL, TEST_LIST(y), dtype));
    assert_ok(test_launch());
    for (int64_t i = 0; i < y->numel; ++i)
      y->values[i] =
          test_round(dtype, value_at(a, shape, i) * value_at(b, shape, i)) + value_at(c, shape, i);
    test_check(y, 0);
    test_release_all();
  }
}

static void copies_between_any_layouts(void **state) {
  (void)state;
  static const belay_operator op = TEST_OPERATOR(copy);
  for (int trial = 0; trial < 250; ++trial) {
    const test_dims shape = any_shape();
    test_tensor *x = any_input(shape, any_dtype());
    test_tensor *y = test_output(trial % 3 ? x->dtype : any_dtype(), shape, test_any_layout());
    assert_ok(test_prepare(&op, TEST_LIST(x), NULL, TEST_LIST(y), 0));
    assert_int_equal(test_workspace_size, 0);
    assert_ok(test_launch());
    for (int64_t i = 0; i < y->numel; ++i) y->values[i] = value_at(x, shape, i);
    test_check(y, 0);
    test_release_all();
  }
}

// More inputs and links than one chain can hold.
static belay_status long_sum(belay_executor *ex, const belay_value *arguments) {
  const belay_tensors x = arguments[TEST_INPUTS].tensors;
  const belay_tensor *sum = x.items[0];
  for (int64_t i = 1; i < x.count; ++i)
    sum = belay_map(ex, &belay_formula_sub, ACL_DOUBLE, sum,
                    belay_map(ex, &belay_formula_neg, ACL_FLOAT16, x.items[i]));
  return belay_assign(ex, arguments[TEST_OUTPUTS].tensors.items[0], sum);
}

static void long_chains_are_cut(void **state) {
  (void)state;
  static const belay_operator op = TEST_OPERATOR(long_sum);
  test_tensor *x[50];
  test_tensor *y = test_output(ACL_FLOAT, DIMS(37, 41), TEST_DENSE);
  for (size_t k = 0; k < BELAY_COUNT_OF(x); ++k) {
    x[k] = test_input(ACL_INT16, y->shape, test_any_layout(), -100, 100);
    for (int64_t i = 0; i < y->numel; ++i) y->values[i] += x[k]->values[i];
  }
  assert_ok(test_prepare(&op, test_list(x, BELAY_COUNT_OF(x)), NULL, TEST_LIST(y), 0));
  assert_ok(test_launch());
  test_check(y, 0);
}

// Rows of odd length at an odd offset, so that lines are shared between strips, rows and blocks.
static void large_outputs_pass_the_caches_by(void **state) {
  (void)state;
  static const belay_operator copy_op = TEST_OPERATOR(copy), chain_op = TEST_OPERATOR(multiply_add);
  const test_dims shape = DIMS(1031, BELAY_UNCACHED_BYTES / 1031 / 4 + 3);
  for (test_layout layout = TEST_DENSE; layout <= TEST_PERMUTED; ++layout) {
    test_tensor *x = test_input(ACL_FLOAT, shape, layout, -1, 1);
    test_tensor *y = test_output(ACL_FLOAT, shape, TEST_PADDED);
    assert_ok(test_prepare(&copy_op, TEST_LIST(x), NULL, TEST_LIST(y), 0));
    assert_ok(test_launch());
    y->values = x->values;
    test_check(y, 0);
    test_release_all();
  }
  test_tensor *a = test_input(ACL_FLOAT16, DIMS(shape.dims[1]), TEST_GAPPED, -1, 1);
  test_tensor *b = test_input(ACL_INT8, DIMS(shape.dims[0], 1), TEST_DENSE, -9, 9);
  test_tensor *c = test_input(ACL_FLOAT, shape, TEST_DENSE, -1, 1);
  for (int64_t i = 0; i < c->numel; ++i)
    c->values[i] += a->values[i % a->numel] * b->values[i / a->numel];
  test_tensor *outputs[] = {test_output(ACL_FLOAT, shape, TEST_PADDED), c};
  for (size_t k = 0; k < BELAY_COUNT_OF(outputs); ++k) {
    assert_ok(test_prepare(&chain_op, TEST_LIST(a, b, c), NULL, TEST_LIST(outputs[k]), ACL_FLOAT));
    assert_ok(test_launch());
    outputs[k]->values = c->values;
    test_check(outputs[k], 1e-12);
  }
  test_release_all();
}

// Operands at both ends of their type, and as many as reach past two vectors.
static void shortcuts_agree_with_the_wide_lane(void **state) {
  (void)state;
  static const char *const names[] = {
      "add", "mul",   "neg",   "cube",        "sub_scaled",  "bitwise_not", "bitwise_xor",
      "abs", "where", "clamp", "shift_left",  "shift_right", "le",          "ne",
      "eq",  "lt",    "ge",    "logical_not", "logical_and", "logical_xor"};
  enum { INT32_NAMES = 14, MOST = 150, ARITY = 3 };
  for (size_t n = 0; n < BELAY_COUNT_OF(names); ++n) {
    const belay_formula *formula = belay_formula_find(names[n]);
    const aclDataType dtype = n < INT32_NAMES ? ACL_INT32 : ACL_BOOL;
    belay_formula_loop *loop =
        belay_formula_loop_for(formula, dtype == ACL_BOOL ? BELAY_LANE_BOOL : BELAY_LANE_I32);
    assert_non_null(loop);
    for (int64_t count = 1; count < MOST; ++count) {
      uint8_t narrow[ARITY][4 * MOST], actual[4 * MOST] = {0}, expected[4 * MOST] = {0};
      int64_t wide[ARITY][MOST], result[MOST];
      for (int k = 0; k < ARITY; ++k) {
        for (int i = 0; i < 4 * MOST; ++i)
          narrow[k][i] = test_random() % 2 ? (uint8_t)test_random() : 0;
        assert_ok(belay_convert(narrow[k], dtype, count, ACL_INT64, wide[k]));
      }
      const uint32_t uniform = (uint32_t)test_random_integer(0, 7);
      loop(count, actual, (const void *[]){narrow[0], narrow[1], narrow[2]}, uniform);
      belay_formula_loop_for(formula, BELAY_LANE_I64)(
          count, result, (const void *[]){wide[0], wide[1], wide[2]}, uniform);
      assert_ok(belay_convert(result, ACL_INT64, count, dtype, expected));
      assert_memory_equal(actual, expected, sizeof actual);
    }
  }
}

// Any bits, NaNs too, and any mixture of dense operands and single ones.
static void halves_agree_with_widening_and_rounding(void **state) {
  (void)state;
  if (belay_isa_current() == BELAY_ISA_SCALAR) skip();
  enum { MOST = 100, ARITY = 3 };
  belay_formula_loop *loop = belay_formula_loop_for(&belay_formula_add_scaled, BELAY_LANE_F32);
  for (int64_t trial = 0; trial < 20 * MOST; ++trial) {
    const aclDataType dtype = test_random() % 2 ? ACL_BF16 : ACL_FLOAT16;
    const int64_t count = trial % MOST + 1;
    const uint32_t uniform = (uint32_t)test_random_integer(0, 6);
    uint16_t narrow[ARITY][MOST], actual[MOST] = {0}, expected[MOST] = {0};
    float wide[ARITY][MOST], result[MOST], got[MOST];
    const void *inputs[ARITY];
    for (int k = 0; k < ARITY; ++k) {
      for (int i = 0; i < MOST; ++i) narrow[k][i] = (uint16_t)test_random();
      assert_ok(belay_convert(narrow[k], dtype, count, ACL_FLOAT, wide[k]));
      inputs[k] = uniform >> k & 1 ? (const void *)wide[k] : narrow[k];
    }
    loop(count, actual, inputs,
         uniform | (dtype == ACL_BF16 ? BELAY_LOOP_BF16 : BELAY_LOOP_FLOAT16));
    loop(count, result, (const void *[]){wide[0], wide[1], wide[2]}, uniform);
    assert_ok(belay_convert(result, ACL_FLOAT, count, dtype, expected));
    assert_ok(belay_convert(actual, dtype, count, ACL_FLOAT, got));
    // Which of two NaNs an instruction passes on follows the compiler's choice of registers.
    for (int i = 0; i < count; ++i)
      if (isnan(result[i]) && isnan(got[i])) expected[i] = actual[i];
    assert_memory_equal(actual, expected, sizeof actual);
  }
}

// Ties, their neighbours, denormals, and values beyond each type.
static void vector_conversions_agree_with_portable_ones(void **state) {
  (void)state;
  enum { COUNT = 4099 };
  static uint64_t from[COUNT], actual[COUNT], expected[COUNT];
  for (size_t pair = 0; pair < BELAY_COUNT_OF(dtypes) * BELAY_COUNT_OF(dtypes); ++pair) {
    const aclDataType to = dtypes[pair / BELAY_COUNT_OF(dtypes)],
                      dtype = dtypes[pair % BELAY_COUNT_OF(dtypes)];
    for (int i = 0; i < COUNT; ++i) {
      const double real = ldexp(
          (double)test_random_integer(-4096, 4096) + (double)test_random_integer(-1, 1) * 0x1p-30,
          (int)(i < COUNT / 2 ? test_random_integer(-30, 10) : test_random_integer(-150, 120)));
      belay_converter_portable(dtype, ACL_DOUBLE)(1, (char *)from + i * belay_dtype_size(dtype), 1,
                                                  &real, 1);
      if (dtype == ACL_INT64 && i % 2) from[i] += (uint64_t)test_random_integer(-1, 1);
    }
    belay_converter(to, dtype)(COUNT, actual, 1, from, 1);
    belay_converter_portable(to, dtype)(COUNT, expected, 1, from, 1);
    assert_memory_equal(actual, expected, (size_t)(COUNT * belay_dtype_size(to)));
  }
}

static const char *const wrapping_names[] = {"add", "sub", "mul", "neg", "cube", "sub_scaled"};
#define WRAPPING_RESULTS(a, b, c) \
  { a + b, a - b, a *b, -a, a *a *a, b * -c + a }

typedef union word {
  uint64_t bits;
  double real;
} word;

static word wrapping_result(size_t name, bool is_real, word a, word b, word c) {
  const uint64_t integers[] = WRAPPING_RESULTS(a.bits, b.bits, c.bits);
  const double reals[] = WRAPPING_RESULTS(a.real, b.real, c.real);
  return is_real ? (word){.real = reals[name]} : (word){.bits = integers[name]};
}

// Random bits as int64, and as float64 a few values that include both zeros.
static void vectors_of_64_bits_agree_with_scalars(void **state) {
  (void)state;
  static const double reals[] = {0.0, -0.0, 0.1, -3, 1e100, 1e-310};
  enum { MOST = 20, ARITY = 3 };
  for (size_t n = 0; n < 2 * BELAY_COUNT_OF(wrapping_names); ++n) {
    const bool is_real = n % 2;
    belay_formula_loop *loop = belay_formula_loop_for(belay_formula_find(wrapping_names[n / 2]),
                                                      is_real ? BELAY_LANE_F64 : BELAY_LANE_I64);
    for (int64_t round = 0; round < 8 * MOST; ++round) {
      word x[ARITY][MOST], actual[MOST] = {0}, expected[MOST] = {0};
      for (int i = 0; i < ARITY * MOST; ++i) {
        word *each = &x[i / MOST][i % MOST];
        each->bits = test_random();
        if (is_real) each->real = reals[each->bits % BELAY_COUNT_OF(reals)];
      }
      const uint32_t uniform = round % 8;
      loop(round / 8, actual, (const void *[]){x[0], x[1], x[2]}, uniform);
      for (int64_t i = 0; i < round / 8; ++i)
        expected[i] = wrapping_result(n / 2, is_real, x[0][uniform & 1 ? 0 : i],
                                      x[1][uniform & 2 ? 0 : i], x[2][uniform & 4 ? 0 : i]);
      assert_memory_equal(actual, expected, sizeof actual);
    }
  }
}

// As a GPU's task is, if it is staged. The input is transposed, and spans several blocks.
static void a_chain_with_no_schedule_still_runs(void **state) {
  (void)state;
  enum { ROWS = 70, COLUMNS = 90 };
  static int32_t x[COLUMNS][ROWS];
  static double y[ROWS][COLUMNS];
  for (int i = 0; i < ROWS * COLUMNS; ++i) x[i / ROWS][i % ROWS] = i;
  const int64_t dims[] = {ROWS, COLUMNS};
  belay_view views[] = {{x, dims, (const int64_t[]){1, ROWS}, ROWS * COLUMNS, 2, ACL_INT32},
                        {y, dims, (const int64_t[]){COLUMNS, 1}, ROWS * COLUMNS, 2, ACL_DOUBLE}};
  const belay_link negate = {.formula = &belay_formula_neg, .dtype = ACL_DOUBLE};
  belay_call call = {.inputs = views, .outputs = views + 1, .input_count = 1, .output_count = 1};
  belay_arena arena = {0};
  assert_ok(belay_map_describe(&(belay_chain){&negate, 1, 1}, views, &arena, &call.params));
  assert_null(((const belay_map_schedule *)call.params)->steps);
  assert_ok(belay_kernel_map.run(&call));
  for (int i = 0; i < ROWS * COLUMNS; ++i) assert_true(y[i % ROWS][i / ROWS] == -i);
  belay_arena_deinit(&arena);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(chains_broadcast_and_convert_in_any_layout),
      TEST_CASE(copies_between_any_layouts),
      TEST_CASE(long_chains_are_cut),
      TEST_CASE(large_outputs_pass_the_caches_by),
      TEST_CASE(shortcuts_agree_with_the_wide_lane),
      TEST_CASE(halves_agree_with_widening_and_rounding),
      TEST_CASE(vector_conversions_agree_with_portable_ones),
      TEST_CASE(vectors_of_64_bits_agree_with_scalars),
      TEST_CASE(a_chain_with_no_schedule_still_runs),
  };
  return TEST_MAIN(tests);
}
