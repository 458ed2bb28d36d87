// A row of floats times int4 weights, in integers and with no loss.
//
// The 32 elements of x that meet one granule of weights are written as 32-bit integers times a
// power of two. That is exact if their bits span at most 31 places, which for float16 they nearly
// always do; any other step is refused. Each integer is four signed bytes, its digits, and one
// instruction multiplies a vector of bytes by a vector of weights. Mostly the last digit is zero
// throughout a step, and is skipped. A weight then takes three quarters of the instructions that
// floats do.
//
// A step is four vectors of weights, transposed so that each lane holds one granule.
#ifndef BELAY_KERNELS_MATMUL_DIGITS_H_
#define BELAY_KERNELS_MATMUL_DIGITS_H_

#include "base/arith.h"
#include "kernels/matmul/quantized.h"
#include "kernels/matmul/tile.h"
#include "kernels/vector/dots.h"

enum { DIGITS = 4 };

typedef struct digit_step {
  // [d][2 * word + half]: digit d of what meets the low or high halves of a word's four bytes.
  vu16 digits[DIGITS][8];
  // The weights are biased to be positive. These undo that, for digit 0 and for the others.
  vu32 fine_start, start;
  vf32 unit;  // of digit 1
} digit_step;

// Which of a step's granules a lane holds.
static inline int digit_granule(int lane) { return lane % 4 * (VF32_LANES / 4) + lane / 4; }

// Exchanges the bits of `*low` under `mask << shift` with those of `*high` under `mask`.
BELAY_INLINE void exchange_bits(vu32 *low, vu32 *high, int shift, uint32_t mask) {
  const vu32 difference = (*low >> shift ^ *high) & mask;
  *low ^= difference << shift;
  *high ^= difference;
}

// The sum for digits 1 to 3. It may wrap, but once unbiased is below 32 * 8 * 2^23.
BELAY_INLINE vu32 digits_join(const vu16 sums[DIGITS]) {
  return ((vu32_add_halves(sums[3], 256) + vu32_add_halves(sums[2], 1)) << 8) +
         vu32_add_halves(sums[1], 1);
}

// Gives the number of digits that are needed, or 0 if four are too few.
static int digit_step_init(digit_step *step, const float *x) {
  vf32 values[BELAY_QUANTIZED_GRANULE];
  vf32 largest = vf32_splat(0x1p-90F);  // which keeps the factors below within range
  vf32 zero_if_finite = vf32_zero();
  for (int first = 0; first < BELAY_QUANTIZED_GRANULE; first += VF32_LANES) {
    vf32 square[VF32_LANES];
    GEMM_UNROLLED(int lane = 0; lane < VF32_LANES; ++lane) {
      square[lane] = vf32_load(x + digit_granule(lane) * BELAY_QUANTIZED_GRANULE + first);
    }
    vf32_transpose(square);
    GEMM_UNROLLED(int i = 0; i < VF32_LANES; ++i) {
      values[first + i] = square[i];
      largest = vf32_max(vf32_abs(square[i]), largest);
      zero_if_finite += square[i] * 0;
    }
  }
  if (vi32_any((zero_if_finite != 0) | (largest > 0x1p100F))) return 0;

  // Signed digits reach 0x7f7f7f7f, a little short of 2^31.
  const vi32 exponent = ((vi32)(largest * (1 + 0x1p-7F)) >> 23) - 126;
  const vf32 factor = vf32_power_of_two(31 - exponent);
  const vf32 inverse = vf32_power_of_two(exponent - 31);
  vi32 inexact = {0};
  vu32 fine = {0};
  vu16 sums[DIGITS] = {0};
  for (int i = 0; i < 8; ++i) {
    vu32 words[4];
    GEMM_UNROLLED(int byte = 0; byte < 4; ++byte) {
      const vf32 value = values[i / 2 * 8 + 2 * byte + i % 2];
      const vi32 whole = __builtin_convertvector(value * factor, vi32);
      inexact |= vf32_from_i32(whole) * inverse != value;
      words[byte] = ((vu32)whole + 0x80808080) ^ 0x80808080;
    }
    exchange_bits(&words[0], &words[1], 8, 0x00ff00ff);
    exchange_bits(&words[2], &words[3], 8, 0x00ff00ff);
    exchange_bits(&words[0], &words[2], 16, 0x0000ffff);
    exchange_bits(&words[1], &words[3], 16, 0x0000ffff);
    fine |= words[0];
    GEMM_UNROLLED(int d = 0; d < DIGITS; ++d) {
      step->digits[d][i] = (vu16)words[d];
      sums[d] += vu16_dot_bytes((vu16){0} + 0x0808, (vu16)words[d]);
    }
  }
  step->fine_start = -vu32_add_halves(sums[0], 1);
  step->start = -digits_join(sums);
  step->unit = inverse * 256;
  return vi32_any(inexact) ? 0 : vi32_any(fine != 0) ? DIGITS : DIGITS - 1;
}

BELAY_INLINE void digits_load_weights(const uint8_t *weights, vu32 rows[4]) {
  GEMM_UNROLLED(size_t i = 0; i < 4; ++i) rows[i] = (vu32)vf32_load(weights + i * sizeof(vu32));
  vu32_transpose4(rows);
}

// The weights that meet digits[d][i].
BELAY_INLINE vu16 digits_biased(const vu32 rows[4], int i) {
#if defined(VECTOR_AVX512)  // where one instruction masks and flips
  return (vu16)((rows[i / 2] >> i % 2 * 4 ^ 0x08080808) & 0x0f0f0f0f);
#else
  return ((vu16)rows[i / 2] ^ 0x8888) >> i % 2 * 4 & 0x0f0f;
#endif
}

// Sets each digit's sums, those of digit 0 only if `fine`.
BELAY_INLINE void digit_step_multiply(const digit_step *step, bool fine, const uint8_t *weights,
                                      vu16 out_sums[DIGITS]) {
  vu32 rows[4];
  digits_load_weights(weights, rows);
  // Sixteen products of at most 15 * 128 fit 16 bits.
  vu16 sums[DIGITS] = {0};
  GEMM_UNROLLED(int i = 0; i < 8; ++i) {
    const vu16 biased = digits_biased(rows, i);
    GEMM_UNROLLED(int d = !fine; d < DIGITS; ++d) {
      sums[d] += vu16_dot_bytes(biased, step->digits[d][i]);
      VECTOR_SETTLE(sums[d]);
    }
  }
  GEMM_UNROLLED(int d = !fine; d < DIGITS; ++d) out_sums[d] = sums[d];
}

// The same with BELAY_HAS_BYTE_DOT, in half the instructions. It sets the sums that
// digit_step_total takes.
BELAY_INLINE void digit_step_dot(const digit_step *step, bool fine, const uint8_t *weights,
                                 vu32 *out_sum, vu32 *out_fine_sum) {
  vu32 rows[4];
  digits_load_weights(weights, rows);
  vu32 sums[DIGITS] = {step->fine_start, step->start};
  GEMM_UNROLLED(int i = 0; i < 8; ++i) {
    const vu32 biased = (vu32)digits_biased(rows, i);
    GEMM_UNROLLED(int d = !fine; d < DIGITS; ++d) {
      sums[d] = vu32_dot_quads(biased, (vu32)step->digits[d][i], sums[d]);
    }
  }
  *out_sum = (sums[3] << 16) + (sums[2] << 8) + sums[1];
  *out_fine_sum = sums[0];
}

// Each lane's sum over its granule, from the unbiased sums for digits 1 to 3 and for digit 0.
BELAY_INLINE vf32 digit_step_total(const digit_step *step, bool fine, vu32 sum, vu32 fine_sum) {
  const vf32 coarse = vf32_from_i32((vi32)sum);
  if (!fine) return coarse * step->unit;
  return vf32_fma(vf32_from_i32((vi32)fine_sum), vf32_splat(1.0F / 256), coarse) * step->unit;
}

#endif  // BELAY_KERNELS_MATMUL_DIGITS_H_
