// Built-in operators through the executor: fusion, the cache, reuse, aliasing and bad input.
#include <pthread.h>
#include <stdlib.h>

#include "aclnnop/aclnn_add.h"
#include "aclnnop/aclnn_cat.h"
#include "aclnnop/aclnn_copy.h"
#include "belay/cache.h"
#include "kernels/formulas/arithmetic.h"
#include "support/composed.h"
#include "support/gate.h"

static test_tensor *vector(int64_t length) {
  return test_input(ACL_FLOAT, DIMS(length), TEST_DENSE, -9, 9);
}

static aclnnStatus prepare_add(const test_tensor *a, const test_tensor *b, double alpha,
                               const test_tensor *y) {
  return aclnnAddGetWorkspaceSize(a->handle, b->handle, test_scalar(ACL_DOUBLE, alpha), y->handle,
                                  &test_workspace_size, &test_executor);
}

static void check_sum(test_tensor *y, const test_tensor *a, const test_tensor *b, double alpha) {
  for (int64_t i = 0; i < y->numel; ++i) y->values[i] = a->values[i] + alpha * b->values[i];
  test_check(y, 1e-6);
}

static void a_mixed_strided_add_is_one_task_with_no_workspace(void **state) {
  (void)state;
  test_tensor *a = test_input(ACL_FLOAT16, DIMS(70, 45), TEST_PERMUTED, -9, 9);
  test_tensor *b = test_input(ACL_FLOAT, DIMS(70, 45), TEST_DENSE, -9, 9);
  test_tensor *y = test_output(ACL_FLOAT, DIMS(70, 45), TEST_GAPPED);
  assert_ok(prepare_add(a, b, 1, y));
  assert_int_equal(belay_plan_task_count(belay_executor_plan((belay_executor *)test_executor)), 1);
  assert_int_equal(test_workspace_size, 0);
  assert_ok(test_launch());
  check_sum(y, a, b, 1);
}

// Whether an add on new tensors found its plan in the cache.
static bool add_hits(int64_t length, double alpha) {
  test_tensor *a = vector(length);
  test_tensor *b = vector(length);
  test_tensor *y = vector(length);
  // A view's offset is no part of the key either.
  const int64_t offset = test_random_integer(0, 1);
  assert_ok(aclInitTensor(b->handle, &length, 1, ACL_FLOAT, NULL, offset, ACL_FORMAT_ND, NULL, 0,
                          (float *)b->device - offset));
  const uint64_t hits = belay_cache_read_counts().hits;
  assert_ok(prepare_add(a, b, alpha, y));
  assert_ok(test_launch());
  check_sum(y, a, b, alpha);
  return belay_cache_read_counts().hits > hits;
}

static void new_addresses_and_scalars_hit_the_cache(void **state) {
  (void)state;
  belay_cache_clear();
  assert_false(add_hits(5, 1));
  for (int i = 0; i < 8; ++i) assert_true(add_hits(5, i - 2.5));
  assert_false(add_hits(6, 1));
}

static void set_limit(const char *limit) {
  setenv("ACLNN_CACHE_LIMIT", limit, 1);
  belay_cache_clear();
}

static void the_cache_drops_the_plan_used_longest_ago(void **state) {
  (void)state;
  set_limit("2");
  assert_true(!add_hits(1, 1) && !add_hits(2, 1) && add_hits(1, 1) && !add_hits(3, 1));
  assert_true(add_hits(1, 1) && !add_hits(2, 1));
  assert_int_equal(belay_cache_read_counts().plans, 2);
  set_limit("0");
  assert_true(!add_hits(1, 1) && !add_hits(1, 1));
  set_limit("many");
  assert_fails(prepare_add(vector(1), vector(1), 1, vector(1)), 107000,
               "ACLNN_CACHE_LIMIT is \"many\"");
  set_limit("");
}

static void the_cache_is_bounded_by_bytes(void **state) {
  (void)state;
  enum { LIMIT = 256 << 10, LONGEST = 1500 };
  test_tensor *members[LONGEST];
  for (int i = 0; i < LONGEST; ++i) members[i] = i == 0 ? vector(1) : members[0];
  setenv("BELAY_PLAN_MEMORY", "256K", 1);
  belay_cache_clear();
  (void)add_hits(3, 1);
  // The last plans are each larger than the whole cache.
  for (int count = 50; count <= LONGEST; count += 50) {
    test_tensor *out = test_output(ACL_FLOAT, DIMS(count), TEST_DENSE);
    for (int again = 0; again < 2; ++again)
      assert_ok(TEST_RUN(aclnnCat, test_list(members, (size_t)count), 0, out->handle));
    assert_in_range(belay_cache_read_counts().size_bytes, 1, LIMIT);
    const bool is_small_plan_kept = add_hits(3, 1);
    if (count < 200 || count == LONGEST) assert_true(is_small_plan_kept);
  }
  assert_in_range(belay_cache_read_counts().plans, 1, 5);
  setenv("BELAY_PLAN_MEMORY", "much", 1);
  belay_cache_clear();
  assert_int_equal(belay_cache_read_counts().size_bytes, 0);
  assert_fails(prepare_add(vector(1), vector(1), 1, vector(1)), 107000,
               "BELAY_PLAN_MEMORY is \"much\"");
  unsetenv("BELAY_PLAN_MEMORY");
}

static void a_growing_list_does_not_fill_the_cache(void **state) {
  (void)state;
  enum { LONGEST = 600 };
  test_tensor *members[LONGEST];
  for (int i = 0; i < LONGEST; ++i) members[i] = i == 0 ? vector(1) : members[0];
  belay_cache_clear();
  for (int count = 1; count <= LONGEST; ++count) {
    test_tensor *out = test_output(ACL_FLOAT, DIMS(count), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnCat, test_list(members, (size_t)count), 0, out->handle));
  }
  assert_in_range(belay_cache_read_counts().size_bytes, 1, 8 << 20);
}

static void rebinding_affects_only_later_launches(void **state) {
  (void)state;
  test_tensor *a[] = {vector(4), vector(4)};
  test_tensor *b = vector(4);
  test_tensor *y[] = {vector(4), vector(4), vector(4)};
  assert_ok(prepare_add(a[0], b, 2, y[0]));
  assert_ok(aclSetAclOpExecutorRepeatable(test_executor));
  gate closed;
  close_gate(&closed, test_stream());
  assert_ok(aclnnAdd(NULL, 0, test_executor, test_stream()));
  assert_ok(aclSetInputTensorAddr(test_executor, 0, a[0]->handle, a[1]->device));
  assert_ok(aclSetOutputTensorAddr(test_executor, 0, y[0]->handle, y[1]->device));
  assert_ok(aclnnAdd(NULL, 0, test_executor, test_stream()));
  assert_ok(aclSetTensorAddr(test_executor, 1, b->handle, a[0]->device));
  assert_ok(aclSetTensorAddr(test_executor, 2, y[0]->handle, y[2]->device));
  assert_ok(aclnnAdd(NULL, 0, test_executor, test_stream()));
  // Queued work needs neither the executor nor the cache.
  assert_ok(aclDestroyAclOpExecutor(test_executor));
  belay_cache_clear();
  open_gate_and_wait(&closed, test_stream());
  check_sum(y[0], a[0], b, 2);
  check_sum(y[1], a[1], b, 2);
  check_sum(y[2], a[1], a[0], 2);
  void *address = NULL;
  assert_ok(aclGetRawTensorAddr(y[0]->handle, &address));
  assert_ptr_equal(address, y[2]->device);
}

static void the_target_of_an_in_place_operator_is_the_first_input(void **state) {
  (void)state;
  test_tensor *y[] = {vector(4), vector(4)};
  test_tensor *x[] = {vector(4), vector(4)};
  uint64_t size_bytes = 0;
  assert_ok(
      aclnnInplaceCopyGetWorkspaceSize(y[0]->handle, x[0]->handle, &size_bytes, &test_executor));
  assert_ok(aclSetAclOpExecutorRepeatable(test_executor));
  assert_ok(AclSetTensorAddr(test_executor, 0, y[0]->handle, y[1]->device));
  assert_ok(AclSetTensorAddr(test_executor, 1, x[0]->handle, x[1]->device));
  assert_ok(aclnnInplaceCopy(NULL, 0, test_executor, test_stream()));
  assert_ok(AclSetOutputTensorAddr(test_executor, 0, y[0]->handle, x[0]->device));
  assert_ok(AclSetInputTensorAddr(test_executor, 1, x[0]->handle, y[1]->device));
  assert_ok(aclnnInplaceCopy(NULL, 0, test_executor, test_stream()));
  assert_ok(aclDestroyAclOpExecutor(test_executor));
  check_sum(y[1], x[1], x[1], 0);
  check_sum(x[0], x[1], x[1], 0);
}

static belay_status negate_all(belay_executor *ex, const belay_value *arguments) {
  const belay_tensors x = arguments[TEST_INPUTS].tensors;
  for (int64_t i = 0; i < x.count; ++i)
    BELAY_TRY(belay_assign(ex, arguments[TEST_OUTPUTS].tensors.items[i],
                           belay_map(ex, &belay_formula_neg, ACL_FLOAT, x.items[i])));
  return BELAY_OK;
}

static const belay_operator negate_all_op = TEST_OPERATOR(negate_all);

static void check_negation(test_tensor *y, const double *x) {
  for (int64_t i = 0; i < y->numel; ++i) y->values[i] = -x[i];
  test_check(y, 0);
}

static void members_of_lists_can_be_rebound(void **state) {
  (void)state;
  test_tensor *x[] = {vector(3), vector(3), vector(3)};
  test_tensor *y[] = {vector(3), vector(3), vector(3), vector(3)};
  aclTensorList *inputs = test_list(x, 2);
  aclTensorList *outputs = test_list(y, 2);
  assert_ok(test_prepare(&negate_all_op, inputs, NULL, outputs, 0));
  aclOpExecutor *ex = test_executor;
  // The absent list `updated` is input 1 and output 0.
  assert_ok(aclSetDynamicInputTensorAddr(ex, 0, 1, inputs, x[2]->device));
  assert_ok(aclSetDynamicOutputTensorAddr(ex, 1, 0, outputs, y[2]->device));
  assert_ok(aclSetDynamicTensorAddr(ex, 3, 1, outputs, y[3]->device));
  assert_fails(aclSetDynamicInputTensorAddr(ex, 0, 2, inputs, NULL), 161002, "relativeIndex is 2");
  assert_fails(aclSetDynamicInputTensorAddr(ex, 2, 0, inputs, NULL), 161002, "irIndex is 2");
  assert_fails(aclSetDynamicTensorAddr(NULL, 0, 0, inputs, NULL), 561103, "executor is null");
  assert_fails(aclSetDynamicOutputTensorAddr(ex, 0, 0, NULL, NULL), 561103, "tensors is null");
  assert_ok(test_launch());
  check_negation(y[2], x[0]->values);
  check_negation(y[3], x[2]->values);
  test_check(y[0], 0);
}

static void the_executor_calls_have_their_codes(void **state) {
  (void)state;
  test_tensor *x = vector(2);
  assert_fails(aclSetAclOpExecutorRepeatable(NULL), 561103, "executor is null");
  assert_fails(aclDestroyAclOpExecutor(NULL), 561103, "executor is null");
  assert_fails(aclSetInputTensorAddr(NULL, 0, x->handle, NULL), 561103, "executor is null");
  assert_ok(prepare_add(x, x, 1, vector(2)));
  assert_fails(aclSetTensorAddr(test_executor, 0, NULL, NULL), 561103, "tensor is null");
  assert_fails(aclSetInputTensorAddr(test_executor, 2, x->handle, NULL), 161002,
               "has 2 input tensors");
  assert_fails(aclSetOutputTensorAddr(test_executor, 1, x->handle, NULL), 161002, "index is 1");
  assert_ok(aclSetInputTensorAddr(test_executor, 1, x->handle, NULL));
  assert_fails(test_launch(), 161001, "has a null address");
  assert_ok(aclSetInputTensorAddr(test_executor, 0, x->handle, x->device));
  assert_ok(test_launch());
  assert_fails(test_launch(), 161002, "destroyed or used up");

  aclTensorList *with_hole = aclCreateTensorList((const aclTensor *[]){NULL}, 1);
  assert_ok(test_prepare(&negate_all_op, NULL, with_hole, NULL, 0));
  assert_fails(aclSetInputTensorAddr(test_executor, 0, x->handle, x->device), 161002,
               "null in phase one");
  assert_ok(aclDestroyAclOpExecutor(test_executor) | aclDestroyTensorList(with_hole));
}

static void bad_arguments_are_named(void **state) {
  (void)state;
  test_tensor *x = vector(2);
  aclScalar *one = test_scalar(ACL_FLOAT, 1);
  assert_fails(TEST_RUN(aclnnAdd, x->handle, NULL, one, x->handle), 161001,
               "aclnnAdd: other is null");
  assert_fails(TEST_RUN(aclnnAdd, x->handle, x->handle, NULL, x->handle), 161001, "alpha is null");
  assert_fails(TEST_RUN(aclnnAdd, (aclTensor *)one, x->handle, one, x->handle), 161002,
               "is a scalar");
  assert_fails(aclnnAddGetWorkspaceSize(x->handle, x->handle, one, x->handle, NULL, &test_executor),
               161001, "workspaceSize is null");
  assert_fails(aclnnAdd(NULL, 0, NULL, NULL), 161001, "executor is null");
  assert_fails(prepare_add(x, vector(3), 1, x), 161002, "other has shape [3]");
  assert_fails(prepare_add(x, x, 1, test_output(ACL_UINT32, DIMS(2), TEST_DENSE)), 161002,
               "out has type uint32");

  // Each of these is valid, but their broadcast overflows.
  const int64_t huge[] = {1, INT64_C(1) << 40, 1};
  const int64_t zeros[] = {0, 0};
  test_tensor *y = vector(2);
  assert_ok(
      aclInitTensor(x->handle, huge, 2, ACL_FLOAT, zeros, 0, ACL_FORMAT_ND, NULL, 0, x->device));
  assert_ok(aclInitTensor(y->handle, huge + 1, 2, ACL_FLOAT, zeros, 0, ACL_FORMAT_ND, NULL, 0,
                          y->device));
  assert_fails(prepare_add(x, y, 1, x), 161002, "1099511627776");
  add_hits(2, 1);
}

// A view of `length` floats, `stride` apart, from element `first` of `x`.
static aclTensor *part(const test_tensor *x, int64_t first, int64_t length, int64_t stride) {
  aclTensor *handle = vector(1)->handle;
  assert_ok(aclInitTensor(handle, &length, 1, ACL_FLOAT, &stride, first, ACL_FORMAT_ND, NULL, 0,
                          x->device));
  return handle;
}

static void an_overlapped_input_is_read_as_it_was(void **state) {
  (void)state;
  enum { LENGTH = 40000 };
  test_tensor *x = vector(LENGTH);
  assert_ok(aclnnInplaceCopyGetWorkspaceSize(part(x, 1, LENGTH - 1, 1), part(x, 0, LENGTH - 1, 1),
                                             &test_workspace_size, &test_executor));
  assert_int_equal(test_workspace_size, 4 * LENGTH);
  assert_fails(aclnnInplaceCopy(x->device, 4 * LENGTH - 1, test_executor, NULL), 161002,
               "workspaceSize is 159999");
  assert_fails(aclnnInplaceCopy(NULL, 4 * LENGTH, test_executor, NULL), 161001,
               "workspace is null");
  assert_ok(test_launch());
  for (int64_t i = LENGTH - 1; i > 0; --i) x->values[i] = x->values[i - 1];
  test_check(x, 0);

  // Interleaved views share no element, so they need nothing.
  assert_ok(TEST_RUN(aclnnInplaceCopy, part(x, 1, LENGTH / 2, 2), part(x, 0, LENGTH / 2, 2)));
  assert_int_equal(test_workspace_size, 0);
  for (int64_t i = 0; i < LENGTH; i += 2) x->values[i + 1] = x->values[i];
  test_check(x, 0);
}

static void long_lists_may_be_passed_round(void **state) {
  (void)state;
  enum { COUNT = 20 };
  test_tensor *x[COUNT + 1];
  for (int i = 0; i < COUNT; ++i) x[i] = vector(3);
  x[COUNT] = x[0];
  assert_ok(test_prepare(&negate_all_op, test_list(x, COUNT), NULL, test_list(x + 1, COUNT), 0));
  assert_ok(test_launch());
  for (int i = 0; i < COUNT; ++i) assert_true(test_download(x[i + 1])[2] == -x[i]->values[2]);
}

static void rebinding_onto_an_overlap_is_refused(void **state) {
  (void)state;
  test_tensor *x = vector(9);
  test_tensor *y = vector(8);
  aclTensor *input = part(x, 0, 8, 1);
  assert_ok(
      aclnnInplaceCopyGetWorkspaceSize(y->handle, input, &test_workspace_size, &test_executor));
  assert_ok(aclSetOutputTensorAddr(test_executor, 0, y->handle, (float *)x->device + 1));
  assert_fails(test_launch(), 161002, "src overlaps an output");
  assert_ok(aclSetOutputTensorAddr(test_executor, 0, y->handle, x->device));
  assert_ok(test_launch());
  test_check(x, 0);
}

static void rebinding_onto_an_overlap_uses_a_larger_workspace(void **state) {
  (void)state;
  test_tensor *x = vector(9);
  test_tensor *y = vector(8);
  void *workspace = test_allocate_device(4096);
  assert_ok(aclnnInplaceCopyGetWorkspaceSize(y->handle, part(x, 0, 8, 1), &test_workspace_size,
                                             &test_executor));
  assert_ok(aclSetAclOpExecutorRepeatable(test_executor));
  assert_ok(aclSetOutputTensorAddr(test_executor, 0, y->handle, (float *)x->device + 1));
  assert_ok(aclnnInplaceCopy(workspace, 4096, test_executor, test_stream()));
  assert_fails(aclnnInplaceCopy(workspace, 16, test_executor, test_stream()), 161002,
               "src overlaps an output");
  assert_fails(aclnnInplaceCopy(NULL, 4096, test_executor, test_stream()), 161002,
               "src overlaps an output");
  assert_ok(aclDestroyAclOpExecutor(test_executor));
  for (int64_t i = 8; i > 0; --i) x->values[i] = x->values[i - 1];
  test_check(x, 0);
}

static void every_member_of_a_long_list_can_be_rebound(void **state) {
  (void)state;
  enum { COUNT = 20000 };
  test_tensor *x = vector(COUNT);
  test_tensor *y = test_output(ACL_FLOAT, DIMS(COUNT), TEST_DENSE);
  aclTensor **members = test_allocate(COUNT, sizeof(aclTensor *));
  for (int64_t i = 0; i < COUNT; ++i)
    members[i] = aclCreateTensor(DIMS(1).dims, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL);
  aclTensorList *list = aclCreateTensorList((const aclTensor *const *)members, COUNT);
  assert_ok(aclnnCatGetWorkspaceSize(list, 0, y->handle, &test_workspace_size, &test_executor));
  for (size_t i = 0; i < COUNT; ++i) {
    float *address = (float *)x->device + (COUNT - 1 - i);
    assert_ok(i % 2 ? aclSetDynamicInputTensorAddr(test_executor, 0, i, list, address)
                    : aclSetInputTensorAddr(test_executor, i, members[i], address));
    y->values[i] = x->values[COUNT - 1 - i];
  }
  assert_ok(test_launch());
  test_check(y, 0);
  assert_ok(aclDestroyTensorList(list));
}

static void a_captured_operator_runs_only_when_replayed(void **state) {
  (void)state;
  test_tensor *a = vector(4);
  test_tensor *y = vector(4);
  aclmdlRI graph = NULL;
  assert_ok(aclmdlRICaptureBegin(test_stream(), ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  assert_ok(prepare_add(a, a, 3, y));
  assert_ok(aclnnAdd(NULL, 0, test_executor, test_stream()));
  assert_ok(aclmdlRICaptureEnd(test_stream(), &graph));
  test_check(y, 0);
  assert_ok(aclmdlRIExecuteAsync(graph, test_stream()));
  check_sum(y, a, a, 3);
  assert_ok(aclmdlRIDestroy(graph));
}

typedef struct worker {
  test_tensor *x;
  aclScalar *one;
  int failures;
} worker;

// Doubles a prefix of `x`, of each length from 8 down, many times.
static void *double_prefixes(void *argument) {
  worker *self = argument;
  aclrtStream stream = NULL;
  self->failures += aclrtSetDevice(0) || aclrtCreateStream(&stream);
  for (int64_t i = 0; i < 100; ++i) {
    const int64_t length = 8 - i % 8;
    aclTensor *x =
        aclCreateTensor(&length, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, self->x->device);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    self->failures += aclnnAddGetWorkspaceSize(x, x, self->one, x, &size, &executor) ||
                      aclDestroyTensor(x) || aclnnAdd(NULL, size, executor, stream);
    for (int64_t k = 0; k < length; ++k) self->x->values[k] *= 2;
  }
  self->failures += aclrtSynchronizeStream(stream) || aclrtDestroyStream(stream);
  return NULL;
}

static void threads_share_a_cache_that_is_too_small(void **state) {
  (void)state;
  worker workers[4];
  pthread_t threads[4];
  set_limit("3");
  for (int i = 0; i < 4; ++i) workers[i] = (worker){vector(8), test_scalar(ACL_FLOAT, 1), 0};
  for (int i = 0; i < 4; ++i)
    assert_int_equal(pthread_create(&threads[i], NULL, double_prefixes, &workers[i]), 0);
  for (int i = 0; i < 4; ++i) {
    pthread_join(threads[i], NULL);
    assert_int_equal(workers[i].failures, 0);
    test_check(workers[i].x, 0);
  }
  set_limit("");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(a_mixed_strided_add_is_one_task_with_no_workspace),
      TEST_CASE(new_addresses_and_scalars_hit_the_cache),
      TEST_CASE(the_cache_drops_the_plan_used_longest_ago),
      TEST_CASE(the_cache_is_bounded_by_bytes),
      TEST_CASE(a_growing_list_does_not_fill_the_cache),
      TEST_CASE(rebinding_affects_only_later_launches),
      TEST_CASE(the_target_of_an_in_place_operator_is_the_first_input),
      TEST_CASE(members_of_lists_can_be_rebound),
      TEST_CASE(the_executor_calls_have_their_codes),
      TEST_CASE(bad_arguments_are_named),
      TEST_CASE(an_overlapped_input_is_read_as_it_was),
      TEST_CASE(long_lists_may_be_passed_round),
      TEST_CASE(rebinding_onto_an_overlap_is_refused),
      TEST_CASE(rebinding_onto_an_overlap_uses_a_larger_workspace),
      TEST_CASE(every_member_of_a_long_list_can_be_rebound),
      TEST_CASE(a_captured_operator_runs_only_when_replayed),
      TEST_CASE(threads_share_a_cache_that_is_too_small),
  };
  return TEST_MAIN(tests);
}
