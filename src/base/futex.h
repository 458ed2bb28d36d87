// Sleeping on a word of memory.
#ifndef BELAY_BASE_FUTEX_H_
#define BELAY_BASE_FUTEX_H_

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

// Sleeps if `*word` is `expected`. May return early, so the caller checks again.
static inline void belay_futex_wait(atomic_uint *word, unsigned expected, int64_t deadline_ns) {
  const struct timespec deadline = belay_timespec(deadline_ns);
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline_ns == BELAY_NO_DEADLINE ? NULL : &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

// Wakes one sleeper. This never reads `*word`, whose life may therefore have ended.
static inline void belay_futex_wake(atomic_uint *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

#endif  // BELAY_BASE_FUTEX_H_
