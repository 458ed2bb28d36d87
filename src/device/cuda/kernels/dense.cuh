// Dense arrays that may end in part of a pack.
#pragma once

// Stores at `first` those of `values` that fall below `count`. The place is aligned for a pack.
template <class T, int COUNT>
__forceinline__ void store_dense(T *array, int64_t first, int64_t count,
                                 const pack<T, COUNT> &values) {
  if (first + COUNT <= count) return store_pack(array + first, values);
#pragma unroll
  for (int i = 0; i < COUNT - 1; ++i)
    if (first + i < count) array[first + i] = values[i];
}
