// Combining the ranks' values, with the loops of the elementwise operators.
#ifndef BELAY_COLLECTIVE_REDUCE_H_
#define BELAY_COLLECTIVE_REDUCE_H_

#include "collective/call.h"

// Sets `out` to ((sources[0] op sources[1]) op sources[2]) ..., in float32 for the halves, with one
// rounding at the end. Integers wrap. `out` may be one of the two or more sources. Thread-safe.
void belay_reduce_ranks(const belay_terms *terms, const void *const *sources, int32_t source_count,
                        int64_t size_bytes, void *out);

#endif  // BELAY_COLLECTIVE_REDUCE_H_
