// Plain allocations, pinned memory and virtual memory.
#include "device/cuda/memory.h"

// The driver promises half of the alignment that programs get.
enum { PADDING_BYTES = BELAY_MEMORY_SLACK_BYTES + BELAY_MEMORY_ALIGNMENT };

static CUmemLocation location_of(const belay_gpu *gpu) {
  return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu->handle};
}

static belay_status allocate(belay_memory *memory) {
  unsigned long long handle = 0;
  void *host = NULL;
  size_t alignment = BELAY_MEMORY_ALIGNMENT;
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = location_of(belay_gpu_of(memory->ordinal))};
  switch (memory->kind) {
    case BELAY_MEMORY_DEVICE:
      BELAY_TRY(BELAY_CU(cuMemAlloc_v2, &handle, memory->size_bytes + PADDING_BYTES));
      break;
    case BELAY_MEMORY_PINNED:
      alignment = BELAY_MEMORY_SLACK_BYTES;  // torch-npu counts on it to start a page
      BELAY_TRY(BELAY_CU(cuMemHostAlloc, &host, memory->size_bytes + PADDING_BYTES + alignment,
                         CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
      handle = belay_device_pointer(host);
      break;
    case BELAY_MEMORY_RESERVED:
      BELAY_TRY(
          BELAY_CU(cuMemAddressReserve, &handle, memory->size_bytes, memory->alignment, 0, 0));
      break;
    case BELAY_MEMORY_PHYSICAL:
      BELAY_TRY(BELAY_CU(cuMemCreate, &handle, memory->size_bytes, &properties, 0));
      break;
  }
  memory->handle = handle;
  memory->address = memory->kind == BELAY_MEMORY_PHYSICAL
                        ? (void *)(uintptr_t)(handle | 1)
                        : (void *)belay_round_up((int64_t)handle, (int64_t)alignment);
  return BELAY_OK;
}

belay_status belay_cuda_allocate(belay_memory *memory) {
  return BELAY_ON_GPU(belay_gpu_of(memory->ordinal), allocate(memory));
}

static belay_status release(const belay_memory *memory) {
  switch (memory->kind) {
    case BELAY_MEMORY_DEVICE: return BELAY_CU(cuMemFree_v2, memory->handle);
    case BELAY_MEMORY_PINNED: return BELAY_CU(cuMemFreeHost, (void *)(uintptr_t)memory->handle);
    case BELAY_MEMORY_RESERVED:
      return BELAY_CU(cuMemAddressFree, memory->handle, memory->size_bytes);
    default: return BELAY_CU(cuMemRelease, memory->handle);
  }
}

// This fails only once the context is lost, and then its memory has gone with it.
void belay_cuda_free(belay_memory *memory) {
  (void)BELAY_ON_GPU(belay_gpu_of(memory->ordinal), release(memory));
}

static bool can_reach(const belay_gpu *from, const belay_gpu *to) {
  int answer = 0;
  return from != to &&
         belay_driver.cuDeviceCanAccessPeer(&answer, from->handle, to->handle) == CUDA_SUCCESS &&
         answer;
}

// Enabling a peer does not extend to mapped memory, so each mapping is open to all that reach it.
static belay_status map(const belay_memory *physical, CUdeviceptr address) {
  const belay_gpu *owner = belay_gpu_of(physical->ordinal);
  CUmemAccessDesc access[BELAY_MAX_DEVICES];
  size_t count = 0;
  for (int32_t i = 0; i < belay_gpu_count(); ++i)
    if (belay_gpu_of(i) == owner || can_reach(belay_gpu_of(i), owner))
      access[count++] =
          (CUmemAccessDesc){location_of(belay_gpu_of(i)), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  BELAY_TRY(BELAY_CU(cuMemMap, address, physical->size_bytes, 0, physical->handle, 0));
  const belay_status status =
      BELAY_CU(cuMemSetAccess, address, physical->size_bytes, access, count);
  if (status != BELAY_OK) (void)belay_driver.cuMemUnmap(address, physical->size_bytes);
  return status;
}

belay_status belay_cuda_map_memory(belay_memory *physical, void *address) {
  return BELAY_ON_GPU(belay_gpu_of(physical->ordinal),
                      map(physical, belay_device_pointer(address)));
}

belay_status belay_cuda_unmap_memory(belay_memory *physical, void *address) {
  return BELAY_ON_GPU(belay_gpu_of(physical->ordinal),
                      BELAY_CU(cuMemUnmap, belay_device_pointer(address), physical->size_bytes));
}

static belay_status enable(const belay_gpu *peer) {
  const CUresult result = belay_driver.cuCtxEnablePeerAccess(peer->context, 0);
  return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
             ? BELAY_OK
             : belay_driver_status("cuCtxEnablePeerAccess", result);
}

// Copies between GPUs that cannot reach each other still work, through the host.
belay_status belay_cuda_enable_peer(int32_t ordinal, int32_t peer_ordinal) {
  belay_gpu *gpu = belay_gpu_of(ordinal);
  belay_gpu *peer = belay_gpu_of(peer_ordinal);
  if (!can_reach(gpu, peer)) return BELAY_OK;
  BELAY_TRY(BELAY_ON_GPU(peer, BELAY_OK));
  return BELAY_ON_GPU(gpu, enable(peer));
}

int32_t belay_cuda_locate(const void *address) {
  unsigned wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  unsigned type = 0;
  int ordinal = 0;
  const CUresult result = belay_driver.cuPointerGetAttributes(
      BELAY_COUNT_OF(wanted), wanted, (void *[]){&type, &ordinal}, belay_device_pointer(address));
  // After a fault, or during exit, the driver may not answer. The host must not touch the address
  // then, and a copy that is left to the driver fails with the reason.
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_INVALID_VALUE &&
      result != CUDA_ERROR_INVALID_CONTEXT)
    return 0;
  if (type == CU_MEMORYTYPE_DEVICE) return ordinal;
  return type == CU_MEMORYTYPE_HOST ? BELAY_CUDA_PINNED : BELAY_CUDA_PAGEABLE;
}
