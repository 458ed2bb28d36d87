// The arithmetic of a reduction, from the formulas that belay_cuda_reduction_rule declares.
#pragma once

__forceinline__ accumulator_t join(accumulator_t partial, accumulator_t other) {
  return JOIN(partial, other);
}

// Takes an element into a partial result.
__forceinline__ accumulator_t step(accumulator_t partial, accumulator_t x) {
  return STEP(partial, x);
}

// Whether `x` is an occurrence of the maximum or minimum `extreme`.
template <class T>
__forceinline__ bool matches(T x, T extreme) {
  return x == extreme || x != x;
}
