// A quick check of many indices.
#ifndef BELAY_KERNELS_INDEX_RANGE_H_
#define BELAY_KERNELS_INDEX_RANGE_H_

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arith.h"

// Whether dense int32 or int64 indices are all from `lowest`, which is 0 or -1, to `highest`. It
// also gives false for fewer than fill a cache line, which the caller looks at one by one. It needs
// only the operations that every vector unit has, so it is vectorised without a build per ISA.
static inline bool belay_indices_are_within(const void *indices, bool are_long, int64_t count,
                                            int64_t lowest, int64_t highest) {
  typedef uint64_t longs __attribute__((vector_size(16)));
  typedef uint32_t ints __attribute__((vector_size(16)));
  enum { PARTS = 4, BLOCK_BYTES = PARTS * sizeof(longs) };
  const int64_t size_bytes = count * (are_long ? 8 : 4);
  if (size_bytes < BLOCK_BYTES) return false;
  const uint32_t narrow_highest = (uint32_t)belay_min(highest, INT32_MAX);
  longs signs = {0};
  // The last block overlaps the one before.
  for (int64_t at = 0; at < size_bytes; at += BLOCK_BYTES) {
    longs block[PARTS];
    memcpy(block, (const char *)indices + belay_min(at, size_bytes - BLOCK_BYTES), sizeof block);
    _Pragma("GCC unroll 4") for (int j = 0; j < PARTS; ++j) {
      signs |=
          are_long
              ? (block[j] - (uint64_t)lowest) | ((uint64_t)highest - block[j])
              : (longs)(((ints)block[j] - (uint32_t)lowest) | (narrow_highest - (ints)block[j]));
    }
  }
  return ((signs[0] | signs[1]) & (are_long ? 1ULL << 63 : 1ULL << 63 | 1ULL << 31)) == 0;
}

#endif  // BELAY_KERNELS_INDEX_RANGE_H_
