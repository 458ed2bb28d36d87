// Memory of the CPU device. Small blocks come from the C library, and the rest from the kernel.
// Physical memory is anonymous pages that mremap moves, which unlike a shared file can be huge
// pages, and are private to each side of a fork. Memory turns into a file only when it is shared;
// then its `handle` is that file's descriptor.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/poison.h"
#include "device/cpu/cpu.h"
#include "device/observer.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#define GRANULE BELAY_MEMORY_GRANULE_BYTES

static atomic_bool may_map_twice;

bool belay_cpu_may_map_twice(void) { return may_map_twice; }

static bool is_small(const belay_memory *memory) { return memory->size_bytes < GRANULE; }

static size_t mapped_bytes(const belay_memory *memory) {
  if (memory->kind == BELAY_MEMORY_PHYSICAL) return memory->size_bytes;
  return (memory->size_bytes + BELAY_MEMORY_SLACK_BYTES + GRANULE - 1) & -GRANULE;
}

static void *map_aligned(size_t size_bytes, size_t alignment, int protection, int flags) {
  char *wide =
      mmap(NULL, size_bytes + alignment, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (wide == MAP_FAILED) return NULL;
  const size_t lead_bytes = -(uintptr_t)wide & (alignment - 1);
  if (lead_bytes > 0) munmap(wide, lead_bytes);
  munmap(wide + lead_bytes + size_bytes, alignment - lead_bytes);
  return wide + lead_bytes;
}

static void *allocate_large(const belay_memory *memory) {
  const size_t size_bytes = mapped_bytes(memory);
  if (memory->kind == BELAY_MEMORY_RESERVED) {
    // Unmapped addresses stay accessible where the system allows it, as slack for the mapped ones.
    void *range = map_aligned(size_bytes, memory->alignment, PROT_READ | PROT_WRITE, MAP_NORESERVE);
    return range ? range : map_aligned(size_bytes, memory->alignment, PROT_NONE, 0);
  }
  void *block = map_aligned(size_bytes, GRANULE, PROT_READ | PROT_WRITE, 0);
  // Only whole granules, so that a short tail does not take a huge page.
  if (block) (void)madvise(block, memory->size_bytes & -GRANULE, MADV_HUGEPAGE);
  return block;
}

// A legacy operator takes a workspace for each call, and new pages can cost more than its work. So
// a few large ones are kept, each with its mapped size in its first word.
enum { SPARE_COUNT = 8, MOST_SPARE_BYTES = 64 << 20 };
static _Atomic(size_t *) spares[SPARE_COUNT];
static atomic_size_t spare_bytes;

// The checker protects and watches the pages of what is freed.
static bool is_recycled(const belay_memory *memory) {
  return memory->is_workspace && !belay_observed_conduct.dispose;
}

static void keep_or_unmap(size_t *block, size_t size_bytes) {
  *block = size_bytes;
  if (atomic_fetch_add(&spare_bytes, size_bytes) + size_bytes <= MOST_SPARE_BYTES) {
    for (int i = 0; i < SPARE_COUNT; ++i)
      if (atomic_compare_exchange_strong(&spares[i], &(size_t *){NULL}, block)) return;
  }
  spare_bytes -= size_bytes;
  munmap(block, size_bytes);
}

// Leaves the block's mapped size in `handle`. Spares that are too small make room for it.
static void *allocate_recycled(belay_memory *memory) {
  memory->handle = mapped_bytes(memory);
  for (int i = 0; i < SPARE_COUNT; ++i) {
    size_t *block = atomic_exchange(&spares[i], NULL);
    if (!block) continue;
    spare_bytes -= *block;
    if (*block >= memory->handle) {
      memory->handle = *block;
      return block;
    }
    munmap(block, *block);
  }
  return allocate_large(memory);
}

static bool has_slack_to_poison(const belay_memory *memory) {
  return memory->kind == BELAY_MEMORY_DEVICE || memory->kind == BELAY_MEMORY_PINNED;
}

static void *allocate_small(const belay_memory *memory) {
  const size_t page_bytes = belay_observed_conduct.page_bytes;
  size_t size_bytes = memory->size_bytes + BELAY_MEMORY_SLACK_BYTES;
  if (page_bytes > BELAY_MEMORY_SLACK_BYTES) size_bytes += page_bytes;
  // Whole pages can be shared, and torch-npu counts on pinned memory to start one.
  const size_t alignment = page_bytes ? page_bytes : BELAY_MEMORY_SLACK_BYTES;
  void *address = NULL;
  return posix_memalign(&address, alignment, size_bytes) == 0 ? address : NULL;
}

// Replaces the pages of `memory` at `address` by a file's, or for -1 by empty ones.
static belay_status replace_pages(const belay_memory *memory, void *address, int descriptor) {
  const int flags = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
  if (mmap(address, memory->size_bytes, PROT_READ | PROT_WRITE, flags | MAP_FIXED, descriptor, 0) !=
      MAP_FAILED)
    return BELAY_OK;
  return belay_fail(BELAY_OUT_OF_MEMORY, "cannot map %zu bytes of shared memory at %p: %s",
                    memory->size_bytes, address, strerror(errno));
}

static belay_status write_all(int descriptor, const char *bytes, size_t size_bytes) {
  for (size_t done = 0; done < size_bytes;) {
    const ssize_t count = pwrite(descriptor, bytes + done, size_bytes - done, (off_t)done);
    if (count < 0 && errno != EINTR)
      return belay_fail(BELAY_OUT_OF_MEMORY, "cannot copy %zu bytes to shared memory: %s",
                        size_bytes, strerror(errno));
    if (count > 0) done += (size_t)count;
  }
  return BELAY_OK;
}

belay_status belay_cpu_share(belay_memory *memory, void *address, int descriptor, bool is_export) {
  if (is_small(memory) && getpagesize() > BELAY_MEMORY_SLACK_BYTES)
    return belay_fail(
        BELAY_RT_UNSUPPORTED,
        "the block has %zu bytes, but with pages of %d bytes a shared one needs 2 MiB",
        memory->size_bytes, getpagesize());
  if (is_export) BELAY_TRY(write_all(descriptor, address, memory->size_bytes));
  if (!is_export || memory->kind == BELAY_MEMORY_PHYSICAL) may_map_twice = true;
  BELAY_TRY(replace_pages(memory, address, descriptor));
  memory->handle = (uint64_t)descriptor;
  memory->is_shared = true;
  return BELAY_OK;
}

belay_status belay_cpu_allocate(belay_memory *memory) {
  void *address = is_small(memory)      ? allocate_small(memory)
                  : is_recycled(memory) ? allocate_recycled(memory)
                                        : allocate_large(memory);
  if (!address)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of memory: the system refused %zu bytes",
                      memory->size_bytes);
  memory->address = address;
  // The slack is for clients' overruns. It must not hide a kernel's from the sanitizer.
  if (has_slack_to_poison(memory))
    belay_poison((char *)address + memory->size_bytes, BELAY_MEMORY_SLACK_BYTES);
  return BELAY_OK;
}

void belay_cpu_free(belay_memory *memory) {
  if (has_slack_to_poison(memory))
    belay_unpoison((char *)memory->address + memory->size_bytes, BELAY_MEMORY_SLACK_BYTES);
  if (memory->is_workspace && memory->handle)
    keep_or_unmap(memory->address, memory->handle);
  else if (!is_small(memory))
    munmap(memory->address, mapped_bytes(memory));
  else if (!memory->is_shared || replace_pages(memory, memory->address, -1) == BELAY_OK)
    free(memory->address);
}

// Leaves `from` mapped and empty, so that no other thread can be given its addresses.
static belay_status move_pages(void *from, void *to, size_t size_bytes) {
  // The checker may have protected them, and they would take that along.
  if (belay_observed_conduct.page_bytes) (void)mprotect(from, size_bytes, PROT_READ | PROT_WRITE);
  const int flags = MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP;
  if (mremap(from, size_bytes, size_bytes, flags, to) != MAP_FAILED) return BELAY_OK;
  // Before Linux 5.7, and under emulators, the bytes have to be copied.
  if (errno != EINVAL || mprotect(to, size_bytes, PROT_READ | PROT_WRITE) != 0)
    return belay_fail(BELAY_OUT_OF_MEMORY, "cannot move %zu bytes of pages to %p: %s", size_bytes,
                      to, strerror(errno));
  memcpy(to, from, size_bytes);
  (void)madvise(from, size_bytes, MADV_DONTNEED);
  return BELAY_OK;
}

belay_status belay_cpu_map(belay_memory *physical, void *address) {
  if (physical->is_shared) return replace_pages(physical, address, (int)physical->handle);
  return move_pages(physical->address, address, physical->size_bytes);
}

belay_status belay_cpu_unmap(belay_memory *physical, void *address) {
  if (physical->is_shared) return replace_pages(physical, address, -1);
  return move_pages(address, physical->address, physical->size_bytes);
}
