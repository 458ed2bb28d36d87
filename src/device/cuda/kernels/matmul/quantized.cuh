// Weights of BITS bits: (integer + offset) * scale, by `group` of rows and by column.
#pragma once

// Integer number `place` of `word`. Conversions from integers run at an eighth of the rate of
// arithmetic, so its bits are instead laid, where they are, into a float whose unit is their
// lowest.
__forceinline__ float integer_at(uint32_t word, int place) {
  const int shift = place * BITS % 16;
  const uint32_t zero = (127U + 23 - shift) << 23 | 1U << (BITS - 1 + shift);
  uint32_t bits;  // (word & mask) ^ zero, which the compiler would do in two instructions
  asm("lop3.b32 %0, %1, %2, %3, 0x6a;"
      : "=r"(bits)
      : "r"(place * BITS < 16 ? word : word >> 16), "r"(((1U << BITS) - 1) << shift), "r"(zero));
  return __uint_as_float(bits) - __uint_as_float(zero);
}

// They are widened where they are used, so that loading them waits for nothing.
struct group_factors {
  scale_t raw_scale;
  offset_t raw_offset;
  __forceinline__ float scale() const { return widen(raw_scale); }
  __forceinline__ float shifted(float integer) const {
    return HAS_OFFSETS ? integer + widen(raw_offset) : integer;
  }
};

__forceinline__ group_factors factors_at(const arguments &a, int64_t row, int64_t column) {
  const integers<2> index = {{a.group.quotient(row), column}};
  return {a.scales[offset_of(index, a.scale_strides)],
          HAS_OFFSETS ? a.offsets[offset_of(index, a.offset_strides)] : offset_t{}};
}
