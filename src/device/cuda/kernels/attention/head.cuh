// One query head of one sequence, and which keys its queries see; see kernels/attention/kernels.h.
#pragma once

#include <math.h>

#include "device/cuda/kernels/cooperate.cuh"
#include "kernels/attention/sequences.h"

#define HIDDEN (-INFINITY)

template <class T>
struct matrix {
  typedef T item;
  static constexpr bool IS_EVEN = true;  // its rows are evenly spaced
  T *data;
  int64_t row_stride, column_stride;
  __forceinline__ T &operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
};

template <class T>
__forceinline__ matrix<T> matrix_of(T *data, const integers<4> &strides, int64_t batch,
                                    int64_t head, int64_t token) {
  return {data + batch * strides[0] + head * strides[1] + token * strides[2], strides[2],
          strides[3]};
}

// The keys or values of a sequence, wherever its pages put them.
template <class T>
struct cache {
  typedef T item;
  static constexpr bool IS_EVEN = !IS_PAGED;
  T *data;
  int64_t row_stride, column_stride, page_stride;
  const int32_t *pages;
  divider page_keys;
  __forceinline__ T &operator()(int64_t row, int64_t column) const {
    if (IS_EVEN) return data[row * row_stride + column * column_stride];
    const int64_t place = page_keys.take(row);
    return data[pages[row] * page_stride + place * row_stride + column * column_stride];
  }
};

template <class T>
__forceinline__ cache<T> cache_of(const arguments &a, T *data, const integers<4> &strides,
                                  int64_t sequence, int64_t batch, int64_t head, int64_t token) {
  return {matrix_of(data, strides, IS_PAGED ? 0 : batch, head, token).data,
          strides[2],
          strides[3],
          strides[0],
          a.pages + sequence * a.page_count,
          a.page_keys};
}

// Floats whose type is known only when the kernel runs. They may be absent.
struct reals {
  enum { FLOAT, HALF, BFLOAT };
  char *data;
  int type;
  matrix<float> wide;
  matrix<uint16_t> narrow;

  __forceinline__ reals(char *start, int64_t code, const integers<4> &strides, int64_t batch,
                        int64_t head, int64_t token)
      : data(start),
        type((int)code),
        wide(matrix_of((float *)start, strides, batch, head, token)),
        narrow(matrix_of((uint16_t *)start, strides, batch, head, token)) {}

  __forceinline__ float get(int64_t row, int64_t column) const {
    if (!data) return 0;
    if (type == FLOAT) return wide(row, column);
    const uint16_t bits = narrow(row, column);
    return type == HALF ? widen(half{bits}) : widen(bfloat{bits});
  }

  __forceinline__ void set(int64_t row, int64_t column, float x) const {
    if (!data) return;
    if (type == FLOAT)
      wide(row, column) = x;
    else
      narrow(row, column) = type == HALF ? convert<half>(x).bits : convert<bfloat>(x).bits;
  }
};

// The head's part of an operand that has a row for each query, or for each key.
#define BY_QUERY(h, x) matrix_of(a.x, a.x##_strides, (h).batch, (h).index, (h).first_query)
#define REALS(h, x) reals(a.x, a.x##_type, a.x##_strides, (h).batch, (h).index, (h).first_query)
#define BY_KEY(h, x) \
  cache_of(a, a.x, a.x##_strides, (h).sequence, (h).batch, (h).key_head, (h).first_key)

// The usual triangle says no more than the window does.
__forceinline__ bool reads_triangle(const arguments &a) { return READS_TRIANGLE && *a.is_unusual; }

struct head {
  int64_t sequence, batch, index, key_head;
  int64_t first_query, rows, queries, first_key, keys;
  int64_t low, high;    // query i sees the keys from i + low up to, but not including, i + high
  int64_t diagonal;   // of query 0 in the triangle

  __forceinline__ head(const arguments &a, int64_t which, int64_t number)
      : sequence(which), batch(HAS_LENGTHS && a.packed ? 0 : which), index(number) {
    key_head = a.group.quotient(number);
    attention_tokens own = {0, a.query_dims[2], a.query_dims[2]};
    attention_tokens seen = {0, a.key_room, a.key_room};
    if (HAS_LENGTHS) {
      own = attention_tokens_of({a.query_lengths, a.query_length_count, own.room, a.packed != 0}, sequence);
      seen = attention_tokens_of({a.key_lengths, a.key_length_count, seen.room, a.packed && !IS_PAGED}, sequence);
      if (own.used == 0) seen.used = 0;
    }
    first_query = own.first;
    rows = own.room;
    queries = own.used;
    first_key = seen.first;
    keys = seen.used;
    const int64_t shift = a.ends_align ? keys - queries : 0;
    low = shift - a.before;
    diagonal = shift + a.after;
    high = reads_triangle(a) ? keys + 1 : diagonal + 1;
  }

  // The keys that the window shows to some query from `first` up to `end`.
  __forceinline__ int64_t key_begin(int64_t first) const { return max((int64_t)0, first + low); }
  __forceinline__ int64_t key_end(int64_t first, int64_t end) const {
    return first < queries ? min(keys, min(end, queries) - 1 + high) : 0;
  }

  // Whether the window shows all of these keys to all of these queries.
  __forceinline__ bool shows(int64_t query, int query_count, int64_t key, int key_count) const {
    return query + query_count <= queries && key + key_count <= keys &&
           key >= query + query_count - 1 + low && key + key_count <= query + high;
  }

  __forceinline__ float bias(const arguments &a, int64_t query, int64_t key) const {
    if (!shows(query, 1, key, 1)) return HIDDEN;
    if (reads_triangle(a) && attention_triangle_hides(a.triangle, diagonal + query, keys, key))
      return HIDDEN;
    if (IS_MASKED && a.mask && matrix_of(a.mask, a.mask_strides, batch, index, 0)(query, key) != 0)
      return HIDDEN;
    return IS_MASKED ? REALS(*this, bias).get(query, key) : 0;
  }

  // What dropout multiplies a weight by.
  __forceinline__ float kept(const arguments &a, int64_t query, int64_t key) const {
    if (!DROPS) return 1;
    if (query >= rows || key >= keys) return 0;
    const int64_t bit = row_number(a, query) * keys + key;
    return a.keep[bit >> 3] >> (bit & 7) & 1 ? a.keep_scale : 0;
  }

  // Among the queries of all heads, if they are not packed.
  __forceinline__ int64_t row_number(const arguments &a, int64_t query) const {
    return (batch * a.query_dims[1] + index) * rows + query;
  }
};

// A hidden key stays hidden even if it holds NaN, as the unused part of a cache may.
__forceinline__ float score_of(const arguments &a, float product, float bias) {
  if (bias == HIDDEN) return HIDDEN;
  return IS_MASKED ? fmaf(bias, a.bias_scale, product * a.scale) : product * a.scale;
}

// A row that has seen no key must give neither infinity - infinity nor a division by zero.
__forceinline__ float shift_of(float largest) { return largest == HIDDEN ? 0 : largest; }
__forceinline__ float share_of(float sum) { return sum == 0 ? 0 : 1 / sum; }

// Its error is that of rounding the exponent, which is small wherever the weight is large.
__forceinline__ float weight_of(float score, float shift, float unit = 1) {
  float weight;
  asm("ex2.approx.ftz.f32 %0, %1;"
      : "=f"(weight)
      : "f"((score - shift) * (unit * 1.4426950408889634F)));
  return weight;
}

template <class Arguments>
__forceinline__ void store_statistics(const Arguments &a, const head &h, int64_t query,
                                      float largest, float sum) {
  REALS(h, largest).set(query, 0, largest);
  REALS(h, sum).set(query, 0, sum);
}
