// Reserved addresses, physical memory, and mappings of one at the other.
#include "base/clock.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/handle.h"
#include "runtime/memory.h"
#include "runtime/stream.h"

#define GRANULE BELAY_MEMORY_GRANULE_BYTES

static belay_status check_properties(const aclrtPhysicalMemProp *prop) {
  BELAY_TRY(BELAY_NOT_NULL(prop));
  if (prop->location.type != ACL_MEM_LOCATION_TYPE_DEVICE)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "prop->location.type is %d, but belay has physical memory only on a device",
                      (int)prop->location.type);
  return belay_runtime_check_device("prop->location.id", prop->location.id);
}

aclError aclrtMemGetAllocationGranularity(aclrtPhysicalMemProp *prop,
                                          aclrtMemGranularityOptions option, size_t *granularity) {
  BELAY_API_TRY(check_properties(prop));
  BELAY_API_TRY(BELAY_IN_RANGE(option, ACL_RT_MEM_ALLOC_GRANULARITY_MINIMUM,
                               ACL_RT_MEM_ALLOC_GRANULARITY_RECOMMENDED));
  BELAY_API_TRY(BELAY_NOT_NULL(granularity));
  *granularity = GRANULE;
  return ACL_SUCCESS;
}

aclError aclrtReserveMemAddress(void **virPtr, size_t size, size_t alignment, void *expectPtr,
                                uint64_t flags) {
  (void)flags;  // a hint about page sizes
  BELAY_API_TRY(BELAY_NOT_NULL(virPtr));
  if ((alignment & (alignment - 1)) != 0)
    return BELAY_API_FAIL(BELAY_RT_INVALID_ARGUMENT,
                          "alignment is %zu, but must be 0 or a power of two", alignment);
  if (expectPtr)
    return BELAY_API_FAIL(BELAY_RT_UNSUPPORTED,
                          "expectPtr is %p, but must be null: belay chooses the address",
                          expectPtr);
  belay_context *context = NULL;
  BELAY_API_TRY(belay_context_current(&context));
  const belay_memory request = {.kind = BELAY_MEMORY_RESERVED,
                                .size_bytes = size,
                                .alignment = alignment > GRANULE ? alignment : GRANULE};
  belay_memory_block *block = NULL;
  BELAY_API_TRY(belay_block_create(request, context->device_id, &block));
  *virPtr = block->memory.address;
  return ACL_SUCCESS;
}

aclError aclrtReleaseMemAddress(void *virPtr) {
  BELAY_API_TRY(BELAY_NOT_NULL(virPtr));
  return BELAY_API_RESULT(belay_block_free("virPtr", virPtr, BELAY_MEMORY_RESERVED));
}

belay_status belay_block_give_handle(belay_memory_block *physical, aclrtDrvMemHandle *out_handle) {
  belay_runtime_lock();
  const belay_status status =
      belay_handle_create(BELAY_HANDLE_PHYSICAL_MEMORY, physical, out_handle);
  belay_runtime_unlock();
  if (status == BELAY_OK)
    BELAY_OBSERVE(BELAY_ACTIVITY_CREATE, .object_kind = BELAY_OBJECT_PHYSICAL_MEMORY,
                  .object = *out_handle);
  else
    belay_ref_release(&physical->ref);
  return status;
}

aclError aclrtMallocPhysical(aclrtDrvMemHandle *handle, size_t size,
                             const aclrtPhysicalMemProp *prop, uint64_t flags) {
  BELAY_API_TRY(BELAY_NOT_NULL(handle));
  BELAY_API_TRY(check_properties(prop));
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, 0));
  belay_memory_block *block = NULL;
  BELAY_API_TRY(
      belay_block_create((belay_memory){.kind = BELAY_MEMORY_PHYSICAL, .size_bytes = size},
                         (int32_t)prop->location.id, &block));
  return BELAY_API_RESULT(belay_block_give_handle(block, handle));
}

aclError aclrtFreePhysical(aclrtDrvMemHandle handle) {
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY_BEGIN, .object = handle);
  void *block = NULL;
  BELAY_API_TRY(belay_handle_unbox(handle, BELAY_HANDLE_PHYSICAL_MEMORY, "handle", &block));
  BELAY_OBSERVE(BELAY_ACTIVITY_DESTROY, .object = handle);
  belay_ref_release(&((belay_memory_block *)block)->ref);
  return ACL_SUCCESS;
}

belay_memory belay_block_as_mapped(const belay_memory_block *physical) {
  return (belay_memory){.kind = BELAY_MEMORY_DEVICE,
                        .ordinal = physical->memory.ordinal,
                        .size_bytes = physical->memory.size_bytes,
                        .address = physical->mapped_address,
                        .is_shared = physical->memory.is_shared};
}

static belay_status check_room(const belay_memory_block *range, const char *address,
                               size_t size_bytes) {
  if (!range || range->memory.kind != BELAY_MEMORY_RESERVED || (uintptr_t)address % GRANULE != 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "virPtr is %p, but must be a multiple of %zu in a reserved range",
                      (const void *)address, GRANULE);
  const size_t room_bytes =
      range->memory.size_bytes - (size_t)(address - (char *)range->memory.address);
  if (size_bytes > room_bytes)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "size is %zu, but the reserved range ends %zu bytes after virPtr", size_bytes,
                      room_bytes);
  for (const belay_memory_block *other = range->mappings; other; other = other->next_mapping)
    if (other->mapped_address < address + size_bytes &&
        address < other->mapped_address + other->memory.size_bytes)
      return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                        "%zu bytes at virPtr, %p, overlap the mapping at %p", size_bytes,
                        (const void *)address, (void *)other->mapped_address);
  return BELAY_OK;
}

// Needs the lock.
static belay_status map(char *address, size_t size, aclrtDrvMemHandle handle,
                        belay_memory *out_mapped, bool *out_is_new) {
  belay_memory_block *physical = NULL;
  BELAY_TRY(BELAY_HANDLE_FIND(handle, BELAY_HANDLE_PHYSICAL_MEMORY, &physical));
  const size_t size_bytes = physical->memory.size_bytes;
  if (size > size_bytes || size <= size_bytes - GRANULE)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "size is %zu, but must be all %zu bytes of handle",
                      size, size_bytes);
  if (physical->mapped_address)
    return belay_fail(BELAY_RT_UNSUPPORTED,
                      "handle is mapped at %p, and can be at one address only",
                      (void *)physical->mapped_address);
  belay_memory_block *range = belay_block_find(address);
  BELAY_TRY(check_room(range, address, size_bytes));
  BELAY_TRY(belay_runtime.backend->map(&physical->memory, address));
  belay_ref_retain(&physical->ref);
  physical->mapped_address = address;
  physical->next_mapping = range->mappings;
  range->mappings = physical;
  *out_mapped = belay_block_as_mapped(physical);
  *out_is_new = !physical->was_mapped && !physical->memory.is_shared;
  physical->was_mapped = true;
  return BELAY_OK;
}

aclError aclrtMapMem(void *virPtr, size_t size, size_t offset, aclrtDrvMemHandle handle,
                     uint64_t flags) {
  BELAY_API_TRY(BELAY_IN_RANGE(offset, 0, 0));
  BELAY_API_TRY(BELAY_IN_RANGE(flags, 0, 0));
  belay_memory mapped;
  bool is_new = false;
  belay_runtime_lock();
  const belay_status status = map(virPtr, size, handle, &mapped, &is_new);
  belay_runtime_unlock();
  BELAY_API_TRY(status);
  BELAY_OBSERVE(BELAY_ACTIVITY_ALLOCATE, .memory = &mapped, .is_new = is_new);
  return ACL_SUCCESS;
}

// Needs the lock. Gives the block with the mapping's reference.
static belay_status unmap(void *address, belay_memory_block **out_physical,
                          belay_memory *out_mapped) {
  belay_memory_block *range = belay_block_find(address);
  belay_memory_block **link = range ? &range->mappings : NULL;
  while (link && *link && (*link)->mapped_address != address) link = &(*link)->next_mapping;
  if (!link || !*link)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT, "virPtr is %p, where no mapping starts", address);
  belay_memory_block *physical = *link;
  BELAY_TRY(belay_runtime.backend->unmap(&physical->memory, address));
  *out_physical = physical;
  *out_mapped = belay_block_as_mapped(physical);
  *link = physical->next_mapping;
  physical->mapped_address = NULL;
  return BELAY_OK;
}

aclError aclrtUnmapMem(void *virPtr) {
  BELAY_API_TRY(belay_streams_wait(BELAY_ALL_DEVICES, false, BELAY_NO_DEADLINE));
  belay_memory_block *physical = NULL;
  belay_memory mapped;
  belay_runtime_lock();
  const belay_status status = unmap(virPtr, &physical, &mapped);
  belay_runtime_unlock();
  BELAY_API_TRY(status);
  BELAY_OBSERVE(BELAY_ACTIVITY_FREE, .memory = &mapped);
  belay_ref_release(&physical->ref);
  return ACL_SUCCESS;
}
