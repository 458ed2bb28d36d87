// Binary search.
#pragma once

// How many of the positions below `count` satisfy `is_before`, which holds for the first ones only.
template <class Predicate>
__forceinline__ int64_t count_leading(int64_t count, Predicate is_before) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = low + ((count - low) >> 1);
    if (is_before(middle))
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}
