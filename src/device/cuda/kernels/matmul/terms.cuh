// A wide x as TERMS terms of w's narrow type, each worth 1 / STEP of the one before. The rows of x
// are dense and aligned, and are floats or quantized weights. A launch takes `rows` of them.
#pragma once

#include "device/cuda/kernels/cooperate.cuh"
#include "device/cuda/kernels/matmul/product.cuh"

#if IS_QUANTIZED
#include "device/cuda/kernels/matmul/quantized.cuh"
#endif

constexpr float STEP = is_same<w_t, half> ? 0x1p11F : 0x1p8F;

// What joining needs to know of a row.
struct alignas(8) row_notes {
  float unit;   // of the first term
  float doubt;  // a sum below this many units may owe a digit to what the terms left out
};

__forceinline__ pack<float, PACK> load_wide(const arguments &a, int64_t row, int depth) {
  const int64_t at = row * a.x_strides[ROW] + depth;
#if IS_QUANTIZED
  constexpr int PER_WORD = 32 / BITS;
  const auto words = load_pack<PACK / PER_WORD>((const uint32_t *)a.x + (uint64_t)at / PER_WORD);
  const group_factors factors = factors_at(a, depth, row);
  pack<float, PACK> values;
#pragma unroll
  for (int i = 0; i < PACK; ++i)
    values[i] = factors.shifted(integer_at(words[i / PER_WORD], i % PER_WORD)) * factors.scale();
  return values;
#else
  return load_pack<PACK>((const float *)a.x + at);
#endif
}
