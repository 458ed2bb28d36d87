// Exchanges and reductions among the threads of a warp or a block. Every thread of it must call.
//
// A reduction is a balanced tree that joins neighbours first. `join` must be commutative, and then
// every thread gets the same bits.
#pragma once

// The `value` of the lane whose number differs from this one's in the bits of `distance`.
template <class T>
__forceinline__ T exchange(T value, int distance) {
  static_assert(sizeof(T) % 4 == 0, "a shuffle moves whole words");
  uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (uint32_t &word : words) word = __shfl_xor_sync(WHOLE_WARP, word, distance);
  memcpy(&value, words, sizeof value);
  return value;
}

// Over each run of LANES lanes, a power of two.
template <int LANES = WARP, class T, class Join>
__forceinline__ T warp_reduce(T value, Join join) {
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2)
    value = join(value, exchange(value, distance));
  return value;
}

// For a block of whole warps.
template <class T, class Join>
__forceinline__ T block_reduce(T value, T identity, Join join) {
  __shared__ T partials[WARP];
  const unsigned lane = threadIdx.x % WARP;
  value = warp_reduce(value, join);
  __syncthreads();  // an earlier call may still be reading
  if (lane == 0) partials[threadIdx.x / WARP] = value;
  __syncthreads();
  return warp_reduce(lane < blockDim.x / WARP ? partials[lane] : identity, join);
}

struct plus {
  template <class T>
  __forceinline__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Passes over NaN.
struct larger {
  __forceinline__ float operator()(float a, float b) const { return fmaxf(a, b); }
};
