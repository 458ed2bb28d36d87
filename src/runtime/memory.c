#include "runtime/memory.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "device/observer.h"
#include "device/queue.h"
#include "runtime/api.h"
#include "runtime/stream.h"

// An allocation waits for queued work once this much freed memory does.
#define MAX_RETIRED_BYTES ((size_t)256 << 20)
// More than any address space, and small enough that padding it cannot overflow.
#define MAX_BLOCK_BYTES ((size_t)1 << 60)

// All under the runtime's lock.
static void *listed;  // a search tree
static int64_t used_bytes[BELAY_MAX_DEVICES];
static belay_memory_block *retired;  // oldest first
static belay_memory_block **retired_end = &retired;
static atomic_size_t retired_bytes;

// Ranges that overlap compare equal, so a range of one byte finds the block around it.
static int compare_blocks(const void *left, const void *right) {
  const belay_memory *a = &((const belay_memory_block *)left)->memory;
  const belay_memory *b = &((const belay_memory_block *)right)->memory;
  if ((uintptr_t)a->address < (uintptr_t)b->address)
    return (uintptr_t)b->address - (uintptr_t)a->address >= a->size_bytes ? -1 : 0;
  return (uintptr_t)a->address - (uintptr_t)b->address >= b->size_bytes;
}

belay_memory_block *belay_block_find(const void *address) {
  const belay_memory_block key = {.memory = {.address = (void *)address, .size_bytes = 1}};
  belay_memory_block **found = tfind(&key, &listed, compare_blocks);
  return found ? *found : NULL;
}

// Needs the lock. Mappings that follow each other count as one.
static size_t room_at(const char *address) {
  const belay_memory_block *block = belay_block_find(address);
  if (!block) return 0;
  if (block->memory.kind != BELAY_MEMORY_RESERVED)
    return block->memory.size_bytes - (size_t)(address - (char *)block->memory.address);
  const char *end = address;
  for (const belay_memory_block *each = block->mappings; each;) {
    const bool holds_end = (size_t)(end - each->mapped_address) < each->memory.size_bytes;
    if (holds_end) end = each->mapped_address + each->memory.size_bytes;
    each = holds_end ? block->mappings : each->next_mapping;
  }
  return (size_t)(end - address);
}

belay_status belay_block_check_range(const char *name, const void *address, size_t size_bytes) {
  belay_runtime_lock();
  const size_t room_bytes = room_at(address);
  belay_runtime_unlock();
  if (room_bytes >= size_bytes) return BELAY_OK;
  return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                    "%s is %p and needs %zu bytes of device or pinned memory, but has %zu", name,
                    address, size_bytes, room_bytes);
}

static int64_t charged_bytes(const belay_memory *memory) {
  const bool counts = memory->kind == BELAY_MEMORY_DEVICE || memory->kind == BELAY_MEMORY_PHYSICAL;
  return counts ? (int64_t)memory->size_bytes : 0;
}

// Freeing.

// With its slack, or tiny blocks could hold a thousand times the limit.
static size_t held_bytes(const belay_memory_block *block) {
  return block->memory.size_bytes + BELAY_MEMORY_SLACK_BYTES;
}

static void free_block(belay_memory_block *block) {
  for (size_t i = 0; i < block->user_count; ++i) belay_ref_release(&block->users[i]->ref);
  free((void *)block->users);
  const belay_conduct *conduct = &belay_observed_conduct;
  if (block->memory.address && !block->memory.is_borrowed)
    (conduct->dispose ? conduct->dispose : belay_runtime.backend->free)(&block->memory);
  belay_shared_file_close(block->file);
  free(block);
}

// Clients carve up their blocks and pass raw addresses, so any busy stream may be using this one.
// Needs the lock.
static bool mark_users(belay_memory_block *block) {
  for (const belay_stream *stream = belay_streams_first(); stream; stream = stream->next) {
    if (belay_runtime.backend->queue_is_idle(stream->queue)) continue;
    belay_marker **users =
        realloc((void *)block->users, (block->user_count + 1) * sizeof(belay_marker *));
    if (!users) return false;
    block->users = users;
    if (belay_marker_create(stream->queue, false, &users[block->user_count]) != BELAY_OK)
      return false;
    ++block->user_count;
  }
  return true;
}

static void retire_block(belay_ref *ref) {
  belay_memory_block *block = (belay_memory_block *)ref;
  belay_runtime_lock();
  used_bytes[block->memory.ordinal] -= charged_bytes(&block->memory);
  const bool marked = !block->memory.address || mark_users(block);
  const bool deferred = marked && block->user_count > 0;
  if (deferred) {
    *retired_end = block;
    retired_end = &block->next_retired;
    retired_bytes += held_bytes(block);
  }
  belay_runtime_unlock();
  if (!deferred &&
      (marked || belay_streams_wait(BELAY_ALL_DEVICES, false, BELAY_NO_DEADLINE) == BELAY_OK))
    free_block(block);
}

static bool is_unused(const belay_memory_block *block) {
  for (size_t i = 0; i < block->user_count; ++i)
    if (!belay_runtime.backend->marker_is_reached(block->users[i])) return false;
  return true;
}

void belay_memory_collect(bool wait) {
  if (BELAY_LIKELY(retired_bytes == 0)) return;
  if (wait) (void)belay_streams_wait_unless_held();
  belay_memory_block *unused = NULL;
  belay_runtime_lock();
  // Work that still holds one block was also queued when each later one was freed.
  while (retired && is_unused(retired)) {
    belay_memory_block *block = retired;
    retired = block->next_retired;
    retired_bytes -= held_bytes(block);
    block->next_retired = unused;
    unused = block;
  }
  if (!retired) retired_end = &retired;
  belay_runtime_unlock();
  for (belay_memory_block *next = NULL; unused; unused = next) {
    next = unused->next_retired;
    free_block(unused);
  }
}

static belay_status check_free(const belay_memory_block *block, const char *name,
                               const void *address, belay_memory_kind kind) {
  static const char *const makers[] = {[BELAY_MEMORY_DEVICE] = "aclrtMalloc",
                                       [BELAY_MEMORY_PINNED] = "aclrtMallocHost",
                                       [BELAY_MEMORY_RESERVED] = "aclrtReserveMemAddress"};
  if (!block)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %p, which is freed already or not from %s",
                      name, address, makers[kind]);
  if (block->memory.kind != kind)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %p, which is from %s, but must be from %s",
                      name, address, makers[block->memory.kind], makers[kind]);
  if (block->memory.is_borrowed && block->registered)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s is %p, which is only registered, but must be from aclrtMallocHost", name,
                      address);
  if (block->memory.address != address)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %p, but must be the start of its block, %p",
                      name, address, block->memory.address);
  if (block->mappings)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "%s is %p, which still has memory mapped at %p",
                      name, address, (void *)block->mappings->mapped_address);
  return BELAY_OK;
}

belay_status belay_block_free(const char *name, const void *address, belay_memory_kind kind) {
  belay_runtime_lock();
  belay_memory_block *block = belay_block_find(address);
  const belay_status status = check_free(block, name, address, kind);
  if (status == BELAY_OK) tdelete(block, &listed, compare_blocks);
  belay_runtime_unlock();
  if (status != BELAY_OK) {
    BELAY_OBSERVE(BELAY_ACTIVITY_WRONG_FREE,
                  .memory = &(belay_memory){.kind = kind, .address = (void *)address});
    return status;
  }
  belay_log(ACL_DEBUG, "freed %zu bytes at %p", block->memory.size_bytes, address);
  BELAY_OBSERVE(BELAY_ACTIVITY_FREE, .memory = &block->memory);
  belay_ref_release(&block->ref);
  return BELAY_OK;
}

// Allocating.

// Needs the lock.
static int64_t free_bytes(int32_t device_id) {
  const belay_device *device = &belay_runtime.devices[device_id];
  return belay_max(0, device->memory_size_bytes - used_bytes[device->ordinal]);
}

static belay_status charge(const belay_memory *memory, int32_t device_id) {
  belay_runtime_lock();
  const int64_t available_bytes = free_bytes(device_id);
  const bool fits = charged_bytes(memory) <= available_bytes;
  if (fits) used_bytes[memory->ordinal] += charged_bytes(memory);
  belay_runtime_unlock();
  if (fits) return BELAY_OK;
  return belay_fail(BELAY_OUT_OF_MEMORY,
                    "out of memory: size is %zu, but device %d has %" PRId64 " of its %" PRId64
                    " bytes free (BELAY_DEVICE_MEMORY sets the total)",
                    memory->size_bytes, device_id, available_bytes,
                    belay_runtime.devices[device_id].memory_size_bytes);
}

static belay_status allocate(belay_memory *memory) {
  belay_memory_collect(retired_bytes > MAX_RETIRED_BYTES);
  if (belay_runtime.backend->allocate(memory) == BELAY_OK) return BELAY_OK;
  belay_memory_collect(true);
  return belay_runtime.backend->allocate(memory);
}

static belay_status allocate_and_list(belay_memory_block *block) {
  if (!block->memory.is_borrowed) BELAY_TRY(allocate(&block->memory));
  if (block->memory.kind == BELAY_MEMORY_PHYSICAL) return BELAY_OK;
  belay_runtime_lock();
  belay_memory_block *const *entry = tsearch(block, &listed, compare_blocks);
  const void *other = entry && *entry != block ? (*entry)->memory.address : NULL;
  belay_runtime_unlock();
  if (!entry) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate the record of a block");
  if (other)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "the %zu bytes at %p meet memory at %p that is allocated or still registered",
                      block->memory.size_bytes, block->memory.address, other);
  belay_log(ACL_DEBUG, "allocated %zu bytes at %p", block->memory.size_bytes,
            block->memory.address);
  BELAY_OBSERVE(BELAY_ACTIVITY_ALLOCATE, .memory = &block->memory,
                .is_new = !block->memory.is_borrowed);
  return BELAY_OK;
}

belay_status belay_block_create(belay_memory request, int32_t device_id,
                                belay_memory_block **out_block) {
  if (request.size_bytes == 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "size is 0, but must be at least 1");
  if (request.size_bytes > MAX_BLOCK_BYTES)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of memory: size is %zu, more than any machine has",
                      request.size_bytes);
  if (request.kind == BELAY_MEMORY_RESERVED || request.kind == BELAY_MEMORY_PHYSICAL)
    request.size_bytes =
        (size_t)belay_round_up((int64_t)request.size_bytes, BELAY_MEMORY_GRANULE_BYTES);
  request.ordinal = belay_runtime.devices[device_id].ordinal;

  belay_memory_block *block = calloc(1, sizeof *block);
  if (!block) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate the record of a block");
  belay_ref_init(&block->ref, retire_block);
  block->device_id = device_id;
  belay_status status = charge(&request, device_id);
  if (status == BELAY_OK) {
    block->memory = request;
    status = allocate_and_list(block);
  }
  if (status == BELAY_OK)
    *out_block = block;
  else
    retire_block(&block->ref);
  return status;
}

// Entry points.

static belay_status allocate_on_device(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
  (void)policy;
  BELAY_TRY(BELAY_NOT_NULL(devPtr));
  belay_context *context = NULL;
  belay_memory_block *block = NULL;
  BELAY_TRY(belay_context_current(&context));
  BELAY_TRY(belay_block_create((belay_memory){.kind = BELAY_MEMORY_DEVICE, .size_bytes = size},
                               context->device_id, &block));
  *devPtr = block->memory.address;
  return BELAY_OK;
}

aclError aclrtMalloc(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return BELAY_API_RESULT(allocate_on_device(devPtr, size, policy));
}

aclError aclrtMallocAlign32(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return BELAY_API_RESULT(allocate_on_device(devPtr, size, policy));
}

aclError aclrtMallocCached(void **devPtr, size_t size, aclrtMemMallocPolicy policy) {
  return BELAY_API_RESULT(allocate_on_device(devPtr, size, policy));
}

aclError aclrtFree(void *devPtr) {
  BELAY_API_TRY(BELAY_NOT_NULL(devPtr));
  return BELAY_API_RESULT(belay_block_free("devPtr", devPtr, BELAY_MEMORY_DEVICE));
}

aclError aclrtMallocHost(void **hostPtr, size_t size) {
  BELAY_API_TRY(BELAY_NOT_NULL(hostPtr));
  BELAY_API_TRY(belay_runtime_start());
  belay_memory_block *block = NULL;
  BELAY_API_TRY(belay_block_create((belay_memory){.kind = BELAY_MEMORY_PINNED, .size_bytes = size},
                                   0, &block));
  *hostPtr = block->memory.address;
  return ACL_SUCCESS;
}

aclError aclrtMallocHostWithCfg(void **ptr, uint64_t size, aclrtMallocConfig *cfg) {
  if (cfg && cfg->numAttrs > 0) BELAY_API_TRY(BELAY_NOT_NULL(cfg->attrs));
  for (size_t i = 0; cfg && i < cfg->numAttrs; ++i)
    BELAY_API_TRY(BELAY_IN_RANGE(cfg->attrs[i].attr, ACL_RT_MEM_ATTR_RSV, ACL_RT_MEM_ATTR_VA_FLAG));
  return aclrtMallocHost(ptr, size);
}

aclError aclrtFreeHost(void *hostPtr) {
  BELAY_API_TRY(BELAY_NOT_NULL(hostPtr));
  return BELAY_API_RESULT(belay_block_free("hostPtr", hostPtr, BELAY_MEMORY_PINNED));
}

// The block is freed whatever the wait reports.
static belay_status wait_and_free(const char *name, void *address, belay_memory_kind kind,
                                  const char *call) {
  const belay_status waited = belay_device_synchronize(-1, call);
  BELAY_TRY(belay_block_free(name, address, kind));
  return waited;
}

aclError aclrtFreeWithDevSync(void *devPtr) {
  BELAY_API_TRY(BELAY_NOT_NULL(devPtr));
  return BELAY_API_RESULT(wait_and_free("devPtr", devPtr, BELAY_MEMORY_DEVICE, __func__));
}

aclError aclrtFreeHostWithDevSync(void *hostPtr) {
  BELAY_API_TRY(BELAY_NOT_NULL(hostPtr));
  return BELAY_API_RESULT(wait_and_free("hostPtr", hostPtr, BELAY_MEMORY_PINNED, __func__));
}

aclError aclrtGetMemInfo(aclrtMemAttr attr, size_t *free, size_t *total) {
  BELAY_API_TRY(BELAY_IN_RANGE(attr, ACL_DDR_MEM, ACL_HBM_MEM_P2P_HUGE1G));
  BELAY_API_TRY(BELAY_NOT_NULL(free));
  BELAY_API_TRY(BELAY_NOT_NULL(total));
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  belay_runtime_lock();
  *free = (size_t)free_bytes(context->device_id);
  belay_runtime_unlock();
  const belay_device *device = &belay_runtime.devices[context->device_id];
  if (belay_runtime.backend->free_memory_bytes)
    *free = (size_t)belay_min((int64_t)*free,
                              belay_runtime.backend->free_memory_bytes(device->ordinal));
  *total = (size_t)device->memory_size_bytes;
  return ACL_SUCCESS;
}

aclError aclrtPointerGetAttributes(const void *ptr, aclrtPtrAttributes *attributes) {
  BELAY_API_TRY(BELAY_NOT_NULL(ptr));
  BELAY_API_TRY(BELAY_NOT_NULL(attributes));
  aclrtMemLocation location = {.type = ACL_MEM_LOCATION_TYPE_UNREGISTERED};
  belay_runtime_lock();
  const belay_memory_block *block = belay_block_find(ptr);
  if (block && block->memory.kind == BELAY_MEMORY_PINNED)
    location.type = ACL_MEM_LOCATION_TYPE_HOST;
  else if (block)
    location = (aclrtMemLocation){(uint32_t)block->device_id, ACL_MEM_LOCATION_TYPE_DEVICE};
  belay_runtime_unlock();
  *attributes = (aclrtPtrAttributes){.location = location, .pageSize = (uint32_t)getpagesize()};
  return ACL_SUCCESS;
}
