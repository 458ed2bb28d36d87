// The rounds of Philox, for every device. The including file supplies:
//
//   philox_word              uint64_t, or a vector of them
//   multiply_low(x, factor)  the full product of the low half of x and a 32-bit factor
//
// Each word of a block sits in a low half, where its product fits. The high halves hold leftovers.
#ifndef BELAY_KERNELS_RANDOM_PHILOX_ROUNDS_H_
#define BELAY_KERNELS_RANDOM_PHILOX_ROUNDS_H_

#include <stdint.h>

enum { PHILOX_ROUNDS = 10 };

typedef struct philox_state {
  philox_word words[4];
} philox_state;

static inline philox_state philox_start(philox_word number, philox_word offset) {
  const philox_state counter = {{number, number >> 32, offset, offset >> 32}};
  return counter;
}

static inline philox_state philox_round(philox_state x, uint64_t seed, uint32_t round) {
  const uint32_t key_low = (uint32_t)seed + round * 0x9E3779B9;
  const uint32_t key_high = (uint32_t)(seed >> 32) + round * 0xBB67AE85;
  const philox_word first = multiply_low(x.words[0], 0xD2511F53);
  const philox_word second = multiply_low(x.words[2], 0xCD9E8D57);
  const philox_state next = {{(second >> 32) ^ x.words[1] ^ key_low, second,
                              (first >> 32) ^ x.words[3] ^ key_high, first}};
  return next;
}

#endif  // BELAY_KERNELS_RANDOM_PHILOX_ROUNDS_H_
