// The blocks of the sequence that kernels/random/philox.h describes.
#pragma once

typedef uint64_t philox_word;

__forceinline__ philox_word multiply_low(philox_word x, uint32_t factor) {
  return (uint64_t)(uint32_t)x * factor;
}

#include "kernels/random/philox_rounds.h"

struct random_bits {
  uint32_t words[4];
  __forceinline__ uint64_t pair(int i) const {
    return (uint64_t)words[2 * i + 1] << 32 | words[2 * i];
  }
};

__forceinline__ random_bits draw_block(const arguments &a, uint64_t number) {
  const uint64_t seed = convert<int64_t>(*a.seed);
  const uint64_t offset =
      (uint64_t)convert<int64_t>(*a.offset) + (has_extra ? convert<int64_t>(*a.extra) : 0);
  philox_state state = philox_start(number, offset);
#pragma unroll
  for (uint32_t round = 0; round < PHILOX_ROUNDS; ++round) state = philox_round(state, seed, round);
  random_bits bits;
#pragma unroll
  for (int i = 0; i < 4; ++i) bits.words[i] = (uint32_t)state.words[i];
  return bits;
}

// The output's element with row-major number `position`.
__forceinline__ out_t &output_at(const arguments &a, int64_t position) {
  return a.out[offset_of(a.loop.index_of(position), a.out_loop)];
}
