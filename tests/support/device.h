// Reaching device memory as a program must, so that a test also runs on a GPU.
#ifndef BELAY_TESTS_SUPPORT_DEVICE_H_
#define BELAY_TESTS_SUPPORT_DEVICE_H_

#include <string.h>

#include "acl/acl.h"
#include "belay/info.h"
#include "support/test.h"

static inline bool test_is_on_gpu(void) { return strcmp(belay_device_in_use(0), "cpu") != 0; }

// None of these waits for a stream.

static inline void *test_read(void *host, const void *device, size_t size_bytes) {
  assert_ok(aclrtMemcpy(host, size_bytes, device, size_bytes, ACL_MEMCPY_DEVICE_TO_HOST));
  return host;
}

static inline void test_write(void *device, const void *host, size_t size_bytes) {
  assert_ok(aclrtMemcpy(device, size_bytes, host, size_bytes, ACL_MEMCPY_HOST_TO_DEVICE));
}

// `*address`, and `*address = value`.
#define test_peek(address) \
  (*(__typeof__(address))test_read((__typeof__(*(address))[1]){0}, (address), sizeof *(address)))
#define test_poke(address, value) \
  test_write((address), (__typeof__(*(address))[1]){value}, sizeof *(address))

#endif  // BELAY_TESTS_SUPPORT_DEVICE_H_
