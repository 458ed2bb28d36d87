// A lock for sections of a few instructions. A zeroed one is unlocked.
#ifndef BELAY_BASE_SPINLOCK_H_
#define BELAY_BASE_SPINLOCK_H_

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct belay_spinlock {
  atomic_bool held;
} belay_spinlock;

// Tells the core that this thread is spinning.
static inline void belay_cpu_relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");  // YIELD takes no time on a core with one thread; this is a short pause
#endif
}

static inline void belay_spinlock_acquire(belay_spinlock *lock) {
  // After a short spin the holder has probably lost its core, so give it ours.
  enum { SPINS_BEFORE_YIELD = 64 };
  while (atomic_exchange_explicit(&lock->held, true, memory_order_acquire)) {
    for (unsigned spins = 0; atomic_load_explicit(&lock->held, memory_order_relaxed); ++spins) {
      if (spins < SPINS_BEFORE_YIELD)
        belay_cpu_relax();
      else
        sched_yield();
    }
  }
}

static inline void belay_spinlock_release(belay_spinlock *lock) {
  atomic_store_explicit(&lock->held, false, memory_order_release);
}

#endif  // BELAY_BASE_SPINLOCK_H_
