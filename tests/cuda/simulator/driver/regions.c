// The map of every address that a device can use, and who may use it.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "driver/driver.h"

static SIM_ARRAY(sim_region) regions;  // by address

// How many regions start at or below `address`.
static size_t rank_of(uint64_t address) {
  size_t low = 0, high = regions.count;
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (regions.items[middle].address <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

sim_region *sim_region_find(uint64_t address) {
  const size_t rank = rank_of(address);
  sim_region *region = rank ? &regions.items[rank - 1] : NULL;
  return region && address - region->address < region->size_bytes ? region : NULL;
}

void sim_region_add(sim_region region) {
  const size_t rank = rank_of(region.address);
  *SIM_APPEND(regions) = region;
  memmove(regions.items + rank + 1, regions.items + rank,
          (regions.count - 1 - rank) * sizeof region);
  regions.items[rank] = region;
}

void sim_region_remove(sim_region *region) {
  memmove(region, region + 1, (regions.items + --regions.count - region) * sizeof *region);
}

void sim_memory_quiesce(void) {
  ++sim_driver.quiescing;
  while (sim_driver.running) pthread_cond_wait(&sim_driver.progress, &sim_driver.lock);
  --sim_driver.quiescing;
}

static void describe_stray(uint64_t address, char *out_why) {
  enum { NEAR_BYTES = 1 << 20 };
  const size_t rank = rank_of(address);
  const sim_region *nearest = NULL;
  uint64_t distance = NEAR_BYTES;
  for (size_t i = rank ? rank - 1 : 0; i <= rank && i < regions.count; ++i) {
    const sim_region *region = &regions.items[i];
    const uint64_t gap =
        i < rank ? address - region->address - region->size_bytes : region->address - address;
    if (gap < distance) distance = gap, nearest = region;
  }
  const int used = snprintf(out_why, SIM_MESSAGE_BYTES, "it is in no device or pinned memory");
  if (nearest)
    snprintf(out_why + used, SIM_MESSAGE_BYTES - used,
             ", but %" PRIu64 " bytes %s the %" PRIu64 " at %#" PRIx64, distance,
             address < nearest->address ? "before" : "after", nearest->size_bytes,
             nearest->address);
}

static bool find_span(const sim_context *context, uint64_t address, sim_span *out_span,
                      char *out_why) {
  const sim_region *region = sim_region_find(address);
  if (!region) {
    describe_stray(address, out_why);
    return false;
  }
  *out_span = (sim_span){region->address, region->size_bytes, region->host, true};
  const uint32_t users = context ? 1U << context->device : UINT32_MAX;
  if (region->kind == SIM_MAPPED) {
    out_span->writable = region->writers & users;
    if (region->readers & users) return true;
    snprintf(out_why, SIM_MESSAGE_BYTES, "cuMemSetAccess has not opened it to the device");
    return false;
  }
  if (!context || region->kind == SIM_PINNED || (context->peers | users) >> region->device & 1)
    return true;
  snprintf(out_why, SIM_MESSAGE_BYTES, "it is on device %d, to which there is no peer access",
           region->device);
  return false;
}

bool sim_memory_find(void *context, uint64_t address, sim_span *out_span,
                     char out_why[SIM_MESSAGE_BYTES]) {
  pthread_mutex_lock(&sim_driver.lock);
  const bool found = find_span(context, address, out_span, out_why);
  pthread_mutex_unlock(&sim_driver.lock);
  return found;
}

// Only mappings touch, and those of one reservation touch on the host too.
char *sim_memory_translate(const sim_context *context, uint64_t address, size_t size_bytes,
                           bool write, char out_why[SIM_MESSAGE_BYTES]) {
  char *host = NULL;
  sim_span span;
  for (uint64_t at = address; at == address || at - address < size_bytes;
       at = span.address + span.size_bytes) {
    if (!find_span(context, at, &span, out_why)) return NULL;
    if (write && !span.writable) {
      snprintf(out_why, SIM_MESSAGE_BYTES, "it is read-only");
      return NULL;
    }
    if (!host) host = span.host + (address - span.address);
  }
  return host;
}

void *cuda_sim_translate(CUdeviceptr address, size_t size_bytes, bool write, const char *what) {
  const sim_context *context = sim_working_context ? sim_working_context : sim_current_context();
  char why[SIM_MESSAGE_BYTES] = "this thread has no current context";
  pthread_mutex_lock(&sim_driver.lock);
  char *host = context ? sim_memory_translate(context, address, size_bytes, write, why) : NULL;
  pthread_mutex_unlock(&sim_driver.lock);
  if (!host)
    fprintf(stderr, "cuda simulator: %s, %zu bytes at %#llx, is not all usable: %s\n", what,
            size_bytes, address, why);
  return host;
}

// With no region, gives what CUDA does for pageable memory.
static CUresult read_attribute(const sim_region *region, CUpointer_attribute attribute,
                               CUdeviceptr address, void *out_value) {
  SIM_REQUIRE(out_value);
  const bool pinned = region && region->kind == SIM_PINNED;
#define ROW(name, type, value, otherwise)                \
  case CU_POINTER_ATTRIBUTE_##name:                      \
    *(type *)out_value = region ? (value) : (otherwise); \
    return CUDA_SUCCESS;
  switch (attribute) {
    ROW(MEMORY_TYPE, unsigned, pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 0)
    ROW(DEVICE_ORDINAL, int, region->device, CU_DEVICE_INVALID)
    ROW(CONTEXT, CUcontext, region->physical ? NULL : &sim_driver.contexts[region->device], NULL)
    ROW(DEVICE_POINTER, CUdeviceptr, address, 0)
    ROW(HOST_POINTER, uintptr_t, pinned ? address : 0, 0)
    ROW(RANGE_START_ADDR, CUdeviceptr, region->address, 0)
    ROW(RANGE_SIZE, size_t, region->size_bytes, 0)
    ROW(IS_MANAGED, unsigned, 0, 0)
    default:
      return sim_refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d is not simulated", attribute);
  }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  SIM_ENTER(SIM_INITIALIZED);
  const sim_region *region = sim_region_find(ptr);
  if (!region) return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not CUDA's memory", ptr);
  return read_attribute(region, attribute, ptr, data);
}

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr ptr) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(numAttributes && attributes && data);
  for (unsigned i = 0; i < numAttributes; ++i)
    SIM_TRY(read_attribute(sim_region_find(ptr), attributes[i], ptr, data[i]));
  return CUDA_SUCCESS;
}
