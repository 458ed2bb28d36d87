// What a CPU may have beyond its instruction set. Thread-safe.
#ifndef BELAY_BASE_FEATURES_H_
#define BELAY_BASE_FEATURES_H_

#include <stdint.h>

typedef uint32_t belay_features;

enum {
  BELAY_HAS_BF16_DOT = 1 << 0,  // AVX-512 BF16
  BELAY_HAS_BYTE_DOT = 1 << 1,  // AVX-512 VNNI, AVX-VNNI, or Arm's SDOT
  // Only for tuning, which may change no result: one instruction set gives one set of bits.
  BELAY_IS_INTEL = 1 << 2,
};

// Those that work on the vectors of belay_isa_current.
belay_features belay_features_current(void);

// For tests: from now on, the CPU seems to lack `features`, and only those. Any CPU can run
// either tuning, so BELAY_IS_INTEL among them turns to the other one.
void belay_features_hide(belay_features features);

#endif  // BELAY_BASE_FEATURES_H_
