// Device and pinned allocations. A device address is in a range that faults on the host, and its
// bytes are somewhere else.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "driver/driver.h"

enum {
  // An allocation is aligned as CUDA promises, and no better.
  ALIGNMENT = 256,
  GUARD_BYTES = 64 << 10,
  JUNK_FILE_BYTES = 4 << 20,
};

char *sim_reserve_addresses(size_t size_bytes) {
  char *start =
      mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}

static int junk_file(void) {
  static int file = -1;
  if (file >= 0) return file;
  const int created = memfd_create("cuda-simulator-junk", MFD_CLOEXEC);
  char page[4096];
  memset(page, SIM_JUNK, sizeof page);
  for (size_t done = 0; done < JUNK_FILE_BYTES; done += sizeof page) {
    if (write(created, page, sizeof page) == sizeof page) continue;
    close(created);
    return -1;
  }
  return file = created;
}

// Private mappings of one file of junk cost nothing until they are written.
static char *map_junk(size_t size_bytes) {
  char *start = sim_reserve_addresses(size_bytes + GUARD_BYTES);
  for (size_t done = 0; start && done < size_bytes; done += JUNK_FILE_BYTES) {
    if (mmap(start + done, belay_min(JUNK_FILE_BYTES, size_bytes - done), PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, junk_file(), 0) != MAP_FAILED)
      continue;
    munmap(start, size_bytes + GUARD_BYTES);
    return NULL;
  }
  return start;
}

CUresult sim_memory_charge(sim_context *context, size_t size_bytes) {
  const size_t free_bytes = sim_driver.memory_bytes - context->used_bytes;
  if (size_bytes > free_bytes)
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes were asked for, and %zu are free",
                      size_bytes, free_bytes);
  context->used_bytes += size_bytes;
  return CUDA_SUCCESS;
}

static void release_storage(const sim_region *region) {
  if (region->host) munmap(region->host, region->size_bytes + GUARD_BYTES);
  if (region->kind == SIM_PINNED) return;
  if (region->address)
    munmap((char *)(uintptr_t)region->address - ALIGNMENT, region->size_bytes + GUARD_BYTES);
  sim_driver.contexts[region->device].used_bytes -= region->size_bytes;
}

CUresult sim_memory_allocate(sim_context *context, sim_region_kind kind, size_t size_bytes,
                             sim_span *out_span) {
  if (kind != SIM_PINNED) SIM_TRY(sim_memory_charge(context, size_bytes));
  sim_region region = {.size_bytes = size_bytes, .kind = kind, .device = context->device};
  if (size_bytes <= (size_t)1 << 36) region.host = map_junk(size_bytes);
  const char *start =
      kind == SIM_PINNED ? region.host : sim_reserve_addresses(size_bytes + GUARD_BYTES);
  if (start) region.address = (uintptr_t)start + (kind == SIM_PINNED ? 0 : ALIGNMENT);
  if (!region.host || !start) {
    release_storage(&region);
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot map %zu bytes", size_bytes);
  }
  sim_region_add(region);
  *out_span = (sim_span){region.address, size_bytes, region.host, true};
  return CUDA_SUCCESS;
}

CUresult sim_memory_free(uint64_t address, sim_region_kind kind) {
  sim_memory_quiesce();
  sim_region *region = sim_region_find(address);
  if (!region || region->address != address || region->kind != kind)
    return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not the start of a live %s allocation",
                      (CUdeviceptr)address, kind == SIM_PINNED ? "pinned" : "device");
  release_storage(region);
  sim_region_remove(region);
  return CUDA_SUCCESS;
}

// Freeing waits for the device that owns the memory.
static CUresult drain_and_free(uint64_t address, sim_region_kind kind) {
  if (!address) return CUDA_SUCCESS;
  SIM_TRY(sim_capture_check_unsafe_call());
  const sim_region *region = sim_region_find(address);
  if (region) sim_context_drain(&sim_driver.contexts[region->device]);
  return sim_memory_free(address, kind);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(dptr && bytesize);
  SIM_TRY(sim_capture_check_unsafe_call());
  sim_span span = {0};
  SIM_TRY(sim_memory_allocate(sim_current_context(), SIM_ALLOCATED, bytesize, &span));
  *dptr = span.address;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr) {
  SIM_ENTER(SIM_CONTEXT);
  return drain_and_free(dptr, SIM_ALLOCATED);
}

// With unified addresses, all pinned memory is portable and mapped.
CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(pp && Flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
  SIM_TRY(sim_capture_check_unsafe_call());
  sim_span span = {0};
  if (bytesize) SIM_TRY(sim_memory_allocate(sim_current_context(), SIM_PINNED, bytesize, &span));
  *pp = span.host;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pp, size_t bytesize) { return cuMemHostAlloc(pp, bytesize, 0); }

CUresult cuMemFreeHost(void *p) {
  SIM_ENTER(SIM_CONTEXT);
  return drain_and_free((uintptr_t)p, SIM_PINNED);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned int Flags) {
  SIM_ENTER(SIM_CONTEXT);
  const sim_region *region = sim_region_find((uintptr_t)p);
  SIM_REQUIRE(pdptr && Flags == 0 && region && region->kind == SIM_PINNED);
  *pdptr = (uintptr_t)p;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  SIM_ENTER(SIM_CONTEXT);
  if (free) *free = sim_driver.memory_bytes - sim_current_context()->used_bytes;
  if (total) *total = sim_driver.memory_bytes;
  return CUDA_SUCCESS;
}
