// What a device says of itself, its limits and its abort; batches of copies; the last error.
#include "runtime/fixture.h"

static void test_a_device_describes_itself(void **state) {
  (void)state;
  int64_t value = 0;
  assert_ok(aclrtGetDeviceInfo(1, ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE, &value));
  assert_int_equal(value, 512 << 20);
  assert_ok(aclrtGetDeviceInfo(1, ACL_DEV_ATTR_VECTOR_CORE_NUM, &value));
  assert_int_equal(value, 48);
  assert_fails(aclrtGetDeviceInfo(1, (aclrtDevAttr)7, &value), 200001, "attr is 7");

  aclrtUuid uuids[3];
  assert_ok(aclrtDeviceGetUuid(0, &uuids[0]) | aclrtDeviceGetUuid(2, &uuids[1]) | aclFinalize());
  setenv("ASCEND_RT_VISIBLE_DEVICES", "2", 1);
  assert_ok(aclrtDeviceGetUuid(0, &uuids[2]));
  unsetenv("ASCEND_RT_VISIBLE_DEVICES");
  assert_memory_not_equal(&uuids[0], &uuids[1], sizeof *uuids);
  assert_memory_equal(&uuids[1], &uuids[2], sizeof *uuids);
}

static int32_t utilization_of(int32_t device_id) {
  aclrtUtilizationInfo info = {0};
  assert_ok(aclrtGetDeviceUtilizationRate(device_id, &info));
  return info.vectorUtilization;
}

static void test_utilization_is_the_share_of_time_with_work(void **state) {
  (void)state;
  gate blocker;
  close_gate(&blocker, stream);
  assert_true(utilization_of(0) == 100 && utilization_of(1) == 0);
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(utilization_of(0), 0);
}

static uint32_t cores_of_thread(void) {
  uint32_t value = 0;
  assert_ok(aclrtGetResInCurrentThread(ACL_RT_DEV_RES_CUBE_CORE, &value));
  return value;
}

static void test_the_nearest_limit_on_cores_holds(void **state) {
  (void)state;
  uint32_t value = 0;
  assert_int_equal(cores_of_thread(), 24);
  assert_ok(aclrtSetDeviceResLimit(0, ACL_RT_DEV_RES_CUBE_CORE, 8));
  assert_ok(aclrtGetStreamResLimit(stream, ACL_RT_DEV_RES_CUBE_CORE, &value));
  assert_int_equal(value, 8);
  assert_ok(aclrtSetStreamResLimit(stream, ACL_RT_DEV_RES_CUBE_CORE, 3));
  assert_int_equal(cores_of_thread(), 8);
  assert_ok(aclrtUseStreamResInCurrentThread(stream));
  assert_int_equal(cores_of_thread(), 3);
  assert_ok(aclrtUnuseStreamResInCurrentThread(stream));
  assert_int_equal(cores_of_thread(), 8);
  assert_ok(aclrtUseStreamResInCurrentThread(stream) | aclrtResetStreamResLimit(stream));
  assert_ok(aclrtResetDeviceResLimit(0));
  assert_int_equal(cores_of_thread(), 24);
  assert_fails(aclrtSetDeviceResLimit(0, ACL_RT_DEV_RES_VECTOR_CORE, 49), 107000, "from 0 to 48");
}

static void *abort_device(void *error) {
  *(aclError *)error = aclrtDeviceTaskAbort(0, 0);
  return NULL;
}

static void test_an_abort_drops_the_work_of_every_stream(void **state) {
  (void)state;
  uint64_t number = 0;
  uint64_t *word = new_memory(8);
  aclrtStream side = new_stream();
  aclError error = -1;
  pthread_t thread;
  gate blocker;
  test_poke(word, 0);
  assert_ok(aclrtValueWait(word, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
  close_gate(&blocker, side);
  assert_ok(append(stream, TINY, &number, 1) | append(side, TINY, &number, 2));
  assert_int_equal(pthread_create(&thread, NULL, abort_device, &error), 0);
  while (!is_idle(stream)) sched_yield();
  assert_fails(aclrtSynchronizeStream(stream), 107022, "device 0 was aborted");
  blocker.open = 1;
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_ok(error | append(side, TINY, &number, 3));
  assert_ok(aclrtSynchronizeDevice() | aclrtFree(word));
  assert_int_equal(number, 3);
}

static void test_a_batch_is_checked_whole_and_then_copied(void **state) {
  (void)state;
  uint32_t *device = new_memory(12);
  uint32_t host[] = {1, 2, 0};
  void *dsts[] = {device, device + 1, host + 2};
  void *srcs[] = {host + 1, host, device + 2};
  size_t limits[] = {4, 4, 4};
  size_t sizes[] = {4, 4, 5};
  const aclrtMemLocation on_device = {0, ACL_MEM_LOCATION_TYPE_DEVICE};
  aclrtMemcpyBatchAttr attrs[] = {{.dstLoc = on_device}, {.srcLoc = on_device}};
  size_t starts[] = {0, 2};
  size_t failed = 0;
  test_write(device, (uint32_t[]){7, 8, 9}, 12);
  assert_fails(aclrtMemcpyBatch(dsts, limits, srcs, sizes, 3, attrs, starts, 2, &failed), 107000,
               "count is 5");
  assert_true(failed == 2 && test_peek(device) == 7);
  sizes[2] = 4;
  assert_fails(aclrtMemcpyBatch(dsts, limits, srcs, sizes, 2, attrs, starts, 2, &failed), 107000,
               "attrsIndexes is 2");
  assert_ok(aclrtMemcpyBatchAsync(dsts, limits, srcs, sizes, 3, attrs, starts, 2, &failed, stream));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_true(failed == SIZE_MAX && test_peek(device) == 2 && test_peek(device + 1) == 1);
  assert_int_equal(host[2], 9);
  assert_ok(aclrtCmoAsync(device, 12, ACL_RT_CMO_TYPE_PREFETCH, stream));
  assert_fails(aclrtCmoAsync(device, 13, ACL_RT_CMO_TYPE_PREFETCH, stream), 107000, "but has 12");
  assert_ok(aclrtFree(device));
}

static void test_the_last_error_stays_until_it_is_taken(void **state) {
  (void)state;
  assert_int_equal(aclrtSetDevice(9), 107001);
  assert_ok(aclrtSetDevice(0));
  assert_int_equal(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL), 107001);
  assert_int_equal(aclrtGetLastError(ACL_RT_THREAD_LEVEL), 107001);
  assert_ok(aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_a_device_describes_itself),
      runtime_test(test_utilization_is_the_share_of_time_with_work),
      runtime_test(test_the_nearest_limit_on_cores_holds),
      runtime_test(test_an_abort_drops_the_work_of_every_stream),
      runtime_test(test_a_batch_is_checked_whole_and_then_copied),
      runtime_test(test_the_last_error_stays_until_it_is_taken),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
