// Device, pinned and virtual memory, copies and memsets.
#include <sys/mman.h>

#include "device/cuda/memory.h"
#include "device/observer.h"
#include "runtime/fixture.h"

#define MIB ((size_t)1 << 20)

static gate blocker;

static bool is_mapped(void *page) {
  return test_is_on_gpu() ? belay_cuda_locate(page) >= 0 : msync(page, 1, MS_ASYNC) == 0;
}

static void test_blocks_are_aligned_and_have_slack(void **state) {
  (void)state;
  static const size_t sizes[] = {1, 1408, 2 * MIB - 1, 2 * MIB, 5 * MIB + 3};
  for (size_t i = 0; i < BELAY_COUNT_OF(sizes); ++i) {
    char *block = new_memory(sizes[i]);
    assert_int_equal((uintptr_t)block % 512, 0);
    assert_int_equal(free_memory_bytes(), 512 * MIB - sizes[i]);
#if !defined(__SANITIZE_ADDRESS__)
    assert_ok(aclrtMemset(block, SIZE_MAX, 7, sizes[i] + 4096));
    assert_int_equal(test_peek(block + sizes[i] + 4095), 7);
#endif
    assert_fails(aclrtMemset(block, SIZE_MAX, 7, sizes[i] + 4097), 107000, "its block ends after");
    assert_ok(aclrtFree(block));
  }
}

static void test_exhaustion_is_an_error_that_passes(void **state) {
  (void)state;
  void *most = new_memory(500 * MIB);
  void *more = NULL;
  assert_fails(aclrtMalloc(&more, 13 * MIB, 0), 207001, "device 0 has 12582912 of its 536870912");
  assert_fails(aclrtMalloc(&more, SIZE_MAX, 0), 207001, "out of memory");
  assert_fails(aclrtMallocHost(&more, SIZE_MAX / 32), 207001, "out of memory");
  assert_null(more);
  assert_ok(aclrtSetDevice(1));
  assert_ok(aclrtFree(new_memory(13 * MIB)));
  assert_ok(aclrtFree(most));
  assert_ok(aclrtSetDevice(0));
  assert_ok(aclrtFree(new_memory(512 * MIB)));
}

static void test_wrong_frees_are_refused(void **state) {
  (void)state;
  char *block = new_memory(64);
  void *none = NULL;
  assert_fails(aclrtMalloc(&none, 0, 0), 107000, "size is 0");
  assert_fails(aclrtFree(NULL), 107000, "devPtr is null");
  assert_fails(aclrtFree(block + 8), 107000, "start of its block");
  assert_fails(aclrtFreeHost(block), 107000, "must be from aclrtMallocHost");
  assert_ok(aclrtFree(block));
  assert_fails(aclrtFree(block), 107000, "freed already");
}

static void test_queued_work_keeps_freed_memory(void **state) {
  (void)state;
  uint64_t *block = new_memory(8 * MIB);
  uint64_t number = 0;
  test_poke(block, 3);
  close_gate(&blocker, stream);
  assert_ok(append_from(stream, TINY, &number, block, 1));
  assert_ok(aclrtFree(block));
  assert_int_equal(free_memory_bytes(), 512 * MIB);
  assert_true(is_mapped(block));
  open_gate_and_wait(&blocker, stream);
  assert_int_equal(number, 31);
  assert_false(is_mapped(block));
}

static aclrtMemLocation locate(const void *address) {
  aclrtPtrAttributes attributes;
  assert_ok(aclrtPointerGetAttributes(address, &attributes));
  return attributes.location;
}

static void test_interior_pointers_are_located(void **state) {
  (void)state;
  char *pinned = NULL;
  assert_ok(aclrtSetDevice(2));
  char *device = new_memory(100);
  assert_ok(aclrtMallocHost((void **)&pinned, 100));
  assert_true(locate(device + 99).type == ACL_MEM_LOCATION_TYPE_DEVICE && locate(device).id == 2);
  assert_int_equal(locate(pinned + 50).type, ACL_MEM_LOCATION_TYPE_HOST);
  assert_int_equal(locate(device + 100).type, ACL_MEM_LOCATION_TYPE_UNREGISTERED);
  assert_ok(aclrtFree(device) | aclrtFreeHost(pinned));
}

static void test_random_copies_match_a_byte_loop(void **state) {
  (void)state;
  enum { SIZE = 3 << 19 };
  static unsigned char source[SIZE];
  static unsigned char expected[SIZE];
  static unsigned char actual[SIZE];
  unsigned char *device = new_memory(SIZE);
  for (size_t i = 0; i < SIZE; ++i) source[i] = (unsigned char)(i * 2654435761U >> 13);
  assert_ok(aclrtMemset(device, SIZE, 0x100, SIZE));
  for (int i = 0; i < 48; ++i) {
    const size_t height = (size_t)test_random_integer(1, 1 << i % 3 * 5);
    const size_t most = (i % 4 ? SIZE - 64 : 4096) / height;
    const size_t width = (size_t)test_random_integer(0, (int64_t)most);
    const size_t to_pitch = (size_t)test_random_integer((int64_t)width, (int64_t)most);
    const size_t from_pitch = (size_t)test_random_integer((int64_t)width, (int64_t)most);
    const size_t at = (size_t)test_random_integer(0, 63);
    if (i % 2)
      assert_ok(aclrtMemcpy2d(device + at, to_pitch, source + i, from_pitch, width, height,
                              ACL_MEMCPY_HOST_TO_DEVICE));
    else
      assert_ok(aclrtMemcpy2dAsync(device + at, to_pitch, source + i, from_pitch, width, height,
                                   ACL_MEMCPY_HOST_TO_DEVICE, stream));
    assert_ok(aclrtMemsetAsync(device + at, SIZE, i, width / 2, stream));
    assert_ok(aclrtSynchronizeStream(stream));
    for (size_t row = 0; row < height; ++row)
      for (size_t x = 0; x < width; ++x)
        expected[at + row * to_pitch + x] = source[(size_t)i + row * from_pitch + x];
    memset(expected + at, i, width / 2);
    assert_int_equal(memcmp(test_read(actual, device, SIZE), expected, SIZE), 0);
  }
  assert_ok(aclrtMemcpy(device + 5, SIZE, device, SIZE - 5, ACL_MEMCPY_DEVICE_TO_DEVICE));
  assert_int_equal(memcmp(test_read(actual, device + 5, SIZE - 5), expected, SIZE - 5), 0);
  assert_ok(aclrtFree(device));
}

static void open_soon(void *argument) {
  usleep(5000);
  ((gate *)argument)->open = 1;
}

static void test_a_transfer_with_pageable_memory_is_done_on_return(void **state) {
  (void)state;
  static const size_t sizes[] = {16, 100000, 3 * MIB};
  for (size_t i = 0; i < 4 * BELAY_COUNT_OF(sizes); ++i) {
    const size_t size = sizes[i / 4];
    char *device = new_memory(size);
    char *host = memset(malloc(size), 'h', size);
    close_gate(&blocker, stream);
    assert_ok(aclrtMemsetAsync(device, size, 'd', size, stream));
    assert_ok(aclrtLaunchHostFunc(NULL, open_soon, &blocker));
    if (i % 4 == 0)
      assert_ok(aclrtMemcpyAsync(device, size, host, size, ACL_MEMCPY_HOST_TO_DEVICE, stream));
    else if (i % 4 == 1)
      assert_ok(aclrtMemcpyAsync(host, size, device, size, ACL_MEMCPY_DEVICE_TO_HOST, stream));
    else if (i % 4 == 2)
      assert_ok(aclrtMemcpy2dAsync(host, 8, device, 8, 8, size / 8, ACL_MEMCPY_DEFAULT, stream));
    else
      assert_ok(aclrtMemsetAsync(host, size, 'd', size, stream));
    const char expected = i % 4 == 0 ? 'h' : 'd';
    assert_true(host[size - 1] == expected && test_peek(device + size - 1) == expected);
    assert_ok(aclrtSynchronizeDevice());
    free(host);
    assert_ok(aclrtFree(device));
  }
}

static void test_calls_wait_rather_than_hold_too_much(void **state) {
  (void)state;
  char *device = new_memory(300 * MIB);
  char *host = calloc(65, MIB);
  host[65 * MIB - 1] = 'z';
  close_gate(&blocker, stream);
  assert_ok(aclrtLaunchHostFunc(NULL, open_soon, &blocker));
  assert_ok(aclrtMemcpyAsync(device, 65 * MIB, host, 65 * MIB, ACL_MEMCPY_HOST_TO_DEVICE, stream));
  assert_true(blocker.open && (test_is_on_gpu() || is_idle(stream)));
  free(host);
  assert_ok(aclrtSynchronizeStream(stream));
  assert_int_equal(test_peek(device + 65 * MIB - 1), 'z');

  close_gate(&blocker, stream);
  assert_ok(aclrtFree(device));
  assert_ok(aclrtLaunchHostFunc(NULL, open_soon, &blocker));
  assert_ok(aclrtFree(new_memory(1)));
  assert_true(is_idle(stream) && !is_mapped(device));
}

static void test_wrong_copies_write_nothing(void **state) {
  (void)state;
  char to[8] = "before";
  const aclrtMemcpyKind kind = ACL_MEMCPY_HOST_TO_HOST;
  assert_fails(aclrtMemcpy(to, 2, "abc", 3, kind), 107000,
               "count is 3, but must be at most destMax");
  assert_fails(aclrtMemcpy(to, 8, NULL, 3, kind), 107000, "src is null");
  assert_fails(aclrtMemcpy(to, 8, "abc", 3, (aclrtMemcpyKind)9), 107000, "kind is 9");
  assert_fails(aclrtMemcpy2d(to, 1, "abcd", 2, 2, 2, kind), 107000, "at most dpitch");
  assert_fails(aclrtMemcpy2d(to, SIZE_MAX / 2, "abcd", 2, 2, 4, kind), 107000, "any machine");
  assert_fails(aclrtMemset(to, 1, 0, 2), 107000, "at most maxCount");
  assert_ok(aclrtMemcpyAsync(NULL, 0, NULL, 0, kind, stream));
  assert_string_equal(to, "before");
}

static aclrtPhysicalMemProp properties = {.memAttr = ACL_HBM_MEM_HUGE,
                                          .location = {0, ACL_MEM_LOCATION_TYPE_DEVICE}};

static void test_mappings_join_and_carry_their_contents(void **state) {
  (void)state;
  size_t unit = 0;
  char *range = NULL;
  aclrtDrvMemHandle first = NULL;
  aclrtDrvMemHandle second = NULL;
  assert_ok(aclrtMemGetAllocationGranularity(&properties, ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED,
                                             &unit));
  assert_ok(aclrtReserveMemAddress((void **)&range, 1024 * MIB + 123, 0, NULL, 1));
  assert_ok(aclrtMallocPhysical(&first, unit, &properties, 0));
  assert_ok(aclrtMallocPhysical(&second, 2 * unit, &properties, 0));
  assert_int_equal(free_memory_bytes(), 512 * MIB - 3 * unit);
  assert_ok(aclrtMapMem(range, unit, 0, first, 0));
  assert_fails(aclrtMapMem(range, 2 * unit, 0, second, 0), 107000, "overlap");
  assert_fails(aclrtMapMem(range + unit + 4096, 2 * unit, 0, second, 0), 107000, "multiple of");
  assert_fails(aclrtMapMem(range + 1024 * MIB, 2 * unit, 0, second, 0), 107000, "range ends");
  assert_fails(aclrtMapMem(range + unit, unit, 0, second, 0), 107000, "all 4194304 bytes");
  assert_fails(aclrtMapMem(range + unit, unit, 0, first, 0), 200001, "one address only");
  assert_ok(aclrtMapMem(range + unit, 2 * unit, 0, second, 0));
  assert_ok(aclrtMemsetAsync(range + unit / 2, unit, 9, unit, stream));

  assert_ok(aclrtUnmapMem(range + unit));
  assert_ok(aclrtMapMem(range + 8 * unit, 2 * unit, 0, second, 0));
  assert_true(test_peek(range + unit - 1) == 9 && test_peek(range + 8 * unit + unit / 2 - 1) == 9);

  assert_fails(aclrtReleaseMemAddress(range), 107000, "still has memory mapped");
  assert_fails(aclrtUnmapMem(range + unit), 107000, "no mapping");
  assert_ok(aclrtFreePhysical(first));
  assert_int_equal(test_peek(range + unit - 1), 9);
  assert_ok(aclrtUnmapMem(range) | aclrtUnmapMem(range + 8 * unit));
  assert_ok(aclrtFreePhysical(second));
  assert_fails(aclrtFreePhysical(second), 107017, "destroyed");
  assert_ok(aclrtReleaseMemAddress(range));
  assert_int_equal(free_memory_bytes(), 512 * MIB);
  assert_fails(aclrtMallocPhysical(&first, 513 * MIB, &properties, 0), 207001, "out of memory");
}

static char trail[32];

static bool is_noting;

static uint64_t start_noting(void) {
  is_noting = true;
  return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_FREE + 1) - 1;
}

static belay_status note(const belay_activity *activity) {
  if (is_noting) trail[strlen(trail)] = "SCTRWAF"[activity->kind];
  return BELAY_OK;
}

static void test_an_observer_sees_everything(void **state) {
  (void)state;
  aclrtEvent event = new_event();
  aclmdlRI graph = NULL;
  static const belay_observer observer = {.start = start_noting, .observe = note};
  assert_true(belay_observer_add(&observer));
  uint64_t *number = new_memory(8);
  assert_ok(aclrtMemset(number, 8, 0, 8));
  assert_ok(append(stream, TINY, number, 1));
  assert_ok(aclrtRecordEvent(event, stream));
  assert_ok(aclrtStreamWaitEvent(NULL, event));
  assert_ok(aclrtSynchronizeEvent(event));
  assert_ok(aclmdlRICaptureBegin(stream, ACL_MODEL_RI_CAPTURE_MODE_GLOBAL));
  assert_ok(append(stream, TINY, number, 2));
  assert_ok(aclmdlRICaptureEnd(stream, &graph));
  assert_ok(aclmdlRIExecuteAsync(graph, stream));
  assert_ok(aclrtSynchronizeStream(stream));
  assert_ok(aclrtFree(number));
  is_noting = false;
  assert_string_equal(trail, "ATSRSWCSWF");
  assert_ok(aclmdlRIDestroy(graph) | aclrtDestroyEvent(event));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      runtime_test(test_blocks_are_aligned_and_have_slack),
      runtime_test(test_exhaustion_is_an_error_that_passes),
      runtime_test(test_wrong_frees_are_refused),
      runtime_test(test_queued_work_keeps_freed_memory),
      runtime_test(test_interior_pointers_are_located),
      runtime_test(test_random_copies_match_a_byte_loop),
      runtime_test(test_a_transfer_with_pageable_memory_is_done_on_return),
      runtime_test(test_calls_wait_rather_than_hold_too_much),
      runtime_test(test_wrong_copies_write_nothing),
      runtime_test(test_mappings_join_and_carry_their_contents),
      runtime_test(test_an_observer_sees_everything),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
