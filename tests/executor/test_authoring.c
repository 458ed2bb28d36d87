// What authors compose with: primitives, arrays that are slots, and the failures of steps.
#include <math.h>

#include "belay/cache.h"
#include "belay/expect.h"
#include "belay/primitives.h"
#include "belay/steps.h"
#include "support/composed.h"

static belay_status classify(belay_executor *ex, const belay_value *arguments) {
  const belay_tensor *const *in = arguments[TEST_INPUTS].tensors.items;
  const belay_tensor *const *out = arguments[TEST_OUTPUTS].tensors.items;
  const belay_tensor *logits = belay_primitive_matmul(ex, in[0], in[1], in[2], ACL_FLOAT);
  BELAY_TRY(belay_assign(ex, out[0], belay_primitive_softmax(ex, logits, -1, ACL_FLOAT)));
  return belay_assign(ex, out[1], belay_primitive_log_softmax(ex, logits, 1, ACL_FLOAT));
}

static const belay_operator classify_op = TEST_OPERATOR(classify);

static void a_product_and_its_softmax(void **state) {
  (void)state;
  enum { M = 5, K = 19, N = 7 };
  test_tensor *a = test_input(ACL_FLOAT16, DIMS(M, K), TEST_GAPPED, -1, 1);
  test_tensor *b = test_input(ACL_BF16, DIMS(K, N), TEST_PERMUTED, -1, 1);
  test_tensor *bias = test_input(ACL_FLOAT, DIMS(N), TEST_DENSE, -1, 1);
  test_tensor *p = test_output(ACL_FLOAT, DIMS(M, N), TEST_PADDED);
  test_tensor *log_p = test_output(ACL_FLOAT, DIMS(M, N), TEST_DENSE);
  assert_ok(test_prepare(&classify_op, TEST_LIST(a, b, bias), NULL, TEST_LIST(p, log_p), 0));
  assert_ok(test_launch());
  for (int64_t i = 0; i < M; ++i) {
    double *row = log_p->values + i * N;
    double sum = 0;
    for (int64_t j = 0; j < N; ++j) {
      row[j] = bias->values[j];
      for (int64_t k = 0; k < K; ++k) row[j] += a->values[i * K + k] * b->values[k * N + j];
      sum += exp(row[j]);
    }
    for (int64_t j = 0; j < N; ++j) {
      row[j] -= log(sum);
      p->values[i * N + j] = exp(row[j]);
    }
  }
  test_check(p, 1e-5);
  test_check(log_p, 1e-5);

  test_tensor *whole = test_input(ACL_INT32, DIMS(K, N), TEST_DENSE, -1, 1);
  assert_fails(test_prepare(&classify_op, TEST_LIST(a, whole, bias), NULL, TEST_LIST(p, log_p), 0),
               161002, "has type int32");
  assert_fails(test_prepare(&classify_op, TEST_LIST(a, a, bias), NULL, TEST_LIST(p, log_p), 0),
               161002, "[5, 19]");
}

static belay_status reduce(belay_executor *ex, const belay_value *arguments) {
  const belay_primitive_reduction kind = (belay_primitive_reduction)arguments[TEST_NUMBER].integer;
  const belay_tensor *x = arguments[TEST_INPUTS].tensors.items[0];
  const belay_tensor *const *out = arguments[TEST_OUTPUTS].tensors.items;
  const belay_ints last = {(const int64_t[]){-1}, 1, NULL};
  BELAY_TRY(belay_assign(ex, out[0], belay_primitive_reduce(ex, kind, x, last, true, ACL_DOUBLE)));
  return belay_assign(ex, out[1],
                      belay_primitive_reduce(ex, kind, x, (belay_ints){0}, false, ACL_DOUBLE));
}

static const belay_operator reduce_op = TEST_OPERATOR(reduce);

static void each_reduction(void **state) {
  (void)state;
  test_tensor *x = test_input_values(ACL_INT8, DIMS(2, 3), TEST_PERMUTED,
                                     (const double[]){1, -2, 4, 100, 99, 5});
  const double expected[][3] = {[BELAY_PRIMITIVE_SUM] = {3, 204, 207},
                                [BELAY_PRIMITIVE_PRODUCT] = {-8, 49500, -396000},
                                [BELAY_PRIMITIVE_MEAN] = {1, 68, 34.5},
                                [BELAY_PRIMITIVE_MAX] = {4, 100, 100},
                                [BELAY_PRIMITIVE_MIN] = {-2, 5, -2}};
  for (size_t kind = 0; kind <= BELAY_COUNT_OF(expected); ++kind) {
    test_tensor *rows = test_output(ACL_DOUBLE, DIMS(2, 1), TEST_DENSE);
    test_tensor *all = test_output(ACL_DOUBLE, NO_DIMS, TEST_DENSE);
    const int status =
        test_prepare(&reduce_op, TEST_LIST(x), NULL, TEST_LIST(rows, all), (int64_t)kind);
    if (kind == BELAY_COUNT_OF(expected)) {
      assert_fails(status, 161002, "reduction is 5");
      break;
    }
    assert_ok(status);
    assert_ok(test_launch());
    rows->values[0] = expected[kind][0];
    rows->values[1] = expected[kind][1];
    all->values[0] = expected[kind][2];
    test_check(rows, 0);
    test_check(all, 0);
  }
}

static belay_status store(belay_executor *ex, const belay_value *arguments) {
  return belay_assign(ex, arguments[1].tensor, arguments[0].tensor);
}

static belay_status refuse_negatives(const belay_argument *arguments) {
  return belay_expect_each(belay_ints_of(arguments[0].handle, "lengths"), 0, INT64_MAX);
}

static int run_store(test_dims lengths, const test_tensor *out) {
  static const belay_param params[] = {
      {.name = "lengths", .kind = BELAY_PARAM_INT_ARRAY, .flags = BELAY_PARAM_SLOT},
      {.name = "out", .kind = BELAY_PARAM_TENSOR, .flags = BELAY_PARAM_WRITTEN}};
  static const belay_operator op = {.name = "store",
                                    .params = params,
                                    .param_count = 2,
                                    .plan = store,
                                    .check = refuse_negatives};
  const belay_argument arguments[] = {{test_ints(lengths)}, {out->handle}};
  const int status = belay_operator_prepare(&op, arguments, &test_workspace_size, &test_executor);
  return status ? status : test_launch();
}

static void an_array_that_is_a_slot_makes_one_plan(void **state) {
  (void)state;
  test_tensor *out = test_output(ACL_INT64, DIMS(3), TEST_DENSE);
  const uint64_t misses = belay_cache_read_counts().misses;
  for (int64_t step = 0; step < 5; ++step) {
    assert_ok(run_store(DIMS(step, step + 1, step + 2), out));
    for (int64_t i = 0; i < 3; ++i) out->values[i] = (double)(step + i);
    test_check(out, 0);
  }
  assert_fails(run_store(DIMS(1, -2, 3), out), 161002, "-2");
  assert_int_equal(belay_cache_read_counts().misses, misses + 1);
  assert_fails(run_store(DIMS(1, 2), out), 161002, "out has shape [3]");
}

static void a_failed_step_keeps_its_code_and_its_sentence(void **state) {
  (void)state;
  const belay_tensor *x = (belay_tensor *)test_input(ACL_FLOAT, DIMS(6), TEST_DENSE, 0, 1)->handle;
  belay_executor *ex = NULL;
  assert_ok(belay_executor_create("steps", &ex));
  assert_ok(belay_executor_last_failure(ex));
  assert_null(belay_step_upload(ex, x));
  assert_fails(belay_executor_last_failure(ex), 161002, "src is on the device");

  const belay_tensor *failed = belay_step_reshape(ex, x, test_ints(DIMS(4, 4)));
  assert_null(failed);
  assert_ok(belay_executor_status(ex));
  assert_non_null(belay_step_reshape(ex, x, test_ints(DIMS(2, 3))));
  assert_fails(belay_executor_last_failure(ex), 161002, "[4, 4]");

  // An author who does not check is told the cause, and not only of a null operand.
  assert_null(belay_step_view_copy(ex, belay_step_contiguous(ex, failed), x));
  assert_fails(belay_executor_status(ex), 161002, "[4, 4]");
  assert_ok(belay_executor_destroy(ex));
}

// Copies each input to the output at the mirrored position. Says whether the plan was cached.
static bool prepare_mirror(const aclTensorList *inputs, const aclTensorList *outputs) {
  static const belay_operator op = {
      .name = "mirror", .params = test_composed_params, .param_count = TEST_PARAM_COUNT};
  const belay_argument arguments[TEST_PARAM_COUNT] = {{inputs}, {NULL}, {outputs}};
  const belay_tensors from = belay_tensors_of(inputs, "inputs");
  const belay_tensors to = belay_tensors_of(outputs, "outputs");
  belay_phase_one phase;
  bool is_done = false;
  belay_executor *ex = NULL;
  assert_ok(belay_phase_one_begin(&phase, &op, arguments, &test_workspace_size, &test_executor,
                                  &is_done));
  if (!is_done) {
    assert_ok(belay_executor_create(NULL, &ex));
    for (int64_t i = 0; i < from.count; ++i)
      assert_ok(belay_copy(ex, to.items[to.count - 1 - i], from.items[i]));
    assert_ok(belay_executor_workspace_size(ex, &test_workspace_size));
    assert_ok(belay_executor_release(ex, &test_executor));
  }
  belay_phase_one_end(&phase);
  return is_done;
}

static void a_hand_written_operator_takes_long_lists(void **state) {
  (void)state;
  enum { COUNT = 100 };
  for (int round = 0; round < 3; ++round) {
    test_tensor *x[COUNT];
    test_tensor *y[COUNT];
    for (int i = 0; i < COUNT; ++i) {
      // Handles repeat early and late in the list.
      x[i] = i % 30 == 29 ? x[i - 20] : test_input(ACL_FLOAT, DIMS(1), TEST_DENSE, -9, 9);
      y[i] = test_output(ACL_FLOAT, DIMS(1), TEST_DENSE);
    }
    // A plan for lists this long is kept only when it is made again.
    assert_int_equal(prepare_mirror(test_list(x, COUNT), test_list(y, COUNT)), round == 2);
    assert_ok(test_launch());
    for (int i = 0; i < COUNT; ++i) {
      y[i]->values[0] = x[COUNT - 1 - i]->values[0];
      test_check(y[i], 0);
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(a_product_and_its_softmax),
      TEST_CASE(each_reduction),
      TEST_CASE(an_array_that_is_a_slot_makes_one_plan),
      TEST_CASE(a_failed_step_keeps_its_code_and_its_sentence),
      TEST_CASE(a_hand_written_operator_takes_long_lists),
  };
  return TEST_MAIN(tests);
}
