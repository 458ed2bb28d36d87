// Gives each element the last value that claims it, or with SUMS the sum of them all.
#include "device/cuda/kernels/pool/claims.cuh"

// Only a third claim needs a search, and after pooling that covers a few rows of windows.
template <class T>
__forceinline__ T sum_earlier(const arguments &a, const T *values, claims mine, int64_t start,
                              int64_t position) {
  T sum = 0;
  for (uint32_t source = ~mine.first_complement; mine.count > 1; ++source) {
    if (position_at(a, start + source) != position) continue;
    sum += values[start + source];
    --mine.count;
  }
  return sum;
}

template <class T>
__forceinline__ T gather(const arguments &a, const T *values, int64_t item) {
  const claims mine = ((const claims *)a.claims)[item];
  if (mine.count == 0) return {};
  const int64_t position = a.result_plane.take(item);
  const int64_t start = item * a.value_plane.size;
  if constexpr (SUMS)
    return sum_earlier(a, values, mine, start, position) + values[start + mine.last];
  else
    return values[start + mine.last];
}

KERNEL(256) { FOR_EACH_ITEM(item, a.count) a.result[item] = gather(a, a.values, item); }
