// Tells AddressSanitizer which parts of a larger block must not be touched. That works whenever the
// process has the sanitizer, so an author's kernel is checked without rebuilding belay.
#ifndef BELAY_BASE_POISON_H_
#define BELAY_BASE_POISON_H_

#include <stddef.h>

// Null in a process that has no sanitizer.
__attribute__((weak, visibility("default"))) void belay_asan_poison(
    void *memory, size_t size_bytes) __asm__("__asan_poison_memory_region");
__attribute__((weak, visibility("default"))) void belay_asan_unpoison(
    void *memory, size_t size_bytes) __asm__("__asan_unpoison_memory_region");

static inline void belay_poison(void *memory, size_t size_bytes) {
  if (belay_asan_poison) belay_asan_poison(memory, size_bytes);
}

static inline void belay_unpoison(void *memory, size_t size_bytes) {
  if (belay_asan_unpoison) belay_asan_unpoison(memory, size_bytes);
}

#endif  // BELAY_BASE_POISON_H_
