// Registered host memory. The program's own becomes a pinned block that is only borrowed.
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

static belay_status borrow(void *ptr, uint64_t size, bool is_mapped) {
  const uintptr_t lead_bytes = (uintptr_t)ptr % (uintptr_t)getpagesize();
  if (msync((char *)ptr - lead_bytes, size + lead_bytes, MS_ASYNC) != 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "ptr is %p and size is %" PRIu64 ", but the process has no such memory", ptr,
                      size);
  if (is_mapped && !belay_runtime.backend->shares_host_memory)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "ptr is %p, but on the %s device only memory from aclrtMallocHost can be "
                      "mapped",
                      ptr, belay_runtime.backend->name);
  belay_memory_block *block = NULL;
  return belay_block_create(
      (belay_memory){BELAY_MEMORY_PINNED, .size_bytes = size, .address = ptr, .is_borrowed = true},
      0, &block);
}

// Needs the lock.
static belay_status mark(void *ptr, belay_memory *out_memory) {
  belay_memory_block *block = belay_block_find(ptr);
  if (!block || block->memory.kind != BELAY_MEMORY_PINNED)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "ptr is %p, but must be host memory", ptr);
  if (block->registered)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "ptr is %p, but its block is registered already, at %p", ptr,
                      block->registered);
  block->registered = ptr;
  *out_memory = block->memory;
  return BELAY_OK;
}

static belay_status add(void *ptr, uint64_t size, bool is_mapped) {
  BELAY_TRY(BELAY_NOT_NULL(ptr));
  BELAY_TRY(BELAY_IN_RANGE(size, 1, INT64_MAX));
  BELAY_TRY(belay_runtime_start());
  belay_runtime_lock();
  const bool is_known = belay_block_find(ptr) != NULL;
  belay_runtime_unlock();
  BELAY_TRY(is_known ? belay_block_check_range("ptr", ptr, size) : borrow(ptr, size, is_mapped));
  belay_memory memory;
  belay_runtime_lock();
  const belay_status status = mark(ptr, &memory);
  belay_runtime_unlock();
  if (status == BELAY_OK && is_mapped) BELAY_OBSERVE(BELAY_ACTIVITY_SHARE, .memory = &memory);
  return status;
}

aclError aclrtHostRegister(void *ptr, uint64_t size, aclrtHostRegisterType type, void **devPtr) {
  BELAY_API_TRY(BELAY_IN_RANGE(type, ACL_HOST_REGISTER_MAPPED, ACL_HOST_REGISTER_MAPPED));
  BELAY_API_TRY(BELAY_NOT_NULL(devPtr));
  BELAY_API_TRY(add(ptr, size, true));
  *devPtr = ptr;
  return ACL_SUCCESS;
}

aclError aclrtHostRegisterV2(void *ptr, uint64_t size, uint32_t flag) {
  if (flag == 0 || flag & ~(ACL_HOST_REG_MAPPED | ACL_HOST_REG_PINNED))
    return BELAY_API_FAIL(
        BELAY_RT_INVALID_ARGUMENT,
        "flag is %#x, but must be ACL_HOST_REG_MAPPED, ACL_HOST_REG_PINNED or both", flag);
  return BELAY_API_RESULT(add(ptr, size, flag & ACL_HOST_REG_MAPPED));
}

aclError aclrtHostUnregister(void *ptr) {
  BELAY_API_TRY(BELAY_NOT_NULL(ptr));
  belay_runtime_lock();
  belay_memory_block *block = belay_block_find(ptr);
  const bool is_registered = block && block->registered == ptr;
  const bool is_borrowed = is_registered && block->memory.is_borrowed;
  if (is_registered) block->registered = NULL;
  belay_runtime_unlock();
  if (!is_registered)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT, "ptr is %p, where no registration starts",
                          ptr);
  if (!is_borrowed) return ACL_SUCCESS;
  BELAY_API_TRY(belay_block_free("ptr", ptr, BELAY_MEMORY_PINNED));
  // belay cannot keep this memory for queued work, as it does its own.
  (void)belay_streams_wait_unless_held();
  return ACL_SUCCESS;
}
