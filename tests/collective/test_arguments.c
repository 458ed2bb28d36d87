// What HCCL's entry points refuse, on a communicator of one rank.
#include <stdlib.h>

#include "base/chip.h"
#include "hccl/hccl.h"
#include "support/program.h"
#include "support/test.h"

static const HcclDataType fp32 = HCCL_DATA_TYPE_FP32;
static const HcclReduceOp sum = HCCL_REDUCE_SUM;

static HcclComm comm;
static aclrtStream stream;
static float *buffer;

static HcclResult create(const HcclCommConfig *config, HcclComm *out_comm) {
  HcclRootInfo root;
  assert_ok(HcclGetRootInfo(&root));
  return config ? HcclCommInitRootInfoConfig(1, &root, 0, config, out_comm)
                : HcclCommInitRootInfo(1, &root, 0, out_comm);
}

static int set_up(void **state) {
  (void)state;
  setenv("BELAY_DEVICE_COUNT", "2", 1);
  MUST(aclrtSetDevice(0));
  stream = new_stream();
  buffer = zeroed(64);
  return create(NULL, &comm);
}

static int tear_down(void **state) {
  (void)state;
  return (int)HcclCommDestroy(comm) | aclrtFree(buffer) | aclFinalize();
}

static void test_making(void **state) {
  (void)state;
  HcclRootInfo root = {{0}};
  HcclComm made = NULL;
  assert_fails(HcclGetRootInfo(NULL), HCCL_E_PTR, "rootInfo is null");
  assert_fails(HcclCommInitRootInfo(1, &root, 0, &made), HCCL_E_PARA, "rootInfo is not what");
  assert_fails(HcclCommInitRootInfo(1, NULL, 0, &made), HCCL_E_PTR, "rootInfo is null");
  assert_fails(HcclCommInitRootInfo(1, &root, 0, NULL), HCCL_E_PTR, "comm is null");
  assert_fails(HcclCommInitRootInfo(0, &root, 0, &made), HCCL_E_PARA, "nRanks is 0");
  assert_fails(HcclCommInitRootInfo(257, &root, 0, &made), HCCL_E_PARA, "from 1 to 256");
  assert_fails(HcclCommInitRootInfo(2, &root, 2, &made), HCCL_E_PARA, "rank is 2");
  assert_fails(HcclCommInitAll(1, (int32_t[]){2}, &made), HCCL_E_PARA, "devices is 2");
  assert_fails(HcclCommInitClusterInfo(NULL, 0, &made), HCCL_E_PTR, "clusterInfo is null");
  assert_null(made);
}

static void test_a_config_is_read_as_far_as_its_size(void **state) {
  (void)state;
  HcclCommConfig config = {.hcclCommName = "named"};
  HcclComm made = NULL;
  char name[COMM_NAME_MAX_LENGTH];
  assert_fails(create(&config, &made), HCCL_E_PARA, "HcclCommConfigInit");
  HcclCommConfigInit(&config);
  memset(config.hcclCommName, 'x', sizeof config.hcclCommName);
  assert_fails(create(&config, &made), HCCL_E_PARA, "hcclCommName has no end");

  config.hcclCommName[5] = '\0';
  assert_ok(create(&config, &made));
  assert_ok(HcclGetCommName(made, name));
  assert_string_equal(name, "xxxxx");
  assert_ok(HcclCommDestroy(made));

  memcpy(config.reserved, &(size_t){32}, sizeof(size_t));
  assert_ok(create(&config, &made));
  assert_ok(HcclGetCommName(made, name));
  assert_memory_equal(name, "hccl_", 5);
  assert_ok(HcclCommDestroy(made));
  assert_true(HCCL_COMM_CONFIG_COMM_NAME < HcclGetCommConfigCapability());
}

static void test_a_destroyed_communicator_is_recognised(void **state) {
  (void)state;
  HcclComm made = NULL;
  aclmdlRI graph = NULL;
  uint32_t count = 0;
  assert_ok(create(NULL, &made));
  assert_ok(HcclGetRankSize(made, &count));
  assert_int_equal(count, 1);
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  assert_ok(HcclBarrier(made, stream));
  assert_ok(aclmdlRICaptureEnd(stream, &graph));
  assert_ok(HcclCommDestroy(made));
  assert_fails(HcclCommDestroy(made), HCCL_E_PARA, "not destroyed");
  assert_fails(HcclBarrier(made, stream), HCCL_E_PARA, "not destroyed");
  assert_fails(aclmdlRIExecuteAsync(graph, stream), ACL_ERROR_RT_PARAM_INVALID, "not destroyed");
  assert_fails(HcclGetRankId(NULL, &count), HCCL_E_PTR, "comm is null");
  assert_fails(HcclGetRankId(comm, NULL), HCCL_E_PTR, "rank is null");
  assert_ok(aclmdlRIDestroy(graph));
}

static void test_calls(void **state) {
  (void)state;
  const uint64_t one[] = {1};
  const uint64_t far[] = {UINT64_MAX};
  float *b = buffer;
  assert_fails(HcclAllReduce(NULL, b, 1, fp32, sum, comm, stream), HCCL_E_PTR, "sendBuf is null");
  assert_ok(HcclAllReduce(NULL, NULL, 0, fp32, sum, comm, stream));
  assert_fails(HcclAllReduce(b, b, UINT64_MAX, fp32, sum, comm, stream), HCCL_E_PARA, "2^56");
  assert_fails(HcclAllGather(b, b, 1, (HcclDataType)13, comm, stream), HCCL_E_PARA, "is 13");
  assert_fails(HcclAllReduce(b, b, 1, fp32, (HcclReduceOp)4, comm, stream), HCCL_E_PARA, "op is 4");
  assert_fails(HcclAllReduce(b, b, 1, HCCL_DATA_TYPE_UINT8, sum, comm, stream), HCCL_E_NOT_SUPPORT,
               "UINT8");
  assert_fails(HcclBroadcast(b, 1, fp32, 1, comm, stream), HCCL_E_PARA, "root is 1");
  assert_fails(HcclSend(b, 1, fp32, 1, comm, stream), HCCL_E_PARA, "destRank is 1");
  assert_fails(HcclSend(b, 1, fp32, 0, comm, stream), HCCL_E_PARA, "same batch or group");
  assert_fails(HcclRecv(b, 1, fp32, 0, comm, stream), HCCL_E_PARA, "same batch or group");
  assert_fails(HcclAlltoAll(b, 1, fp32, b, 2, fp32, comm, stream), HCCL_E_PARA, "sendCount is 1");
  assert_fails(HcclAlltoAllV(b, one, NULL, fp32, b, one, one, fp32, comm, stream), HCCL_E_PTR,
               "displacements of sendBuf");
  assert_fails(HcclAlltoAllV(b, one, one, fp32, b, one, far, fp32, comm, stream), HCCL_E_PARA,
               "recvBuf is to hold");
  assert_fails(HcclAllGatherV(b, 2, b, one, one, fp32, comm, stream), HCCL_E_PARA, "this rank");
  HcclSendRecvItem item = {HCCL_SEND_RECV_RESERVED, b, 1, fp32, 0};
  assert_fails(HcclBatchSendRecv(&item, 1, comm, stream), HCCL_E_PARA, "item 0: sendRecvType");
  assert_fails(HcclBarrier(comm, b), HCCL_E_PARA, "stream");
  assert_ok(aclrtSetDevice(1));
  assert_fails(HcclBarrier(comm, NULL), HCCL_E_PARA, "stream is of device 1");
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtSynchronizeStream(stream));
}

static void test_groups_nest_and_leave_out_a_refused_call(void **state) {
  (void)state;
  float values[4] = {1, 2, 3, 4};
  const size_t size = sizeof values;
  assert_ok(aclrtMemcpy(buffer, size, values, size, ACL_MEMCPY_HOST_TO_DEVICE));
  assert_fails(HcclGroupEnd(), HCCL_E_PARA, "no HcclGroupStart");
  assert_ok(HcclGroupStart());
  assert_ok(HcclGroupStart());
  assert_ok(HcclRecv(buffer + 1, 1, fp32, 0, comm, stream));
  assert_ok(HcclGroupEnd());
  assert_fails(HcclAllGather(buffer, NULL, 1, fp32, comm, stream), HCCL_E_PTR, "recvBuf");
  assert_ok(HcclSend(buffer, 1, fp32, 0, comm, stream));
  assert_ok(HcclAllGather(buffer + 2, buffer + 3, 1, fp32, comm, NULL));
  assert_ok(HcclGroupEnd());
  assert_ok(aclrtSynchronizeDevice());
  assert_ok(aclrtMemcpy(values, size, buffer, size, ACL_MEMCPY_DEVICE_TO_HOST));
  assert_memory_equal(values, ((float[]){1, 1, 3, 3}), size);
}

static HcclResult reduce_on(const char *chip, HcclDataType type, HcclReduceOp op) {
  setenv("BELAY_CHIP_LIMITS", "on", 1);
  setenv("BELAY_SOC", chip, 1);
  assert_ok(belay_chip_configure());
  return HcclAllReduce(buffer, buffer, 1, type, op, comm, stream);
}

static void test_the_chips_limits(void **state) {
  (void)state;
  assert_fails(reduce_on("910A", HCCL_DATA_TYPE_BFP16, sum), HCCL_E_NOT_SUPPORT, "BFP16");
  assert_ok(reduce_on("A2", HCCL_DATA_TYPE_BFP16, sum));
  assert_fails(reduce_on("A2", HCCL_DATA_TYPE_INT16, HCCL_REDUCE_PROD), HCCL_E_NOT_SUPPORT, "PROD");
  assert_ok(reduce_on("A2", HCCL_DATA_TYPE_FP16, HCCL_REDUCE_PROD));
  assert_ok(aclrtSynchronizeStream(stream));
}

static void test_each_code_has_its_own_text(void **state) {
  (void)state;
  for (int a = 0; a <= HCCL_E_RESERVED; ++a)
    for (int b = 0; b < a; ++b)
      assert_string_not_equal(HcclGetErrorString((HcclResult)a), HcclGetErrorString((HcclResult)b));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_making),
      cmocka_unit_test(test_a_config_is_read_as_far_as_its_size),
      cmocka_unit_test(test_a_destroyed_communicator_is_recognised),
      cmocka_unit_test(test_calls),
      cmocka_unit_test(test_groups_nest_and_leave_out_a_refused_call),
      cmocka_unit_test(test_the_chips_limits),
      cmocka_unit_test(test_each_code_has_its_own_text),
  };
  return cmocka_run_group_tests(tests, set_up, tear_down);
}
