// The part of an offset into the table that comes from the indices, which have been checked.
#pragma once

template <class Index>
__forceinline__ int64_t picked_offset(const arguments &a, const Index &point) {
  int64_t offset = 0, value;
#define ADD_INDEX(k)                                         \
  value = a.index_##k[offset_of(point, a.index_##k##_loop)]; \
  offset += (value < 0 ? value + a.bounds[k] : value) * a.picked_strides[k];
  EACH_INDEX(ADD_INDEX)
#undef ADD_INDEX
  return offset;
}
