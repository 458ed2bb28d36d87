// The running count of the true elements of a mask.
#pragma once

// How many come before `position`, which may be the end.
__forceinline__ int64_t rank_of(const arguments &a, int64_t position) {
  return position > 0 ? a.ranks[position - 1] : 0;
}

__forceinline__ bool is_true(const arguments &a, int64_t position) {
  return rank_of(a, position + 1) > rank_of(a, position);
}
