// Memory and events between processes, and registered host memory.
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/fixture.h"
#include "support/threads.h"

enum { MIB = 1 << 20, OPEN = ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION };

// What the parent hands to its child, which was forked before any of it existed.
typedef struct letter {
  char key[65];
  uint64_t handle;
  aclrtIpcEventHandle event;
} letter;

typedef struct child {
  pid_t id;
  int pipe;
} child;

// `body` gives 0, or the line at which it failed.
#define EXPECT(condition) \
  if (!(condition)) return __LINE__

static child start_child(int (*body)(const letter *)) {
  test_needs_fork();
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  const pid_t id = fork();
  if (id == 0) {
    letter received;
    close(ends[1]);
    _exit(read(ends[0], &received, sizeof received) == sizeof received ? body(&received) : 1);
  }
  close(ends[0]);
  return (child){id, ends[1]};
}

static void post(child to, const letter *sent) {
  assert_int_equal(write(to.pipe, sent, sizeof *sent), sizeof *sent);
  close(to.pipe);
}

static void join(child ended) {
  int status = -1;
  assert_int_equal(waitpid(ended.id, &status, 0), ended.id);
  assert_true(WIFEXITED(status));
  assert_int_equal(WEXITSTATUS(status), 0);
}

static void skip_on_gpu(void) {
  if (!test_is_on_gpu()) return;
  char key[65];
  void *block = new_memory(8);
  assert_fails(aclrtIpcMemGetExportKey(block, 8, key, sizeof key, 0), 200001, "the cuda device");
  assert_ok(aclrtFree(block));
  skip();
}

static int append_after_the_event(const letter *received) {
  void *number = NULL;
  aclrtEvent event = NULL;
  aclrtEventRecordedStatus status;
  EXPECT(aclrtIpcMemImportByKey(&number, received->key, 0) == 0);
  EXPECT(aclrtIpcOpenEventHandle(received->event, &event) == 0);
  EXPECT(aclrtQueryEventStatus(event, &status) == 0 && status == 0);
  EXPECT(aclrtSynchronizeEventWithTimeout(event, 1) == ACL_ERROR_RT_EVENT_SYNC_TIMEOUT);
  EXPECT(aclrtStreamWaitEvent(stream, event) == 0 && append(stream, TINY, number, 3) == 0);
  EXPECT(aclrtValueWrite((uint64_t *)number + 1, 1, 0, NULL) == 0);
  EXPECT(aclrtSynchronizeDevice() == 0 && aclrtIpcMemClose(received->key) == 0);
  return 0;
}

static void test_a_block_and_an_event_reach_another_process(void **state) {
  (void)state;
  skip_on_gpu();
  for (size_t size_bytes = 48; size_bytes < 8 * MIB; size_bytes *= 65536) {
    const child other = start_child(append_after_the_event);
    uint64_t *block = new_memory(size_bytes);
    uint64_t *number = block + 2;
    letter sent = {0};
    aclrtEvent event = NULL;
    assert_ok(aclrtMemset(block, 48, 0, 48) | append(stream, LARGE, number, 1));
    assert_ok(aclrtValueWait(number + 1, 1, ACL_STREAM_WAIT_VALUE_EQ, stream));
    assert_ok(append(stream, LARGE, number, 2));
    assert_ok(aclrtIpcMemGetExportKey(number, 16, sent.key, sizeof sent.key, 0));
    assert_ok(aclrtIpcMemSetImportPid(sent.key, &(int32_t){other.id}, 1));
    assert_ok(aclrtCreateEventExWithFlag(&event, ACL_EVENT_IPC));
    assert_ok(aclrtRecordEvent(event, stream) | aclrtIpcGetEventHandle(event, &sent.event));
    post(other, &sent);
    join(other);
    assert_int_equal(test_peek(number), 123);
    assert_ok(aclrtSynchronizeEvent(event) | aclrtIpcMemClose(sent.key));
    assert_fails(aclrtIpcMemImportByKey(&(void *){NULL}, sent.key, 0), 107000, "closed by its");
    assert_ok(aclrtFree(block) | aclrtDestroyEvent(event) | aclrtSynchronizeDevice());
    assert_fails(aclrtIpcMemImportByKey(&(void *){NULL}, sent.key, 0), 107000, "must still have");
  }
}

static int be_refused(const letter *received) {
  EXPECT(aclrtIpcMemImportByKey(&(void *){NULL}, received->key, 0) == 107000);
  EXPECT(strstr(aclGetRecentErrMsg(), "must admit process"));
  EXPECT(aclrtIpcMemSetImportPid(received->key, &(int32_t){getpid()}, 1) == 107000);
  return 0;
}

static void test_an_importer_must_be_admitted(void **state) {
  (void)state;
  skip_on_gpu();
  const child other = start_child(be_refused);
  void *block = new_memory(8);
  letter sent = {0};
  assert_fails(aclrtIpcMemGetExportKey(block, 9, sent.key, 65, 0), 107000, "needs 9 bytes");
  assert_fails(aclrtIpcMemGetExportKey(block, 8, sent.key, 64, 0), 107000, "len is 64");
  assert_fails(aclrtIpcMemClose("a key"), 107000, "must be from aclrtIpcMemGetExportKey");
  assert_ok(aclrtIpcMemGetExportKey(block, 8, sent.key, 65, 0));
  post(other, &sent);
  join(other);
  assert_ok(aclrtFree(block));
}

static int append_to_physical(const letter *received) {
  aclrtDrvMemHandle handle = NULL;
  void *range = NULL;
  EXPECT(aclrtMemImportFromShareableHandle(received->handle, 0, &handle) == 0);
  EXPECT(aclrtReserveMemAddress(&range, 2 * MIB, 0, NULL, 0) == 0);
  EXPECT(aclrtMapMem(range, 2 * MIB, 0, handle, 0) == 0 && append(stream, TINY, range, 5) == 0);
  EXPECT(aclrtUnmapMem(range) == 0 && aclrtFreePhysical(handle) == 0);
  return 0;
}

static void test_physical_memory_is_shared_mapped_or_not(void **state) {
  (void)state;
  skip_on_gpu();
  const aclrtPhysicalMemProp prop = {.location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};
  for (int is_mapped = 0; is_mapped < 2; ++is_mapped) {
    const child other = start_child(append_to_physical);
    aclrtDrvMemHandle handle = NULL;
    void *range = NULL;
    letter sent = {0};
    assert_ok(aclrtMallocPhysical(&handle, 2 * MIB, &prop, 0));
    assert_ok(aclrtReserveMemAddress(&range, 4 * MIB, 0, NULL, 0));
    assert_ok(aclrtMapMem(range, 2 * MIB, 0, handle, 0));
    test_poke((uint64_t *)range, 4);
    if (!is_mapped) assert_ok(aclrtUnmapMem(range));
    assert_ok(aclrtMemExportToShareableHandle(handle, 0, is_mapped ? OPEN : 0, &sent.handle));
    if (!is_mapped)
      assert_ok(aclrtMemSetPidToShareableHandle(sent.handle, &(int32_t){other.id}, 1));
    post(other, &sent);
    join(other);
    if (is_mapped) assert_int_equal(test_peek((uint64_t *)range), 45);
    if (is_mapped) assert_ok(aclrtUnmapMem(range));
    uint64_t *moved = (uint64_t *)((char *)range + 2 * MIB);
    assert_ok(aclrtMapMem(moved, 2 * MIB, 0, handle, 0));
    assert_int_equal(test_peek(moved), 45);
    assert_ok(aclrtUnmapMem(moved) | aclrtFreePhysical(handle));
    assert_ok(aclrtReleaseMemAddress(range));
  }
}

static struct {
  uint64_t *number;
  uint64_t expected;
  atomic_int has_begun;
  atomic_int must_end;
} busy;

static void *keep_appending(void *unused) {
  for (busy.expected = 0; !busy.must_end; busy.has_begun = 1) {
    // Each digit undoes the factor of ten, so that no step is ever shifted out.
    const uint64_t digit = (1 - 9 * busy.expected) & INT64_MAX;
    if (append(stream, LARGE, busy.number, (int64_t)digit) != BELAY_OK) abort();
    busy.expected = busy.expected * 10 + digit;
  }
  return unused;
}

static void test_an_export_loses_no_write_of_a_busy_stream(void **state) {
  (void)state;
  skip_on_gpu();
  char key[65];
  pthread_t thread;
  busy.number = new_memory(16 * MIB);
  test_poke(busy.number, 0);
  assert_int_equal(pthread_create(&thread, NULL, keep_appending, NULL), 0);
  assert_true(test_await(&busy.has_begun, 1));
  assert_ok(aclrtIpcMemGetExportKey(busy.number, 8, key, sizeof key, OPEN));
  busy.must_end = 1;
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(test_peek(busy.number), busy.expected);
  assert_ok(aclrtFree(busy.number));
}

static aclrtMemLocationType type_of(const void *address) {
  aclrtPtrAttributes attributes;
  assert_ok(aclrtPointerGetAttributes(address, &attributes));
  return attributes.location.type;
}

static void test_registered_memory_is_pinned(void **state) {
  (void)state;
  static uint64_t host[4];
  uint64_t *device = new_memory(8);
  gate blocker;
  assert_ok(aclrtHostRegisterV2(host + 1, 16, ACL_HOST_REG_PINNED));
  assert_int_equal(type_of(host + 2), ACL_MEM_LOCATION_TYPE_HOST);
  close_gate(&blocker, stream);
  assert_ok(aclrtMemcpyAsync(device, 8, host + 1, 8, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  host[1] = 7;
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(test_peek(device), 7);
  assert_fails(aclrtHostRegisterV2(host, 16, ACL_HOST_REG_PINNED), 107000, "still registered");
  assert_fails(aclrtHostRegisterV2(device, 8, ACL_HOST_REG_PINNED), 107000, "must be host memory");
  assert_fails(aclrtHostRegisterV2((void *)4096, 8, ACL_HOST_REG_PINNED), 107000, "no such memory");
  assert_fails(aclrtFreeHost(host + 1), 107000, "only registered");
  assert_fails(aclrtHostUnregister(host + 2), 107000, "no registration starts");
  assert_ok(aclrtHostUnregister(host + 1) | aclrtFree(device));
  assert_int_equal(type_of(host + 2), ACL_MEM_LOCATION_TYPE_UNREGISTERED);

  void *pinned = NULL;
  void *mapped = NULL;
  aclrtMallocAttribute attribute = {ACL_RT_MEM_ATTR_VA_FLAG, {.vaFlag = 1}};
  assert_ok(aclrtMallocHostWithCfg(&pinned, 8, &(aclrtMallocConfig){&attribute, 1}));
  assert_ok(aclrtHostRegister(pinned, 8, ACL_HOST_REGISTER_MAPPED, &mapped));
  *(uint64_t *)pinned = 4;
  assert_ok(append(stream, LARGE, mapped, 2) | aclrtSynchronizeStream(stream));
  assert_int_equal(*(uint64_t *)pinned, 42);
  assert_ok(aclrtHostUnregister(pinned));
  assert_ok(aclrtFreeHost(pinned));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_a_block_and_an_event_reach_another_process),
      runtime_test(test_an_importer_must_be_admitted),
      runtime_test(test_physical_memory_is_shared_mapped_or_not),
      runtime_test(test_an_export_loses_no_write_of_a_busy_stream),
      runtime_test(test_registered_memory_is_pinned),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
