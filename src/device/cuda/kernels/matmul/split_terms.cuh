// Splits a row of x for each block. Term t of row r becomes row t * rows + r of `terms`.
#include "device/cuda/kernels/matmul/terms.cuh"

// The power of two that puts a row of floats at the top of float16's range. Bfloat16 has the range
// of a float, and weights that of their scales.
__forceinline__ float unit_of(const arguments &a, int64_t row) {
  if (IS_QUANTIZED || is_same<w_t, bfloat>) return 1;
  float largest = 0;
  for (int depth = threadIdx.x * PACK; depth < (int)a.k; depth += blockDim.x * PACK) {
    const pack<float, PACK> values = load_wide(a, row, depth);
#pragma unroll
    for (int i = 0; i < PACK; ++i) largest = fmaxf(largest, fabsf(values[i]));
  }
  const int exponent = __float_as_int(block_reduce(largest, 0.0F, larger())) >> 23;
  return __int_as_float(max(exponent - 14, 1) << 23);
}

KERNEL(256) {
  const int64_t row = a.first_row + blockIdx.x;
  const float unit = unit_of(a, row);
  const float factor = 1 / unit;
  float lost = 0;
  for (int depth = threadIdx.x * PACK; depth < (int)a.k; depth += blockDim.x * PACK) {
    const pack<float, PACK> values = load_wide(a, row, depth);
    pack<w_t, PACK> terms[TERMS];
#pragma unroll
    for (int i = 0; i < PACK; ++i) {
      float rest = values[i] * factor;
      if (rest == 0 && values[i] != 0) lost += 0x1p-100F;  // more than underflow took
#pragma unroll
      for (int t = 0; t < TERMS; ++t) {
        terms[t][i] = convert<w_t>(rest);
        rest = (rest - widen(terms[t][i])) * STEP;
      }
      lost += fabsf(rest);
    }
#pragma unroll
    for (int t = 0; t < TERMS; ++t)
      store_pack(a.terms + (t * a.rows + blockIdx.x) * a.k + depth, terms[t]);
  }

  // As if all of it met the largest w. A float's last digit is worth 2^-23 of it at most.
  constexpr float LARGEST = is_same<w_t, half> ? 0x1p16F : 0x1.fep127F;
  float doubt = block_reduce(lost, 0.0F, plus()) * 0x1p23F * LARGEST;
#pragma unroll
  for (int t = 0; t < TERMS; ++t) doubt /= STEP;
  if (threadIdx.x == 0) ((row_notes *)a.notes)[blockIdx.x] = {unit, doubt};
}
