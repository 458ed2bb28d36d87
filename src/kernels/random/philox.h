// Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (SC 2011).
//
// A sequence is a list of blocks of four 32-bit words. Any block can be computed alone, so values
// do not depend on how work is split. The key is the seed. The low half of the counter is the
// block's number, and the high half is the offset: clients advance the offset by only a few for
// each call, whatever its size, so each offset must have a sequence of its own.
#ifndef BELAY_KERNELS_RANDOM_PHILOX_H_
#define BELAY_KERNELS_RANDOM_PHILOX_H_

#include <stdint.h>

#include "base/isa.h"

// Blocks in a batch.
#define BELAY_PHILOX_BLOCKS 128

typedef struct belay_philox {
  uint64_t seed;
  uint64_t offset;
} belay_philox;

// Consecutive blocks, as words or as pairs of them with the earlier word in the low half.
typedef union belay_philox_batch {
  uint32_t words[4 * BELAY_PHILOX_BLOCKS];
  uint64_t pairs[2 * BELAY_PHILOX_BLOCKS];
  float floats[4 * BELAY_PHILOX_BLOCKS];
  double doubles[2 * BELAY_PHILOX_BLOCKS];
} belay_philox_batch;

typedef struct belay_philox_table {
  // The blocks from number `first` on.
  void (*bits)(belay_philox philox, uint64_t first, belay_philox_batch *out_batch);

  // Each turns a batch of bits into draws from [0, 1), by the high 24 bits of a word or the high 53
  // of a pair.
  void (*to_floats)(belay_philox_batch *batch);
  void (*to_doubles)(belay_philox_batch *batch);

  // A byte for each word: 1 if its high 31 bits reach `threshold`, else 0.
  void (*to_flags)(const belay_philox_batch *batch, uint32_t threshold, uint8_t *out_flags);
} belay_philox_table;

BELAY_ISA_DECLARE(belay_philox_table, belay_philox_kernels);

#endif  // BELAY_KERNELS_RANDOM_PHILOX_H_
