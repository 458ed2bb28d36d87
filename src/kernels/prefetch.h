// Hints to fetch memory. The address may lie outside any object, so it is never formed by pointer
// arithmetic.
#ifndef BELAY_KERNELS_PREFETCH_H_
#define BELAY_KERNELS_PREFETCH_H_

#include <stdint.h>

#define BELAY_LINE_BYTES 64

static inline void belay_prefetch(const void *base, int64_t offset_bytes) {
  __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset_bytes));
}

// The same, into the second cache only.
static inline void belay_prefetch_far(const void *base, int64_t offset_bytes) {
  __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)offset_bytes), 0, 2);
}

#endif  // BELAY_KERNELS_PREFETCH_H_
