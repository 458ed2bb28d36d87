// What a CPU kernel may use: the worker pool, and scratch memory that belongs to its thread.
#ifndef BELAY_PARALLEL_H_
#define BELAY_PARALLEL_H_

#include <stddef.h>
#include <stdint.h>

#include "status.h"

BELAY_BEGIN_C

// Does items [begin, end) of a loop.
typedef belay_status (*belay_range_fn)(void *context, int64_t begin, int64_t end);

// Runs `body` over [0, count) and returns when all of it is done. The caller works too.
//
// Each range starts at a multiple of `grain`, but how the loop is cut is otherwise unspecified, so
// a result must not depend on it. A loop of at most `grain` items, or one inside another, runs on
// the caller alone. After a failure the remaining ranges may be skipped; the caller gets the code
// and message of one failed range. Thread-safe: concurrent loops share the workers.
BELAY_API belay_status belay_parallel_for(int64_t count, int64_t grain, belay_range_fn body,
                                          void *context);

// A grain that gives each range some microseconds of work, for items that cost about `item_cost`
// element operations each.
static inline int64_t belay_grain(int64_t item_cost) {
  enum { RANGE_COST = 16384 };
  return item_cost >= RANGE_COST ? 1 : RANGE_COST / (item_cost > 1 ? item_cost : 1);
}

// The threads that a loop can use, the caller included.
BELAY_API int belay_thread_count(void);

// A stack of uninitialised memory, aligned to 64 bytes, that the calling thread keeps between
// kernels. Push gives null, with the message set, if memory is exhausted. Pop releases `memory`
// and everything pushed after it, and accepts null. Other threads may use a block until it is
// popped. Memory that grows with the operands belongs in the workspace instead.
BELAY_API void *belay_scratch_push(size_t size_bytes);
BELAY_API void belay_scratch_pop(void *memory);

BELAY_END_C

#endif  // BELAY_PARALLEL_H_
