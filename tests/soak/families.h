// Operators from every family, on small float32 matrices that lie as a frame says.
#ifndef BELAY_TESTS_SOAK_FAMILIES_H_
#define BELAY_TESTS_SOAK_FAMILIES_H_

#include "soak/frame.h"

// Each slot is this many lines. A line has room for a whole dense result.
enum { FAMILY_LINES = 20, FAMILY_LINE_BYTES = 6400 };

int family_count(void);

// Fills the slots, runs operator number `which` `count` times, waits, and gives a hash of every
// output line. Stops at the first failure.
int family_run(frame *f, int which, aclrtStream stream, int count, uint64_t *out_hash);

// The hash of outputs that nothing has written.
uint64_t family_blank_hash(void);

// Lays the slots one after another from `memory`, which has SLOT_COUNT * FAMILY_LINES pitches.
frame family_frame(void *memory, int64_t pitch_bytes, bool is_transposed);

#endif  // BELAY_TESTS_SOAK_FAMILIES_H_
