// Weights of BITS bits: (integer + offset) * scale, by `group` of rows and by column.
#pragma once

// Integer number `place` of `word`. Conversions from integers run at an eighth of the rate of
// arithmetic, so its bits are instead laid, where they are, into a float whose unit is their
// lowest.
__forceinline__ float integer_at(uint32_t word, int place) {
  const int shift = place * BITS % 16;
  const uint32_t bits = (place * BITS < 16 ? word : word >> 16) & ((1U << BITS) - 1) << shift;
  const uint32_t zero = (127U + 23 - shift) << 23 | 1U << (BITS - 1 + shift);
  return __uint_as_float(bits ^ zero) - __uint_as_float(zero);
}

struct group_factors {
  float scale, offset;
  __forceinline__ float shifted(float integer) const {
    return HAS_OFFSETS ? integer + offset : integer;
  }
};

__forceinline__ group_factors factors_at(const arguments &a, int64_t row, int64_t column) {
  const integers<2> index = {{a.group.quotient(row), column}};
  return {widen(a.scales[offset_of(index, a.scale_strides)]),
          HAS_OFFSETS ? widen(a.offsets[offset_of(index, a.offset_strides)]) : 0};
}
