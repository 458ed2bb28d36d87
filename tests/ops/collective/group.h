// Ranks on several devices, which one thread drives: an operator only queues its work.
#ifndef BELAY_TESTS_OPS_COLLECTIVE_GROUP_H_
#define BELAY_TESTS_OPS_COLLECTIVE_GROUP_H_

#include <stdlib.h>

#include "hccl/hccl.h"
#include "support/tensors.h"

enum { MAX_RANKS = 3 };

static int64_t rank_count;
static HcclComm comms[MAX_RANKS];
static char group[COMM_NAME_MAX_LENGTH];

// Makes the device of each rank the current one in turn.
#define FOR_EACH_RANK(rank) \
  for (int64_t rank = 0; rank < rank_count && aclrtSetDevice((int32_t)(rank)) == 0; ++(rank))

// Queues the operator on the current device's default stream.
#define LAUNCH(op, ...)                                                                           \
  do {                                                                                            \
    assert_ok(op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor));           \
    assert_ok(                                                                                    \
        op(test_allocate_device(test_workspace_size), test_workspace_size, test_executor, NULL)); \
  } while (0)

#define PHASE_ONE(op, ...) op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor)

static inline void wait_for_ranks(void) {
  FOR_EACH_RANK(rank) assert_ok(aclrtSynchronizeStream(NULL));
  assert_ok(aclrtSetDevice(0));
}

// Without UCX, as in a cross build, the tests run on one rank.
static inline int start_ranks(void **state) {
  int32_t devices[MAX_RANKS] = {0, 1, 2};
  setenv("BELAY_DEVICE_COUNT", "3", 1);
  if (test_start(state) != 0) return 1;
  rank_count = MAX_RANKS;
  HcclResult result = HcclCommInitAll(MAX_RANKS, devices, comms);
  if (result == HCCL_E_NOT_SUPPORT) {
    print_message("skipped: all but one rank: %s\n", aclGetRecentErrMsg());
    rank_count = 1;
    result = HcclCommInitAll(1, devices, comms);
  }
  return result != HCCL_SUCCESS || HcclGetCommName(comms[0], group) != HCCL_SUCCESS;
}

static inline int stop_ranks(void **state) {
  for (int64_t rank = 0; rank < rank_count; ++rank) assert_ok(HcclCommDestroy(comms[rank]));
  return test_stop(state);
}

#define RANKS_MAIN(cases) \
  (test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, start_ranks, stop_ranks))

static inline test_tensor *any_input(aclDataType dtype, test_dims shape, double low, double high) {
  return test_input(dtype, shape, test_any_layout(), low, high);
}

static inline test_tensor *any_output(aclDataType dtype, test_dims shape) {
  return test_output(dtype, shape, test_any_layout());
}

static inline double dot(const double *a, const double *b, int64_t b_stride, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i * b_stride];
  return sum;
}

#endif  // BELAY_TESTS_OPS_COLLECTIVE_GROUP_H_
