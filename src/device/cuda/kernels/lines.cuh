// The operands that belay_cuda_lines declares, one line of the last dimension at a time.
#pragma once

// Whether element `i` of the pack at `at`, a multiple of VECTOR, is inside a line.
template <class Position>
__forceinline__ bool is_inside(Position at, int i, Position length) {
  return (HAS_WHOLE_PACKS ? at : at + i) < length;
}

// It moves packs in full accesses if it can, and otherwise by elements, to the same effect.
template <class T, bool IS_PRESENT, bool IS_DENSE, bool IS_PACKED>
struct line {
  T *data;
  int64_t step;

  __forceinline__ T &operator[](int64_t at) const { return data[IS_DENSE ? at : at * step]; }

  // Zeros lie past the end, and `absent` is every element of an absent operand.
  template <class To, class Position>
  __forceinline__ pack<To, VECTOR> load(Position at, Position length, To absent = {}) const {
    pack<T, VECTOR> stored = {};
    if constexpr (IS_PACKED) {
      if (at < length) stored = load_pack<VECTOR>(data + at);
    } else if constexpr (IS_PRESENT) {
#pragma unroll
      for (int i = 0; i < VECTOR; ++i)
        if (is_inside(at, i, length)) stored[i] = (*this)[at + i];
    }
    pack<To, VECTOR> values;
#pragma unroll
    for (int i = 0; i < VECTOR; ++i) {
      if constexpr (IS_PRESENT)
        values[i] = convert<To>(stored[i]);
      else
        values[i] = absent;
    }
    return values;
  }

  template <class From, class Position>
  __forceinline__ void store(Position at, Position length, const pack<From, VECTOR> &values) const {
    if constexpr (IS_PRESENT) {
      pack<T, VECTOR> stored;
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) stored[i] = convert<T>(values[i]);
      if constexpr (IS_PACKED) {
        if (at < length) store_pack(data + at, stored);
      } else {
#pragma unroll
        for (int i = 0; i < VECTOR; ++i)
          if (is_inside(at, i, length)) (*this)[at + i] = stored[i];
      }
    }
  }

  // One element. An absent operand gives zero, and takes nothing.
  template <class To>
  __forceinline__ To get(int64_t at = 0) const {
    return IS_PRESENT ? convert<To>((*this)[at]) : To{};
  }
  template <class From>
  __forceinline__ void set(From value, int64_t at = 0) const {
    if constexpr (IS_PRESENT) (*this)[at] = convert<T>(value);
  }
};

// The line of operand `name` at `index`, which comes from a.lines.index_of.
#define LINE_OF(name, index)                                      \
  (line<name##_t, has_##name, name##_is_dense, name##_is_packed>{ \
      (name##_t *)a.name + offset_of(index, a.name##_lines), a.name##_step})
