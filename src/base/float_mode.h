// The floating-point mode: rounding, flushing of denormals, and traps. Kernels need the default
// one, but may run on a thread of the program, which may have chosen another.
#ifndef BELAY_BASE_FLOAT_MODE_H_
#define BELAY_BASE_FLOAT_MODE_H_

#include <stdbool.h>
#include <stdint.h>

#include "base/arith.h"

#if defined(__x86_64__)

typedef uint32_t belay_float_mode;

static inline void belay_float_mode_set(belay_float_mode mode) { __builtin_ia32_ldmxcsr(mode); }

static inline bool belay_float_mode_is_default(belay_float_mode mode) {
  return (mode & ~0x3fU) == 0x1f80U;  // the low bits of MXCSR only record past exceptions
}

// Selects the default mode, and gives the one to pass to belay_float_mode_leave.
static inline belay_float_mode belay_float_mode_enter(void) {
  const belay_float_mode mode = __builtin_ia32_stmxcsr();
  if (BELAY_UNLIKELY(!belay_float_mode_is_default(mode))) belay_float_mode_set(0x1f80U);
  return mode;
}

static inline void belay_float_mode_leave(belay_float_mode mode) {
  if (BELAY_UNLIKELY(!belay_float_mode_is_default(mode))) belay_float_mode_set(mode);
}

#elif defined(__aarch64__)

typedef uint64_t belay_float_mode;  // FPCR, whose default is zero

static inline belay_float_mode belay_float_mode_enter(void) {
  belay_float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  if (BELAY_UNLIKELY(mode != 0)) __asm__ volatile("msr fpcr, xzr" ::: "memory");
  return mode;
}

static inline void belay_float_mode_leave(belay_float_mode mode) {
  if (BELAY_UNLIKELY(mode != 0)) __asm__ volatile("msr fpcr, %0" ::"r"(mode) : "memory");
}

#else

#include <fenv.h>

typedef fenv_t belay_float_mode;

static inline belay_float_mode belay_float_mode_enter(void) {
  fenv_t mode;
  fegetenv(&mode);
  fesetenv(FE_DFL_ENV);
  return mode;
}

static inline void belay_float_mode_leave(belay_float_mode mode) { fesetenv(&mode); }

#endif

#endif  // BELAY_BASE_FLOAT_MODE_H_
