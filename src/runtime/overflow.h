// Saturating floats, and the flag by which a program learns that one has overflowed. Thread-safe.
#ifndef BELAY_RUNTIME_OVERFLOW_H_
#define BELAY_RUNTIME_OVERFLOW_H_

#include "runtime/runtime.h"

enum { BELAY_OVERFLOW_STATUS_BYTES = 32 };

// Whether an operator that the calling thread plans now must saturate.
bool belay_overflow_saturates_here(void);
static inline bool belay_overflow_saturates(void) {
  return __builtin_expect(belay_runtime.saturating_devices != 0, 0) &&
         belay_overflow_saturates_here();
}

// Queues the writing of BELAY_OVERFLOW_STATUS_BYTES to `status`: zeros, but `word` first if the
// stream's flag is up.
belay_status belay_overflow_read(void *status, uint32_t word, aclrtStream stream);

// Queues the lowering of the flag.
belay_status belay_overflow_clear(aclrtStream stream);

#endif  // BELAY_RUNTIME_OVERFLOW_H_
