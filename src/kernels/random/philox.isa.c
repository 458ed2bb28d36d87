#include "kernels/random/philox.h"
#include "kernels/vector/doubles.h"

// A round waits for its multiplications, so several vectors go through the rounds side by side.
enum { LANES = VF64_LANES, VECTORS = 2 };

BELAY_INLINE vu64 multiply_low(vu64 x, uint32_t factor) {
#if defined(VECTOR_AVX512)
  return (vu64)_mm512_mul_epu32((__m512i)x, _mm512_set1_epi64(factor));
#elif defined(VECTOR_AVX2)
  return (vu64)_mm256_mul_epu32((__m256i)x, _mm256_set1_epi64x(factor));
#elif defined(VECTOR_NEON)
  return vmull_n_u32(vmovn_u64(x), factor);
#else
  for (int i = 0; i < LANES; ++i) x[i] = (uint64_t)(uint32_t)x[i] * factor;
  return x;
#endif
}

typedef vu64 philox_word;
#include "kernels/random/philox_rounds.h"

BELAY_INLINE void store(philox_state x, uint64_t *out_pairs) {
  const vu64 early = (x.words[0] & UINT32_MAX) | x.words[1] << 32;
  const vu64 late = (x.words[2] & UINT32_MAX) | x.words[3] << 32;
#pragma GCC unroll 8
  for (int i = 0; i < LANES; ++i) {
    out_pairs[2 * i] = early[i];
    out_pairs[2 * i + 1] = late[i];
  }
}

static void bits(belay_philox philox, uint64_t first, belay_philox_batch *out_batch) {
  const vu64 offset = (vu64){0} + philox.offset;
  vu64 numbers;
  for (int i = 0; i < LANES; ++i) numbers[i] = first + (uint64_t)i;
  for (int block = 0; block < BELAY_PHILOX_BLOCKS; block += LANES * VECTORS) {
    philox_state x[VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < VECTORS; ++v, numbers += (uint64_t)LANES)
      x[v] = philox_start(numbers, offset);
#pragma GCC unroll 10
    for (uint32_t round = 0; round < PHILOX_ROUNDS; ++round) {
#pragma GCC unroll 4
      for (int v = 0; v < VECTORS; ++v) x[v] = philox_round(x[v], philox.seed, round);
    }
#pragma GCC unroll 4
    for (int v = 0; v < VECTORS; ++v) store(x[v], &out_batch->pairs[2 * (block + v * LANES)]);
  }
}

static void to_floats(belay_philox_batch *batch) {
  for (size_t i = 0; i < BELAY_COUNT_OF(batch->floats); i += VF32_LANES) {
    const vu32 words = (vu32)vf32_load(&batch->words[i]);
    vf32_store(&batch->floats[i], vf32_from_i32((vi32)(words >> 8)) * 0x1p-24F);
  }
}

static void to_doubles(belay_philox_batch *batch) {
  for (size_t i = 0; i < BELAY_COUNT_OF(batch->doubles); ++i)
    batch->doubles[i] = (double)(int64_t)(batch->pairs[i] >> 11) * 0x1p-53;
}

static void to_flags(const belay_philox_batch *restrict batch, uint32_t threshold,
                     uint8_t *restrict out_flags) {
  // The compiler vectorises this, since its count is a constant.
  for (size_t i = 0; i < BELAY_COUNT_OF(batch->words); ++i)
    out_flags[i] = batch->words[i] >> 1 >= threshold;
}

const belay_philox_table BELAY_ISA_NAME(belay_philox_kernels) = {bits, to_floats, to_doubles,
                                                                 to_flags};
