// Counts allocations. Preloaded, it stands in front of glibc's functions.
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bench.h"

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static atomic_llong calls;

static void *counted(void *memory) {
  ++calls;
  return memory;
}

int64_t bench_allocations(void) { return calls; }

BENCH_API void *malloc(size_t size) { return counted(glibc_malloc(size)); }
BENCH_API void *calloc(size_t nmemb, size_t size) { return counted(glibc_calloc(nmemb, size)); }
BENCH_API void *realloc(void *ptr, size_t size) { return counted(glibc_realloc(ptr, size)); }
BENCH_API void *aligned_alloc(size_t alignment, size_t size) {
  return counted(glibc_memalign(alignment, size));
}
BENCH_API int posix_memalign(void **memptr, size_t alignment, size_t size) {
  *memptr = aligned_alloc(alignment, size);
  return *memptr ? 0 : ENOMEM;
}
