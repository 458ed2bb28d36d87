// Virtual memory. Physical memory is a piece of one file. A reservation is two ranges of the same
// size: the device's addresses, and the host's view, into which the file is mapped.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "driver/driver.h"

typedef struct sim_physical {
  sim_handle handle;
  sim_context *owner;
  int references;  // the handle's, and one for each mapping
  bool filled;
  size_t file_offset, size_bytes;
} sim_physical;

typedef struct reservation {
  uint64_t address;
  size_t size_bytes, mapped_bytes;
  char *start, *view;  // `start` is what to unmap: the view follows the device's addresses in it
  size_t total_bytes;
} reservation;

static SIM_ARRAY(reservation) reservations;
static int file = -1;
static size_t file_bytes;

static bool whole_granules(uint64_t value) { return value % SIM_GRANULE_BYTES == 0; }

static CUresult find_reservation(uint64_t address, size_t size_bytes, reservation **out_found) {
  SIM_REQUIRE(size_bytes && whole_granules(address) && whole_granules(size_bytes));
  for (size_t i = 0; i < reservations.count; ++i) {
    *out_found = &reservations.items[i];
    const uint64_t offset = address - (*out_found)->address, room = (*out_found)->size_bytes;
    if (offset < room && size_bytes <= room - offset) return CUDA_SUCCESS;
  }
  return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the %zu bytes at %#llx are in no reservation",
                    size_bytes, (CUdeviceptr)address);
}

static CUresult check_properties(const CUmemAllocationProp *prop) {
  SIM_REQUIRE(prop && prop->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
              prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  return sim_check_device(prop->location.id);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *prop,
                                       CUmemAllocationGranularity_flags option) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  SIM_TRY(check_properties(prop));
  *granularity = SIM_GRANULE_BYTES;
  return CUDA_SUCCESS;
}

// `addr` is a hint, and is not followed.
CUresult cuMemAddressReserve(CUdeviceptr *ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(ptr && size && whole_granules(size) && whole_granules(addr) && flags == 0);
  SIM_REQUIRE((alignment & (alignment - 1)) == 0);
  if (alignment < SIM_GRANULE_BYTES) alignment = SIM_GRANULE_BYTES;
  reservation made = {.size_bytes = size, .total_bytes = 2 * size + alignment};
  if ((size | alignment) >> 46 || !(made.start = sim_reserve_addresses(made.total_bytes)))
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot reserve %zu bytes", size);
  *ptr = made.address = belay_round_up((intptr_t)made.start, alignment);
  made.view = made.start + made.total_bytes - size;
  *SIM_APPEND(reservations) = made;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
  SIM_ENTER(SIM_INITIALIZED);
  reservation *found;
  SIM_TRY(find_reservation(ptr, size, &found));
  SIM_REQUIRE(size == found->size_bytes && found->mapped_bytes == 0);
  munmap(found->start, found->total_bytes);
  *found = reservations.items[--reservations.count];
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *prop, unsigned long long flags) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(handle && size && whole_granules(size) && flags == 0);
  SIM_TRY(check_properties(prop));
  sim_context *owner = &sim_driver.contexts[prop->location.id];
  SIM_TRY(sim_memory_charge(owner, size));
  if (file < 0) file = memfd_create("cuda-simulator-memory", MFD_CLOEXEC);
  if (ftruncate(file, file_bytes + size)) {
    owner->used_bytes -= size;
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot provide %zu bytes", size);
  }
  sim_physical *physical = sim_allocate(sizeof *physical);
  *physical = (sim_physical){
      .owner = owner, .references = 1, .file_offset = file_bytes, .size_bytes = size};
  file_bytes += size;
  sim_handle_open(&physical->handle, SIM_PHYSICAL, NULL);
  *handle = (uintptr_t)physical;
  return CUDA_SUCCESS;
}

static void release(sim_physical *physical) {
  if (--physical->references) return;
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, physical->file_offset,
            physical->size_bytes);
  physical->owner->used_bytes -= physical->size_bytes;
  free(physical);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  SIM_ENTER(SIM_INITIALIZED);
  sim_physical *physical = (sim_physical *)(uintptr_t)handle;
  SIM_TRY(sim_handle_check(physical, SIM_PHYSICAL));
  sim_handle_close(&physical->handle);
  release(physical);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  SIM_ENTER(SIM_INITIALIZED);
  sim_physical *physical = (sim_physical *)(uintptr_t)handle;
  reservation *found;
  SIM_TRY(sim_handle_check(physical, SIM_PHYSICAL));
  SIM_TRY(find_reservation(ptr, size, &found));
  SIM_REQUIRE(flags == 0 && size <= physical->size_bytes);
  if (offset || size != physical->size_bytes)
    return sim_refuse(CUDA_ERROR_NOT_SUPPORTED, "an allocation can only be mapped whole");
  for (size_t done = 0; done < size; done += SIM_GRANULE_BYTES)
    if (sim_region_find(ptr + done))
      return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is mapped already", ptr + done);

  char *host = found->view + (ptr - found->address);
  if (mmap(host, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
           physical->file_offset) == MAP_FAILED)
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map %zu bytes", size);
  if (!physical->filled) memset(host, SIM_JUNK, size);
  physical->filled = true;
  ++physical->references;
  found->mapped_bytes += size;
  sim_region_add(
      (sim_region){ptr, size, host, SIM_MAPPED, physical->owner->device, 0, 0, physical});
  return CUDA_SUCCESS;
}

static CUresult check_whole_mappings(uint64_t address, size_t size_bytes, reservation **out_found) {
  SIM_TRY(find_reservation(address, size_bytes, out_found));
  for (uint64_t at = address, end = address + size_bytes; at < end;) {
    const sim_region *region = sim_region_find(at);
    if (!region || region->address != at || region->size_bytes > end - at)
      return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the range has no whole mapping at %#llx",
                        (CUdeviceptr)at);
    at += region->size_bytes;
  }
  return CUDA_SUCCESS;
}

// Work that is still queued is not waited for, and faults if it uses the range.
CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  SIM_ENTER(SIM_INITIALIZED);
  sim_memory_quiesce();
  reservation *found;
  SIM_TRY(check_whole_mappings(ptr, size, &found));
  if (mmap(found->view + (ptr - found->address), size, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot unmap %zu bytes", size);
  found->mapped_bytes -= size;
  for (uint64_t at = ptr; at < ptr + size;) {
    sim_region *region = sim_region_find(at);
    at += region->size_bytes;
    release(region->physical);
    sim_region_remove(region);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc *desc, size_t count) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(desc && count);
  reservation *found;
  SIM_TRY(check_whole_mappings(ptr, size, &found));
  uint32_t named = 0, readers = 0, writers = 0;
  for (size_t i = 0; i < count; ++i) {
    SIM_REQUIRE(desc[i].location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    SIM_TRY(sim_check_device(desc[i].location.id));
    const uint32_t bit = 1U << desc[i].location.id;
    named |= bit;
    if (desc[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE) readers |= bit;
    if (desc[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) writers |= bit;
  }
  for (uint64_t at = ptr; at < ptr + size;) {
    sim_region *region = sim_region_find(at);
    region->readers = (region->readers & ~named) | readers;
    region->writers = (region->writers & ~named) | writers;
    at += region->size_bytes;
  }
  return CUDA_SUCCESS;
}
