// Stores that pass the caches by, or plain ones where an instruction set has none. They pay only
// when they fill whole lines, and need a belay_fence_uncached before another thread reads.
#ifndef BELAY_KERNELS_VECTOR_UNCACHED_H_
#define BELAY_KERNELS_VECTOR_UNCACHED_H_

#include "kernels/vector/vector.h"

// `to` is aligned to a vector.
BELAY_INLINE void vf32_store_uncached(void *to, vf32 x) {
#if defined(VECTOR_AVX512)
  _mm512_stream_ps(to, x);
#elif defined(VECTOR_AVX2)
  _mm256_stream_ps(to, x);
#else
  vf32_store(to, x);
#endif
}

#endif  // BELAY_KERNELS_VECTOR_UNCACHED_H_
