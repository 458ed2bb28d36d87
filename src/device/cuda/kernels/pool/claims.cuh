// Unpooling takes two kernels, so that values with one position are added in their order. The first
// records, for each element of the result, which of its plane's values go there.
#pragma once

struct claims {
  uint32_t count;
  uint32_t first_complement, last;  // both grow from zero
};

__forceinline__ int64_t position_at(const arguments &a, int64_t i) {
  if constexpr (sizeof(positions_t) > 1) return a.positions[i];
  int32_t position;
  memcpy(&position, a.positions + i * sizeof position, sizeof position);
  return position;
}
