#include "soak/faults.h"

#include <stddef.h>

static _Atomic(fault_plan *) followed;
static atomic_int_least64_t live_blocks;
static atomic_int_least64_t mapped_bytes;

// False while a sanitizer sets a new thread up, which it cannot do without memory.
static _Thread_local bool has_begun;

void faults_follow(fault_plan *plan) {
  has_begun = true;
  followed = plan;
}

int64_t faults_live_blocks(void) { return live_blocks; }
int64_t faults_mapped_bytes(void) { return mapped_bytes; }

// ThreadSanitizer does not survive having these taken from it.
#if !defined(__SANITIZE_THREAD__)

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// The loader allocates before AddressSanitizer has its shadow memory.
#define EARLY __attribute__((no_sanitize("address", "undefined")))
#define INTERPOSED __attribute__((visibility("default"))) EARLY

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#define REAL(function) __interceptor_##function
#else
#define REAL(function) __libc_##function
#endif

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);

EARLY static bool refuses(fault_kind kind) {
  fault_plan *plan = followed;
  if (!plan || !has_begun) return false;
  const int64_t number = plan->requests++;
  if (number < plan->first || (number > plan->first && !plan->lasts)) return false;
  ++plan->refused[kind];
  errno = ENOMEM;
  return true;
}

EARLY static void *counted(void *block) {
  live_blocks += block != NULL;
  return block;
}

#if defined(__SANITIZE_ADDRESS__)
static const char *loader;  // null until the sanitizer has started

__attribute__((constructor)) static void find_loader(void) {
  loader = (const char *)getauxval(AT_BASE);
}
#endif

// LeakSanitizer excuses the blocks that glibc's loader asks for itself, but cannot tell them once
// these functions are its callers.
EARLY static void *excused(void *block, const void *caller) {
#if defined(__SANITIZE_ADDRESS__)
  const ElfW(Ehdr) *header = (const void *)loader;
  for (int i = 0; block && loader && i < header->e_phnum; ++i) {
    const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(loader + header->e_phoff) + i;
    if ((uintptr_t)caller - (uintptr_t)loader - segment->p_vaddr < segment->p_memsz)
      __lsan_ignore_object(block);
  }
#endif
  (void)caller;
  return block;
}

// The C library's headers name the parameters with reserved words.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

INTERPOSED void *malloc(size_t size) {
  if (refuses(FAULT_HEAP)) return NULL;
  return counted(excused(REAL(malloc)(size), __builtin_return_address(0)));
}

INTERPOSED void *calloc(size_t count, size_t size) {
  if (refuses(FAULT_HEAP)) return NULL;
  return counted(excused(REAL(calloc)(count, size), __builtin_return_address(0)));
}

INTERPOSED void *realloc(void *block, size_t size) {
  if (refuses(FAULT_HEAP)) return NULL;
  void *moved = REAL(realloc)(block, size);
  return block ? moved : counted(moved);
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t size) {
  return refuses(FAULT_HEAP) ? NULL : counted(REAL(memalign)(alignment, size));
}

INTERPOSED int posix_memalign(void **out_block, size_t alignment, size_t size) {
  *out_block = aligned_alloc(alignment, size);
  return *out_block ? 0 : ENOMEM;
}

INTERPOSED void free(void *block) {
  live_blocks -= block != NULL;
  REAL(free)(block);
}

INTERPOSED void *mmap(void *address, size_t size, int protection, int flags, int file,
                      off_t offset) {
  if (refuses(FAULT_MAPPING)) return MAP_FAILED;
  void *mapped = (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
  if (mapped != MAP_FAILED) mapped_bytes += (int64_t)size;
  return mapped;
}

INTERPOSED int munmap(void *address, size_t size) {
  mapped_bytes -= (int64_t)size;
  return (int)syscall(SYS_munmap, address, size);
}

// belay only moves pages between two mappings, which both remain.
INTERPOSED void *mremap(void *from, size_t old_size, size_t size, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  void *to = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
  va_end(rest);
  return refuses(FAULT_MAPPING) ? MAP_FAILED
                                : (void *)syscall(SYS_mremap, from, old_size, size, flags, to);
}

typedef struct thread_main {
  void *(*start)(void *);
  void *argument;
} thread_main;

static void *begin_thread(void *box) {
  const thread_main body = *(thread_main *)box;
  REAL(free)(box);
  has_begun = true;
  return body.start(body.argument);
}

INTERPOSED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*start)(void *), void *argument) {
  if (refuses(FAULT_THREAD)) return EAGAIN;
  void *symbol = dlsym(RTLD_NEXT, "pthread_create");
  int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = NULL;
  memcpy(&create, &symbol, sizeof symbol);
  thread_main *box = REAL(malloc)(sizeof *box);
  if (!box) return EAGAIN;
  *box = (thread_main){start, argument};
  const int error = create(thread, attributes, begin_thread, box);
  if (error != 0) REAL(free)(box);
  return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
